"""Editable items: one small pycrdt document each, whose updates are entry bodies. The one home of pycrdt.

No document outlives the call that made it, so none is ever touched or freed by a second thread.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Any

import msgspec
from msgspec import Struct

from crdt.body import decode, pack
from crdt.entry import Entry
from crdt.errors import Malformed
from crdt.updates import Outline, applicable

ITEM = "item."  # an item's kind is this prefix and its type
NOTE = ITEM + "note"

# Two writers that share an id diverge silently, so it is never kept from one process to the next.
WRITER = int.from_bytes(os.urandom(4))
WORDS = re.compile(r"\w+|\W")
MAX_DIFFED_WORDS = 20_000  # the diff is quadratic at worst


class Update(Struct, frozen=True):
    time: int
    change: bytes


class Item(Struct, frozen=True):
    """Its text merges character by character. Of concurrent values for one field, every machine keeps the same."""

    text: str
    fields: dict[str, Any]
    created: int
    updated: int
    skipped: int = 0  # unreadable updates

    def members(self, name: str) -> list[str]:
        """Return a set that is kept as one field per member, so that concurrent additions all stay."""
        return sorted(key.removeprefix(f"{name}/") for key in self.fields if key.startswith(f"{name}/"))


def member_fields(name: str, added: Iterable[str], removed: Iterable[str] = ()) -> dict[str, bool | None]:
    return {f"{name}/{member}": None for member in removed} | {f"{name}/{member}": True for member in added}


class _Document:
    def __init__(self, entries: Iterable[Entry], writer: int = WRITER) -> None:
        from pycrdt import Doc, Map, Text  # slow to import, and many runs of a peer touch no item

        self.doc: Doc[Any] = Doc(client_id=writer)
        self.text = self.doc.get("text", type=Text)
        self.fields: Map[Any] = self.doc.get("fields", type=Map)
        self.times: list[int] = []
        self.skipped = 0
        outlines = []
        for entry in sorted(entries, key=lambda entry: (entry.header.clock, entry.hash)):
            try:
                update = entry.read(Update)
                outlines.append(Outline(update.change))
                self.times.append(update.time)
            except Malformed:
                self.skipped += 1
        for change in applicable(outlines):
            try:
                self.doc.apply_update(change)
            except (KeyboardInterrupt, SystemExit):
                raise
            except BaseException:  # a Rust panic is not an Exception
                self.skipped += 1


def read_item(entries: Iterable[Entry]) -> Item:
    """Return an item's present state from the entries of one subject and generation."""
    document = _Document(entries)
    fields = {}
    for name, value in document.fields.items():
        try:
            fields[name] = decode(bytes(value) if isinstance(value, bytes | bytearray) else b"", object)
        except Malformed:
            document.skipped += 1
    times = document.times or [0]
    return Item(str(document.text), fields, times[0], times[-1], document.skipped)


def merged_update(entries: Iterable[Entry]) -> bytes:
    """Return one change that stands for all of an item's, without what they deleted. It merges with any copy."""
    return _Document(entries).doc.get_update()


def edit_item(
    entries: Iterable[Entry],
    time: int,
    text: str | None = None,
    fields: Mapping[str, object] | None = None,
    writer: int = WRITER,
) -> bytes:
    """Return the body that brings an item to this text and these fields. A field set to None is removed."""
    document = _Document(entries, writer)
    before = document.doc.get_state()
    with document.doc.transaction():
        if text is not None:
            for start, end, replacement in reversed(list(_changes(str(document.text), text))):
                if end > start:
                    del document.text[start:end]
                if replacement:
                    document.text.insert(start, replacement)
        for name, value in (fields or {}).items():
            if value is None:
                document.fields.pop(name, None)
            else:
                document.fields[name] = msgspec.msgpack.encode(value)  # pycrdt would turn integers into floats
    return pack(Update(time, document.doc.get_update(before)))


def _changes(old: str, new: str) -> Iterator[tuple[int, int, str]]:
    """Yield the words that differ as (start, end, replacement), in the UTF-8 offsets that pycrdt counts by."""
    split = WORDS.findall if len(old) + len(new) < 3 * MAX_DIFFED_WORDS else lambda text: text.splitlines(True)
    before, after = split(old), split(new)
    offsets = [0, *accumulate(len(word.encode()) for word in before)]
    for change, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        if change != "equal":
            yield offsets[start], offsets[end], "".join(after[new_start:new_end])
