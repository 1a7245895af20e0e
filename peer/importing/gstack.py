"""gstack's project memory, as notes. Agents wrote most of it, so only what the person decided counts as accepted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from crdt.entry import Draft, derived_subject
from crdt.erasure import Tombstone
from crdt.forgetting import tombstones_with_attached
from crdt.items import NOTE, member_fields
from crdt.log import wall_ms
from crdt.messages import Speaker
from index.projections.verdicts import ACCEPTED, Verdict
from peer.agents.kit.values import milliseconds
from peer.api.operation import MAX_TEXT
from peer.importing.admitting import Admission, Plan
from peer.importing.files import records_in, text_in
from peer.importing.report import Fate
from peer.importing.service import GSTACK_FILES
from peer.items import current, item_drafts
from peer.notes.results import TAG

TOOL = "gstack"
_FRONT_MATTER = re.compile(r"\A\s*---\n.*?\n---\n", re.S)
_STAMPED = re.compile(r"(\d{8})-(\d{6})-(.*)")


class Learning(Struct):
    key: str
    insight: str
    type: str = ""
    ts: Any = None
    source: str | None = None
    files: list[str] | None = None


class Decision(Struct):
    id: str
    kind: str
    decision: str | None = None
    rationale: str | None = None
    alternatives_considered: str | list[str] | None = None
    supersedes: str | None = None
    scope: str | None = None
    branch: str | None = None
    date: Any = None
    source: str | None = None


@dataclass
class _Note:
    key: tuple[str, ...]
    lines: list[str | None]
    time: int
    tags: list[str | None]
    fields: dict[str, object] = field(default_factory=dict)


class Project:
    """`decisions` are those that the last reading found. Afterwards they are this reading's."""

    def __init__(self, folder: Path, admission: Admission, decisions: set[bytes]) -> None:
        self._folder, self._admission, self._report = folder, admission, admission.report
        self._slug = folder.name.encode(errors="replace").decode()
        self.decisions = decisions

    def plans(self) -> Iterator[Plan]:
        admission, placed = self._admission, self._admission.places.labelled(self._slug)
        notes, redacted, missing = self._decisions()
        for note in [*notes, *self._learnings(), *self._findings(), *self._checkpoints()]:
            text = admission.cleaning.clean("\n".join(filter(None, note.lines)), MAX_TEXT).strip()
            tags = member_fields(TAG, [tag[:100] for tag in (TOOL, *note.tags) if tag])
            fields = {**note.fields, **tags, "speaker": Speaker(TOOL)}
            if text:
                subject = self._subject(*note.key or (text,))
                yield partial(admission.mirror, NOTE, subject, placed, fields, text, time=max(note.time, 0))
        yield from (partial(self._erase, subject) for subject in redacted)
        yield from (partial(self._hide, subject) for subject in missing)

    def _subject(self, *names: str) -> bytes:
        return derived_subject(TOOL, self._slug, *names)

    def _decisions(self) -> tuple[list[_Note], set[bytes], set[bytes]]:
        """Return the notes, the subjects of redacted ones, and of those that have left a sound log."""
        log, faults = self._folder / "decisions.jsonl", self._report.skipped.total()
        archived = list(records_in(self._folder / "decisions.archive.jsonl", Decision, self._report))
        events = list(records_in(log, Decision, self._report))
        redacted = {self._subject("decision", one.supersedes or "") for one in events if one.kind == "redact"}
        superseded = {one.id for one in archived} | {one.supersedes for one in events if one.kind == "supersede"}
        decided = {self._subject("decision", one.id): one for one in [*archived, *events] if one.kind == "decide"}
        notes = [_decision(one, one.id in superseded) for subject, one in decided.items() if subject not in redacted]
        sound = log.is_file() and faults == self._report.skipped.total()
        missing = self.decisions - decided.keys() - redacted if sound else set()
        self.decisions = (self.decisions | decided.keys()) - missing - redacted
        return notes, redacted, missing

    def _learnings(self) -> Iterator[_Note]:
        found = records_in(self._folder / "learnings.jsonl", Learning, self._report)
        latest = {(one.type, one.key): one for one in sorted(found, key=lambda one: milliseconds(one.ts))}
        for key, one in latest.items():
            lines = [one.insight, f"Files: {', '.join(one.files)}" if one.files else None]
            tags = [one.type, one.key, one.source]
            yield _Note(("learning", *key), lines, milliseconds(one.ts), tags, {"type": "insight"})

    def _findings(self) -> Iterator[_Note]:
        for path in sorted(self._folder.glob(GSTACK_FILES["reviews"])):
            for one in records_in(path, dict[str, Any], self._report):
                texts = [text for name in ("summary", "finding", "message") if isinstance(text := one.get(name), str)]
                where = ":".join(str(one[name]) for name in ("file", "line") if one.get(name))
                time = milliseconds(one.get("timestamp") or one.get("ts"))
                if any(texts):
                    yield _Note((), [*texts, where and f"In {where}"], time, ["review", str(one.get("severity") or "")])

    def _checkpoints(self) -> Iterator[_Note]:
        for path in sorted(self._folder.glob(GSTACK_FILES["checkpoints"])):
            name = path.stem.encode(errors="replace").decode()
            stamped = _STAMPED.fullmatch(name)
            time = milliseconds(f"{stamped[1]}T{stamped[2]}") if stamped else 0
            text = _FRONT_MATTER.sub("", text_in(path, self._report))
            yield _Note(("checkpoint", name), [text], time, ["checkpoint"])

    def _erase(self, subject: bytes) -> list[Draft]:
        """gstack redacts a decision to be rid of a secret."""
        log = self._admission.machine.log
        if not current(log, subject):
            return []
        self._report.note(Fate.FORGOTTEN, "note", subject)
        return tombstones_with_attached(log, subject, Tombstone("note", wall_ms()))

    def _hide(self, subject: bytes) -> list[Draft]:
        """It was probably redacted and compacted away, but a lost file must not erase anything."""
        machine = self._admission.machine
        return item_drafts(machine, NOTE, subject, fields={"deleted": True}) if current(machine.log, subject) else []


def _decision(one: Decision, superseded: bool) -> _Note:
    others, time = one.alternatives_considered, max(milliseconds(one.date), 0)
    lines = [
        one.decision,
        one.rationale and f"Why: {one.rationale}",
        f"Instead of: {others if isinstance(others, str) else ', '.join(others)}" if others else None,
        f"Only on the branch {one.branch}" if one.scope == "branch" and one.branch else None,
    ]
    verdict = (
        Verdict("superseded", time + 1) if superseded else Verdict(ACCEPTED, time) if one.source == "user" else None
    )
    return _Note(("decision", one.id), lines, time, [one.source], {"type": "decision", "verdict": verdict})
