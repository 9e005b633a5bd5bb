"""`tejun mcp`: the workflows of a folder as tools for an MCP client.

`toolbox` says which tools there are and answers those that only read. `runs` executes workflows, and `server`
puts both on stdio.
"""
