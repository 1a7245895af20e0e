"""A project's checkpoints as a tree, which is the same on every machine.

Changes that were made apart can conflict. These rules settle them:

- Checkpoints with the same name count as one.
- A deleted checkpoint stays if a session was saved into it meanwhile.
- A link to a checkpoint that is gone does nothing.
- Of checkpoints that were moved under each other, the oldest is at the top.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property

from crdt.errors import PeerError
from index.core.sources import Source, believed_time
from peer.features.checkpoints.records import (
    HISTORY,
    LINK,
    STEP,
    CheckpointFields,
    CurationStep,
    SavedFields,
    TemplateFields,
    members,
    parsed,
)
from peer.memory.view import StoredItem

MAX_CANDIDATES = 12


@dataclass(eq=False)
class SavedItem:
    """A session in a checkpoint, with the item that puts it there."""

    fields: SavedFields
    item: StoredItem
    session: Source
    checkpoint: "Checkpoint"

    @property
    def is_chosen(self) -> bool:
        """Whether someone saved or curated it. Hooks and backfills record no steps."""
        return self.fields.chosen or bool(self.fields.summary or members(self.item.fields, STEP, CurationStep))


@dataclass(eq=False)
class Checkpoint:
    leaf: str  # its name without its ancestors'
    parent: "Checkpoint | None"
    stage: str = ""
    items: list[StoredItem] = field(default_factory=list)  # several if it was created twice
    children: "list[Checkpoint]" = field(default_factory=list)
    links: "list[Checkpoint]" = field(default_factory=list)
    saved: list[SavedItem] = field(default_factory=list)

    @cached_property
    def name(self) -> str:
        return ".".join(checkpoint.leaf for checkpoint in reversed(self.lineage()))

    @property
    def subjects(self) -> list[bytes]:
        return [item.source.subject for item in self.items]

    @property
    def created(self) -> int:
        return self.items[0].source.started

    def lineage(self) -> "list[Checkpoint]":
        """Return this checkpoint and then its ancestors, the nearest first."""
        lineage = [self]
        while lineage[-1].parent:
            lineage.append(lineage[-1].parent)
        return lineage

    def subtree(self) -> "Iterator[Checkpoint]":
        """Yield this checkpoint and all below it, each before its children."""
        waiting = [self]
        while waiting:
            checkpoint = waiting.pop()
            yield checkpoint
            waiting += reversed(checkpoint.children)


def by_end(saved: SavedItem) -> tuple[int, bytes]:
    """Return a key that sorts saved sessions by when they ended, alike on every machine."""
    return believed_time(saved.session.ended), saved.session.subject


def folded(name: str) -> str:
    """Return the form in which names are compared."""
    return unicodedata.normalize("NFC", name.strip()).casefold()


class CheckpointTree:
    def __init__(
        self,
        checkpoints: Iterable[StoredItem],
        saved: Iterable[StoredItem],
        templates: Iterable[StoredItem],
        sessions: Mapping[bytes, Source],
        visits: Mapping[str, int],
    ) -> None:
        """`visits` says when this machine last went to each checkpoint's subject."""
        self.roots: list[Checkpoint] = []
        self._by_subject: dict[bytes, Checkpoint] = {}
        readable = [
            (fields, item)
            for item in saved
            if (fields := parsed(item.fields, SavedFields)) and fields.session in sessions
        ]
        # The item of each session that was ever saved, also of those that were taken out again.
        self.curations = {fields.session: item for fields, item in readable}
        self._add_checkpoints(checkpoints, in_use={fields.checkpoint for fields, _ in readable})
        self.all = [checkpoint for root in self.roots for checkpoint in root.subtree()]
        self._add_links()
        for fields, item in readable:
            if checkpoint := self._by_subject.get(fields.checkpoint):
                checkpoint.saved.append(SavedItem(fields, item, sessions[fields.session], checkpoint))
        for checkpoint in self.all:
            checkpoint.saved.sort(key=by_end)

        self.template_items = list(templates)
        newest = max(self.template_items, key=lambda item: (item.source.ended, item.source.subject), default=None)
        self.template = parsed(newest.fields, TemplateFields) if newest else None

        def recency(checkpoint: Checkpoint) -> tuple[int, bool, int]:
            visited = max(visits.get(subject.hex(), 0) for subject in checkpoint.subjects)
            return visited, checkpoint.name != HISTORY, believed_time(checkpoint.created)

        self.current = max(self.all, key=recency, default=None)

    def _add_checkpoints(self, checkpoints: Iterable[StoredItem], in_use: set[bytes]) -> None:
        items = {item.source.subject: item for item in checkpoints}
        records = {key: record for key, item in items.items() if (record := parsed(item.fields, CheckpointFields))}
        parents = _parents_without_cycles(records)
        for subject, record in records.items():
            if record.deleted and subject not in in_use:
                continue
            # Its ancestors are added first, even deleted ones.
            missing = []
            ancestor = subject
            while ancestor and ancestor not in self._by_subject:
                missing.append(ancestor)
                ancestor = parents[ancestor]
            parent = self._by_subject.get(ancestor)
            for key in reversed(missing):
                parent = self._add_under(parent, items[key], records[key])

    def _add_under(self, parent: Checkpoint | None, item: StoredItem, record: CheckpointFields) -> Checkpoint:
        """Add a checkpoint, or join it to the sibling that has the same name."""
        siblings = parent.children if parent else self.roots
        checkpoint = next((sibling for sibling in siblings if folded(sibling.leaf) == folded(record.name)), None)
        if not checkpoint:
            checkpoint = Checkpoint(record.name, parent)
            siblings.append(checkpoint)
        checkpoint.items.append(item)
        checkpoint.stage = checkpoint.stage or record.stage
        self._by_subject[item.source.subject] = checkpoint
        return checkpoint

    def _add_links(self) -> None:
        by_hex = {subject.hex(): checkpoint for subject, checkpoint in self._by_subject.items()}
        for checkpoint in self.all:
            for other in (by_hex.get(member) for item in checkpoint.items for member in item.members(LINK)):
                if other and other is not checkpoint and other not in checkpoint.links:
                    checkpoint.links.append(other)
                    other.links.append(checkpoint)

    @property
    def saved(self) -> dict[bytes, SavedItem]:
        return {saved.session.subject: saved for checkpoint in self.all for saved in checkpoint.saved}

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

    @property
    def next_stage(self) -> str | None:
        """The template's first stage that was not begun. Any take counts for its stage, and no sub-checkpoint does."""
        begun = {folded(self.stage_of(root)) for root in self.roots}
        return next((stage for stage in self.stages if folded(stage) not in begun), None)

    def exactly(self, name: str) -> Checkpoint | None:
        return next((checkpoint for checkpoint in self.all if folded(checkpoint.name) == folded(name)), None)

    def named(self, name: str | None) -> Checkpoint:
        """Return a checkpoint by its name, its position, or the start of its name. No name means the current one."""
        if not self.current:
            raise PeerError("This project has no checkpoints.", hint="Start one with `peer checkpoint new NAME`.")
        if not name:
            return self.current
        if found := self.exactly(name):
            return found
        if name.isdecimal() and len(name) < 10 and 1 <= int(name) <= len(self.all):
            return self.all[int(name) - 1]
        matching = self._starting_with(folded(name))
        if len(matching) == 1:
            return matching[0]
        names = [checkpoint.name for checkpoint in matching or self.all]
        if matching:
            raise PeerError(f"{name} could be {', '.join(names[:MAX_CANDIDATES])}.", hint="Give more of the name.")
        candidates = dict.fromkeys([*get_close_matches(name, names), *names[:MAX_CANDIDATES]])
        raise PeerError(f"No checkpoint is called {name}.", hint=f"Checkpoints: {', '.join(candidates)}.")

    def _starting_with(self, start: str) -> list[Checkpoint]:
        """Return the checkpoints whose full name begins so, or else those whose last part does."""
        matching = [checkpoint for checkpoint in self.all if folded(checkpoint.name).startswith(start)]
        if not matching:
            matching = [checkpoint for checkpoint in self.all if folded(checkpoint.leaf).startswith(start)]
        # A parent's name also begins its children's.
        return [checkpoint for checkpoint in matching if checkpoint.parent not in matching]


def _parents_without_cycles(records: Mapping[bytes, CheckpointFields]) -> dict[bytes, bytes]:
    """Return each checkpoint's parent, which is empty at the top. `records` come with the oldest first."""
    parents = {subject: record.parent if record.parent in records else b"" for subject, record in records.items()}
    for subject, record in records.items():
        if _is_own_ancestor(subject, parents):
            # Those that count as the same checkpoint move to the top with it.
            for other_subject, other in records.items():
                if folded(other.name) == folded(record.name) and other.parent == record.parent:
                    parents[other_subject] = b""
    return parents


def _is_own_ancestor(subject: bytes, parents: Mapping[bytes, bytes]) -> bool:
    ancestors = set()
    ancestor = parents[subject]
    while ancestor and ancestor not in ancestors:
        ancestors.add(ancestor)
        ancestor = parents[ancestor]
    return subject in ancestors
