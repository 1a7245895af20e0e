from typing import Annotated

from msgspec import Struct

from peer.api.call import Call
from peer.api.operation import Text, described, tool
from peer.api.pages import ROOM
from peer.api.untrusted import framed
from peer.line import operations
from peer.line.posting import Sent
from peer.line.telling import fitting, told

MAX_WAIT = 50  # agents give up on a tool after a minute
MESSAGE_BYTES = 3000


class Told(Struct):
    text: str


@tool("broadcast")
async def broadcast(
    call: Call, text: Text, *, to: Annotated[str | None, described("another project; becomes its task")] = None
) -> Sent:
    """Message this project's agents on all machines."""
    return await operations.broadcast(call, text, to=to)


@tool("inbox")
async def inbox(call: Call, *, wait: Annotated[float, described("seconds to block for one", ge=0)] = 0) -> Told:
    """Read other agents' unread messages."""
    found = await operations.receive(call, None, min(wait, MAX_WAIT), lambda all_: fitting(all_, MESSAGE_BYTES, ROOM))
    if not found.messages:
        return Told("No unread messages.")
    text = framed("\n".join(told(message, MESSAGE_BYTES) for message in found.messages))
    return Told(text + "\nMore are unread: call again." * found.more)
