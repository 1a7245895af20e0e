"""The batches of `deja sync export`. They may overlap, and one session may be spread over many."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from crdt.sessions import (
    CHUNK,
    COMMAND,
    COMPACTION,
    EDIT,
    OUTPUT,
    PROMPT,
    READ,
    REPLY,
    TOOL,
    Chunk,
    Event,
    event_id,
    session_subject,
)
from peer.agents.kit.values import milliseconds
from peer.features.exporting.lines import Name
from peer.features.importing.deja_names import SessionNames
from peer.features.importing.files import decoded, lines_in, unreadable_skipped
from peer.features.importing.importer import Importer, Plan, no_changes
from peer.features.importing.places import folder_called
from peer.features.importing.report import Outcome, Report
from peer.features.importing.sessions import DEJA, UNKNOWN_CALL

BATCHES = "deja-sync-*.jsonl"
DIALOGUE_KINDS = {"user": PROMPT, "assistant": REPLY, "summary": COMPACTION}
ROLES = {*DIALOGUE_KINDS, "command", "tool-output", "files", "edit"}
PART_BYTES = 4 << 20  # of one session, held at once
_EXIT = re.compile(r"  → exit (-?\d{1,9})\Z")


class Record(Struct, gc=False):
    harness: Name
    session_id: Name
    role: str
    text: str = ""
    project: str = ""
    time: str | None = None


class _Line(NamedTuple):
    """Where a record is. Lines sort by time."""

    time: int
    file: int
    offset: int
    length: int


@dataclass
class _Session:
    label: str
    folder: str = ""
    lines: list[_Line] = field(default_factory=list)


def _time(record: Record) -> int:
    return max(milliseconds(record.time), 0)


def plans(files: list[Path], importer: Importer) -> Iterator[Plan]:
    """Read the files twice: first to find each session's records, then to import one session at a time."""
    report = importer.report
    sessions: dict[tuple[str, str], _Session] = {}
    report.total = 2 * sum(path.stat().st_size for path in files)
    for number, path in enumerate(files):
        with unreadable_skipped(report), path.open("rb") as file:
            for offset, line in lines_in(file, report):
                report.done += len(line)
                record = decoded(line, Record, report)
                if not record:
                    continue
                if record.role not in ROLES:
                    report.skip(f"unknown role {importer.clean(record.role[:200])[:40]}")
                    continue
                key = record.harness, record.session_id
                session = sessions.get(key) or sessions.setdefault(key, _Session(record.project))
                # A record without a time stays behind the one before it.
                time = _time(record) or (session.lines[-1].time if session.lines else 0)
                session.lines.append(_Line(time, number, offset, len(line)))
                if record.role in ("files", "edit") and not session.folder:
                    session.folder = folder_called(session.label, record.text.partition("\n")[0])
        yield no_changes
    folders: dict[str, set[str]] = {}
    for session in sessions.values():
        folders.setdefault(session.label, set()).update(filter(None, [session.folder]))
    names = SessionNames(importer.view)
    for key, session in sessions.items():
        began = min(session.lines).time
        agent, name = names.of(*key, began)
        if names.is_forgotten(agent, name, began):
            yield partial(importer.leave_out, Outcome.FORGOTTEN, CHUNK, session_subject(agent, name))
            continue
        known = folders[session.label]
        folder = session.folder or (min(known) if len(known) == 1 else "")
        placement = importer.places.labelled(session.label, folder)
        for records in _parts(files, sorted(session.lines), report):
            events = list(_events(records, placement.place.root if folder == placement.place.cwd else folder))
            chunk = importer.chunk_cleaner.cleaned(Chunk(agent, name, "", 0, 0, events, placement.place, store=DEJA))
            yield importer.session(_with_ids(chunk), placement)


def _parts(files: list[Path], lines: list[_Line], report: Report) -> Iterator[list[Record]]:
    """Yield a session's records once each, in parts that begin with a message where possible."""
    part: list[Record] = []
    seen = set()
    size = 0
    for number, run in groupby(lines, lambda line: line.file):
        with files[number].open("rb") as file:
            for _, _, offset, length in run:
                file.seek(offset)
                report.done += length
                record = decoded(file.read(length), Record, Report())
                if not record:
                    continue
                key = hash((record.time, record.role, record.text))
                if key not in seen:
                    seen.add(key)
                    if size > PART_BYTES * (1 if record.role in DIALOGUE_KINDS else 4):
                        yield part
                        part = []
                        size = 0
                    part.append(record)
                    size += length
    yield part


def _events(records: list[Record], root: str) -> Iterable[Event]:
    """Turn records into events with provisional ids. An output is taken to answer the call just before it."""
    events: list[Event] = []

    def add(kind: str, text: str = "") -> Event:
        events.append(Event(len(events), kind, _time(record), text))
        return events[-1]

    def relative(path: str) -> str:
        return path.removeprefix(f"{root}/") if root else path

    for record in records:
        last = events[-1] if events else Event(0, "", 0)
        if record.role in DIALOGUE_KINDS:
            add(DIALOGUE_KINDS[record.role], record.text.strip())
        elif record.role == "command":
            ended = _EXIT.search(record.text[-32:])
            call = add(COMMAND, record.text.removeprefix("$ ").removesuffix(ended[0] if ended else ""))
            if ended:
                result = add(OUTPUT)
                result.answers = call.id
                result.exit = int(ended[1])
                result.failed = result.exit != 0
        elif record.role == "files":
            for path in filter(None, record.text.split("\n")):
                add(READ).path = relative(path)
        elif record.role == "edit":
            path, _, old = record.text.partition("\n")
            edit = last if (last.kind, last.path) == (READ, relative(path)) else add(EDIT)
            edit.kind = EDIT
            edit.path = relative(path)
            edit.old = old
        elif last.kind == OUTPUT and not last.text:
            last.text = record.text
        elif last.kind not in (READ, EDIT):  # as in capture, files' contents are not kept
            call = last if last.kind == COMMAND else add(TOOL, UNKNOWN_CALL)
            add(OUTPUT, record.text).answers = call.id
    return events


def _with_ids(chunk: Chunk) -> Chunk:
    """Give each event an id from its content and time. Call this after redaction, so that no id reveals a secret."""
    ids: dict[int | None, int] = {}
    for event in chunk.events:
        event.answers = ids.get(event.answers)
        content = event.kind, event.time, event.text, event.path, event.old, None if event.text else event.answers
        ids[event.id] = event_id("\0".join(map(str, (DEJA, chunk.session, *content))))
        event.id = ids[event.id]
    chunk.events = [event for event in chunk.events if event.text or event.kind not in (PROMPT, REPLY)]
    return chunk
