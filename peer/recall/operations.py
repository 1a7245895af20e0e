import asyncio
import re
import time
from dataclasses import replace
from typing import Annotated

from crdt.assets import ASSET
from crdt.errors import BadArguments, PeerError
from crdt.log import wall_ms
from crdt.messages import BROADCAST
from crdt.sessions import CHUNK, USAGE, Event, conversation
from index.answers.changes import mark_changed
from index.answers.records import Records
from index.projection import searchable_items
from index.reader import AROUND_ID, Index
from index.scope import Scope
from index.sources import Source
from peer.api.call import Call
from peer.api.operation import Access, Group, Limit, Project, Query, described, operation
from peer.assets.service import Assets
from peer.capture.service import Capture
from peer.indexing.service import Indexing
from peer.notes.uses import note_use
from peer.recall.results import Found, Indexed, Origins, Session, Sessions, Shown, Step, event_name
from peer.recall.scopes import Agent, MachineName, Since, scope_of
from peer.times import moment, parse_time

PARTS = "prompt", "reply", "compaction", "command", "output", "read", "edit", "tool"
AT_EVENT = re.compile(r"([0-9a-f]+):([0-9a-f]{8})")
EVENTS_BEFORE = 3  # shown ahead of the one asked for


@operation("search", Group.RECALL, Access.READ)
async def search(
    call: Call,
    query: Query,
    *,
    project: Project = None,
    agent: Agent = None,
    machine: MachineName = None,
    kind: Annotated[
        str | None, described("only session, note, broadcast or asset, or a part such as prompt or command")
    ] = None,
    since: Since = None,
    as_of: Annotated[str | None, described("the present, for words such as 'last week'")] = None,
    limit: Limit = 10,
) -> Found:
    """Search every machine's sessions, notes and messages.

    Give words, a "quoted phrase", an error or a question. All of it is taken as text.
    """

    def run(index: Index) -> Found:
        from index.search import engine
        from index.search.request import Request

        scope = scope_of(call, index, project, agent, machine, since)
        sources = CHUNK, BROADCAST, *searchable_items()
        if kind and kind not in (*sources, *PARTS):
            raise BadArguments(f"There is no kind {kind!r}.", hint=f"The kinds are {', '.join((*sources, *PARTS))}.")
        scope = replace(scope, kinds=[kind]) if kind in sources else scope
        passages = [kind] if kind in PARTS else None
        found = engine.search(index, Request(query, parse_time(as_of) if as_of else wall_ms(), scope, passages, limit))
        mark_changed(index, scope.visibility, found.hits)
        hits = list(map(Origins(index).hit, found.hits))
        return Found(query, found.total, found.tier, found.capped, found.withheld, hits)

    if not query.strip():
        raise PeerError("There is nothing to search for.", hint="Give some words, as in `peer search flaky test`.")
    return await call.machine.service(Indexing).read(run)


def _step(event: Event) -> Step:
    time = moment(event.time) if event.time else None
    return Step(event.kind, event.text, event_name(event.id), time, event.exit, event.failed, event.path, event.old)


def steps_of(index: Index, source: Source, scope: Scope) -> list[Step]:
    from index.search.texts import Texts

    if source.kind == CHUNK:
        return [_step(event) for event in conversation(index.chunks(source.subject, scope)) if event.kind != USAGE]
    return [
        Step(part.kind, part.text, "" if part.event is None else event_name(part.event), moment(source.ended))
        for part in Texts(index).written(source)
    ]


@operation("show", Group.RECALL, Access.READ)
async def show(
    call: Call,
    id: Annotated[str, described("a hit's id, or an agent's own id for a session; ID:EVENT starts at that event")],
    *,
    dialogue: Annotated[bool, described("leave out tool calls and their output")] = False,
    offset: Annotated[int, described("how many events to pass over", ge=0)] = 0,
    limit: Limit | None = None,
) -> Shown:
    """Print a session, note or message, or the text of an asset."""
    loop = asyncio.get_running_loop()

    def run(index: Index) -> Shown:
        scope = scope_of(call, index)
        name, around = found.groups() if (found := AT_EVENT.fullmatch(id.strip(AROUND_ID))) else (id, None)
        source = index.resolve(name, scope)
        loop.call_soon_threadsafe(note_use, call.machine, source.subject)
        if source.kind == ASSET:
            loop.call_soon_threadsafe(call.machine.spawn, call.machine.service(Assets).record_use(source, call.speaker))
        steps = steps_of(index, source, scope)
        if dialogue and source.kind == CHUNK:
            steps = [step for step in steps if step.kind in ("prompt", "reply") or step.id == around]
        start = offset
        if around:
            if (at := next((number for number, step in enumerate(steps) if step.id == around), None)) is None:
                raise PeerError(f"That session has no event {around}.", hint="Take one from `peer search --json`.")
            start += max(at - EVENTS_BEFORE, 0)
        return Origins(index)(Shown, source, total=len(steps), offset=start, events=steps[start:][:limit])

    return await call.machine.service(Indexing).read(run)


@operation("sessions", Group.RECALL, Access.READ)
async def sessions(
    call: Call,
    *,
    project: Project = None,
    agent: Agent = None,
    machine: MachineName = None,
    since: Since = None,
    subagents: Annotated[bool, described("list subagents' sessions too")] = False,
    limit: Limit = 20,
) -> Sessions:
    """List sessions, the latest first."""

    def run(index: Index) -> Sessions:
        records, origins = Records(index, scope_of(call, index, project, agent, machine, since)), Origins(index)
        latest = records.latest_sessions(limit, subagents=subagents)
        listed = [origins(Session, one, started=moment(one.started), events=one.events) for one in latest]
        return Sessions(records.session_count(subagents=subagents), listed)

    return await call.machine.service(Indexing).read(run)


async def _indexed(call: Call, began: float, vectors: bool) -> Indexed:
    indexing, problems = call.machine.service(Indexing), []
    index = await indexing.caught_up(call.progress)
    if vectors:
        await indexing.notice(call.environment)
        problems = await indexing.embedded(call.progress)
    return Indexed(index.session_count(), index.skipped_count(), round(time.monotonic() - began, 2), problems)


Vectors = Annotated[bool, described("also wait for embeddings and models")]


@operation("index", Group.UPKEEP)
async def index(call: Call, *, vectors: Vectors = False) -> Indexed:
    """Take in the sessions on this disk, and wait until everything is searchable."""
    began = time.monotonic()
    capture = call.machine.service(Capture)
    await capture.catch_up(call.progress, call.environment)
    indexed = await _indexed(call, began, vectors)
    if unreadable := await asyncio.to_thread(capture.unreadable):
        indexed.problems.append(f"{unreadable} of the agents' files or folders cannot be read. See `peer sources`.")
    return indexed


@operation("rebuild", Group.UPKEEP, Access.ADMIN)
async def rebuild(call: Call, *, vectors: Vectors = False) -> Indexed:
    """Build the index anew from the log. Nothing is lost, and search keeps answering."""
    began = time.monotonic()
    await call.machine.service(Indexing).rebuild(call.progress)
    return await _indexed(call, began, vectors)
