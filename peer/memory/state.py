"""The local state of the log, the index and the background peer itself."""

from msgspec import Struct

from crdt.store import DEVICE
from index.search.signals import uses
from peer import home
from peer.memory.indexing.fetching import FAILURES
from peer.memory.indexing.service import Indexing
from peer.memory.local_state import KEEP, DropWith, LocalFiles, Topic
from peer.runtime.machine import Machine


class ErasureProgress(Struct, frozen=True):
    """How far erasing has come. It is on disk, so that a crash leaves nothing half erased for good."""

    secrets: bytes = b""  # a digest of the fingerprints that were looked for
    arrival: int = 0  # they were looked for up to this arrival number
    erasure: int = 0  # the number of the last erasure that is purged from every file
    checked: int = 0  # tombstones, scrubs and forks are acted on up to this arrival number


class CleaningProgress(Struct, frozen=True):
    """How far new rules for redaction have been applied to what was stored before them."""

    rules: int  # their version
    until: int  # the last entry that arrived before them
    arrival: int = 0
    is_done: bool = False


async def _purge_index(machine: Machine) -> None:
    await machine.service(Indexing).erase_forgotten()


async def _empty_diagnostics(machine: Machine) -> None:
    """An error may quote what caused it."""
    for path in machine.folder.glob(f"{home.DIAGNOSTICS}*"):
        path.write_bytes(b"")


IDENTITY = Topic(DEVICE, bytes, on_forget=KEEP)
USES = Topic(uses.TOPIC, uses.Uses, on_forget=DropWith(lambda subject, _: [bytes.fromhex(subject)]))
ERASURE = Topic("forgetting", ErasureProgress, on_forget=KEEP)
CLEANING = Topic("redaction", CleaningProgress, on_forget=KEEP)
RECALL_COUNTS = Topic("tally", tuple[int, int], on_forget=KEEP)  # times and tokens, by day and by how it was served

LOG = LocalFiles(home.LOG, on_forget=KEEP)  # forgetting purges it last of all
INDEX = LocalFiles(home.INDEX, on_forget=_purge_index)
DIAGNOSTICS = LocalFiles(home.DIAGNOSTICS, on_forget=_empty_diagnostics)
SETTINGS = LocalFiles(home.SETTINGS, on_forget=KEEP)
SOCKET = LocalFiles(home.SOCKET, on_forget=KEEP)
LOCK = LocalFiles(home.LOCK, on_forget=KEEP)
MODEL_FAILURES = LocalFiles(FAILURES, on_forget=KEEP)
