"""The batches of `deja sync export`. They may overlap, and one session may be spread over many."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path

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
from peer.exporting.lines import Name
from peer.importing.admitting import Admission, Plan
from peer.importing.deja_names import Names
from peer.importing.files import decoded, lines_in, unreadable_skipped
from peer.importing.places import folder_called
from peer.importing.report import Fate, Report
from peer.importing.sessions import DEJA, UNKNOWN_CALL

BATCHES = "deja-sync-*.jsonl"
SAID = {"user": PROMPT, "assistant": REPLY, "summary": COMPACTION}
ROLES = {*SAID, "command", "tool-output", "files", "edit"}
PART_BYTES = 4 << 20  # of one session, held at once
_EXIT = re.compile(r"  → exit (-?\d{1,9})\Z")


class Record(Struct, gc=False):
    harness: Name
    session_id: Name
    role: str
    text: str = ""
    project: str = ""
    time: str | None = None


@dataclass
class _Session:
    label: str
    folder: str = ""
    lines: list[tuple[int, int, int, int]] = field(default_factory=list)  # time, file, offset and length


def _time(record: Record) -> int:
    return max(milliseconds(record.time), 0)


def plans(files: list[Path], admission: Admission) -> Iterator[Plan]:
    report, sessions = admission.report, dict[tuple[str, str], _Session]()
    report.total = 2 * sum(path.stat().st_size for path in files)
    for number, path in enumerate(files):
        with unreadable_skipped(report), path.open("rb") as file:
            for offset, line in lines_in(file, report):
                report.done += len(line)
                if not (record := decoded(line, Record, report)):
                    continue
                if record.role not in ROLES:
                    report.skip(f"unknown role {admission.clean(record.role[:200])[:40]}")
                    continue
                key = record.harness, record.session_id
                session = sessions.get(key) or sessions.setdefault(key, _Session(record.project))
                # A record without a time stays behind the one before it.
                time = _time(record) or (session.lines[-1][0] if session.lines else 0)
                session.lines.append((time, number, offset, len(line)))
                if record.role in ("files", "edit") and not session.folder:
                    session.folder = folder_called(session.label, record.text.partition("\n")[0])
        yield list
    folders: dict[str, set[str]] = {}
    for session in sessions.values():
        folders.setdefault(session.label, set()).update(filter(None, [session.folder]))
    names = Names(admission.index, admission.store)
    for key, session in sessions.items():
        agent, name = names.of(*key, began := min(session.lines)[0])
        if names.is_forgotten(agent, name, began):
            yield partial(admission.refuse, Fate.FORGOTTEN, CHUNK, session_subject(agent, name))
            continue
        known = folders[session.label]
        folder = session.folder or (min(known) if len(known) == 1 else "")
        placed = admission.places.labelled(session.label, folder)
        for records in _parts(files, sorted(session.lines), report):
            events = list(_events(records, placed.place.root if folder == placed.place.cwd else folder))
            chunk = admission.cleaning.cleaned(Chunk(agent, name, "", 0, 0, events, placed.place, store=DEJA))
            yield admission.session(_identified(chunk), placed)


def _parts(files: list[Path], lines: list[tuple[int, int, int, int]], report: Report) -> Iterator[list[Record]]:
    """Yield a session's records once each, in parts that begin with something said."""
    part: list[Record] = []
    seen, size = set(), 0
    for number, run in groupby(lines, lambda line: line[1]):
        with files[number].open("rb") as file:
            for _, _, offset, length in run:
                file.seek(offset)
                report.done += length
                if not (record := decoded(file.read(length), Record, Report())):
                    continue
                if (key := hash((record.time, record.role, record.text))) not in seen:
                    seen.add(key)
                    if size > PART_BYTES * (1 if record.role in SAID else 4):
                        yield part
                        part, size = [], 0
                    part.append(record)
                    size += length
    yield part


def _events(records: list[Record], root: str) -> Iterable[Event]:
    """Ids are provisional. An output is taken to answer the call just before it."""
    events: list[Event] = []

    def add(kind: str, text: str = "") -> Event:
        events.append(Event(len(events), kind, _time(record), text))
        return events[-1]

    def inside(path: str) -> str:
        return path.removeprefix(f"{root}/") if root else path

    for record in records:
        last = events[-1] if events else Event(0, "", 0)
        if record.role in SAID:
            add(SAID[record.role], record.text.strip())
        elif record.role == "command":
            ended = _EXIT.search(record.text[-32:])
            call = add(COMMAND, record.text.removeprefix("$ ").removesuffix(ended[0] if ended else ""))
            if ended:
                result = add(OUTPUT)
                result.answers, result.exit, result.failed = call.id, int(ended[1]), bool(int(ended[1]))
        elif record.role == "files":
            for path in filter(None, record.text.split("\n")):
                add(READ).path = inside(path)
        elif record.role == "edit":
            path, _, old = record.text.partition("\n")
            edit = last if (last.kind, last.path) == (READ, inside(path)) else add(EDIT)
            edit.kind, edit.path, edit.old = EDIT, inside(path), old
        elif last.kind == OUTPUT and not last.text:
            last.text = record.text
        elif last.kind not in (READ, EDIT):  # as in capture, files' contents are not kept
            call = last if last.kind == COMMAND else add(TOOL, UNKNOWN_CALL)
            add(OUTPUT, record.text).answers = call.id
    return events


def _identified(chunk: Chunk) -> Chunk:
    """Give ids from what was said and when, after redaction, so that no id tells of a secret."""
    ids: dict[int | None, int] = {}
    for event in chunk.events:
        event.answers = ids.get(event.answers)
        content = event.kind, event.time, event.text, event.path, event.old, None if event.text else event.answers
        ids[event.id] = event.id = event_id("\0".join(map(str, (DEJA, chunk.session, *content))))
    chunk.events = [event for event in chunk.events if event.text or event.kind not in (PROMPT, REPLY)]
    return chunk
