"""The command line: argument parsing, dispatch and terminal output."""
