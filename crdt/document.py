"""An item's Yjs document, which holds its fields, and its text for release 0.1.0. Only this module uses pycrdt."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import msgspec

from crdt.updates import EMPTY_LIST, Outline, Ticks, TickSet, blanked, encoded_deletions, without
from crdt.wordings import changes

EMPTY_UPDATE = EMPTY_LIST * 2


class Document:
    """Gives pycrdt only what `Ticks` has found safe. One thread at a time may use it."""

    def __init__(self, writer: int = 0) -> None:
        self.ticks = Ticks()
        self.applied: list[tuple[Outline, TickSet]] = []  # each update, with the ticks that it deletes
        self.failed = 0  # updates that pycrdt refused
        self._deleted: TickSet = {}
        self._gaps: set[object] = set()
        self._open(writer)

    @classmethod
    def of(cls, outlines: Iterable[Outline]) -> Self:
        """Return the document that these updates make. One that builds on something absent is left out."""
        document = cls()
        for outline in outlines:
            if document.ticks.can_insert(outline):
                document.apply(outline)
        return document

    def _open(self, writer: int) -> None:
        from pycrdt import Doc, Map, Text  # slow to import, and many runs of a peer touch no item

        # Deleted content is kept, since an update without it would not be valid.
        self._doc: Doc[Any] = Doc(client_id=writer, skip_gc=True)
        self._text = self._doc.get("text", type=Text)
        self._fields: Map[Any] = self._doc.get("fields", type=Map)

    def text(self) -> str:
        return str(self._text)

    def fields(self) -> dict[str, bytes]:
        return {
            name: bytes(value) if isinstance(value, bytes | bytearray) else b"" for name, value in self._fields.items()
        }

    def apply(self, outline: Outline) -> None:
        """Apply an update whose insertions `ticks` allows."""
        self.ticks.insert(outline)
        deleted = self.ticks.deleted_by(outline)
        self.applied.append((outline, deleted))
        self._gaps |= outline.gaps
        newly_deleted = without(deleted, self._deleted)
        for writer, bits in newly_deleted.items():
            self._deleted[writer] = self._deleted.get(writer, 0) | bits
        try:
            self._doc.apply_update(outline.insertions + encoded_deletions(newly_deleted))
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException:  # a Rust panic is not an Exception
            self.failed += 1

    def as_seen_by(self, outline: Outline) -> "Document | None":
        """Return the earlier document to which release 0.1.0 made an update, or None if nothing tells it from this.

        That release repeats every deletion that it knows of, and inserts only between direct neighbours.
        """
        known = self.ticks.deleted_by(outline)
        if not without(self._deleted, known) and self._gaps.isdisjoint(outline.gaps):
            return None
        seen = Document.of(
            earlier
            for earlier, deleted in self.applied
            if not without(deleted, known) and earlier.gaps.isdisjoint(outline.gaps)
        )
        return seen if seen.ticks.can_insert(outline) else None

    def edit(self, writer: int, text: str | None, fields: Mapping[str, object], *, traced: bool = False) -> bytes:
        """Change the document, and return the update. `apply` must be given that update next.

        A traced update also sets and removes a field. A writer that repeats this deletion has seen the update.
        """
        if writer != self._doc.client_id:
            state = self._doc.get_update()
            self._open(writer)
            self._doc.apply_update(state)
        updates = [EMPTY_UPDATE]
        subscription = self._doc.observe(lambda event: updates.append(event.update))
        try:
            with self._doc.transaction():
                if text is not None:
                    self._set_text(text)
                for name, value in fields.items():
                    if value is None:
                        self._fields.pop(name, None)
                    else:
                        self._fields[name] = msgspec.msgpack.encode(value)  # pycrdt would turn integers into floats
                if traced:
                    self._fields[f"trace/{writer}"] = b"\0"
                    del self._fields[f"trace/{writer}"]
        finally:
            self._doc.unobserve(subscription)
        return updates[-1]

    def _set_text(self, text: str) -> None:
        old = self.text()
        for change in reversed(changes(old, text)):
            start = len(old[: change.start].encode())  # pycrdt counts in UTF-8
            if removed := old[change.start : change.end]:
                del self._text[start : start + len(removed.encode())]
            if change.replacement:
                self._text.insert(start, change.replacement)

    def bare_changes(self) -> list[bytes]:
        """Return the insertions with blanks for the deleted content. The last of them also has all deletions."""
        # pycrdt also deletes each value that lost against a concurrent one.
        deleted = self.ticks.deleted_by(Outline(self._doc.get_update(self._doc.get_state())))
        insertions = [blanked(outline, deleted) for outline, _ in self.applied if outline.ticks] or [EMPTY_LIST]
        return [*(part + EMPTY_LIST for part in insertions[:-1]), insertions[-1] + encoded_deletions(deleted)]
