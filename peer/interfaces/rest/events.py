"""The activity feed as a stream of server-sent events."""

import asyncio
from contextlib import aclosing
from typing import Annotated

from aiohttp import web
from msgspec import Struct

from peer.features.messaging.events import FeedItem
from peer.features.messaging.filters import Kinds, Workspace, backfill, feed_filter_for, parse_cursor
from peer.features.messaging.service import Messaging
from peer.interfaces.rest import sse
from peer.interfaces.rest.callers import RestCall, parsed_query
from peer.interfaces.rest.guard import MAP_PROJECT, for_maps, token_in_query
from peer.interfaces.rest.replies import failure_of
from peer.interfaces.rest.sessions import RENEW_MS, use_session
from peer.memory.changes import changed_kinds
from peer.runtime.machine import Machine
from peer.runtime.operation import Project, described

CHANGE_PAUSE = 0.25  # the least number of seconds between two `changed` events
routes = web.RouteTableDef()


class Subscription(Struct, forbid_unknown_fields=True):
    """Stream the activity feed. Each event is named by its kind, and `ready` follows the past events."""

    project: Project = None
    workspace: Workspace = None
    kind: Kinds = None
    backfill: Annotated[int, described("how many past events to start with", ge=0, le=10_000)] = 0
    after: Annotated[str | None, described("a cursor to resume from, as Last-Event-ID does")] = None
    changes: Annotated[bool, described("also send `changed` whenever anything in the memory has changed")] = False


class Ready(Struct):
    cursor: str


class Changed(Struct):
    kinds: list[str]  # as `changed_kinds` gives them


def _frames(items: list[FeedItem], session: str) -> bytes:
    """Encode events for a subscriber. A registered session is not sent its own."""
    events = (item.event for item in items if not session or item.speaker.session != session)
    return b"".join(sse.frame(event.kind, event, event.cursor) for event in events)


async def _report_changes(machine: Machine, stream: sse.Stream) -> None:
    async with aclosing(changed_kinds(machine)) as changes:
        async for kinds in changes:
            await stream.send(sse.frame("changed", Changed(kinds)))
            await asyncio.sleep(CHANGE_PAUSE)


async def _changes_only(call: RestCall) -> web.StreamResponse:
    """Tell a checkpoint map that another page embeds when memory has changed. It gets no event of the feed."""
    stream = sse.Stream(call.request)
    async with sse.in_background(_report_changes(call.machine, stream)):
        await stream.send(sse.frame("ready", Ready("")))
        await stream.keep_alive()
    return stream.response


async def _keep_registered(call: RestCall) -> None:
    while use_session(call.machine, call.speaker.session):
        await asyncio.sleep(RENEW_MS / 1000)


@routes.get("/v1/events", allow_head=False)
@token_in_query
@for_maps
async def subscribe(request: web.Request) -> web.StreamResponse:
    call = RestCall(request)
    if MAP_PROJECT in request:
        return await _changes_only(call)
    asked = parsed_query(request, Subscription)
    messaging = call.machine.service(Messaging)
    session = call.speaker.session
    project = call.project_unless_named(asked.project, asked.workspace)
    feed_filter = await feed_filter_for(call, project, asked.workspace, asked.kind)
    if resumed := request.headers.get("Last-Event-ID") or asked.after:
        past: list[FeedItem] = []
        cursor = await parse_cursor(call, resumed)
    else:
        past, cursor = await backfill(call, feed_filter, asked.backfill)
    # In order of arrival, so that a client which is cut off half way misses none when it resumes.
    past.sort(key=lambda item: item.arrival)

    stream = sse.Stream(request)
    background = [stream.keep_alive(), _keep_registered(call)]
    if asked.changes:
        background.append(_report_changes(call.machine, stream))
    async with sse.in_background(*background), aclosing(messaging.follow(call, feed_filter, cursor)) as batches:
        ready = sse.frame("ready", Ready(str(cursor)), str(cursor))
        await stream.send(sse.RECONNECT_SOON + _frames(past, session) + ready)
        try:
            with messaging.presence.keep_live(call.speaker):
                async for batch in batches:
                    await stream.send(_frames(batch, session))
        except ConnectionError:
            raise
        except Exception as error:
            await stream.send(sse.frame("error", failure_of(error)))
    return stream.response
