from typing import Annotated

from peer.api.call import Call
from peer.api.operation import Access, Limit, Query, described, tool
from peer.recall import operations
from peer.recall.results import Found, Shown


@tool("recall", Access.READ)
async def recall(
    call: Call,
    query: Query,
    *,
    project: str | None = None,
    since: Annotated[str | None, described("date, or age like 3d")] = None,
    limit: Limit = 6,
) -> Found:
    """Search past sessions and notes from all agents and machines by words, error text or question."""
    return await operations.search(call, query, project=project, since=since, limit=limit)


@tool("show", Access.READ)
async def show(
    call: Call,
    id: Annotated[str, described("a hit's id; ID:EVENT starts at the match")],
    *,
    dialogue: Annotated[bool, described("omit tool calls")] = False,
) -> Shown:
    """Read a session, note or asset."""
    return await operations.show(call, id, dialogue=dialogue)
