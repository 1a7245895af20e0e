"""The MCP server's local state."""

from peer.memory.local_state import KEEP, Topic

# Whether any agent has used MCP. Once one has, the background peer loads the server ahead of time.
USAGE = Topic("mcp", bool, on_forget=KEEP)
USED = "used"
