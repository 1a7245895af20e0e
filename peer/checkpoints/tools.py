from typing import Literal

from msgspec import Struct

from crdt.errors import BadArguments
from peer.api.call import Call
from peer.api.operation import Access, Query, Text, tool
from peer.checkpoints import operations
from peer.checkpoints.packing import Load
from peer.checkpoints.results import Checkpoints, Matches
from peer.checkpoints.settings import Budget
from peer.saving import operations as saving


class Done(Struct):
    notice: str


@tool("checkpoints", Access.READ)
async def checkpoints(
    call: Call,
    mode: Literal["load", "status", "list", "search"],
    *,
    name: str | None = None,
    query: Query | None = None,
    budget: Budget | None = None,
) -> Load | Checkpoints | Matches:
    """This project's saved sessions, by checkpoint."""
    if mode == "load":
        return await operations.load(call, (name,) if name else (), budget=budget)
    if mode != "search":
        found = await operations.checkpoint(call)
        found.checkpoints = [one for one in found.checkpoints if mode == "list" or one.loaded]
        return found
    if not query:
        raise BadArguments("A search needs a query.")
    return await operations.search(call, query, in_=name)


@tool("checkpoint")
async def checkpoint(
    call: Call, mode: Literal["save", "create"], *, name: str | None = None, summary: Text | None = None
) -> Done:
    """Save this session to a checkpoint, or create one."""
    if mode == "create":
        return Done((await operations.new(call, name)).notice)
    return Done(f"{(await saving.save(call, to=name, summary=summary)).notice}.")
