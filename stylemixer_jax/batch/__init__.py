"""Files and folders in, files out: what only the command needs."""
