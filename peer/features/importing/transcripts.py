"""One transcript file from anywhere, read by whichever agent's reader makes the most of it."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec

from crdt.body import unpack
from crdt.errors import PeerError
from crdt.sessions import USAGE, Chunk, session_subject
from peer import agents
from peer.agents.kit.cursor import Cursor
from peer.capture.discovery import ANY_DEPTH, TranscriptFile
from peer.capture.reading import UNSAVED, ReadJob, ReadResult, read_transcript
from peer.capture.session_log import SessionLog
from peer.features.importing.importer import Importer, Plan
from peer.features.importing.report import Outcome
from peer.memory.capture_settings import CaptureSettings
from peer.memory.queries.subjects import is_known
from peer.memory.view import View

LARGE = 16 << 20


class _Fit(NamedTuple):
    """How well a reader suits a file; the greater, the better."""

    kinds: int  # of events
    events: int  # less the records that it had to skip
    known: bool  # its session is known under this agent
    agent_in_path: bool  # the agent's name is in the file's path, as in its data folder
    matching_parts: int  # how many of the path's last parts are as this agent would have them


def _matching_parts(path: Path, pattern: str) -> int:
    parts = [part for part in reversed(pattern.split("/")) if part != ANY_DEPTH]
    matches = [fnmatchcase(name, part) for name, part in zip(reversed(path.parts), parts, strict=False)]
    agreeing = parts[: matches.index(False)] if False in matches else parts
    return sum(1 for part in agreeing if any(map(str.isalpha, PurePosixPath(part).stem)))


def _candidates(path: Path, agent: str | None) -> Iterator[TranscriptFile]:
    for candidate in [agents.load(agent)] if agent else agents.every():
        for number, source in enumerate(candidate.formats):
            pattern = PurePosixPath(source.pattern)
            if agent or path.suffix == pattern.suffix or fnmatchcase(path.name, pattern.name):
                top = [folder for folder in path.parents if folder.name == pattern.parts[0]]
                store = top[0].parent if top else path.parents[min(len(pattern.parts), len(path.parents)) - 1]
                yield TranscriptFile(candidate.name, str(store), number, str(path))


def _steps(transcript: TranscriptFile, settings: CaptureSettings) -> Iterator[ReadResult]:
    return read_transcript(ReadJob("", transcript, Cursor(transcript.agent, transcript.store)), settings, SessionLog())


def _cursor(step: ReadResult) -> Cursor | None:
    return None if bytes(step.cursor) == UNSAVED else msgspec.msgpack.decode(step.cursor, type=Cursor)


def _fit(transcript: TranscriptFile, view: View) -> _Fit | None:
    """Rate a reader by its first step that yields anything, with no setting off. Return None if it reads nothing."""
    steps = _steps(transcript, CaptureSettings(chats=True))
    step = next(step for step in steps if step.last or step.offset or any(part.bodies for part in step.updates))
    chunks = [unpack(body, Chunk) for part in step.updates for body in part.bodies]
    kinds = [event.kind for chunk in chunks for event in chunk.events]
    if not set(kinds) - {USAGE}:
        return None
    cursor = _cursor(step)
    skipped = sum(cursor.skipped.values()) if cursor else 0
    return _Fit(
        len(set(kinds)),
        len(kinds) - skipped,
        is_known(view, session_subject(transcript.agent, chunks[0].session)),
        bool(re.search(rf"\b{transcript.agent}\b", transcript.path, re.IGNORECASE)),
        _matching_parts(Path(transcript.path), transcript.format.pattern),
    )


def _refuse_side_file(path: Path, unfit: set[str]) -> None:
    """Raise for a file that its agent's reader skips for a fuller one beside it, so that no other reader takes it."""
    for agent in map(agents.load, sorted(unfit)):
        names = {PurePosixPath(source.pattern).name for source in agent.formats}
        beside = [name for name in sorted(names - {path.name}) if path.name in names and path.with_name(name).is_file()]
        if beside:
            raise PeerError(f"{path} is a side file of {agent.title}.", hint=f"Import {beside[0]}, which is beside it.")


def reader_of(path: Path, agent: str | None, view: View) -> TranscriptFile:
    """Return the file together with the reader that suits it best. Raise if none does, or if several do equally."""
    fits: list[tuple[_Fit, TranscriptFile]] = []
    candidates = sorted(_candidates(path, agent), key=lambda transcript: not transcript.format.appends)
    for transcript in candidates:
        # The other readers cannot stop after a first step, and each would go through all of a large file.
        wanted = transcript.format.appends or not fits or path.stat().st_size < LARGE
        if (wanted or _matching_parts(path, transcript.format.pattern)) and (fit := _fit(transcript, view)):
            fits.append((fit, transcript))
    fitting_agents = {transcript.agent for _, transcript in fits}
    _refuse_side_file(path, {transcript.agent for transcript in candidates} - fitting_agents)
    if not fits:
        if agent:
            raise PeerError(f"{path} holds no session of {agents.load(agent).title}.", hint="Try without --agent.")
        hint = "Give a MemoryHub, deja or gstack folder, an export of Peer's, or one agent's transcript."
        raise PeerError(f"{path} is in no format that Peer knows.", hint=hint)
    # Related agents read each other's files about as well, so what is known of the file's origin comes first.
    most_kinds = max(fit.kinds for fit, _ in fits)
    fits = [(fit, transcript) for fit, transcript in fits if fit.kinds == most_kinds]
    fits = [(fit, transcript) for fit, transcript in fits if fit.known or fit.agent_in_path] or fits
    best_fit = max(fit for fit, _ in fits)
    best = [transcript for fit, transcript in fits if fit == best_fit]
    names = sorted({transcript.agent for transcript in best})
    if len(names) > 1:
        raise PeerError(f"{path} could be from {' or '.join(names)}.", hint=f"Say which, as in --agent {names[0]}.")
    return best[0]


def plans(transcript: TranscriptFile, importer: Importer) -> Iterator[Plan]:
    report = importer.report
    report.total = Path(transcript.path).stat().st_size
    for step in _steps(transcript, importer.settings):
        report.done = step.offset
        for chunk in (unpack(body, Chunk) for part in step.updates for body in part.bodies):
            chunk.store = ""
            yield importer.session(chunk, importer.places.at(chunk.place))
        if step.last and (cursor := _cursor(step)):
            report.redactions += cursor.redactions
            for reason, count in cursor.skipped.items():
                report.skip(reason, count)
            if cursor.problem:
                report.skip(f"the rest of the file: {cursor.problem}")
            if cursor.excluded_by:
                report.record(Outcome.EXCLUDED, "transcript", b"")
