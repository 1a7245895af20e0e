"""What other features ask of assets: recording a use, and their part in forgetting a secret."""

import asyncio
from collections.abc import Awaitable, Callable
from weakref import WeakValueDictionary

from crdt.assets import USE, Use
from crdt.clock import wall_ms
from crdt.messages import Speaker
from index.core.machines import Machines
from index.core.sources import Source
from peer.memory.queries.assets import logged_uses
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.unrestricted import UnrestrictedMemory
from peer.memory.view import OwnMemory
from peer.memory.writer import NewEntry, Writer
from peer.runtime.call import Call
from peer.runtime.machine import Machine, Service


class Assets(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.attach_locks = WeakValueDictionary[bytes, asyncio.Lock]()  # by SHA-256
        self.waiting_tool_calls: dict[str, Callable[[Call], Awaitable[str]]] = {}  # by the key for `asset finish`

    async def record_use(self, source: Source, speaker: Speaker, note: str = "") -> None:
        """Record a session's first reading of an asset, or a note on it. A person's reading is not recorded."""
        writer = Writer(self.machine)
        if not note and not (
            speaker.session and self.machine.writable and Machines.of(self.machine.replica).is_in(source.space)
        ):
            return
        own = await OwnMemory(self.machine).view_now()
        note = Cleaner.of(self.machine)(note)  # to compare it with the stored ones

        def plan() -> list[NewEntry]:
            if any(use.speaker == speaker and note in ("", use.note) for use in logged_uses(own, source.subject)):
                return []
            return [NewEntry(USE, source.subject, Use(wall_ms(), speaker, note), writer.audience_for(source.subject))]

        await writer.write_planned(plan)

    async def on_forgotten(self) -> None:
        if UnrestrictedMemory(Call(self.machine)).replica.fingerprints:
            from peer.features.assets.erasing import erase_bytes_with_secrets  # slow to load

            await erase_bytes_with_secrets(self.machine)
