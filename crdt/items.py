"""Editable items: reading one from its entries, and making the body of an entry that changes it."""

import os
from collections.abc import Iterable, Mapping, Set
from typing import Any

from msgspec import Struct

from crdt.body import decode, pack
from crdt.document import Document
from crdt.entry import Entry, SpaceId, digest
from crdt.errors import Malformed
from crdt.keys import DeviceId
from crdt.replay import Update, Wording, replayed
from crdt.updates import Outline
from crdt.wordings import merged

ITEM = "item."  # an item's kind is this prefix and its type
NOTE = ITEM + "note"


def new_writer() -> int:
    return int.from_bytes(os.urandom(4))


# Two writers that share an id diverge silently, so each process draws a new id.
WRITER = new_writer()


class Item(Struct, frozen=True):
    """An item's merged state.

    Its text merges word by word. Of concurrent values for one field, every machine keeps the same one.
    """

    text: str
    fields: dict[str, Any]
    created: int
    updated: int
    skipped: int = 0  # unreadable updates

    def members(self, name: str) -> list[str]:
        """Return the members of the set `name`. Each is a field of its own, so that concurrent additions all stay."""
        return sorted(key.removeprefix(f"{name}/") for key in self.fields if key.startswith(f"{name}/"))


def member_fields(name: str, added: Iterable[str], removed: Iterable[str] = ()) -> dict[str, bool | None]:
    """Return the field changes that add members to the set `name` and remove others from it."""
    return {f"{name}/{member}": None for member in removed} | {f"{name}/{member}": True for member in added}


class Copy(list[Entry]):
    """An item's updates in one space, of one generation, with what is asked of all of them at every edit."""

    def __init__(self) -> None:
        super().__init__()
        self.authors: frozenset[DeviceId] = frozenset()

    def followed_by(self, updates: list[Entry]) -> "Copy":
        longer = Copy()
        longer += self
        longer += updates
        longer.authors = self.authors.union(update.header.author for update in updates)
        return longer

    def written_by(self, authors: Set[DeviceId]) -> "Copy":
        if self.authors <= authors:
            return self
        return Copy().followed_by([update for update in self if update.header.author in authors])


def copies_in(entries: Iterable[Entry], earlier: Mapping[SpaceId, Copy] | None = None) -> dict[SpaceId, Copy]:
    """Group one subject's entries into the item's copies: in each space, the updates of its latest generation.

    `earlier` holds the copies in the entries that come before these.
    """
    groups: dict[tuple[int, SpaceId], list[Entry]] = {}
    for entry in entries:
        if entry.header.kind.startswith(ITEM):
            groups.setdefault((entry.header.generation, entry.header.space), []).append(entry)
    copies = dict(earlier or {})
    for (generation, space), updates in groups.items():
        copy = copies.get(space)
        if not copy or generation > copy[0].header.generation:
            copies[space] = Copy().followed_by(updates)
        elif generation == copy[0].header.generation:
            copies[space] = copy.followed_by(updates)
    return copies


def read_item(entries: Iterable[Entry]) -> Item:
    """Return an item's present state from the entries of one subject and generation."""
    with replayed(entries) as replay:
        fields = {}
        skipped = replay.skipped
        for name, encoded in replay.document.fields().items():
            try:
                fields[name] = decode(encoded, object)
            except Malformed:
                skipped += 1
        return Item(replay.text, fields, replay.created, replay.updated, skipped)


def wordings_written(entries: Iterable[Entry]) -> list[Wording]:
    """Return what each of the latest edits of an item's text left, in the log's order."""
    with replayed(entries) as replay:
        return list(replay.wordings)


def edit_item(
    entries: Iterable[Entry],
    time: int,
    text: str | None = None,
    fields: Mapping[str, object] | None = None,
    writer: int = WRITER,
    before: str | None = None,
) -> bytes:
    """Return the body that brings an item to this text and these fields. A field set to None is removed.

    `before` is the text that the new one was made from, if that may not be the present one.
    """
    with replayed(entries) as replay:
        if not replay.count:
            return pack(Update(time, replay.document.edit(writer, text, fields or {})))
        before = replay.text if before is None else before
        if text is None or text == before:
            update = Update(time, replay.edit(writer, None, fields or {}), "", "", replay.count)
        else:
            change = replay.edit(writer, merged(before, replay.text, text), fields or {})
            update = Update(time, change, before, text, replay.count)
        return pack(update)


def aligning_edit(entries: Iterable[Entry]) -> bytes | None:
    """Return the body that makes release 0.1.0 show an item's merged text, or None if it does so already."""
    with replayed(entries) as replay:
        if replay.document.text() == replay.text:
            return None
        # Machines that hold the same entries make the very same update, which then counts once.
        writer = int.from_bytes(digest(b"".join(sorted(replay.hashes)))[:4])
        return pack(Update(replay.updated, replay.edit(writer, replay.text, {}), "", "", replay.count))


def bare_changes(entries: Iterable[Entry]) -> list[bytes]:
    """Return an item's Yjs updates without the deleted content. An item made of them merges with the original."""
    with replayed(entries) as replay:
        return replay.document.bare_changes()


def restated(changes: Iterable[bytes], text: str, created: int) -> tuple[list[bytes], str]:
    """Return the bodies that make an item again from its bare changes, and the text that those changes hold.

    Where the original's updates are present, they have taken these ticks already, so the bodies change nothing.
    """
    document = Document.of(map(Outline, changes))
    bare = document.bare_changes()
    last = max((number for number, change in enumerate(bare) if Outline(change).ticks), default=0)
    updates = (
        Update(created, change, "", text if number == last else "", number) for number, change in enumerate(bare)
    )
    return list(map(pack, updates)), document.text()
