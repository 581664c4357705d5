"""The subcommands of `stream-trtd`, one module per subcommand."""
