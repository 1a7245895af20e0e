"""Turning a caller's flags into a filter for the feed, and into the position at which to start."""

from typing import Annotated

from peer.features.messaging.current_project import project_of, refuse_both
from peer.features.messaging.events import ENTRY_KINDS, FeedCursor, FeedItem, Kind
from peer.features.messaging.feed import Feed, FeedFilter
from peer.features.messaging.service import Messaging
from peer.memory.queries.feed import last_arrival
from peer.memory.view import Memory, View
from peer.runtime.call import Call
from peer.runtime.operation import described

Kinds = Annotated[list[Kind] | None, described("only this kind of event; may be repeated")]
Workspace = Annotated[str | None, described("a workspace's name or id")]


async def feed_filter_for(
    call: Call, project: str | None, workspace: str | None, kinds: list[Kind] | None
) -> FeedFilter:
    """Return a filter for what is named, or else for the workspace of the caller's project, or else for everything."""
    refuse_both(project, workspace)
    wanted_kinds = kinds or tuple(ENTRY_KINDS)

    def choose(view: View) -> FeedFilter:
        if workspace:
            return FeedFilter(wanted_kinds, workspace=view.projects.workspace_named(workspace).id)
        place = project_of(view, project)
        if place and not project:
            return FeedFilter(wanted_kinds, workspace=view.projects.workspace_of(place))
        return FeedFilter(wanted_kinds, place)

    return await call.machine.service(Messaging).read(call, choose)


async def parse_cursor(call: Call, text: str) -> FeedCursor:
    return FeedCursor.parse(text, last_arrival(await Memory(call).view_now()))


async def backfill(
    call: Call, feed_filter: FeedFilter, limit: int, since: int = 0
) -> tuple[list[FeedItem], FeedCursor]:
    """Return the latest events, and the cursor from which to follow the feed."""

    def look_back(view: View) -> tuple[list[FeedItem], FeedCursor]:
        feed = Feed(view, feed_filter)
        return feed.latest(limit, since), FeedCursor(feed.end)

    return await call.machine.service(Messaging).read(call, look_back)
