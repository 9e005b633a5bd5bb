"""The folder that a server serves: which files are its workflows, and when they change."""
