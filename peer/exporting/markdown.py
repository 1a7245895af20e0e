"""An export for reading: a file for each session, and one for each other kind."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from crdt.sessions import COMMAND, COMPACTION, EDIT, OUTPUT, PROMPT, READ, REPLY, TOOL, session_subject
from index.reader import ID_LENGTH, printed_id
from peer.api.untrusted import inert
from peer.exporting.lines import BASE64, HEX, Content, EntryLine, ItemLine, PlainEvent, SessionLine
from peer.files import safe_name

HEADINGS = {PROMPT: "Prompt", REPLY: "Reply", COMPACTION: "Summary of the earlier part"}


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _words(text: str) -> str:
    """Return one line that Markdown shows as it is."""
    return re.sub(r"([\\`*_\[\]<>&#])", r"\\\1", " ".join(text.split()))


def _quoted(text: str) -> str:
    """A quotation ends whatever the text leaves open, such as a fence."""
    return "> " + text.strip().replace("\n", "\n> ")


def _when(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC" if time else ""


def _facts(*facts: str) -> str:
    return " · ".join(_words(fact) for fact in facts if fact)


def _blocks(event: PlainEvent) -> Iterator[str]:
    if event.kind in HEADINGS:
        yield f"## {_facts(HEADINGS[event.kind], _when(event.time))}"
        yield _quoted(event.text)
    elif event.kind in (READ, EDIT):
        yield f"{event.kind.title()} {_words(event.path or '')}"
        sides = ("-", event.old or ""), ("+", event.text)
        if changed := [sign + line for sign, text in sides for line in text.splitlines()]:
            yield _fenced("\n".join(changed), "diff")
    elif event.kind in (COMMAND, TOOL, OUTPUT) and event.text:
        yield _fenced(event.text, "sh" if event.kind == COMMAND else "text")
    if event.failed:
        yield "Failed." if event.exit is None else f"Exit status {event.exit}."


def _brief(value: Any) -> Any:
    if isinstance(value, dict):
        if BASE64 in value:
            return "(bytes, which only the JSONL export holds)"
        return value[HEX] if HEX in value else {key: _brief(inner) for key, inner in value.items()}
    return list(map(_brief, value)) if isinstance(value, list) else value


def _details(value: object) -> str:
    return _fenced(msgspec.json.format(msgspec.json.encode(_brief(value))).decode(), "json")


class Folder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files: dict[bytes, Path] = {}
        self._written: tuple[Path | None, set[str]] = None, set()

    def add(self, line: Content) -> None:
        if isinstance(line, SessionLine):
            self._add_session(line)
        else:
            self._add_other(line)

    def _add_session(self, line: SessionLine) -> None:
        subject = session_subject(line.agent, line.session)
        if subject not in self._files:
            began = next((event.time for event in line.events if event.time), None)
            project = PurePosixPath(line.place.remote or line.place.main_root or line.place.root).name
            name = safe_name(f"{began.date() if began else 'undated'}-{line.agent[:20]}-{printed_id(subject)}")
            self._files[subject] = self.folder / "sessions" / (safe_name(project) or "no-project") / f"{name}.md"
            opening = next((event.text for event in line.events if event.kind == PROMPT), line.session)
            facts = _facts(line.agent, line.session, line.machine, project, line.place.branch, _when(began))
            self._append(self._files[subject], [f"# {_words(line.title or opening[:100])}", facts])
        path = self._files[subject]
        seen = self._written[1] if self._written[0] == path else set()
        fresh = {event.id: event for event in line.events if event.id not in seen}
        self._written = path, seen
        seen.update(fresh)
        self._append(path, [block for event in fresh.values() for block in _blocks(event)])

    def _add_other(self, line: ItemLine | EntryLine) -> None:
        if isinstance(line, ItemLine):
            text, rest, time = line.text, line.fields, line.updated
        else:
            rest = dict(line.body) if isinstance(line.body, dict) else {"body": line.body}
            text, time = str(rest.pop("text", "")), None
        heading = f"## {_facts(line.kind, line.id[:ID_LENGTH], line.machine, _when(time))}"
        path = self.folder / f"{safe_name(line.kind) or 'other'}.md"
        self._append(path, [heading, text and _quoted(text), _details(rest)])

    def _append(self, path: Path, blocks: list[str]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(inert("".join(f"{block}\n\n" for block in blocks if block)).encode())
