import os

from msgspec import Struct

from peer.api.call import Call
from peer.api.operation import Access, Group, operation


class Started(Struct):
    pid: int


class Status(Struct):
    device: str
    name: str
    pid: int | None
    fingerprint: str
    problems: list[str]


@operation("start", Group.UPKEEP, Access.ADMIN)
async def start(call: Call) -> Started:
    """Start the background peer. Any command that needs it does so too."""
    return Started(os.getpid())


@operation("status", Group.MACHINES, Access.READ)
async def status(call: Call) -> Status:
    """Show this machine's memory, and where each other machine stands."""
    machine, replica = call.machine, call.machine.replica
    return Status(
        device=replica.me.hex(),
        name=replica.name,
        pid=os.getpid() if machine.writable else None,
        fingerprint=replica.fingerprint(),
        problems=[f"{name}: {problem}" for name, problem in machine.problems.items()],
    )
