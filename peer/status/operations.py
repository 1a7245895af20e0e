import os

from msgspec import Struct

from peer.api.call import Call
from peer.api.operation import Access, Group, operation
from peer.indexing.service import Indexing
from peer.mailbox.service import Mailboxes
from peer.net.contacts import PeerState
from peer.net.service import Network


class Started(Struct):
    pid: int


class Status(Struct):
    device: str
    name: str
    pid: int | None
    listen: str | None
    sessions: int
    fingerprint: str
    peers: list[PeerState]
    problems: list[str]


@operation("start", Group.UPKEEP, Access.ADMIN)
async def start(call: Call) -> Started:
    """Start the background peer. Any command that needs it does so too."""
    return Started(os.getpid())


@operation("status", Group.MACHINES, Access.READ)
async def status(call: Call) -> Status:
    """Show this machine's memory, and where each other machine stands."""
    machine, replica = call.machine, call.machine.replica
    sessions = await machine.service(Indexing).read(lambda index: index.session_count())
    network = machine.service(Network)
    await network.started()
    problems = [f"{name}: {problem}" for name, problem in machine.problems.items()]
    return Status(
        device=replica.me.hex(),
        name=replica.name,
        pid=os.getpid() if machine.writable else None,
        listen=network.listening,
        sessions=sessions,
        fingerprint=replica.fingerprint(),
        peers=network.peers(),
        problems=problems + network.problems() + machine.service(Mailboxes).problems(),
    )
