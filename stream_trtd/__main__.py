from stream_trtd.cli.main import main

raise SystemExit(main())
