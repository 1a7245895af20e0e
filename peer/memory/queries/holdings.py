"""Which spaces hold which part of some subjects."""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from crdt.entry import Entry, SpaceId
from crdt.erasure import ERASERS
from crdt.errors import Malformed
from crdt.schema import ERASED
from crdt.sessions import CHUNK, Chunk
from peer.memory.placement.requests import SHARE, ShareRequest
from peer.memory.view import View


class Holding(NamedTuple):
    """One subject's entries in one space."""

    subject: bytes
    space: SpaceId
    latest: Entry
    events: set[int]  # the ids of a session's events, if it is in several spaces
    is_withdrawn: bool = False  # only a machine that left the space before can still have it


def holdings_of(view: View, subjects: Collection[bytes]) -> list[Holding]:
    holdings = []
    for subject in subjects:
        by_space: dict[SpaceId, list[Entry]] = {}
        for _, entry in view.records_of(subject):
            if entry.header.kind not in (*ERASERS, SHARE):
                by_space.setdefault(entry.header.space, []).append(entry)
        for space, entries in by_space.items():
            holdings.append(Holding(subject, space, entries[-1], _event_ids(entries) if len(by_space) > 1 else set()))
        erased = [row.entry for row in view.store.entry_rows_of(subject) if row.state == ERASED]
        for space, entry in {entry.header.space: entry for entry in erased}.items():
            if space not in by_space and view.allows_entries([entry]):
                holdings.append(Holding(subject, space, entry, set(), is_withdrawn=True))
    return holdings


def requested_spaces(view: View, subjects: Collection[bytes]) -> set[SpaceId]:
    """Return the shared spaces into which another of one's machines was asked to copy some subjects."""
    spaces = set()
    for subject in subjects:
        for _, entry in view.records_of(subject):
            if entry.header.kind == SHARE:
                with suppress(Malformed):
                    spaces.add(entry.read(ShareRequest).space)
    return spaces


def _event_ids(entries: list[Entry]) -> set[int]:
    ids: set[int] = set()
    for entry in entries:
        if entry.header.kind == CHUNK:
            with suppress(Malformed):
                ids.update(event.id for event in entry.read(Chunk).events)
    return ids
