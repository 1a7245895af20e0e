"""Planning only. Nothing here writes a transcript or starts an agent."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from msgspec import Struct

from crdt.errors import PeerError
from crdt.sessions import Place
from index.answers.records import Records
from index.answers.walking import redacted, title_of
from index.reader import Index, printed_id
from index.wording import shortened
from peer import agents
from peer.agents.kit.agent import Agent
from peer.agents.kit.copies import Exchange, with_origin
from peer.api.call import Call, Face
from peer.api.operation import Access, Group, described, operation
from peer.api.untrusted import framed
from peer.capture.places import place_of
from peer.capture.service import Capture
from peer.capture.state import cursor_of
from peer.indexing.service import Indexing
from peer.resume import plan
from peer.resume.brief import brief_of, open_messages
from peer.resume.checkout import checkout_for, differences, is_folder, path_mapper
from peer.resume.history import History, history_of
from peer.resume.plan import Plan
from peer.resume.retelling import Retold, retell
from peer.spaces.service import Spaces
from peer.times import moment
from peer.tokens import tokens_in

OPENING_TOKENS = 150  # beyond its first lines


def _agent_title(agent: str) -> str:
    return agents.load(agent).title if agent in agents.names() else shortened(agent, 40)


def _can_reopen(call: Call, index: Index, history: History, agent: Agent) -> bool:
    """Whether the agent, started by this caller, would find all of the session in its own store."""
    source, place = history.source, history.place
    if agent.name != source.agent or not (agent.wiring and agent.wiring.resume) or source.relation == "subagent":
        return False
    outline = agent.outline
    usual = outline.home_stores() + outline.stores_in([place.root, place.cwd])
    stores = outline.stores_named_by(call.environment) or usual
    stores += [more for store in stores if agent.listed_stores for more in agent.listed_stores(store)]
    cursors = [cursor_of(index.store, key) for key in {chunk.source for chunk in history.chunks}]
    mine = index.machines.first_key(source.author) == index.projects.my_machine
    paths = [Path(one.path) for one in cursors if one and Path(one.store) in stores]
    spools = [kind.pattern for kind in agent.sources if kind.spool]  # the agent keeps those sessions elsewhere
    return mine and is_folder(place.cwd) and any(path.exists() or any(map(path.match, spools)) for path in paths)


def _folder(call: Call, given: str) -> Place:
    if not is_folder(path := str(call.path(given))):
        raise PeerError(f"{given} is not a folder.")
    return place_of(str(Path(path).resolve()))


def _copied(history: History, retold: Retold, opening: list[str]) -> list[Exchange]:
    exchanges = retold.exchanges
    lines = [*opening, f"`peer show {printed_id(history.source.subject)}` prints all of it, with its tools' output."]
    lines += [f"{retold.left_out} exchanges after this one are left out."] * bool(retold.left_out)
    lines += [f"The agent had summarised them:\n{retold.summary}"] * bool(retold.summary)
    for first in exchanges[:1]:
        first.prompt += "\n\n" + with_origin(framed("\n".join(lines)), history.source.session, 2 * len(exchanges))
    return exchanges


@operation("resume plan", Group.HIDDEN, Access.READ)
async def resume_plan(
    call: Call,
    id: str | None = None,
    *,
    agent: str | None = None,
    folder: str | None = None,
    budget: Annotated[int, described("tokens", ge=plan.FEWEST_BRIEF_TOKENS)] = plan.COPY_TOKENS,
    brief: bool = False,
) -> Plan:
    """Say how a session can go on here. With `brief`, only from a brief."""
    capture, injected = call.machine.service(Capture), call.machine.service(Spaces).visibility(Face.HOOK)

    def run(index: Index) -> Plan:
        history = history_of(call, index, id)
        source, then = history.source, history.place
        if not agent and source.agent not in agents.names():
            raise PeerError(f"Peer cannot start {_agent_title(source.agent)}.", hint="Choose an agent with --in.")
        target = agents.load(agent or source.agent)
        here = _folder(call, folder) if folder else None
        reopens = not brief and _can_reopen(call, index, history, target) and (not here or here.cwd == then.cwd)
        here = place_of(then.cwd) if reopens else here or checkout_for(index, source, then, call.cwd)
        origin = f"{_agent_title(source.agent)} on {index.machines.name(source.author)}"
        title = title_of(history.chunks, capture.redact) or "Untitled"
        notes = list(differences(then, here, history.events))
        made = Plan(
            id=printed_id(source.subject), title=title, origin=origin, agent=target.name, cwd=here.cwd, notes=notes
        )
        if reopens:
            made.reopen = source.session
            return made
        history.source = source._replace(title=title)
        history.events = [redacted(event, capture.redact) for event in history.events]
        moved = path_mapper(history.roots, here.root)
        opening = [
            f"This continues a session of {origin} ({moment(source.ended):%Y-%m-%d}), now in {here.cwd}.",
            *notes,
        ]
        messages = list(map(capture.redact, open_messages(index, history, here, injected)))
        records = Records(index, history.scope, capture.redact)
        made.brief = brief_of(records, history, opening, messages, budget if brief else plan.BRIEF_TOKENS, moved)
        if not brief and not history.trusted:
            notes.append("`trust.inject` does not cover that machine, so its prompts are not passed off as yours.")
        elif not brief and target.wiring and target.wiring.write:
            retold = retell(history.events, budget - OPENING_TOKENS - tokens_in("".join(opening)), moved)
            made.exchanges = _copied(history, retold, opening)
            notes += [f"{retold.left_out} exchanges did not fit in {budget:,} tokens."] * bool(retold.left_out)
        return made

    with suppress(PeerError):  # the session may have ended a moment ago; in a sandbox, what is indexed must do
        await capture.catch_up(call.progress, call.environment)
        await call.machine.service(Indexing).caught_up(call.progress)
    return await call.machine.service(Indexing).read(run)


class Command(Struct):
    agent: str
    title: str
    command: str
    native: bool  # the agent gets the session as its own, rather than a brief


class Commands(Struct):
    commands: list[Command]


@operation("resume commands", Group.HIDDEN, Access.READ)
async def resume_commands(call: Call, id: str) -> Commands:
    """List the commands that continue a session: in its own agent, then in each other one on this machine."""
    from peer.install.layout import is_present

    def run(index: Index) -> Commands:
        history, commands = history_of(call, index, id), []
        source = history.source
        for agent in sorted(agents.every(), key=lambda agent: agent.name != source.agent):
            wiring, own = agent.wiring, agent.name == source.agent
            if own or (wiring and is_present(wiring, call.environment or os.environ)):
                native = bool(wiring and wiring.write and history.trusted) or _can_reopen(call, index, history, agent)
                command = f"peer resume {printed_id(source.subject)}" + f" --in {agent.name}" * (not own)
                commands.append(Command(agent.name, agent.title, command, native))
        return Commands(commands)

    return await call.machine.service(Indexing).read(run)
