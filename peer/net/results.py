from msgspec import Struct

from peer.net.contacts import PeerState


class Offer(Struct):
    code: str
    at: str
    addresses: list[str]  # `at`, and any other that leads here
    space: str | None
    minutes: int


class Paired(Struct):
    device: str
    name: str
    space: str | None
    machines: list[str]  # all that came with it


class Synced(Struct):
    sent: int  # entries
    received: int
    peers: list[PeerState]
    mailboxes: dict[str, str] = {}  # those that were visited, each with its error, if any
