"""Writing a note's merged text back to its Yjs document, for machines that still run release 0.1.0.

Those show the document's text, in which two edits of one word run together.
"""

import asyncio

from crdt.items import NOTE
from crdt.replay import drop_compacted
from crdt.transaction import Change
from peer.memory.writer import Align, Writer
from peer.runtime.machine import Machine, Service

SETTLE_SECONDS = 0.2  # the rest of a sync's updates come first


class Alignment(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._edited: set[bytes] = set()

    async def run(self) -> None:
        with self.machine.changes(self._note_edits) as changed:
            while await changed.wait():
                await asyncio.sleep(SETTLE_SECONDS)
                changed.clear()
                while self._edited:
                    await Writer(self.machine).write(Align(self._edited.pop()))
                    await asyncio.sleep(0)

    def _note_edits(self, change: Change) -> bool:
        """Note which notes another machine has changed, and say whether any are waiting."""
        if not change.own:
            self._edited.update(entry.header.subject for entry in change.added if entry.header.kind == NOTE)
        return bool(self._edited)

    async def on_forgotten(self) -> None:
        drop_compacted()
