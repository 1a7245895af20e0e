"""A MemoryHub folder: sessions as Markdown, in checkpoints that are folders."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, structs

from crdt.entry import derived_subject
from crdt.forgetting import attached
from crdt.sessions import COMPACTION, PROMPT, REPLY, Chunk, Event, event_id, session_subject
from peer.features.checkpoints.records import CHECKPOINT, LINK, SAVED, TEMPLATE
from peer.features.importing.files import text_in, toml_in
from peer.features.importing.importer import Importer, Plan
from peer.features.importing.places import Placement
from peer.features.importing.sessions import MEMORYHUB
from peer.memory.places import place_of
from peer.memory.writer import Change, Fields
from peer.runtime.operation import MAX_TEXT

FOLDER = ".memoryhub"
TOOL = "memoryhub"
AGENTS = {"pi-": "pi", "cx-": "codex"}  # by the start of a session's key
NO_REPLY = "_(no textual reply captured)_"
_CHECKPOINT = re.compile(r"(\d{4}-\d\d-\d\d_\d{6})_(.+)")
_SESSION = re.compile(r"(\d{4}-\d\d-\d\d_\d{4})_(.+)")
_PREAMBLE = re.compile(r"\s*# Session Context(.*)\n\s*_.*?`[^`]*`(?: \(session `([^`]{1,256})`\))?.*\n?")
_HEADING = re.compile(r"## (User|Q|Agent|A) ?(\d{1,9})(?: — `([^`]+)`)?\s*")
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})(.*)")


class Links(Struct):
    links: list[tuple[str, str]] = []


class Stages(Struct):
    stages: dict[str, str] = {}


class Skips(Struct):
    skip: list[str] = []


class Template(Struct):
    name: str = "custom"
    stages: list[str] = []


class _Checkpoint(NamedTuple):
    name: str  # with its ancestors'
    stamp: str
    folder: Path


def hub_at(path: Path) -> Path | None:
    """Return the hub that a folder is or holds."""
    for folder in path / FOLDER, path:
        inside = (folder / "checkpoints").glob("*/")
        if (folder.name == FOLDER and folder.is_dir()) or any(_CHECKPOINT.fullmatch(inner.name) for inner in inside):
            return folder
    return None


def _checkpoints(folder: Path, above: str = "") -> Iterator[_Checkpoint]:
    for inner in sorted(folder.glob("*/")):
        match = _CHECKPOINT.fullmatch(inner.name)
        if match and not inner.is_symlink() and inner.name.isprintable():
            stamp, name = match.groups()
            yield _Checkpoint(above + name, stamp, inner)
            yield from _checkpoints(inner, f"{above}{name}.")


def _time(stamp: str) -> int:
    with suppress(ValueError, OverflowError, OSError):
        return max(int(datetime.strptime(stamp.ljust(17, "0"), "%Y-%m-%d_%H%M%S").timestamp() * 1000), 0)
    return 0


def turns_in(body: str) -> tuple[list[tuple[str, str]], str]:
    """Return the kind and text of each message, and the model.

    Messages are not escaped, so a heading starts a message only if it has the expected speaker and number, and is not
    inside a closed code fence.
    """
    lines = body.split("\n")
    fenced = _fenced(lines)
    turns: list[tuple[str, list[str]]] = []
    model = ""
    for number, line in enumerate(lines):
        heading = None if number in fenced else _HEADING.fullmatch(line)
        kind, speakers = (REPLY, ("Agent", "A")) if len(turns) % 2 else (PROMPT, ("User", "Q"))
        if heading and heading[1] in speakers and int(heading[2]) == len(turns) // 2 + 1:
            turns.append((kind, []))
            model = heading[3] or model
        elif turns:
            turns[-1][1].append(line)
    messages = []
    for number, (kind, message_lines) in enumerate(turns, 1):
        text = "\n".join(message_lines).strip()
        if kind == REPLY and number < len(turns):
            text = text.removesuffix("---").strip()  # the rule between two exchanges
        if text and text != NO_REPLY:
            messages.append((kind, text))
    return messages, model


def _fenced(lines: list[str]) -> set[int]:
    """Return the indexes of the lines inside code fences that are closed."""
    inside: set[int] = set()
    start = 0
    mark = ""
    for number, line in enumerate(lines):
        fence = _FENCE.fullmatch(line)
        if not fence:
            continue
        if not mark or (fence[2].strip() and fence[1] == mark):  # or the last fence was never closed
            start = number
            mark = fence[1]
        elif fence[1].startswith(mark) and not fence[2].strip():
            inside.update(range(start, number))
            mark = ""
    return inside


class Hub:
    def __init__(self, folder: Path, importer: Importer) -> None:
        self._folder = folder
        self._importer = importer
        self._report = importer.report
        self._placement: Placement = importer.places.at(place_of(str(folder.parent)))
        place = self._placement.place
        self._project = place.root_commit or place.remote or place.root
        self._checkpoints = sorted(_checkpoints(folder / "checkpoints"), key=lambda checkpoint: checkpoint.stamp)
        self._subjects = {
            checkpoint.name: self._subject(checkpoint.stamp, checkpoint.name) for checkpoint in self._checkpoints
        }

    def plans(self) -> Iterator[Plan]:
        yield from self._checkpoint_plans()
        skipped = set(toml_in(self._folder / "skip.toml", Skips, self._report).skip)
        # A session may lie in several checkpoints. The one that was saved last counts.
        latest: dict[str, tuple[str, _Checkpoint, Path]] = {}
        for checkpoint in self._checkpoints:
            for path in sorted(checkpoint.folder.glob("*.md")):
                match = _SESSION.fullmatch(path.stem)
                stamp, key = match.groups() if match else ("", path.stem)
                if stamp >= latest.get(key, ("",))[0]:
                    latest[key] = stamp, checkpoint, path
        self._report.total = len(latest)
        for key, (stamp, checkpoint, path) in latest.items():
            self._report.done += 1
            time = _time(stamp or checkpoint.stamp)
            yield from self._session(path, key, time, checkpoint, f"{checkpoint.name}/{path.name}" in skipped)

    def _subject(self, *names: str) -> bytes:
        return derived_subject(TOOL, self._project, *(name.encode(errors="replace").decode() for name in names))

    def _checkpoint_plans(self) -> Iterator[Plan]:
        mirror = self._importer.mirror
        subjects = self._subjects
        stages = toml_in(self._folder / "stages.toml", Stages, self._report).stages
        links: dict[str, dict[str, bool]] = {}
        for name, other in toml_in(self._folder / "links.toml", Links, self._report).links:
            if name in subjects and other in subjects:
                links.setdefault(name, {})[f"{LINK}/{subjects[other].hex()}"] = True
            else:
                self._report.skip("link to no checkpoint")
        for name, stamp, _ in self._checkpoints:
            above, _, leaf = name.rpartition(".")
            fields = {"name": leaf, "parent": subjects.get(above), "stage": stages.get(name), **links.get(name, {})}
            yield partial(mirror, CHECKPOINT, subjects[name], self._placement, fields, time=_time(stamp))
        template = toml_in(self._folder / "template.toml", Template, self._report)
        if template.stages:
            yield partial(mirror, TEMPLATE, self._subject(TEMPLATE), self._placement, structs.asdict(template))

    def _session(self, path: Path, key: str, time: int, checkpoint: _Checkpoint, skip: bool) -> Iterator[Plan]:
        text = text_in(path, self._report)
        preamble = _PREAMBLE.match(text)
        body = text[preamble.end() :] if preamble else text
        turns, model = ([], "") if preamble and "Compacted" in preamble[1] else turns_in(body)
        if not body.strip():
            return
        messages = turns or [(COMPACTION, body.strip())]
        known = preamble and preamble[2]
        agent, name = (AGENTS.get(key[:3], "claude"), known) if known else (TOOL, self._subject(key).hex())
        events = [Event(0, kind, time, text) for kind, text in messages]
        chunk = Chunk(agent, name, "", 0, 0, events, self._placement.place, model=model, store=MEMORYHUB)
        chunk = self._importer.chunk_cleaner.cleaned(chunk)
        for number, event in enumerate(chunk.events):
            event.id = event_id(f"{MEMORYHUB} {name} {number} {event.kind} {event.text}")
        summary = None if turns else chunk.events[0].text[:MAX_TEXT]
        chunk.title = (summary or "").partition("\n")[0].lstrip("# ")[:200]
        yield self._importer.session(chunk, self._placement, whole=True)
        fields = {"checkpoint": self._subjects[checkpoint.name], "skip": skip or None, "summary": summary}
        yield partial(self._save, session_subject(agent, name), fields)

    def _save(self, session: bytes, fields: Fields) -> list[Change]:
        if session not in self._importer.sessions:
            return []
        return self._importer.mirror(
            SAVED, attached(session), self._placement, {**fields, "session": session, "chosen": True}
        )
