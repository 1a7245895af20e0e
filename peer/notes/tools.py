from typing import Annotated

from peer.api.call import Call
from peer.api.operation import Text, described, tool
from peer.notes import operations
from peer.notes.results import Kept, NoteType


@tool("remember")
async def remember(
    call: Call,
    text: Text,
    *,
    type: NoteType | None = None,
    replaces: Annotated[str | None, described("id that this corrects")] = None,
) -> Kept:
    """Keep a note, or a reminder: "remember to X when Y"."""
    return await operations.remember(call, text, type=type, replaces=replaces)
