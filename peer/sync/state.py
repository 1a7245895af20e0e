"""What this machine remembers about the others and about its own port. None of it comes from sessions or notes."""

from msgspec import Struct

from crdt.backlog import Progress
from crdt.entry import SpaceId
from crdt.keys import DeviceId
from peer.memory.local_state import KEEP, Topic


class PeerRecord(Struct, omit_defaults=True):
    """What is known of another machine from the last exchange with it, and why it is out of reach, if it is."""

    via: str = ""
    last_exchange: int = 0
    sent: int = 0
    received: int = 0
    progress: dict[SpaceId, Progress] = {}
    error: str = ""
    hint: str = ""
    needs_person: bool = False
    refused: dict[str, int] = {}  # entries and frames that were set aside, by reason


class Route(Struct, omit_defaults=True):
    """A TCP address or an SSH host at which another machine can be dialled."""

    target: str  # HOST:PORT, or whatever `ssh` would be given
    ssh: bool = False
    device: DeviceId = b""  # the machine that last answered there
    used: int = 0  # when it last worked; 0 if another machine reported it
    command: str = ""  # where `peer` is on an SSH host
    environment: dict[str, str] = {}  # the variables that the last login took from its caller

    def __str__(self) -> str:
        return f"{'ssh' if self.ssh else 'lan'} {self.target}"


PEER_RECORDS = Topic("contact", PeerRecord, on_forget=KEEP)  # by device, in hex
ROUTES = Topic("route", Route, on_forget=KEEP, is_spared=True)  # by `str(route)`
FORMER_HOSTS = Topic("former host", bytes, on_forget=KEEP)  # the last device of each dropped SSH route, by `str(route)`
LAST_PORT = Topic("net", int, on_forget=KEEP, is_spared=True)  # one row, with the key PORT_KEY
PORT_KEY = "port"
