"""The commands that search, show and list the memory, and those that bring its index up to date."""

import asyncio
import re
import time
from dataclasses import replace
from typing import Annotated

from msgspec import Meta

from crdt.assets import ASSET
from crdt.clock import wall_ms
from crdt.errors import BadArguments, PeerError
from crdt.messages import BROADCAST
from crdt.sessions import CHUNK, REWIND, USAGE, Event, all_events, draft_ids, rewound_ids, with_gaps
from index.answers.records import Records
from index.core.ids import AROUND_ID, event_name
from index.core.sources import Source
from index.projections.registry import SEARCHABLE
from peer.capture.service import Capture
from peer.features.assets.service import Assets
from peer.memory.results import Found, Indexed, Origins, Session, Sessions, Shown, Step
from peer.memory.uses import note_use
from peer.memory.view import Agent, MachineName, Memory, Since, View
from peer.runtime.call import Call
from peer.runtime.operation import Access, Group, Limit, Project, described, operation
from peer.runtime.times import local_time, parse_time

PARTS = "prompt", "reply", "compaction", "command", "output", "read", "edit", "tool"
AT_EVENT = re.compile(r"([0-9a-f]+):([0-9a-f]{8})")
MAX_WORDINGS = 5  # besides the query
# What is shown ahead of the event asked for: a few events, if they leave it most of the first page.
EVENTS_BEFORE = 3
CHARACTERS_BEFORE = 600

AnyQuery = Annotated[str, Meta(extra={"words": "query"})]  # of any length, since search reads only its start
Wordings = Annotated[list[str] | None, described("another wording of the same question")]
Branch = Annotated[str | None, described("only what was done on this git branch")]


@operation("search", Group.RECALL, Access.READ, for_agents=True, reports_folder=True)
async def search(
    call: Call,
    query: AnyQuery,
    *,
    also: Wordings = None,
    project: Project = None,
    branch: Branch = None,
    agent: Agent = None,
    machine: MachineName = None,
    kind: Annotated[
        str | None, described("only session, note, broadcast or asset, or a part such as prompt or command")
    ] = None,
    since: Since = None,
    as_of: Annotated[str | None, described("the time from which words such as 'last week' count")] = None,
    limit: Limit = 10,
) -> Found:
    """Search every machine's sessions, notes and messages.

    Give words, a "quoted phrase", an error or a question. All of it is taken as text.
    """

    def run(view: View) -> Found:
        from index.answers.recall import recall
        from index.search.request import MAX_QUERY, Request

        scope = replace(view.scope(project, agent, machine, since), branch=branch or None)
        source_kinds = CHUNK, BROADCAST, *SEARCHABLE
        if kind and kind not in (*source_kinds, *PARTS):
            raise BadArguments(
                f"There is no kind {kind!r}.", hint=f"The kinds are {', '.join((*source_kinds, *PARTS))}."
            )
        if kind and kind in source_kinds:
            scope = replace(scope, kinds=[kind])
        parts = [kind] if kind in PARTS else None
        now = parse_time(as_of) if as_of else wall_ms()
        results = recall(view, Request(query, now, scope, parts, limit, also=wordings))
        hits = list(map(Origins(view).hit, results.hits))
        facts = results.total, results.tier, results.capped, results.withheld
        return Found(query[:MAX_QUERY], *facts, hits, results.confident, round(results.confidence, 2))

    if not query.strip():
        raise PeerError("There is nothing to search for.", hint="Give some words, as in `peer search flaky test`.")
    wordings = [wording for wording in also or () if wording.strip()]
    if len(wordings) > MAX_WORDINGS:
        raise BadArguments(f"A search takes at most {MAX_WORDINGS} other wordings, and this has {len(wordings)}.")
    return await Memory(call).read(run)


def _step(event: Event, *, is_rewound: bool) -> Step:
    time = local_time(event.time) if event.time else None
    return Step(
        event.kind,
        event.text,
        event_name(event.id),
        time,
        event.exit,
        event.failed,
        event.path,
        event.old,
        rewound=is_rewound,
    )


def steps_of(view: View, source: Source) -> list[Step]:
    """Return a session's events, or the parts of any other source's text, as `peer show` lists them."""
    if source.kind == CHUNK:
        events = all_events(with_gaps(view.chunks(source.subject)))
        rewound = rewound_ids(events)
        drafts = draft_ids(events) & rewound
        shown = (event for event in events if event.kind not in (USAGE, REWIND) and event.id not in drafts)
        return [_step(event, is_rewound=event.id in rewound) for event in shown]
    return [
        Step(part.kind, part.text, "" if part.event is None else event_name(part.event), local_time(source.ended))
        for part in view.written_text(source)
    ]


def _start_of_context(steps: list[Step], at: int) -> int:
    start = max(at - EVENTS_BEFORE, 0)
    while sum(len(step.text) for step in steps[start:at]) > CHARACTERS_BEFORE:
        start += 1
    return start


@operation("show", Group.RECALL, Access.READ, for_agents=True, reports_folder=True)
async def show(
    call: Call,
    id: Annotated[str, described("a hit's id, or an agent's own id for a session; ID:EVENT starts at that event")],
    *,
    dialogue: Annotated[bool, described("leave out tool calls and their output")] = False,
    offset: Annotated[int, described("how many events to skip", ge=0)] = 0,
    limit: Limit | None = None,
) -> Shown:
    """Print a session, note or message, or the text of an asset."""
    loop = asyncio.get_running_loop()

    def run(view: View) -> Shown:
        with_event = AT_EVENT.fullmatch(id.strip(AROUND_ID))
        name, around = with_event.groups() if with_event else (id, None)
        source = view.resolve(name)
        loop.call_soon_threadsafe(note_use, call.machine, source.subject)
        if source.kind == ASSET:
            loop.call_soon_threadsafe(call.machine.spawn, call.machine.service(Assets).record_use(source, call.speaker))
        steps = steps_of(view, source)
        if dialogue and source.kind == CHUNK:
            steps = [step for step in steps if step.kind in ("prompt", "reply") or step.id == around]
        start = offset
        if around:
            at = next((number for number, step in enumerate(steps) if step.id == around), None)
            if at is None:
                raise PeerError(f"That session has no event {around}.", hint="Take one from `peer search --json`.")
            start += _start_of_context(steps, at)
        return Origins(view)(Shown, source, total=len(steps), offset=start, events=steps[start:][:limit])

    return await Memory(call).read(run)


@operation("sessions", Group.RECALL, Access.READ, for_agents=True, reports_folder=True)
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

    def run(view: View) -> Sessions:
        records = Records(view, view.scope(project, agent, machine, since))
        origins = Origins(view)
        latest = records.latest_sessions(limit, subagents=subagents)
        listed = [
            origins(Session, source, started=local_time(source.started), events=source.events) for source in latest
        ]
        return Sessions(records.session_count(subagents=subagents), listed)

    return await Memory(call).read(run)


async def _indexed(call: Call, began: float, vectors: bool) -> Indexed:
    """Wait for the index, and for the vectors if they are wanted, then count what it holds."""
    memory = Memory(call)
    await memory.caught_up()
    problems = await memory.wait_for_vectors() if vectors else []
    counts = await memory.counts()
    return Indexed(counts.sessions, counts.skipped, round(time.monotonic() - began, 2), problems)


Vectors = Annotated[bool, described("also wait for embeddings and models")]


@operation("index", Group.UPKEEP, for_agents=True)
async def index(call: Call, *, vectors: Vectors = False) -> Indexed:
    """Capture the sessions on this disk, and wait until everything is searchable."""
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
    await Memory(call).rebuild_index()
    return await _indexed(call, began, vectors)
