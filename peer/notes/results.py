"""Notes as the operations return them."""

from datetime import datetime
from typing import Literal, get_args

from msgspec import Struct

from crdt.errors import PeerError
from crdt.items import NOTE
from index.projections.verdicts import curated
from index.reader import Index, StoredItem, printed_id
from index.scope import Scope
from index.signals.verdicts import mark
from peer.recall.results import Origin, Origins

NoteType = Literal["decision", "insight", "belief", "policy"]
TAG = "tag"


class Note(Origin):
    text: str
    tags: list[str]
    type: str | None
    state: str | None
    reason: str | None
    source: str | None  # the session that it was promoted from
    deleted: bool
    version: int  # on this machine; an edit that names it merges with what came after


class Kept(Struct):
    id: str
    kind: str  # note or intention


class Written(Note):
    changed: bool
    overlaps: list[str]  # accepted notes that say much the same


class Notes(Struct):
    total: int
    notes: list[Note]


class Wording(Struct):
    time: datetime
    machine: str
    text: str


class History(Struct):
    id: str
    versions: list[Wording]


def note_fields(item: StoredItem) -> dict[str, object]:
    verdict, source = (known := curated(item.fields)).verdict, known.source
    return {
        "text": item.text,
        "tags": item.members(TAG),
        "type": kind if (kind := item.fields.get("type")) in get_args(NoteType) else None,
        "state": verdict and verdict.state,
        "reason": (verdict and verdict.reason) or None,
        "source": printed_id(source) if source else None,
        "deleted": bool(item.fields.get("deleted")),
        "version": item.arrival,
        "marks": [mark(verdict)] if verdict else [],
    }


def notes_in(index: Index, scope: Scope) -> list[StoredItem]:
    """Return each note once, the latest first."""
    found = sorted(index.items(NOTE, scope), key=lambda item: item.source.ended)
    return list({item.source.subject: item for item in found}.values())[::-1]


def described_notes(index: Index, items: list[StoredItem]) -> list[Note]:
    origins = Origins(index)
    return [origins(Note, item.source, **note_fields(item)) for item in items]


def note_named(index: Index, id: str, scope: Scope) -> StoredItem:
    source = index.resolve(id, scope)
    if not (found := notes_in(index, Scope(subjects=[source.subject], visibility=scope.visibility))):
        raise PeerError(f"{printed_id(source.subject)} is a {source.kind}, not a note.", hint="See `peer notes`.")
    return found[0]
