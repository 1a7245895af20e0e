"""The line as a stream of server-sent events."""

import asyncio
from contextlib import aclosing
from typing import Annotated

from aiohttp import web
from msgspec import Struct

from crdt.transaction import Change
from peer.api.operation import Project, described
from peer.indexing.service import Indexing
from peer.line.events import Cursor, Happening
from peer.line.listening import Kinds, Workspace, audience_of, opening
from peer.line.service import Line
from peer.web import sse
from peer.web.callers import RestCall, parsed, query_of
from peer.web.guard import WEB, token_in_query
from peer.web.replies import explained
from peer.web.service import Web

CHANGE_PAUSE = 0.25
routes = web.RouteTableDef()


class Subscription(Struct, forbid_unknown_fields=True):
    """Follow the line. Each event is named by its kind, and `ready` ends the backfill."""

    project: Project = None
    workspace: Workspace = None
    kind: Kinds = None
    backfill: Annotated[int, described("how many past events to start with", ge=0, le=10_000)] = 0
    after: Annotated[str | None, described("a cursor to resume from, as Last-Event-ID does")] = None
    changes: Annotated[bool, described("also send `changed` whenever anything in the memory has changed")] = False


class Ready(Struct):
    cursor: str


class Changed(Struct):
    kinds: list[str]  # of the log's entries, `erased`, or whatever else a feature reports


def _frames(happenings: list[Happening], session: str) -> bytes:
    """A registered session is not sent its own."""
    events = (one.event for one in happenings if not session or one.speaker.session != session)
    return b"".join(sse.frame(event.kind, event, event.cursor) for event in events)


async def _report_changes(service: Web, stream: sse.Stream) -> None:
    """Tell of a change once the index holds it, so that a page which reads again sees it."""
    logged, kinds, due = set[str](), set[str](), asyncio.Event()

    def on_log(change: Change) -> None:
        logged.update([entry.header.kind for entry in change.added] + ["erased"] * bool(change.erased))
        if not any(entry.signed.payload for entry in change.added):  # headers alone never move the index
            on_index()

    def on_index() -> None:
        kinds.update(logged)
        logged.clear()
        due.set()

    def on_touch(what: str) -> None:
        kinds.add(what)
        due.set()

    log, indexing = service.machine.log, service.machine.service(Indexing)
    log.listeners.append(on_log)
    indexing.listeners.append(on_index)
    service.watchers.append(on_touch)
    try:
        while await due.wait():
            changed = Changed(sorted(kinds))
            due.clear()
            kinds.clear()
            await stream.send(sse.frame("changed", changed))
            await asyncio.sleep(CHANGE_PAUSE)
    finally:
        log.listeners.remove(on_log)
        indexing.listeners.remove(on_index)
        service.watchers.remove(on_touch)


@routes.get("/v1/events", allow_head=False)
@token_in_query
async def subscribe(request: web.Request) -> web.StreamResponse:
    call, asked = RestCall(request), parsed(query_of(request, Subscription), Subscription)
    line, stream, session = call.machine.service(Line), sse.Stream(request), call.speaker.session
    project = asked.project or (None if asked.workspace else call.project)
    audience = await audience_of(call, project, asked.workspace, asked.kind)
    if resumed := request.headers.get("Last-Event-ID") or asked.after:
        past, cursor = list[Happening](), Cursor.parse(resumed, call.machine.store.last_arrival())
    else:
        past, cursor = await opening(call, audience, asked.backfill)
    # In order of arrival, so that a client which is cut off half way misses none when it resumes.
    past.sort(key=lambda one: one.arrival)
    changes = [_report_changes(request.app[WEB], stream)] if asked.changes else []
    async with sse.alongside(stream.keep_alive(), *changes), aclosing(line.follow(call, audience, cursor)) as batches:
        await stream.send(
            b"retry: 1000\n\n" + _frames(past, session) + sse.frame("ready", Ready(str(cursor)), str(cursor))
        )
        try:
            with line.presence.staying(call.speaker):
                async for batch in batches:
                    await stream.send(_frames(batch, session))
        except ConnectionError:
            raise
        except Exception as error:
            await stream.send(sse.frame("error", explained(error)[0]))
    return stream.response
