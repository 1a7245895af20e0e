"""Republishing a project's earlier memory in another space. The copies that were already sent stay where they are."""

from collections.abc import Iterator

from msgspec import structs

from crdt.assets import PIECE
from crdt.body import pack
from crdt.entry import Draft, SpaceId
from crdt.errors import Malformed
from crdt.forgetting import attached
from crdt.items import edit_item, read_item
from crdt.replica import Replica
from crdt.scrubs import can_hold_secrets, unwrap
from crdt.sessions import CHUNK, Chunk
from peer.items import copies_of


def republished(replica: Replica, subject: bytes, space: SpaceId) -> list[Draft]:
    """Return what puts one's own part of a subject into a space that lacks it, but for an asset's bytes."""
    bulky = any(one.entry.header.kind == PIECE for one in replica.store.holdings_of(attached(subject)))
    subjects = [subject] if bulky else [subject, attached(subject)]
    return [draft for one in subjects for draft in _copies(replica, one, space)]


def _copies(replica: Replica, subject: bytes, space: SpaceId) -> Iterator[Draft]:
    own = replica.personal.authors
    if copies := copies_of(replica, subject):
        updates = next(iter(copies.values()))
        if space not in copies and all(entry.header.author in own for entry in updates):
            item = read_item(updates)  # its present state alone: earlier wordings were not meant for these readers
            yield Draft(updates[0].header.kind, subject, edit_item([], item.created, item.text, item.fields), space)
        return
    entries = [unwrap(entry, own) for _, entry in replica.store.records_of(subject)]
    entries = [entry for entry in entries if entry.header.author in own and can_hold_secrets(entry.header.kind)]
    there = {entry.body for entry in entries if entry.header.space == space}
    for entry in entries:
        header, body = entry.header, entry.body
        if header.space == space:
            continue
        if header.kind == CHUNK and header.author != replica.me:
            try:
                chunk = entry.read(Chunk)
            except Malformed:
                continue
            # Revisions are counted by author and source, and the copy has a new author.
            body = pack(structs.replace(chunk, source=f"{header.author.hex()[:12]}:{chunk.source}"))
        if entry.body not in there and body not in there:
            there.add(body)
            yield Draft(header.kind, subject, body, space)
