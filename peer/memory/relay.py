"""Making the shared copies that this person's other machines have asked for, because they are not in the space."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

from crdt.assets import ASSET, PIECE
from crdt.entry import PERSONAL, Draft, SpaceId
from crdt.erasure import SCRUB
from crdt.errors import Malformed
from crdt.forgetting import attached
from crdt.membership import AfterRevocation
from crdt.schema import MISSING
from crdt.store import Store
from crdt.transaction import Change
from peer.memory.placement.audience import is_shared
from peer.memory.placement.items import headers_of
from peer.memory.placement.policy import Policy
from peer.memory.placement.publishing import Publisher
from peer.memory.placement.requests import SHARE, Requested, ShareRequest
from peer.memory.placement.state import RELAYED
from peer.memory.placement.withdrawal import Withdrawer
from peer.memory.sharing import Plan, commit_planned
from peer.memory.spaces import Spaces
from peer.runtime.machine import Machine, Service

SETTLE_SECONDS = 0.05  # a request comes just after what it is about

Requests = dict[bytes, Requested]  # by subject


class Relay(Service):
    """Also takes a relayed copy back when its own machine withdraws the original."""

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._withdrawn: set[bytes] = set()
        self._waiting = False  # for the bodies that a request is about

    async def run(self) -> None:
        with self.machine.changes(self._matters) as changed:
            while await changed.wait():
                await asyncio.sleep(SETTLE_SECONDS)
                changed.clear()
                await self.serve()

    def _matters(self, change: Change) -> bool:
        headers = [entry.header for entry in change.added]
        if not change.own:
            self._withdrawn.update(
                header.subject for header in headers if (header.kind, header.space) == (SCRUB, PERSONAL)
            )
        is_asked = any(header.kind == SHARE for header in headers)
        return is_asked or self._waiting or bool(change.rosters or self._withdrawn)

    async def serve(self) -> None:
        """Return once every request that can be served now has been."""
        replica = self.machine.replica
        shared = list(filter(is_shared, replica.shared_with(replica.me)))
        self._waiting = False
        if not shared:
            self._withdrawn.clear()
            return
        for space in shared:
            await self._serve_space(space)
        for subject in [subject for subject in self._withdrawn if _has_arrived(replica.store, subject)]:
            self._withdrawn.discard(subject)
            await commit_planned(self.machine, _taking_back(subject))

    async def _serve_space(self, space: SpaceId) -> None:
        store = self.machine.store
        served = RELAYED.get(self.machine, space.hex()) or 0
        requests, last = await self.machine.service(Spaces).planning(
            lambda policy, store: _requests_after(policy, store, space, served)
        )
        if last == served:
            return
        ready = {subject: asked for subject, asked in requests.items() if _has_arrived(store, subject)}
        if any(request.withdraws for asked in ready.values() for _, request in asked):
            await commit_planned(self.machine, lambda policy, store: _withdrawals(policy, store, ready))
        await commit_planned(self.machine, lambda policy, store: _copies(policy, store, space, ready))
        if len(ready) < len(requests):
            self._waiting = True
        elif last != served:
            await RELAYED.put(self.machine, space.hex(), last)


def _has_arrived(store: Store, subject: bytes) -> bool:
    return all(row.state != MISSING or is_shared(row.entry.header.space) for row in store.entry_rows_of(subject))


def _requests_after(policy: Policy, store: Store, space: SpaceId, arrival: int) -> tuple[Requests, int]:
    """Return the requests for a space from one's own machines, and the arrival number of the last that was read."""
    requests: Requests = {}
    late = AfterRevocation(store, policy.machines.rosters)
    records = store.records_of_kind(SHARE, after=arrival)
    for _, entry in records:
        with suppress(Malformed):
            request = entry.read(ShareRequest)
            if request.space == space and not is_shared(entry.header.space) and entry not in late:
                requests.setdefault(entry.header.subject, []).append((entry, request))
    return requests, max((record.arrival for record in records), default=arrival)


def _withdrawals(policy: Policy, store: Store, requests: Requests) -> Iterator[list[Draft]]:
    withdrawer = Withdrawer(policy, store)
    for subject, asked in requests.items():
        withdrawals = [(entry, request) for entry, request in asked if request.withdraws]
        if any(request.positions for _, request in withdrawals):
            yield withdrawer.orphaned_copies(subject, withdrawals).drafts
        elif withdrawals:
            yield withdrawer.other(subject, is_relayed=True).drafts


def _copies(policy: Policy, store: Store, space: SpaceId, requests: Requests) -> Iterator[list[Draft]]:
    publisher = Publisher(policy, store)
    for subject, asked in requests.items():
        if any(request.positions for _, request in asked):
            yield publisher.requested_turns(subject, space, asked)
            continue
        if asked[-1][1].withdraws:
            continue
        headers = headers_of(store, subject)
        if headers and headers[0].kind == PIECE:
            assets = (entry.header.subject for entry in store.headers_of_kinds([ASSET]))
            subject = next((asset for asset in assets if attached(asset) == subject), subject)
        is_there = any(header.space == space for header in headers)
        is_new = not all(request.only_if_there for _, request in asked)
        if (is_there or is_new) and publisher.allows(subject, space):
            yield from publisher.entries(subject, space)
            yield publisher.item(subject, space) or publisher.item_edits(subject, space, [entry for entry, _ in asked])


def _taking_back(subject: bytes) -> Plan:
    def plan(policy: Policy, store: Store) -> Iterator[list[Draft]]:
        withdrawer = Withdrawer(policy, store)
        yield withdrawer.orphaned_copies(subject).drafts
        yield withdrawer.orphaned_entries(subject).drafts

    return plan
