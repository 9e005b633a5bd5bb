"""Starting, answering and cancelling runs, once for Python, the command line, the server and MCP."""
