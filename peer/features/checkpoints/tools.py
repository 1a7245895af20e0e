"""The MCP tools for checkpoints."""

from typing import Literal

from crdt.errors import BadArguments
from peer.features.checkpoints import curation_operations, operations
from peer.features.checkpoints.packing import Load
from peer.features.checkpoints.results import CheckpointHits, Checkpoints, Notice
from peer.features.checkpoints.settings import Budget
from peer.runtime.call import Call
from peer.runtime.operation import Access, Query, Text, tool


@tool("checkpoints", Access.READ)
async def checkpoints(
    call: Call,
    mode: Literal["load", "status", "list", "search"],
    *,
    name: str | None = None,
    query: Query | None = None,
    budget: Budget | None = None,
) -> Load | Checkpoints | CheckpointHits:
    """This project's saved sessions, by checkpoint."""
    if mode == "load":
        return await operations.load(call, (name,) if name else (), budget=budget)
    if mode != "search":
        listing = await operations.checkpoint(call)
        if mode == "status":
            listing.checkpoints = [listed for listed in listing.checkpoints if listed.loaded]
        return listing
    if not query:
        raise BadArguments("A search needs a query.")
    return await operations.search(call, query, in_=name)


@tool("checkpoint")
async def checkpoint(
    call: Call, mode: Literal["save", "create"], *, name: str | None = None, summary: Text | None = None
) -> Notice:
    """Save this session to a checkpoint, or create one."""
    if mode == "create":
        return Notice((await operations.new(call, name)).notice)
    saved = await curation_operations.save(call, to=name, summary=summary)
    return Notice(f"{saved.notice}.")
