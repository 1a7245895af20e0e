"""Taking back what this machine wrote to a space in which today's rules do not allow it.

Nothing is lost: the text moves to the narrowest space that it needs, and its other copies are erased by a scrub that
has no body. Unlike a tombstone, that leaves the subject open for more.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from msgspec import structs

from crdt.body import pack
from crdt.entry import LOCAL, PERSONAL, Draft, Entry, SpaceId
from crdt.erasure import SCRUB
from crdt.forgetting import attached
from crdt.items import ITEM
from crdt.schema import ERASED
from crdt.scrubs import can_hold_secrets
from crdt.sessions import CHUNK, relayed_source
from crdt.store import Store
from index.core.bodies import records_of
from peer.memory.placement.audience import Audience, is_shared
from peer.memory.placement.items import stored_audience
from peer.memory.placement.policy import Policy
from peer.memory.placement.requests import (
    SHARE,
    Requested,
    ShareRequest,
    request_draft,
    requested_positions,
    requests_in,
    spans_of,
)
from peer.memory.placement.sessions import Rescan, SessionPlacer, gap_after
from peer.memory.placement.stored import Reading, StoredChunk, readings_of

HASHES_PER_SCRUB = 400  # a header holds 16 KiB


@dataclass
class Withdrawal:
    """What it takes to bring one subject in line with the rules."""

    drafts: list[Draft] = field(default_factory=list)
    erased: list[Entry] = field(default_factory=list)
    out_of_reach: set[SpaceId] = field(default_factory=set)  # this machine has left these, and cannot erase there
    relayed: set[SpaceId] = field(default_factory=set)  # another of one's machines is asked to erase in these

    @property
    def spaces(self) -> set[SpaceId]:
        return {entry.header.space for entry in self.erased} | self.out_of_reach | self.relayed

    def ask_to_withdraw(self, subject: bytes, space: SpaceId, positions: Iterable[int] = ()) -> None:
        self.relayed.add(space)
        self.drafts.append(request_draft(subject, PERSONAL, ShareRequest(space, spans_of(positions), withdraws=True)))


def erasing_drafts(entries: Iterable[Entry]) -> list[Draft]:
    """Return the scrubs that erase some entries."""
    groups: dict[tuple[bytes, SpaceId], list[Entry]] = {}
    for entry in entries:
        groups.setdefault((entry.header.subject, entry.header.space), []).append(entry)
    drafts = []
    for (subject, space), group in groups.items():
        for start in range(0, len(group), HASHES_PER_SCRUB):
            some = group[start : start + HASHES_PER_SCRUB]
            generation = max(entry.header.generation for entry in some)
            drafts.append(Draft(SCRUB, subject, pack(None), space, generation, tuple(entry.hash for entry in some)))
    return drafts


def _made_from(held: StoredChunk) -> range:
    """Return the positions of the events that a chunk holds. A title is made from all the earlier ones too."""
    return range(held.positions.stop) if held.chunk.title else held.positions


class Withdrawer:
    """Plans with one connection to the log, on one thread at a time. `may_take` limits which entries it erases."""

    def __init__(self, policy: Policy, store: Store, may_take: Callable[[Entry], bool] = lambda _: True) -> None:
        self._policy = policy
        self._store = store
        self._may_take = may_take
        self._placer = SessionPlacer(policy, store)

    def session(self, subject: bytes, subagents: Collection[bytes] = (), start: int = 0) -> Withdrawal:
        """Plan the withdrawal of a session's turns, from a position on."""
        plan = Withdrawal()
        for reading in readings_of(self._store, self._policy.machines, subject):
            sent = [held for held in reading.stored if held.space != LOCAL and self._is_mine(held.entry)]
            if sent and reading.whole():
                rescan = self._placer.rescanned(subject, reading, subagents)
                self._withdraw_turns(plan, subject, reading, rescan, sent, start)
                if reading.recorder in self._policy.my_keys and not reading.is_superseded:
                    self._withdraw_requests(plan, subject, rescan, start)
        plan.drafts += erasing_drafts(plan.erased)
        return plan

    def _withdraw_requests(self, plan: Withdrawal, subject: bytes, rescan: Rescan, start: int) -> None:
        for space, requests in self._my_requests(subject).items():
            wrong = requested_positions(requests) - rescan.allowed_in(space) - set(range(start))
            if wrong:
                plan.ask_to_withdraw(subject, space, wrong)

    def _my_requests(self, subject: bytes) -> dict[SpaceId, list[ShareRequest]]:
        by_space: dict[SpaceId, list[ShareRequest]] = {}
        if any(row.entry.header.kind == SHARE for row in self._store.entry_rows_of(subject)):
            for entry, request in requests_in(entry for _, entry in records_of(self._store, subject)):
                if self._is_mine(entry):
                    by_space.setdefault(request.space, []).append(request)
        return by_space

    def orphaned_copies(self, subject: bytes, withdrawals: Requested | None = None) -> Withdrawal:
        """Plan the withdrawal of the turns that this machine relayed, and that their own machine has taken back.

        That machine has either erased their originals, or asked for it with one of `withdrawals`.
        """
        first_key = self._policy.machines.first_key
        plan = Withdrawal()
        for reading in readings_of(self._store, self._policy.machines, subject):
            relayed = [held for held in reading.stored if held.is_relayed and self._is_mine(held.entry)]
            if relayed and reading.whole():
                kept = {position for held in reading.stored if not held.is_relayed for position in held.positions}
                rescan = self._placer.rescanned(subject, reading)
                for space in {held.space for held in relayed}:
                    allowed = set(kept)
                    for entry, request in withdrawals or ():
                        if request.space == space and first_key(entry.header.author) == first_key(reading.recorder):
                            allowed.difference_update(*(range(*span) for span in request.positions))
                    self._cut(
                        plan, subject, reading, rescan, [held for held in relayed if held.space == space], allowed
                    )
        plan.drafts += erasing_drafts(plan.erased)
        return plan

    def orphaned_entries(self, subject: bytes) -> Withdrawal:
        """Plan the same for an item, a broadcast or an asset whose private copy its own machine has taken back."""
        rows = self._store.entry_rows_of(subject)
        entries = [entry for _, entry in records_of(self._store, subject) if self._is_own_content(entry)]
        had_original = any(row.state == ERASED and row.entry.header.space == PERSONAL for row in rows)
        if not had_original or any(
            entry.header.kind == CHUNK or not is_shared(entry.header.space) for entry in entries
        ):
            return Withdrawal()
        mine = [entry for entry in entries if self._is_mine(entry) and self._policy.machines.is_in(entry.header.space)]
        return Withdrawal(erasing_drafts(mine), mine)

    def _withdraw_turns(
        self, plan: Withdrawal, subject: bytes, reading: Reading, rescan: Rescan, sent: list[StoredChunk], start: int
    ) -> None:
        taken: set[int] = set()
        may_be_personal = rescan.allowed_in(PERSONAL) | set(range(start))
        for space in {held.space for held in sent}:
            allowed = rescan.allowed_in(space) | set(range(start))
            taken |= self._cut(plan, subject, reading, rescan, [held for held in sent if held.space == space], allowed)
        if reading.recorder not in self._policy.my_keys:
            return  # its own machine holds the original
        erased = {entry.hash for entry in plan.erased}
        private = [held for held in reading.stored if held.space in (LOCAL, PERSONAL) and held.entry.hash not in erased]
        homeless = taken.difference(*(held.positions for held in private))
        homeless -= reading.positions_in(PERSONAL) & may_be_personal
        parts = rescan.parts(homeless, LOCAL, reading.title)
        loses_title = any(held.chunk.title for held in sent if held.entry.hash in erased)
        if loses_title and not parts and not any(held.chunk.title for held in private):
            parts = [structs.replace(gap_after(rescan.chunks[-1].chunk), title=reading.title)]
        plan.drafts += [Draft(CHUNK, subject, pack(part), LOCAL) for part in parts]

    def _cut(
        self,
        plan: Withdrawal,
        subject: bytes,
        reading: Reading,
        rescan: Rescan,
        chunks: list[StoredChunk],
        allowed: set[int],
    ) -> set[int]:
        """Erase those of one space's chunks that hold too much, and write the rest of them again. Return what went."""
        space = chunks[0].space
        forbidden = {position for held in reading.stored for position in held.positions} - allowed
        wrong = [held for held in chunks if not forbidden.isdisjoint(_made_from(held))]
        if wrong and allowed.isdisjoint(reading.positions_in(space)):
            wrong = chunks  # also those that hold only a title or a gap
        if wrong and not self._policy.machines.is_in(space):
            plan.out_of_reach.add(space)
            return set()
        plan.erased += [held.entry for held in wrong]
        positions = {position for held in wrong for position in held.positions}
        for part in rescan.parts(positions & allowed, space, reading.title):
            if reading.recorder not in self._policy.my_keys:
                part.source = relayed_source(reading.recorder, part.source)
            plan.drafts.append(Draft(CHUNK, subject, pack(part), space))
        return positions - allowed

    def other(self, subject: bytes, *, is_relayed: bool = False) -> Withdrawal:
        """Plan the withdrawal of the copies of an item, a broadcast or an asset that were begun on this machine.

        Of one that `is_relayed`, nothing is kept here, since the machine that asks has the original.
        """
        plan = Withdrawal()
        audience = stored_audience(self._policy, self._store, subject)
        if not audience:
            return plan
        for part in subject, attached(subject):
            self._withdraw_copies(plan, part, audience, is_kept=is_relayed)
        for space, requests in self._my_requests(subject).items():
            if not audience.allows(space) and not requests[-1].withdraws:
                plan.ask_to_withdraw(subject, space)
        plan.drafts += erasing_drafts(plan.erased)
        return plan

    def _withdraw_copies(self, plan: Withdrawal, subject: bytes, audience: Audience, *, is_kept: bool) -> None:
        entries = [entry for _, entry in records_of(self._store, subject)]
        copies: dict[SpaceId, list[Entry]] = {}
        for entry in filter(self._is_own_content, entries):
            copies.setdefault(entry.header.space, []).append(entry)
        is_kept |= any(map(audience.allows, copies))
        for space, copy in sorted(copies.items(), key=lambda pair: pair[0] != PERSONAL):
            if audience.allows(space) or not self._is_mine(copy[0]):
                continue
            if not self._policy.machines.is_in(space):
                plan.out_of_reach.add(space)
                continue
            plan.erased += copy
            if not is_kept:
                # One's own updates to an item may build on a teammate's, so those come along.
                updates = [
                    entry for entry in entries if entry.header.space == space and entry.header.kind.startswith(ITEM)
                ]
                for entry in {entry.hash: entry for entry in copy + updates}.values():
                    plan.drafts.append(Draft(entry.header.kind, subject, entry.body, LOCAL, entry.header.generation))
                is_kept = True

    def _is_own_content(self, entry: Entry) -> bool:
        kind = entry.header.kind
        is_content = can_hold_secrets(kind) and kind not in (SCRUB, SHARE)
        return is_content and entry.header.author in self._policy.machines.own

    def _is_mine(self, entry: Entry) -> bool:
        return entry.header.author in self._policy.my_keys and self._may_take(entry)
