"""Republishing a project's earlier memory in another space. The copies that were already sent stay where they are."""

from collections.abc import Iterator

from msgspec import structs

from crdt.assets import PIECE
from crdt.body import pack
from crdt.entry import LOCAL, Draft, SpaceId
from crdt.errors import Malformed
from crdt.forgetting import attached
from crdt.items import ITEM, edit_item, read_item
from crdt.replica import Replica
from crdt.scrubs import can_hold_secrets, unwrap
from crdt.sessions import CHUNK, Chunk, Place
from index.arrangements import PROJECT
from index.reader import Index
from index.sources import SUBAGENT, Source
from peer.items import copies_of
from peer.machine import Machine
from peer.spaces.policy import keys_of_machine
from peer.spaces.rules import Rule, space_by
from peer.spaces.service import Spaces


def earlier_memory(machine: Machine, index: Index, rule: Rule) -> list[bytes]:
    """Return the subjects of one's own that a new rule would have sent to its space, and that are not there."""
    replica, rules = machine.replica, list((machine.service(Spaces).rules() | {rule.key: rule}).values())
    places = set()
    for evidence in (one for project in index.projects.all for one in project.evidence):
        place = Place(evidence.root, evidence.remote, evidence.root_commit, evidence.main_root)
        keys = keys_of_machine(replica, evidence.author)
        if rule.covers(place, keys) and space_by(rules, place, keys, replica.fingerprints) == rule.space:
            places.add(evidence.id)
    sources = [source for source in index.sources() if source.place in places]
    kept = {source.subject for source in sources if source.space == rule.space} | _withheld(index, sources, places)
    own = (source for source in sources if source.authors <= replica.personal.authors)
    return list(dict.fromkeys(source.subject for source in own if source.subject not in kept))


def _withheld(index: Index, sources: list[Source], places: set[int]) -> set[bytes]:
    """Return what a copy must not bring to new readers, or put under this machine's name."""
    sessions = {(source.agent, source.session) for source in sources if source.kind == CHUNK}
    kinds = {ITEM + source.kind for source in sources}
    return {
        *(source.subject for source in sources if source.suspect or ITEM + source.kind == PROJECT),
        *(one.source.subject for kind in kinds for one in index.items(kind) if one.fields.get("deleted")),
        *(one.source.subject for one in index.broadcasts() if one.target and one.target not in places),
        *(
            source.subject
            for source in sources
            if (source.space, source.relation) == (LOCAL, SUBAGENT) and (source.agent, source.parent) not in sessions
        ),
    }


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
    entries = [unwrap(entry, own) for _, entry in replica.store.records_of(subject)]
    entries = [entry for entry in entries if entry.header.author in own and can_hold_secrets(entry.header.kind)]
    entries = [entry for entry in entries if not entry.header.kind.startswith(ITEM)]  # a task keeps its message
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
