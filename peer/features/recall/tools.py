"""The MCP tools with which agents search and read the memory."""

from typing import Annotated

from peer.features.recall import operations
from peer.memory.results import Found, Shown
from peer.runtime.call import Call
from peer.runtime.operation import Access, Limit, described, tool


@tool("recall", Access.READ)
async def recall(
    call: Call,
    query: operations.AnyQuery,
    *,
    also: Annotated[list[str] | None, described("other wordings")] = None,
    project: str | None = None,
    branch: str | None = None,
    since: Annotated[str | None, described("date, or age like 3d")] = None,
    limit: Limit = 6,
) -> Found:
    """Search past sessions and notes from all agents and machines by words, error text or question."""
    return await operations.search(call, query, also=also, project=project, branch=branch, since=since, limit=limit)


@tool("show", Access.READ)
async def show(
    call: Call,
    id: Annotated[str, described("a hit's id; ID:EVENT starts at the match")],
    *,
    dialogue: Annotated[bool, described("omit tool calls")] = False,
) -> Shown:
    """Read a session, note or asset."""
    return await operations.show(call, id, dialogue=dialogue)
