"""What `peer pair` and `peer sync` return."""

from msgspec import Struct

from peer.sync.peer_status import PeerState


class PairingCode(Struct):
    code: str
    at: str
    addresses: list[str]  # `at`, and any other that leads here
    space: str | None
    minutes: int
    command: str  # what to run on the other machine


class Paired(Struct):
    device: str
    name: str
    space: str | None
    machines: list[str]  # the other side's machines


class Synced(Struct):
    sent: int  # entries
    received: int
    peers: list[PeerState]
    mailboxes: dict[str, str] = {}  # each location that was synced, with its error or ""
