"""Looking up notes, and what the operations return of them."""

from datetime import datetime
from typing import Literal, get_args

from msgspec import Struct

from crdt.errors import PeerError
from crdt.items import NOTE
from index.core.ids import printed_id
from index.core.scope import Scope
from index.core.sources import believed_time
from index.projections.verdicts import curated
from index.search.signals.verdicts import mark
from peer.memory.results import Origin, Origins
from peer.memory.view import StoredItem, View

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
    conflict: bool  # the text holds several wordings of the same words
    version: int  # on this machine; an edit that names it merges with what came after


class Remembered(Struct):
    id: str
    kind: str  # note or intention


class WrittenNote(Note):
    changed: bool
    overlaps: list[str]  # accepted notes that say much the same


class Notes(Struct):
    total: int
    notes: list[Note]


class NoteVersion(Struct):
    time: datetime
    machine: str
    text: str


class NoteHistory(Struct):
    id: str
    versions: list[NoteVersion]


def note_fields(item: StoredItem) -> dict[str, object]:
    """Return the fields that a `Note` has beyond those of an `Origin`."""
    curation = curated(item.fields)
    verdict = curation.verdict
    note_type = item.fields.get("type")
    return {
        "text": item.text,
        "tags": item.members(TAG),
        "type": note_type if note_type in get_args(NoteType) else None,
        "state": verdict.state if verdict else None,
        "reason": verdict.reason if verdict and verdict.reason else None,
        "source": printed_id(curation.source) if curation.source else None,
        "deleted": bool(item.fields.get("deleted")),
        "conflict": bool(item.source.conflict),
        "version": item.arrival,
        "marks": [mark(verdict)] if verdict else [],
    }


def notes_in(view: View, scope: Scope) -> list[StoredItem]:
    """Return each note once, the latest first."""
    return sorted(view.items(NOTE, scope), key=lambda item: believed_time(item.source.ended))[::-1]


def described_notes(view: View, items: list[StoredItem]) -> list[Note]:
    origins = Origins(view)
    return [origins(Note, item.source, **note_fields(item)) for item in items]


def note_named(view: View, id: str) -> StoredItem:
    """Return the note with this id. Raise if the id is of something else."""
    source = view.resolve(id)
    if not (notes := notes_in(view, Scope(subjects=[source.subject]))):
        raise PeerError(f"{printed_id(source.subject)} is a {source.kind}, not a note.", hint="See `peer notes`.")
    return notes[0]
