"""Expanding a pointer, and seeing and tuning what digests save."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Annotated

from msgspec import Struct, structs

from crdt.clock import wall_ms
from crdt.sessions import CHUNK
from peer.features.digests.service import DAY_MS, Digested, Digests
from peer.features.digests.settings import Depth, DigestSettings
from peer.features.digests.tallies import Tally, better_depth, total
from peer.memory.view import Agent, Memory, Since
from peer.runtime.call import Call
from peer.runtime.operation import Access, Group, Project, Text, described, operation
from peer.runtime.times import parse_time
from peer.runtime.tokens import tokens_in

TUNED_DAYS = 30
Pointer = Annotated[str, described("from the end of a digest", max_length=200)]


class Expansion(Struct):
    pointer: str
    text: str
    tokens: int


class NamedTally(Tally):
    name: str  # TOOL/KIND


class Savings(Struct):
    total: Tally
    rows: list[NamedTally]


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


@operation("expand", Group.AGENTS, Access.READ, for_agents=True)
async def expand(
    call: Call,
    pointer: Pointer,
    *,
    lines: Annotated[str | None, described("only these, as 40-80", max_length=100)] = None,
    symbol: Annotated[str | None, described("only this function, class or section", max_length=500)] = None,
) -> Expansion:
    """Print the output behind a digest: all of it, some lines, or one symbol."""
    from peer.features.digests.excerpts import line_ranges, lines_of, numbered

    digests = call.machine.service(Digests)
    pointer, output = await asyncio.to_thread(digests.cache.get, pointer)

    def excerpt() -> str:
        all_lines = lines_of(output.text)
        return numbered(all_lines, line_ranges(all_lines, output.path, lines, symbol))

    text = await asyncio.to_thread(excerpt) if lines or symbol else output.text
    tokens = tokens_in(text)
    if call.machine.writable:
        expanded = 1 if digests.cache.mark_expanded(pointer) else 0
        await digests.count(output.tally, Tally(expanded=expanded, expanded_tokens=tokens, saved_tokens=-tokens))
    return Expansion(pointer, text, tokens)


@operation("router digest", Group.AGENTS, for_agents=True)
async def digest(call: Call, text: Text, *, depth: Depth | None = None) -> Digested:
    """Store a text and print a short digest of it. For a long text, pipe it to `peer digest`."""
    from peer.features.digests.output import Output

    return await call.machine.service(Digests).digest(call, Output("digest", "", text), depth)


def _rows(tallies: Iterable[tuple[str, Tally]]) -> list[NamedTally]:
    by_name = defaultdict(list)
    for name, tally in tallies:
        by_name[name].append(tally)
    rows = (NamedTally(name=name, **structs.asdict(total(group))) for name, group in by_name.items())
    return sorted(rows, key=lambda row: (-row.raw_tokens, row.name))


@operation("router stats", Group.AGENTS, Access.READ, for_agents=True)
async def stats(call: Call, *, since: Since = None) -> Savings:
    """Show how many tokens digests have saved on this machine."""
    tallies = list(call.machine.service(Digests).tallies(parse_time(since) if since else 0))
    return Savings(total(tally for _, tally in tallies), _rows((key.name, tally) for key, tally in tallies))


@operation("router report", Group.AGENTS, Access.READ, for_agents=True)
async def report(call: Call, *, project: Project = None, agent: Agent = None, since: Since = None) -> Replayed:
    """Show how many tokens digests would have saved in your past sessions."""
    from peer.features.digests.replay import replay

    settings = call.machine.settings(DigestSettings)
    memory = Memory(call)
    await memory.caught_up()
    sessions = await memory.read(
        lambda view: view.sources(replace(view.scope(project, agent, since=since), kinds=[CHUNK]))
    )
    tallies: list[tuple[str, Tally]] = []
    seen: set[int] = set()
    for done, session in enumerate(sessions):
        call.progress("Replaying sessions", done, len(sessions))
        tallies += await memory.read(partial(replay, session=session.subject, settings=settings, seen=seen))
    return Replayed(total(tally for _, tally in tallies), _rows(tallies), len(sessions))


@operation("router tune", Group.AGENTS, Access.ADMIN)
async def tune(call: Call, *, apply: Annotated[bool, described("write them to the settings")] = False) -> Tuning:
    """Propose longer digests where agents often expand them, and shorter ones where they rarely do."""
    settings = call.machine.settings(DigestSettings)
    recent = call.machine.service(Digests).tallies(wall_ms() - TUNED_DAYS * DAY_MS)
    proposals = []
    at_present_depth = [
        (key.name, tally) for key, tally in recent if key.depth == settings.depth_of(*key.name.split("/"))
    ]
    for row in _rows(at_present_depth):
        depth = settings.depth_of(*row.name.split("/"))
        if (proposed := better_depth(row, depth)) != depth:
            proposals.append(Proposal(row.name, row.digests, row.expanded, depth, proposed))
    if apply and proposals:
        depths = settings.depths | {proposal.name: proposal.proposed for proposal in proposals}
        call.machine.settings.set(DigestSettings, "depths", depths)
    return Tuning(proposals, apply)
