"""Cleaning what is already stored, once, after an upgrade has brought new rules for redaction."""

import asyncio
from collections.abc import Container
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import structs

from crdt.assets import PIECE
from crdt.clock import wall_ms
from crdt.entry import Draft
from crdt.erasure import PERMANENT
from crdt.keys import DeviceId
from crdt.scrubs import scrubbing
from crdt.store import Store
from peer.memory.local_state import LocalFiles, declared
from peer.memory.state import CLEANING, CleaningProgress
from peer.runtime.machine import Service

if TYPE_CHECKING:
    from peer.memory.redaction.stored import Findings

# Raise this when the rules find more than before. Release 0.1.0 had the first.
RULES_VERSION = 2
BATCH_BYTES = 1 << 20


class Batch(NamedTuple):
    arrival: int  # how far it came
    findings: "dict[bytes, Findings]"  # by subject


class Cleaning(Service):
    """Masks what the rules find in one's own entries. Other machines get the scrubs as they get any entry."""

    async def run(self) -> None:
        machine = self.machine
        progress = CLEANING.get(machine, "progress")
        if not progress or progress.rules < RULES_VERSION:
            # What this version writes from now on needs no cleaning.
            progress = CleaningProgress(RULES_VERSION, until=machine.store.last_arrival())
            await CLEANING.put(machine, "progress", progress)
        if progress.is_done:
            return
        searched: set[bytes] = set()
        secrets: set[bytes] = set()
        while progress.arrival < progress.until:
            own_devices = machine.replica.personal.authors
            batch = await asyncio.to_thread(_search_batch, machine.log_path, progress, own_devices, searched)
            for subject, findings in batch.findings.items():
                await machine.log.append_planned(partial(self._scrubs, subject, findings))
                secrets |= findings.values
            progress = structs.replace(progress, arrival=batch.arrival)
            await CLEANING.put(machine, "progress", progress)
        for files in declared(LocalFiles):
            if files.on_new_rules and files.path(machine).exists():
                await files.on_new_rules(machine, partial(_holds_secret, secrets))
        await CLEANING.put(machine, "progress", structs.replace(progress, is_done=True))

    def _scrubs(self, subject: bytes, findings: "Findings") -> list[Draft]:
        return scrubbing(self.machine.replica, subject, [findings], wall_ms()).drafts


def _search_batch(log: Path, progress: CleaningProgress, own: Container[DeviceId], searched: set[bytes]) -> Batch:
    """Search the subjects of the next entries. Each is searched whole, since a call and its result may lie apart."""
    findings: dict[bytes, Findings] = {}
    with closing(Store.open(log)) as store:
        records = store.records_after(progress.arrival, BATCH_BYTES, but=(*PERMANENT, PIECE))
        for arrival, entry in records:
            subject = entry.header.subject
            if arrival <= progress.until and entry.header.author in own and subject not in searched:
                from peer.memory.redaction.stored import (
                    findings_of,  # slow to load, and a new machine has no use for it
                )

                searched.add(subject)
                findings |= findings_of(store, subject, own)
    return Batch(records[-1].arrival if records else progress.until, findings)


def _holds_secret(known: set[bytes], text: str) -> bool:
    """Say whether the rules find a secret in a text, or it quotes one that was found in the log."""
    from peer.memory.redaction.stored import strict_redactor

    data = text.encode(errors="replace")
    return any(secret in data for secret in known) or bool(strict_redactor().secrets(data))
