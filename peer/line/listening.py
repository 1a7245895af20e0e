"""From a caller's flags to the part of the line that it hears."""

from typing import Annotated

from crdt.errors import BadArguments
from index.reader import Index
from peer.api.call import Call
from peer.api.operation import described
from peer.line.events import ENTRY_KINDS, Cursor, Happening, Kind
from peer.line.feed import Audience, Feed
from peer.line.posting import project_of
from peer.line.service import Line
from peer.recall.scopes import visibility_of

Kinds = Annotated[list[Kind] | None, described("only this kind of event; may be repeated")]
Workspace = Annotated[str | None, described("a workspace's name or id")]


async def audience_of(call: Call, project: str | None, workspace: str | None, kinds: list[Kind] | None) -> Audience:
    """With neither named, a caller hears the workspace of the project that it is in, or else everything."""
    if project and workspace:
        raise BadArguments("A project and a workspace cannot both be given.")
    heard, visibility = kinds or tuple(ENTRY_KINDS), visibility_of(call)

    def choose(index: Index) -> Audience:
        if workspace:
            return Audience(heard, None, index.projects.workspace_named(workspace).id, visibility)
        place = project_of(call, index, project)
        if place and not project:
            return Audience(heard, None, index.projects.workspace_of(place), visibility)
        return Audience(heard, place, None, visibility)

    return await call.machine.service(Line).read(choose)


async def opening(call: Call, audience: Audience, limit: int, since: int = 0) -> tuple[list[Happening], Cursor]:
    """Return the latest events, and the cursor at which what follows them begins."""

    def look_back(index: Index) -> tuple[list[Happening], Cursor]:
        feed = Feed(index, audience)
        return feed.latest(limit, since), Cursor(feed.end)

    return await call.machine.service(Line).read(look_back)
