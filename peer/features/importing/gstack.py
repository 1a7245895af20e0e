"""gstack's project memory, as notes. Agents wrote most of it, so only what the person decided counts as accepted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from crdt.entry import derived_subject
from crdt.items import NOTE, member_fields
from crdt.messages import Speaker
from index.projections.verdicts import ACCEPTED, Verdict
from peer.agents.kit.values import milliseconds
from peer.features.importing.files import records_in, text_in
from peer.features.importing.gstack_folders import GSTACK_FILES
from peer.features.importing.importer import Importer, Plan
from peer.features.importing.report import Outcome
from peer.features.notes.results import TAG
from peer.memory.writer import Change, Forget, ItemChange
from peer.runtime.operation import MAX_TEXT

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


class GstackProject:
    """Reads one project. `decisions` holds the subjects that the last reading found, and `plans` updates it."""

    def __init__(self, folder: Path, importer: Importer, decisions: set[bytes]) -> None:
        self._folder = folder
        self._importer = importer
        self._report = importer.report
        self._slug = folder.name.encode(errors="replace").decode()
        self.decisions = decisions

    def plans(self) -> Iterator[Plan]:
        importer = self._importer
        placement = self._importer.places.labelled(self._slug)
        notes, redacted, missing = self._decisions()
        for note in [*notes, *self._learnings(), *self._findings(), *self._checkpoints()]:
            text = importer.chunk_cleaner.clean("\n".join(filter(None, note.lines)), MAX_TEXT).strip()
            tags = member_fields(TAG, [tag[:100] for tag in (TOOL, *note.tags) if tag])
            fields = {**note.fields, **tags, "speaker": Speaker(TOOL)}
            if text:
                subject = self._subject(*note.key or (text,))
                yield partial(importer.mirror, NOTE, subject, placement, fields, text, time=max(note.time, 0))
        yield from (partial(self._erase, subject) for subject in redacted)
        yield from (partial(self._hide, subject) for subject in missing)

    def _subject(self, *names: str) -> bytes:
        return derived_subject(TOOL, self._slug, *names)

    def _decisions(self) -> tuple[list[_Note], set[bytes], set[bytes]]:
        """Return the notes, the subjects of redacted decisions, and those of decisions gone from an intact log."""
        log = self._folder / "decisions.jsonl"
        skipped_before = self._report.skipped.total()
        archived = list(records_in(self._folder / "decisions.archive.jsonl", Decision, self._report))
        events = list(records_in(log, Decision, self._report))
        redacted = {self._subject("decision", event.supersedes or "") for event in events if event.kind == "redact"}
        superseded = {event.id for event in archived} | {
            event.supersedes for event in events if event.kind == "supersede"
        }
        decided = {
            self._subject("decision", event.id): event for event in [*archived, *events] if event.kind == "decide"
        }
        notes = [
            _decision(event, event.id in superseded) for subject, event in decided.items() if subject not in redacted
        ]
        is_intact = log.is_file() and skipped_before == self._report.skipped.total()
        missing = self.decisions - decided.keys() - redacted if is_intact else set()
        self.decisions = (self.decisions | decided.keys()) - missing - redacted
        return notes, redacted, missing

    def _learnings(self) -> Iterator[_Note]:
        learnings = records_in(self._folder / "learnings.jsonl", Learning, self._report)
        latest = {
            (learning.type, learning.key): learning
            for learning in sorted(learnings, key=lambda learning: milliseconds(learning.ts))
        }
        for key, learning in latest.items():
            lines = [learning.insight, f"Files: {', '.join(learning.files)}" if learning.files else None]
            tags = [learning.type, learning.key, learning.source]
            yield _Note(("learning", *key), lines, milliseconds(learning.ts), tags, {"type": "insight"})

    def _findings(self) -> Iterator[_Note]:
        for path in sorted(self._folder.glob(GSTACK_FILES["reviews"])):
            for review in records_in(path, dict[str, Any], self._report):
                texts = [
                    text for name in ("summary", "finding", "message") if isinstance(text := review.get(name), str)
                ]
                where = ":".join(str(review[name]) for name in ("file", "line") if review.get(name))
                time = milliseconds(review.get("timestamp") or review.get("ts"))
                if any(texts):
                    yield _Note(
                        (), [*texts, where and f"In {where}"], time, ["review", str(review.get("severity") or "")]
                    )

    def _checkpoints(self) -> Iterator[_Note]:
        for path in sorted(self._folder.glob(GSTACK_FILES["checkpoints"])):
            name = path.stem.encode(errors="replace").decode()
            stamped = _STAMPED.fullmatch(name)
            time = milliseconds(f"{stamped[1]}T{stamped[2]}") if stamped else 0
            text = _FRONT_MATTER.sub("", text_in(path, self._report))
            yield _Note(("checkpoint", name), [text], time, ["checkpoint"])

    def _erase(self, subject: bytes) -> list[Change]:
        """Forget a decision that gstack has redacted, which it does to be rid of a secret."""
        if not self._importer.writer.current(subject):
            return []
        self._report.record(Outcome.FORGOTTEN, "note", subject)
        return [Forget("note", subject)]

    def _hide(self, subject: bytes) -> list[Change]:
        """Hide a decision that is gone. It was probably redacted, but a lost file must not erase anything."""
        return [ItemChange(NOTE, subject, fields={"deleted": True})] if self._importer.writer.current(subject) else []


def _decision(decision: Decision, superseded: bool) -> _Note:
    time = max(milliseconds(decision.date), 0)
    lines = [decision.decision]
    if decision.rationale:
        lines.append(f"Why: {decision.rationale}")
    if others := decision.alternatives_considered:
        lines.append(f"Instead of: {others if isinstance(others, str) else ', '.join(others)}")
    if decision.scope == "branch" and decision.branch:
        lines.append(f"Only on the branch {decision.branch}")
    verdict = None
    if superseded:
        verdict = Verdict("superseded", time + 1)
    elif decision.source == "user":
        verdict = Verdict(ACCEPTED, time)
    return _Note(("decision", decision.id), lines, time, [decision.source], {"type": "decision", "verdict": verdict})
