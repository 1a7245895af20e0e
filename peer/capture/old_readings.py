"""Joining the several readings of a session that release 0.1.0 stored, and reclaiming their space.

That release let a rewritten transcript supersede the earlier reading, even a fuller one, and stored a moved one again.
"""

from collections.abc import Container
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from msgspec import structs

from crdt.body import pack
from crdt.entry import LOCAL, Draft, SpaceId
from crdt.sessions import CHUNK, Chunk, Event
from peer.capture.additions import replaced_ids
from peer.capture.stored_events import ChunkInSpace, StoredEvents
from peer.memory.placement.stored import Reading, StoredChunk
from peer.memory.placement.turns import sliced
from peer.memory.placement.withdrawal import erasing_drafts


class _Origin(NamedTuple):
    """An event of the joined reading, with the chunk that it came from and the spaces that it is in."""

    event: Event
    chunk: Chunk
    number: int  # in that chunk
    spaces: set[SpaceId]


@dataclass
class _Joined:
    origins: list[_Origin] = field(default_factory=list)

    def add(self, reading: Reading, *, marks_rewinds: bool) -> None:
        """Add those of a reading's events that are new. The others gain the spaces that they are in there."""
        stored = _stored([origin.event for origin in self.origins])
        before = [origin.event.id for origin in self.origins]
        origins = _origins(reading, stored)
        if marks_rewinds and (undone := replaced_ids(before, [origin.event for origin in origins])):
            last = self.origins[-1]
            self.origins.append(last._replace(event=stored.rewind_event(undone, (), last.event.time)))
        spaces = {origin.event.id: origin.spaces for origin in self.origins}
        for origin in origins:
            if stored.has(origin.event):
                spaces[origin.event.id].update(origin.spaces)
            else:
                self.origins.append(origin)

    def chunks_in(self, space: SpaceId, source: str, revision: int) -> list[Chunk]:
        chunks = []
        numbered = enumerate(self.origins)
        # Events stay together as long as they follow each other in the chunk that they came from.
        for _, run in groupby(numbered, lambda at: (id(at[1].chunk), at[1].number - at[0], space in at[1].spaces)):
            positions, origins = zip(*run, strict=True)
            first = origins[0]
            if space in first.spaces:
                part = sliced(first.chunk, first.number, first.number + len(origins))
                events = [origin.event for origin in origins]
                chunks.append(
                    structs.replace(part, source=source, revision=revision, position=positions[0], events=events)
                )
        return chunks


def joining_drafts(
    subject: bytes, readings: list[Reading], spaces: Container[SpaceId], *, marks_rewinds: bool
) -> list[Draft]:
    """Return a new revision with the events of all the readings, or nothing if the fullest has them all.

    The readings are in the order in which they were made. Each event goes to those of `spaces` that it is in already.
    `marks_rewinds` is for an agent that rewinds by rewriting its file.
    """
    fullest = _fullest(readings)
    if all(_is_within(reading, fullest, in_same_spaces=False) for reading in readings):
        return []
    joined = _Joined()
    for reading in readings:
        joined.add(reading, marks_rewinds=marks_rewinds)
    for origin in joined.origins:
        origin.spaces.difference_update([space for space in origin.spaces if space not in spaces])
        if not origin.spaces:
            origin.spaces.add(LOCAL)
    latest = fullest.stored[0].chunk
    drafts = []
    for space in sorted({space for origin in joined.origins for space in origin.spaces}):
        chunks = joined.chunks_in(space, latest.source, latest.revision + 1)
        titles = [held.chunk.title for reading in readings for held in reading.stored if held.space == space]
        chunks[-1].title = next(filter(None, reversed(titles)), "")
        drafts += [Draft(CHUNK, subject, pack(chunk), space) for chunk in chunks]
    return drafts


def reclaiming_drafts(readings: list[Reading], spaces: Container[SpaceId]) -> list[Draft]:
    """Return the scrubs that erase each reading whose events are all in the fullest one, and in the same spaces."""
    fullest = _fullest(readings)
    needless: list[StoredChunk] = []
    for reading in readings:
        keeps_title = bool(fullest.title) or not reading.title
        if reading is not fullest and keeps_title and _is_within(reading, fullest, in_same_spaces=True):
            needless += reading.stored
    return erasing_drafts(held.entry for held in needless if held.space in spaces)


def _fullest(readings: list[Reading]) -> Reading:
    current = (reading for reading in readings if not reading.is_superseded)
    return max(current, key=lambda reading: max(held.positions.stop for held in reading.stored))


def _is_within(reading: Reading, other: Reading, *, in_same_spaces: bool) -> bool:
    if reading is other:
        return True
    others = _origins(other, _stored([]))
    stored = _stored([origin.event for origin in others])
    spaces = {origin.event.id: origin.spaces for origin in others}
    return all(
        stored.has(origin.event) and (not in_same_spaces or origin.spaces <= spaces[origin.event.id] | {LOCAL})
        for origin in _origins(reading, stored)
    )


def _stored(events: list[Event]) -> StoredEvents:
    return StoredEvents([ChunkInSpace(None, Chunk("", "", "", 0, 0, events))])


def _origins(reading: Reading, stored: StoredEvents) -> list[_Origin]:
    """Return a reading's events, under the ids that they have or would get among the stored ones."""
    spaces: dict[int, set[SpaceId]] = {}
    for held in reading.stored:
        for position in held.positions:
            spaces.setdefault(position, set()).add(held.space)
    origins = []
    ids: dict[int, int] = {}
    for chunk in reading.whole():
        for number, event in enumerate(chunk.events):
            if event.answers is None:
                if event.id not in ids:
                    ids[event.id] = stored.id_for(event, is_unique=False, has_fixed_time=False)
                renamed = structs.replace(event, id=ids[event.id])
            else:  # a result's id is derived from its call's
                call = ids.get(event.answers, event.answers)
                renamed = structs.replace(event, id=event.id ^ event.answers ^ call, answers=call)
            origins.append(_Origin(renamed, chunk, number, spaces[chunk.position + number]))
    return origins
