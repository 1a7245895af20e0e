"""The MCP tool that keeps a note."""

from typing import Annotated

from peer.features.notes import operations
from peer.features.notes.results import NoteType, Remembered
from peer.runtime.call import Call
from peer.runtime.operation import Text, described, tool


@tool("remember")
async def remember(
    call: Call,
    text: Text,
    *,
    type: NoteType | None = None,
    replaces: Annotated[str | None, described("id that this corrects")] = None,
) -> Remembered:
    """Keep a note, or a reminder: "remember to X when Y"."""
    return await operations.remember(call, text, type=type, replaces=replaces)
