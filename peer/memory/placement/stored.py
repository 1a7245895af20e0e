"""A session as the log holds it: which of its events are in which space."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from crdt.entry import Entry, SpaceId
from crdt.errors import Malformed
from crdt.keys import DeviceId
from crdt.sessions import CHUNK, Chunk, original_source
from crdt.store import Store
from index.core.bodies import records_of
from index.core.machines import Machines
from peer.memory.placement.audience import is_shared
from peer.memory.placement.turns import sliced


class StoredChunk(NamedTuple):
    entry: Entry
    chunk: Chunk

    @property
    def space(self) -> SpaceId:
        return self.entry.header.space

    @property
    def positions(self) -> range:
        return range(self.chunk.position, self.chunk.position + len(self.chunk.events))

    @property
    def is_relayed(self) -> bool:
        return original_source(self.chunk.source) != self.chunk.source


@dataclass
class Reading:
    """One reading of a transcript by one of this person's machines, with its copies in every space."""

    recorder: DeviceId
    stored: list[StoredChunk] = field(default_factory=list)
    is_superseded: bool = False

    def positions_in(self, space: SpaceId) -> set[int]:
        return {position for held in self.stored if held.space == space for position in held.positions}

    def spaces_holding_all(self) -> set[SpaceId]:
        """Return the spaces that have every event of it that this machine has."""
        positions = {position for held in self.stored for position in held.positions}
        return {space for space in {held.space for held in self.stored} if self.positions_in(space) == positions}

    def whole(self) -> list[Chunk]:
        """Return chunks that hold each event once, in order."""
        chunks = []
        end = 0
        for _, chunk in sorted(self.stored, key=lambda held: (held.chunk.position, is_shared(held.space))):
            if chunk.position + len(chunk.events) > end and chunk.events:
                chunks.append(sliced(chunk, max(end - chunk.position, 0), len(chunk.events)))
                end = chunk.position + len(chunk.events)
        return chunks

    @property
    def title(self) -> str:
        titled = [held.chunk for held in self.stored if held.chunk.title]
        return max(titled, key=lambda chunk: chunk.position).title if titled else ""


def own_chunks(store: Store, machines: Machines, subject: bytes) -> list[StoredChunk]:
    chunks = []
    for _, entry in records_of(store, subject):
        if entry.header.kind == CHUNK and entry.header.author in machines.own:
            with suppress(Malformed):
                chunks.append(StoredChunk(entry, entry.read(Chunk)))
    return chunks


def readings_of(store: Store, machines: Machines, subject: bytes) -> list[Reading]:
    readings: dict[tuple[DeviceId, str, int], Reading] = {}
    for held in own_chunks(store, machines, subject):
        recorder = _recorder(held, machines)
        key = machines.first_key(recorder), original_source(held.chunk.source), held.chunk.revision
        readings.setdefault(key, Reading(recorder)).stored.append(held)
    for (machine, source, revision), reading in readings.items():
        reading.is_superseded = any(other[:2] == (machine, source) and other[2] > revision for other in readings)
    return list(readings.values())


def spaces_holding_all(store: Store, machines: Machines, subject: bytes) -> set[SpaceId]:
    """Return the spaces that have the whole of a session, and so may have what is made from it."""
    readings = [reading for reading in readings_of(store, machines, subject) if not reading.is_superseded]
    return set.intersection(*(reading.spaces_holding_all() for reading in readings)) if readings else set()


def _recorder(held: StoredChunk, machines: Machines) -> DeviceId:
    prefix = held.chunk.source.partition(":")[0]
    relayed_for = (key for key in machines.own if held.is_relayed and key.hex().startswith(prefix))
    return next(relayed_for, held.entry.header.author)
