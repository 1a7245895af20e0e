"""Copying what is already stored into a wider space, as far as today's rules allow.

That happens when the person publishes a project's history, and when one of their machines that is not in a shared space
asks for it. Each function plans from the log alone, and plans nothing for what is in the space already.
"""

from collections.abc import Collection, Iterator
from itertools import islice

from msgspec import structs

from crdt.body import pack
from crdt.clock import wall_ms
from crdt.entry import LOCAL, PERSONAL, Draft, Entry, SpaceId, digest
from crdt.erasure import SCRUB
from crdt.forgetting import attached
from crdt.items import ITEM, copies_in, edit_item, new_writer, read_item
from crdt.membership import AfterRevocation
from crdt.scrubs import can_hold_secrets, unwrap
from crdt.sessions import CHUNK, Chunk, relayed_source
from crdt.store import Store
from crdt.wordings import merged
from index.core.bodies import records_of
from peer.memory.placement.audience import is_shared
from peer.memory.placement.items import latest_copy, stored_audience
from peer.memory.placement.policy import Policy
from peer.memory.placement.requests import SHARE, Requested, requested_positions
from peer.memory.placement.sessions import Rescan, SessionPlacer, gap_after
from peer.memory.placement.stored import Reading, readings_of
from peer.memory.placement.withdrawal import erasing_drafts

ENTRIES_PER_COMMIT = 4  # few, since they may be pieces of a large file
UNPUBLISHED_FIELDS = {ITEM + "saved": "step/"}  # the steps of a curation hold the summaries that they replaced


class Publisher:
    """Plans with one connection to the log, on one thread at a time."""

    def __init__(self, policy: Policy, store: Store) -> None:
        self._policy = policy
        self._store = store
        self._placer = SessionPlacer(policy, store)
        self._late = AfterRevocation(store, policy.machines.rosters)

    def session(self, subject: bytes, space: SpaceId, subagents: Collection[bytes] = ()) -> list[Draft]:
        """Plan the copy of every turn that may be in a space."""
        drafts = []
        for reading in self._readings(subject):
            rescan = self._placer.rescanned(subject, reading, subagents)
            drafts += self._turns(subject, reading, rescan, rescan.allowed_in(space), space)
        return drafts

    def requested_turns(self, subject: bytes, space: SpaceId, requests: Requested) -> list[Draft]:
        """Plan the copy of the turns that their own machine has chosen. It has seen their folders, so it knows best."""
        drafts = []
        first_key = self._policy.machines.first_key
        for reading in self._readings(subject):
            recorder = first_key(reading.recorder)
            wanted = requested_positions(
                asked for entry, asked in requests if first_key(entry.header.author) == recorder
            )
            rescan = self._placer.rescanned(subject, reading)
            for chunk in reading.whole():
                places = [chunk.place, *chunk.touched]
                if not all(self._policy.audience(place, reading.recorder).allows(space) for place in places):
                    wanted.difference_update(range(chunk.position, chunk.position + len(chunk.events)))
            drafts += self._turns(subject, reading, rescan, wanted, space)
        return drafts

    def _readings(self, subject: bytes) -> list[Reading]:
        readings = readings_of(self._store, self._policy.machines, subject)
        current = (reading for reading in readings if not reading.is_superseded and reading.whole())
        return [reading for reading in current if not any(held.entry in self._late for held in reading.stored)]

    def _turns(self, subject: bytes, reading: Reading, rescan: Rescan, wanted: set[int], space: SpaceId) -> list[Draft]:
        present = reading.positions_in(space)
        wanted = rescan.without_early_summaries(wanted | present)
        lacking = wanted - present
        is_whole = all(wanted.issuperset(held.positions) for held in reading.stored)
        parts = rescan.parts(lacking, space, reading.title if is_whole else "")
        if not parts:
            return []
        last = rescan.chunks[-1].chunk
        if last.position + len(last.events) - 1 not in wanted and is_shared(space):
            parts.append(gap_after(last))
        drafts = [Draft(CHUNK, subject, pack(self._under_my_key(part, reading)), space) for part in parts]
        if space == PERSONAL:  # a turn has one private copy
            moved = [held for held in reading.stored if held.space == LOCAL and not lacking.isdisjoint(held.positions)]
            staying = {position for held in moved for position in held.positions} - lacking
            drafts += [Draft(CHUNK, subject, pack(part), LOCAL) for part in rescan.parts(staying, LOCAL, reading.title)]
            drafts += erasing_drafts([held.entry for held in moved])
        return drafts

    def _under_my_key(self, chunk: Chunk, reading: Reading) -> Chunk:
        """Say in a copy of another machine's chunk which machine that was."""
        if reading.recorder in self._policy.my_keys:
            return chunk
        source = relayed_source(reading.recorder, chunk.source)
        return structs.replace(chunk, source=source, recorded_on=self._policy.machines.name(reading.recorder))

    def allows(self, subject: bytes, space: SpaceId) -> bool:
        """Say whether an item, broadcast or asset is one's own, and may be in a space."""
        audience = stored_audience(self._policy, self._store, subject)
        return bool(audience and audience.allows(space))

    def item(self, subject: bytes, space: SpaceId) -> list[Draft]:
        """Plan a copy of an item's present state. Its earlier wordings were not written for these readers."""
        entries = [entry for _, entry in records_of(self._store, subject)]
        updates = latest_copy(entries)
        if not updates or space in copies_in(entries) or not all(map(self._is_trusted, updates)):
            return []
        item = read_item(updates)
        if item.fields.get("deleted"):
            return []
        kind = updates[0].header.kind
        left_out = UNPUBLISHED_FIELDS.get(kind)
        fields = {name: value for name, value in item.fields.items() if not (left_out and name.startswith(left_out))}
        return [Draft(kind, subject, edit_item([], item.created, item.text, fields, new_writer()), space)]

    def item_edits(self, subject: bytes, space: SpaceId, requests: list[Entry]) -> list[Draft]:
        """Plan the edits that bring an item's shared copy up to date with those that the requests followed."""
        copies = copies_in(entry for _, entry in records_of(self._store, subject))
        shared = copies.get(space)
        private = copies.get(requests[0].header.space)
        if not shared or not private or not all(map(self._is_trusted, private)):
            return []
        edited = {request.header.previous for request in requests}
        first = next((number for number, update in enumerate(private) if update.hash in edited), len(private))
        before, after, there = read_item(private[:first]), read_item(private), read_item(shared)
        names = (name for name in {*before.fields, *after.fields} if before.fields.get(name) != after.fields.get(name))
        fields = {name: after.fields.get(name) for name in names if after.fields.get(name) != there.fields.get(name)}
        # Made to the state that one's own machines last left, the edit merges with a teammate's since.
        own = [number for number, update in enumerate(shared) if self._is_trusted(update)]
        base = read_item(shared[: max(own, default=len(shared)) + 1]).text
        text = merged(before.text, base, after.text)
        if text == base and not fields:
            return []
        header = shared[0].header
        body = edit_item(shared, wall_ms(), text, fields, new_writer(), before=base)
        return [Draft(header.kind, subject, body, space, header.generation)]

    def entries(self, subject: bytes, space: SpaceId) -> Iterator[list[Draft]]:
        """Plan the copies of what is written once, a few at a time: a broadcast, or an asset with its bytes."""
        for part in subject, attached(subject):
            drafts = self._lacking_entries(part, space)
            while batch := list(islice(drafts, ENTRIES_PER_COMMIT)):
                yield batch

    def _lacking_entries(self, subject: bytes, space: SpaceId) -> Iterator[Draft]:
        listed = [row.entry for row in self._store.entry_rows_of(subject) if _may_be_written_once(row.entry)]
        there = set()
        for header_only in sorted(listed, key=lambda entry: (entry.header.space != space, entry.header.clock)):
            whole = self._store.whole(header_only.hash)
            entry = unwrap(whole, self._policy.machines.own) if whole else None
            if entry and entry.header.kind != SCRUB and _may_be_written_once(entry) and self._is_trusted(entry):
                if entry.header.space != space and digest(entry.body) not in there:
                    yield Draft(entry.header.kind, subject, entry.body, space)
                there.add(digest(entry.body))

    def _is_trusted(self, entry: Entry) -> bool:
        """A copy is signed by this machine, so it may hold only what one's own machines wrote while they were that."""
        return entry.header.author in self._policy.machines.own and entry not in self._late


def _may_be_written_once(entry: Entry) -> bool:
    kind = entry.header.kind
    return can_hold_secrets(kind) and kind not in (CHUNK, SHARE) and not kind.startswith(ITEM)
