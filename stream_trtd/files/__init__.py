"""Reading messages from files, and writing labels to files."""
