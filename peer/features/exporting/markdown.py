"""An export for reading: a file for each session, and one for each other kind."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

import msgspec

from crdt.sessions import COMMAND, COMPACTION, EDIT, OUTPUT, PROMPT, READ, REPLY, TOOL, session_subject
from index.core.ids import ID_LENGTH, printed_id
from peer.features.exporting.lines import BASE64, HEX, Content, EntryLine, ItemLine, PlainEvent, SessionLine
from peer.runtime.files import safe_name
from peer.runtime.untrusted import inert

HEADINGS = {PROMPT: "Prompt", REPLY: "Reply", COMPACTION: "Summary of the earlier part"}


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _escaped(text: str) -> str:
    """Return one line that Markdown shows as it is."""
    return re.sub(r"([\\`*_\[\]<>&#])", r"\\\1", " ".join(text.split()))


def _quoted(text: str) -> str:
    """Return a text as a block quote, whose end also ends whatever the text leaves open, such as a fence."""
    return "> " + text.strip().replace("\n", "\n> ")


def _formatted_time(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC" if time else ""


def _facts(*facts: str) -> str:
    return " · ".join(_escaped(fact) for fact in facts if fact)


def _blocks(event: PlainEvent) -> Iterator[str]:
    if event.kind in HEADINGS:
        yield f"## {_facts(HEADINGS[event.kind], _formatted_time(event.time))}"
        yield _quoted(event.text)
    elif event.kind in (READ, EDIT):
        yield f"{event.kind.title()} {_escaped(event.path or '')}"
        sides = ("-", event.old or ""), ("+", event.text)
        if changed := [sign + line for sign, text in sides for line in text.splitlines()]:
            yield _fenced("\n".join(changed), "diff")
    elif event.kind in (COMMAND, TOOL, OUTPUT) and event.text:
        yield _fenced(event.text, "sh" if event.kind == COMMAND else "text")
    if event.failed:
        yield "Failed." if event.exit is None else f"Exit status {event.exit}."


def _without_bytes(value: Any) -> Any:
    if isinstance(value, dict):
        if BASE64 in value:
            return "(bytes, which only the JSONL export holds)"
        return value[HEX] if HEX in value else {key: _without_bytes(inner) for key, inner in value.items()}
    return list(map(_without_bytes, value)) if isinstance(value, list) else value


def _details(value: object) -> str:
    return _fenced(msgspec.json.format(msgspec.json.encode(_without_bytes(value))).decode(), "json")


def _piece(path: str, blocks: list[str]) -> tuple[str, bytes]:
    return path, inert("".join(f"{block}\n\n" for block in blocks if block)).encode()


class MarkdownFolder:
    """Lays an export's lines out as files."""

    def __init__(self) -> None:
        self._files: dict[bytes, str] = {}
        self._current_file = ""
        self._written_ids: set[str] = set()  # of the events in that file, which two copies of a session both have

    def pieces(self, line: Content) -> Iterator[tuple[str, bytes]]:
        """Yield what a line adds to the folder, as a file's path inside it and the bytes to append."""
        if isinstance(line, SessionLine):
            yield from self._session_pieces(line)
        else:
            yield self._other_piece(line)

    def _session_pieces(self, line: SessionLine) -> Iterator[tuple[str, bytes]]:
        subject = session_subject(line.agent, line.session)
        if subject not in self._files:
            began = next((event.time for event in line.events if event.time), None)
            project = PurePosixPath(line.place.remote or line.place.main_root or line.place.root).name
            name = safe_name(f"{began.date() if began else 'undated'}-{line.agent[:20]}-{printed_id(subject)}")
            self._files[subject] = f"sessions/{safe_name(project) or 'no-project'}/{name}.md"
            opening = next((event.text for event in line.events if event.kind == PROMPT), line.session)
            facts = _facts(line.agent, line.session, line.machine, project, line.place.branch, _formatted_time(began))
            yield _piece(self._files[subject], [f"# {_escaped(line.title or opening[:100])}", facts])
        path = self._files[subject]
        if path != self._current_file:
            self._current_file = path
            self._written_ids = set()
        fresh = {event.id: event for event in line.events if event.id not in self._written_ids}
        self._written_ids.update(fresh)
        yield _piece(path, [block for event in fresh.values() for block in _blocks(event)])

    def _other_piece(self, line: ItemLine | EntryLine) -> tuple[str, bytes]:
        if isinstance(line, ItemLine):
            text = line.text
            rest = line.fields
            time = line.updated
        else:
            rest = dict(line.body) if isinstance(line.body, dict) else {"body": line.body}
            text = str(rest.pop("text", ""))
            time = None
        heading = f"## {_facts(line.kind, line.id[:ID_LENGTH], line.machine, _formatted_time(time))}"
        path = f"{safe_name(line.kind) or 'other'}.md"
        return _piece(path, [heading, text and _quoted(text), _details(rest)])
