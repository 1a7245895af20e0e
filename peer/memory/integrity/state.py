"""What a machine keeps against damage to its log, and after it."""

import msgspec
from msgspec import Struct

from crdt.entry import digest
from crdt.erasure import TOMBSTONE
from crdt.remains import Lost
from crdt.replica import Replica
from crdt.secrets import FINGERPRINT
from peer import home
from peer.memory.integrity.spare_file import SpareFile
from peer.memory.local_state import KEEP, LocalFiles, Topic
from peer.runtime.machine import Machine

KEY = "log"  # of the one row in each of these topics


class Damage(Struct):
    """What salvaging the log could not keep. It holds ids and no text."""

    lost: list[Lost] = []
    arrival: int = 0  # the last one in the salvaged log
    row: int = 0  # likewise
    clock: int = 0  # what an entry written at the time of the salvaging would have had
    lengths: dict[bytes, int] = {}  # how many events the lost sessions had, by subject
    has_new_key: bool = False
    rules_name_lost_key: bool = False  # a rule for a folder holds only under the key of its machine
    forgotten: bytes = b""  # `state_of_forgetting` at the time
    is_reported: bool = False
    accepted_gaps: set[bytes] = set()  # the lost headers in other chains that the person has stopped waiting for


def state_of_forgetting(replica: Replica) -> bytes:
    """Return a digest that changes whenever something is erased or forgotten, or leaves the quarantine."""
    store = replica.store
    state = store.last_erasure(), store.arrivals_of_kinds([TOMBSTONE, FINGERPRINT]), store.quarantine_ends()
    return digest(msgspec.msgpack.encode(state))


async def _rewrite_spare(machine: Machine) -> None:
    await machine.service(SpareFile).write()


async def _delete_damaged_logs(machine: Machine) -> None:
    """Delete them whole if something was forgotten since the salvaging, as nothing can be erased inside them."""
    damage = DAMAGE.get(machine, KEY) or Damage()
    if damage.forgotten == state_of_forgetting(machine.replica):
        return
    for path in machine.folder.glob(f"{home.DAMAGED}*"):
        path.unlink()


DAMAGE = Topic("damage", Damage, on_forget=KEEP)
# Set while a rule for spaces may be among what is lost. Nothing new leaves this machine meanwhile.
RULES_LOST = Topic("damage.rules", bool, on_forget=KEEP)
SPARE = LocalFiles(home.SPARE, on_forget=_rewrite_spare)
DAMAGED_LOGS = LocalFiles(home.DAMAGED, on_forget=_delete_damaged_logs)
