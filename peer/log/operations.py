from datetime import datetime
from typing import Annotated

from msgspec import Struct

from crdt.schema import ERASED, HELD, OWED
from index.reader import printed_id
from peer.api.call import Call
from peer.api.operation import Access, Group, Limit, described, operation
from peer.devices.names import name_of
from peer.spaces.service import Spaces
from peer.times import moment

STATES = {HELD: "held", OWED: "owed", ERASED: "erased"}


class Logged(Struct):
    hash: str
    kind: str
    id: str  # of the session, note or message that it is part of
    machine: str
    space: str
    sequence: int
    time: datetime
    body: str  # held, owed or erased


class Entries(Struct):
    held: int
    owed: int
    erased: int
    entries: list[Logged]


@operation("log", Group.UPKEEP, Access.READ)
async def log(
    call: Call, *, kind: Annotated[str | None, described("only entries of this kind")] = None, limit: Limit = 20
) -> Entries:
    """List the latest entries of the log, from all machines."""
    store, spaces = call.machine.store, call.machine.service(Spaces)
    entries = [
        Logged(
            hash=entry.hash.hex(),
            kind=entry.header.kind,
            id=printed_id(entry.header.subject),
            machine=name_of(call.machine.replica, entry.header.author),
            space=spaces.name_of(entry.header.space),
            sequence=entry.header.sequence,
            time=moment(entry.header.clock >> 16),
            body=STATES[state],
        )
        for _, _, state, entry in store.latest(limit, kind)
    ]
    return Entries(**store.counts(), entries=entries)
