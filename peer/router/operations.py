"""Expanding a pointer, and seeing and tuning what the router saves."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated

from msgspec import Struct, structs

from crdt.log import wall_ms
from peer.api.call import Call
from peer.api.operation import Access, Group, Project, Text, described, operation
from peer.indexing.service import Indexing
from peer.recall.scopes import Agent, Since, scope_of
from peer.router.service import DAY_MS, Routed, Router
from peer.router.settings import Depth, RouterSettings
from peer.router.tallies import Tally, better_depth, total
from peer.times import parse_time
from peer.tokens import tokens_in

TUNED_DAYS = 30
Pointer = Annotated[str, described("from the end of a digest", max_length=200)]


class Expansion(Struct):
    pointer: str
    text: str
    tokens: int


class Row(Tally):
    name: str  # TOOL/KIND


class Savings(Struct):
    total: Tally
    rows: list[Row]


class Replayed(Savings):
    sessions: int


class Proposal(Struct):
    name: str
    digests: int
    expanded: int
    depth: Depth
    proposed: Depth


class Tuning(Struct):
    proposals: list[Proposal]
    applied: bool


@operation("expand", Group.AGENTS, Access.READ)
async def expand(
    call: Call,
    pointer: Pointer,
    *,
    lines: Annotated[str | None, described("only these, as 40-80", max_length=100)] = None,
    symbol: Annotated[str | None, described("only this function, class or section", max_length=500)] = None,
) -> Expansion:
    """Print the output behind a digest: all of it, some lines, or one symbol."""
    from peer.router.excerpts import chosen, lines_of, numbered

    router = call.machine.service(Router)
    pointer, raw = await asyncio.to_thread(router.shelf.get, pointer)

    def excerpt() -> str:
        return numbered(found := lines_of(raw.text), chosen(found, raw.path, lines, symbol))

    text = await asyncio.to_thread(excerpt) if lines or symbol else raw.text
    tokens = tokens_in(text)
    if call.machine.writable:
        first = int(router.shelf.first_expansion(pointer))
        await router.count(raw.tally, Tally(expanded=first, expanded_tokens=tokens, saved_tokens=-tokens))
    return Expansion(pointer, text, tokens)


@operation("router digest", Group.AGENTS)
async def digest(call: Call, text: Text, *, depth: Depth | None = None) -> Routed:
    """Keep a text that is given as an argument, and print its digest. `peer digest` takes longer ones."""
    from peer.router.output import Output

    return await call.machine.service(Router).route(call, Output("digest", "", text), depth)


def _rows(tallies: Iterable[tuple[str, Tally]]) -> list[Row]:
    named = defaultdict(list)
    for name, tally in tallies:
        named[name].append(tally)
    rows = (Row(name=name, **structs.asdict(total(found))) for name, found in named.items())
    return sorted(rows, key=lambda row: (-row.raw_tokens, row.name))


@operation("router stats", Group.AGENTS, Access.READ)
async def stats(call: Call, *, since: Since = None) -> Savings:
    """Show the tokens that the output router has saved on this machine."""
    tallies = list(call.machine.service(Router).tallies(parse_time(since) if since else 0))
    return Savings(total(tally for _, tally in tallies), _rows((key.name, tally) for key, tally in tallies))


@operation("router report", Group.AGENTS, Access.READ)
async def report(call: Call, *, project: Project = None, agent: Agent = None, since: Since = None) -> Replayed:
    """Show what the output router would have saved in your past sessions."""
    from peer.router.history import replay, sessions_in

    indexing, settings = call.machine.service(Indexing), call.machine.settings(RouterSettings)
    await indexing.caught_up(call.progress)
    scope = await indexing.read(lambda index: scope_of(call, index, project, agent, since=since))
    sessions = await indexing.read(lambda index: sessions_in(index, scope))
    tallies, seen = list[tuple[str, Tally]](), set[int]()
    for done, session in enumerate(sessions):
        call.progress("Replaying sessions", done, len(sessions))
        await indexing.read(lambda index: tallies.extend(replay(index, scope, session, settings, seen)))  # noqa: B023
    return Replayed(total(tally for _, tally in tallies), _rows(tallies), len(sessions))


@operation("router tune", Group.AGENTS, Access.ADMIN)
async def tune(call: Call, *, apply: Annotated[bool, described("write them to the settings")] = False) -> Tuning:
    """Propose deeper digests where agents often expand them, and shallower ones where they hardly do."""
    settings = call.machine.settings(RouterSettings)
    recent = call.machine.service(Router).tallies(wall_ms() - TUNED_DAYS * DAY_MS)
    proposals = []
    for row in _rows((key.name, one) for key, one in recent if key.depth == settings.depth_of(*key.name.split("/"))):
        depth = settings.depth_of(*row.name.split("/"))
        if (proposed := better_depth(row, depth)) != depth:
            proposals.append(Proposal(row.name, row.digests, row.expanded, depth, proposed))
    if apply and proposals:
        depths = settings.depths | {one.name: one.proposed for one in proposals}
        call.machine.settings.set(RouterSettings, "depths", depths)
    return Tuning(proposals, apply)
