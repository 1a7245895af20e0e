"""The MCP server, through which agents call tools."""
