"""`tejun mcp`: the workflows of a folder as tools for an MCP client.

`toolbox` says which tools there are and answers those that only read. `runs` follows a workflow's run, and
`server` puts both on stdio.
"""
