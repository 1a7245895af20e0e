"""Finding the sessions that were stored with a forgotten session's turns, before their machine had heard of it."""

import asyncio
from contextlib import closing, suppress
from pathlib import Path

from crdt.erasure import EVENT_IDS, TOMBSTONE
from crdt.errors import Malformed
from crdt.forgotten_events import EventIds, ForgottenEvents, chunk_bodies, ids_in
from crdt.store import Store
from peer.memory.erasure.secrets import BATCH_BYTES
from peer.memory.erasure.targets import sessions_holding
from peer.memory.unrestricted import UnrestrictedMemory
from peer.runtime.call import Call
from peer.runtime.machine import Machine


async def forks_to_clean(machine: Machine, after: int) -> tuple[ForgottenEvents, set[bytes]]:
    """Return the forgotten events, and the sessions that may hold some. All was clean up to the arrival `after`.

    Newly forgotten events are looked up in the index. Those forgotten earlier can only be in the newer entries.
    """
    forgotten, new_ids, sessions = await asyncio.to_thread(_look_at_log, machine.log_path, after)
    if new_ids:
        memory = UnrestrictedMemory(Call(machine))
        await memory.caught_up()
        sessions |= await memory.read(lambda view: sessions_holding(view, new_ids))
    return forgotten, sessions


def _look_at_log(log: Path, after: int) -> tuple[ForgottenEvents, set[int], set[bytes]]:
    with closing(Store.open(log)) as store:
        forgotten = ForgottenEvents.of(store)
        newly_forgotten = {entry.header.subject for _, entry in store.records_of_kind(TOMBSTONE, after)}
        for _, entry in store.records_of_kind(EVENT_IDS, after):
            with suppress(Malformed):
                newly_forgotten.add(entry.read(EventIds).session)
        new_ids = {id_ for session in newly_forgotten for id_ in forgotten.ids_by_session.get(session, ())}
        has_earlier = bool(forgotten.ids_by_session.keys() - newly_forgotten)
        return forgotten, new_ids, _sessions_with(forgotten, store, after) if has_earlier else set()


def _sessions_with(forgotten: ForgottenEvents, store: Store, after: int) -> set[bytes]:
    sessions = set()
    while records := store.records_after(after, BATCH_BYTES):
        for _, entry in records:
            if any(forgotten.among(entry.header.subject, ids_in(body)) for body in chunk_bodies([entry])):
                sessions.add(entry.header.subject)
        after = records[-1].arrival
    return sessions
