"""One transcript file from anywhere, read by whichever agent's reader makes the most of it."""

import re
from collections.abc import Iterator
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec

from crdt.body import unpack
from crdt.errors import PeerError
from crdt.sessions import USAGE, Chunk, session_subject
from crdt.store import Store
from peer import agents
from peer.agents.kit.cursor import Cursor
from peer.capture.finding import ANY_DEPTH, Found
from peer.capture.reading import UNSAVED, Job, Step, read_source
from peer.capture.settings import CaptureSettings
from peer.importing.admitting import Admission, Plan
from peer.importing.report import Fate

LARGE = 16 << 20


class _Fit(NamedTuple):
    """How well a reader suits a file; the greater, the better."""

    kinds: int
    events: int  # less the records that it had to skip
    held: bool  # its session is known under this agent
    at_home: bool  # the agent is named on the way to the file, as by its data folder
    named: int  # how many of the path's last parts are as this agent would have them


def _named(path: Path, pattern: str) -> int:
    parts = [part for part in reversed(pattern.split("/")) if part != ANY_DEPTH]
    matches = [fnmatchcase(name, part) for name, part in zip(reversed(path.parts), parts, strict=False)]
    agreeing = parts[: matches.index(False)] if False in matches else parts
    return sum(1 for part in agreeing if any(map(str.isalpha, PurePosixPath(part).stem)))


def _candidates(path: Path, agent: str | None) -> Iterator[Found]:
    for one in [agents.load(agent)] if agent else agents.every():
        for number, source in enumerate(one.sources):
            pattern = PurePosixPath(source.pattern)
            if agent or path.suffix == pattern.suffix or fnmatchcase(path.name, pattern.name):
                top = [folder for folder in path.parents if folder.name == pattern.parts[0]]
                store = top[0].parent if top else path.parents[min(len(pattern.parts), len(path.parents)) - 1]
                yield Found(one.name, str(store), number, str(path))


def _steps(found: Found, settings: CaptureSettings) -> Iterator[Step]:
    return read_source(Job("", found, Cursor(found.agent, found.store)), settings, lambda _key, _session: None)


def _cursor(step: Step) -> Cursor | None:
    return None if bytes(step.cursor) == UNSAVED else msgspec.msgpack.decode(step.cursor, type=Cursor)


def _fit(found: Found, store: Store) -> _Fit | None:
    """Judge by the first step that yields anything, with nothing switched off."""
    steps = _steps(found, CaptureSettings(chats=True))
    step = next(step for step in steps if step.last or step.offset or any(part.bodies for part in step.parts))
    chunks = [unpack(body, Chunk) for part in step.parts for body in part.bodies]
    kinds = [event.kind for chunk in chunks for event in chunk.events]
    if not set(kinds) - {USAGE}:
        return None
    skipped = sum(cursor.skipped.values()) if (cursor := _cursor(step)) else 0
    return _Fit(
        len(set(kinds)),
        len(kinds) - skipped,
        bool(store.holdings_of(session_subject(found.agent, chunks[0].session))),
        bool(re.search(rf"\b{found.agent}\b", found.path, re.IGNORECASE)),
        _named(Path(found.path), found.source.pattern),
    )


def _refuse_side_file(path: Path, unfit: set[str]) -> None:
    """An agent passes over one of its files when a fuller one lies beside it. Other readers must not take it up."""
    for agent in map(agents.load, sorted(unfit)):
        names = {PurePosixPath(source.pattern).name for source in agent.sources}
        beside = [name for name in sorted(names - {path.name}) if path.name in names and path.with_name(name).is_file()]
        if beside:
            raise PeerError(f"{path} is a side file of {agent.title}.", hint=f"Import {beside[0]}, which is beside it.")


def reader_of(path: Path, agent: str | None, log: Path) -> Found:
    fits: list[tuple[_Fit, Found]] = []
    candidates = sorted(_candidates(path, agent), key=lambda found: not found.source.appends)
    with closing(Store.open(log)) as store:
        for found in candidates:
            # The others cannot stop after a first step, and each would go through all of a large file.
            wanted = found.source.appends or not fits or path.stat().st_size < LARGE
            if (wanted or _named(path, found.source.pattern)) and (fit := _fit(found, store)):
                fits.append((fit, found))
    _refuse_side_file(path, {one.agent for one in candidates} - {one.agent for _, one in fits})
    if not fits:
        if agent:
            raise PeerError(f"{path} holds no session of {agents.load(agent).title}.", hint="Try without --agent.")
        hint = "Give a MemoryHub, deja or gstack folder, an export of Peer's, or one agent's transcript."
        raise PeerError(f"{path} is in no format that Peer knows.", hint=hint)
    # Related agents read each other's files about as well, so what is known of its origin comes first.
    fits = [pair for pair in fits if pair[0].kinds == max(fit.kinds for fit, _ in fits)]
    fits = [pair for pair in fits if pair[0].held or pair[0].at_home] or fits
    best = [found for fit, found in fits if fit == max(fit for fit, _ in fits)]
    if len(names := sorted({found.agent for found in best})) > 1:
        raise PeerError(f"{path} could be from {' or '.join(names)}.", hint=f"Say which, as in --agent {names[0]}.")
    return best[0]


def plans(found: Found, admission: Admission) -> Iterator[Plan]:
    report = admission.report
    report.total = Path(found.path).stat().st_size
    for step in _steps(found, admission.settings):
        report.done = step.offset
        for chunk in (unpack(body, Chunk) for part in step.parts for body in part.bodies):
            chunk.store = ""
            yield admission.session(chunk, admission.places.at(chunk.place))
        if step.last and (cursor := _cursor(step)):
            report.redactions += cursor.redactions
            for reason, count in cursor.skipped.items():
                report.skip(reason, count)
            if cursor.problem:
                report.skip(f"the rest of the file: {cursor.problem}")
            if cursor.excluded_by:
                report.note(Fate.EXCLUDED, "transcript", b"")
