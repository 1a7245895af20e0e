"""A MemoryHub folder: sessions as Markdown, in checkpoints that are folders."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, structs

from crdt.entry import Draft, derived_subject
from crdt.forgetting import attached
from crdt.sessions import COMPACTION, PROMPT, REPLY, Chunk, Event, event_id, session_subject
from peer.api.operation import MAX_TEXT
from peer.capture.places import place_of
from peer.checkpoints.records import CHECKPOINT, LINK, SAVED, TEMPLATE
from peer.importing.admitting import Admission, Plan
from peer.importing.files import text_in, toml_in
from peer.importing.places import Placed
from peer.importing.sessions import MEMORYHUB
from peer.items import Fields

FOLDER, TOOL = ".memoryhub", "memoryhub"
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
        if (folder.name == FOLDER and folder.is_dir()) or any(_CHECKPOINT.fullmatch(one.name) for one in inside):
            return folder
    return None


def _checkpoints(folder: Path, above: str = "") -> Iterator[_Checkpoint]:
    for inner in sorted(folder.glob("*/")):
        if not inner.is_symlink() and (found := _CHECKPOINT.fullmatch(inner.name)) and inner.name.isprintable():
            yield _Checkpoint(above + found[2], found[1], inner)
            yield from _checkpoints(inner, f"{above}{found[2]}.")


def _time(stamp: str) -> int:
    with suppress(ValueError, OverflowError, OSError):
        return max(int(datetime.strptime(stamp.ljust(17, "0"), "%Y-%m-%d_%H%M%S").timestamp() * 1000), 0)
    return 0


def turns_in(body: str) -> tuple[list[tuple[str, str]], str]:
    """Return what was said, and the model. Bodies are not escaped, so a heading counts only in its turn.

    In a fence it counts only if the fence never closes, or the rest of the session would be lost in it.
    """
    lines, turns, model = body.split("\n"), list[tuple[str, list[str]]](), ""
    fenced = _fenced(lines)
    for number, line in enumerate(lines):
        heading = None if number in fenced else _HEADING.fullmatch(line)
        kind = heading and (PROMPT if heading[1] in ("User", "Q") else REPLY)
        if heading and (kind, int(heading[2])) == ((PROMPT, REPLY)[len(turns) % 2], len(turns) // 2 + 1):
            turns.append((str(kind), []))
            model = heading[3] or model
        elif turns:
            turns[-1][1].append(line)
    texts = [(kind, "\n".join(said).strip()) for kind, said in turns]
    texts[:-1] = [(kind, text.removesuffix("---").strip() if kind == REPLY else text) for kind, text in texts[:-1]]
    return [(kind, text) for kind, text in texts if text and text != NO_REPLY], model


def _fenced(lines: list[str]) -> set[int]:
    inside, start, mark = set[int](), 0, ""
    for number, line in enumerate(lines):
        if not (fence := _FENCE.fullmatch(line)):
            continue
        if not mark or (fence[2].strip() and fence[1] == mark):  # the second: the last was never closed
            start, mark = number, fence[1]
        elif fence[1].startswith(mark) and not fence[2].strip():
            inside.update(range(start, number))
            mark = ""
    return inside


class Hub:
    def __init__(self, folder: Path, admission: Admission) -> None:
        self._folder, self._admission, self._report = folder, admission, admission.report
        self._placed: Placed = admission.places.at(place_of(str(folder.parent)))
        place = self._placed.place
        self._project = place.root_commit or place.remote or place.root
        self._checkpoints = sorted(_checkpoints(folder / "checkpoints"), key=lambda one: one.stamp)
        self._subjects = {one.name: self._subject(one.stamp, one.name) for one in self._checkpoints}

    def plans(self) -> Iterator[Plan]:
        yield from self._arrangement()
        skipped = set(toml_in(self._folder / "skip.toml", Skips, self._report).skip)
        # A session may lie in several checkpoints. Its latest saving counts.
        latest: dict[str, tuple[str, _Checkpoint, Path]] = {}
        for checkpoint in self._checkpoints:
            for path in sorted(checkpoint.folder.glob("*.md")):
                stamp, key = found.groups() if (found := _SESSION.fullmatch(path.stem)) else ("", path.stem)
                if stamp >= latest.get(key, ("",))[0]:
                    latest[key] = stamp, checkpoint, path
        self._report.total = len(latest)
        for key, (stamp, checkpoint, path) in latest.items():
            self._report.done += 1
            time = _time(stamp or checkpoint.stamp)
            yield from self._session(path, key, time, checkpoint, f"{checkpoint.name}/{path.name}" in skipped)

    def _subject(self, *names: str) -> bytes:
        return derived_subject(TOOL, self._project, *(name.encode(errors="replace").decode() for name in names))

    def _arrangement(self) -> Iterator[Plan]:
        mirror, subjects = self._admission.mirror, self._subjects
        stages = toml_in(self._folder / "stages.toml", Stages, self._report).stages
        links: dict[str, dict[str, bool]] = {}
        for one, other in toml_in(self._folder / "links.toml", Links, self._report).links:
            if one in subjects and other in subjects:
                links.setdefault(one, {})[f"{LINK}/{subjects[other].hex()}"] = True
            else:
                self._report.skip("link to no checkpoint")
        for name, stamp, _ in self._checkpoints:
            above, _, leaf = name.rpartition(".")
            fields = {"name": leaf, "parent": subjects.get(above), "stage": stages.get(name), **links.get(name, {})}
            yield partial(mirror, CHECKPOINT, subjects[name], self._placed, fields, time=_time(stamp))
        if (template := toml_in(self._folder / "template.toml", Template, self._report)).stages:
            yield partial(mirror, TEMPLATE, self._subject(TEMPLATE), self._placed, structs.asdict(template))

    def _session(self, path: Path, key: str, time: int, checkpoint: _Checkpoint, skip: bool) -> Iterator[Plan]:
        text = text_in(path, self._report)
        preamble = _PREAMBLE.match(text)
        body = text[preamble.end() :] if preamble else text
        turns, model = ([], "") if preamble and "Compacted" in preamble[1] else turns_in(body)
        if not (said := turns or [(COMPACTION, body.strip())])[0][1]:
            return
        known = preamble and preamble[2]
        agent, name = (AGENTS.get(key[:3], "claude"), known) if known else (TOOL, self._subject(key).hex())
        events = [Event(0, kind, time, text) for kind, text in said]
        chunk = Chunk(agent, name, "", 0, 0, events, self._placed.place, model=model, store=MEMORYHUB)
        chunk = self._admission.cleaning.cleaned(chunk)
        for number, event in enumerate(chunk.events):
            event.id = event_id(f"{MEMORYHUB} {name} {number} {event.kind} {event.text}")
        summary = None if turns else chunk.events[0].text[:MAX_TEXT]
        chunk.title = (summary or "").partition("\n")[0].lstrip("# ")[:200]
        yield self._admission.session(chunk, self._placed, whole=True)
        fields = {"checkpoint": self._subjects[checkpoint.name], "skip": skip or None, "summary": summary}
        yield partial(self._save, session_subject(agent, name), fields)

    def _save(self, session: bytes, fields: Fields) -> list[Draft]:
        if (space := self._admission.space_of(session)) is None:
            return []
        return self._admission.mirror(
            SAVED, attached(session), self._placed, {**fields, "session": session}, space=space
        )
