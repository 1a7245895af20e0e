"""Counting how often a session or note is read, which lifts it in later searches."""

from crdt.log import wall_ms
from index.signals.uses import TOPIC, Uses
from peer.machine import Machine

SAME_READING_MS = 2000  # the pages of one answer


def note_use(machine: Machine, subject: bytes) -> None:
    """Call on the event loop. The reader does not wait for the write."""
    uses = machine.store.local(TOPIC, subject.hex(), Uses) or Uses()
    if machine.writable and not 0 <= wall_ms() - uses.last < SAME_READING_MS:
        machine.spawn(machine.log.append(local={(TOPIC, subject.hex()): Uses(uses.count + 1, wall_ms())}))
