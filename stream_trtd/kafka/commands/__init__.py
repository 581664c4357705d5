"""Administrative operations on a deployment: check, edit, messages, reset and top."""
