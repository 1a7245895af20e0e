"""A project's checkpoints as every machine sees them, whatever was done to them on machines that were apart.

Checkpoints with one name are one. A deleted checkpoint that was saved into meanwhile stays. A link to one that is
gone does nothing. Of checkpoints that were moved under each other, the oldest is at the top.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property

from crdt.errors import PeerError
from index.reader import StoredItem
from index.sources import Source
from peer.checkpoints.records import HISTORY, LINK, CheckpointFields, SavedFields, TemplateFields, parsed

MAX_CANDIDATES = 12


@dataclass(eq=False)
class Saved:
    fields: SavedFields
    item: StoredItem
    session: Source
    checkpoint: "Checkpoint"


@dataclass(eq=False)
class Checkpoint:
    leaf: str
    parent: "Checkpoint | None"
    stage: str = ""
    items: list[StoredItem] = field(default_factory=list)  # several if it was created twice
    children: "list[Checkpoint]" = field(default_factory=list)
    links: "list[Checkpoint]" = field(default_factory=list)
    saved: list[Saved] = field(default_factory=list)

    @cached_property
    def name(self) -> str:
        return ".".join(one.leaf for one in self.lineage()[::-1])

    @property
    def subjects(self) -> list[bytes]:
        return [item.source.subject for item in self.items]

    def lineage(self) -> "list[Checkpoint]":
        found = [self]
        while found[-1].parent:
            found.append(found[-1].parent)
        return found

    def tree(self) -> "Iterator[Checkpoint]":
        waiting = [self]
        while waiting:
            yield (one := waiting.pop())
            waiting += reversed(one.children)


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip()).casefold()


def latest_copies(items: Iterable[StoredItem]) -> dict[bytes, StoredItem]:
    """Return each item once, in order of creation."""
    latest = {item.source.subject: item for item in sorted(items, key=lambda item: (item.source.ended, item.source.id))}
    return dict(sorted(latest.items(), key=lambda pair: (pair[1].source.started, pair[0])))


class Board:
    def __init__(
        self,
        checkpoints: Iterable[StoredItem],
        saved: Iterable[StoredItem],
        templates: Iterable[StoredItem],
        sessions: Mapping[bytes, Source],
        visits: Mapping[str, int],
    ) -> None:
        """`visits` says when this machine last went to each checkpoint's subject."""
        items = latest_copies(checkpoints)
        records = {key: read for key, item in items.items() if (read := parsed(item.fields, CheckpointFields))}
        pairs = ((parsed(item.fields, SavedFields), item) for item in latest_copies(saved).values())
        kept = [(one, item) for one, item in pairs if one and one.session in sessions]
        self.curated = {one.session: item for one, item in kept}  # also those that were taken out
        self._by_subject: dict[bytes, Checkpoint] = {}
        self.roots: list[Checkpoint] = []
        used, parents = {one.checkpoint for one, _ in kept}, _parents(records)
        for subject, record in records.items():
            if not record.deleted or subject in used:
                self._place(subject, records, items, parents)
        for one, item in kept:
            if checkpoint := self._by_subject.get(one.checkpoint):
                checkpoint.saved.append(Saved(one, item, sessions[one.session], checkpoint))
        self.all = [one for root in self.roots for one in root.tree()]
        self._link()
        self.template_items = list(latest_copies(templates).values())
        newest = max(self.template_items, key=lambda item: (item.source.ended, item.source.subject), default=None)
        self.template = parsed(newest.fields, TemplateFields) if newest else None

        def recency(one: Checkpoint) -> tuple[int, bool, int]:
            visited = max(visits.get(subject.hex(), 0) for subject in one.subjects)
            return visited, one.name != HISTORY, one.items[0].source.started

        self.current = max(self.all, key=recency, default=None)

    def _place(
        self,
        subject: bytes,
        records: Mapping[bytes, CheckpointFields],
        items: Mapping[bytes, StoredItem],
        parents: Mapping[bytes, bytes],
    ) -> None:
        unplaced = []
        while subject and subject not in self._by_subject:
            unplaced.append(subject)
            subject = parents[subject]
        parent = self._by_subject.get(subject)
        for subject in reversed(unplaced):
            record, siblings = records[subject], parent.children if parent else self.roots
            twin = next((one for one in siblings if folded(one.leaf) == folded(record.name)), None)
            if not twin:
                siblings.append(twin := Checkpoint(record.name, parent))
            twin.items.append(items[subject])
            twin.stage = twin.stage or record.stage
            parent = self._by_subject[subject] = twin

    def _link(self) -> None:
        by_hex = {subject.hex(): one for subject, one in self._by_subject.items()}
        for one in self.all:
            one.saved.sort(key=lambda saved: (saved.session.ended, saved.session.subject))
            for other in (by_hex.get(member) for item in one.items for member in item.members(LINK)):
                if other and other is not one and other not in one.links:
                    one.links.append(other)
                    other.links.append(one)

    @property
    def saved(self) -> dict[bytes, Saved]:
        return {one.session.subject: one for checkpoint in self.all for one in checkpoint.saved}

    @property
    def stages(self) -> list[str]:
        return self.template.stages if self.template else []

    def stage_of(self, checkpoint: Checkpoint) -> str:
        """Return what a checkpoint is an attempt at: `design` for `design` and for its take `design-2`."""
        if checkpoint.stage:
            return checkpoint.stage
        base = re.sub(r"-\d+$", "", checkpoint.name)
        known = self.exactly(base) or folded(base) in map(folded, self.stages)
        return base if known else checkpoint.name

    def exactly(self, name: str) -> Checkpoint | None:
        return next((one for one in self.all if folded(one.name) == folded(name)), None)

    def named(self, name: str | None) -> Checkpoint:
        """Return a checkpoint by its name, its position, a unique start of either name, or else the current one."""
        if not self.current:
            raise PeerError("This project has no checkpoints.", hint="Start one with `peer checkpoint new NAME`.")
        if not name:
            return self.current
        if found := self.exactly(name):
            return found
        if name.isdecimal() and len(name) < 10 and 1 <= int(name) <= len(self.all):
            return self.all[int(name) - 1]
        starting = [one for one in self.all if folded(one.name).startswith(folded(name))]
        starting = starting or [one for one in self.all if folded(one.leaf).startswith(folded(name))]
        tops = [one for one in starting if one.parent not in starting]  # a parent's name starts its children's
        if len(tops) == 1:
            return tops[0]
        names = [one.name for one in tops or self.all]
        if tops:
            raise PeerError(f"{name} could be {', '.join(names[:MAX_CANDIDATES])}.", hint="Give more of the name.")
        candidates = dict.fromkeys([*get_close_matches(name, names), *names[:MAX_CANDIDATES]])
        raise PeerError(f"No checkpoint is called {name}.", hint=f"Checkpoints: {', '.join(candidates)}.")


def _parents(records: Mapping[bytes, CheckpointFields]) -> dict[bytes, bytes]:
    parents = {subject: record.parent if record.parent in records else b"" for subject, record in records.items()}
    for subject in records:
        above, passed = parents[subject], set()
        while above and above != subject and above not in passed:
            passed.add(above)
            above = parents[above]
        if above == subject:
            position = folded(records[subject].name), records[subject].parent
            parents |= {twin: b"" for twin, one in records.items() if (folded(one.name), one.parent) == position}
    return parents
