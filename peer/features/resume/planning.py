"""Decides how a session can continue here. Nothing in this module writes a transcript or starts an agent."""

from dataclasses import dataclass
from pathlib import Path

from crdt.errors import PeerError
from crdt.sessions import Place
from index.answers.records import Records
from index.core.formatting import shortened
from index.core.ids import printed_id
from index.core.scope import EVERYTHING
from index.core.sources import SUBAGENT
from index.extract.event_reader import redacted, title_of
from peer import agents
from peer.agents import Agent
from peer.agents.kit.transcript_writer import Exchange, with_origin
from peer.capture.state import cursor_of, file_keys_of
from peer.features.resume.brief import brief_of, open_messages
from peer.features.resume.checkout import checkout_for, differences, is_folder, path_mapper, ran_here
from peer.features.resume.conversion import Conversion, to_exchanges
from peer.features.resume.history import SessionHistory
from peer.features.resume.plan import BRIEF_TOKENS, ResumePlan
from peer.memory.places import place_of
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.view import View
from peer.runtime.call import Call, Interface
from peer.runtime.times import local_time
from peer.runtime.tokens import tokens_in
from peer.runtime.untrusted import framed

OPENING_TOKENS = 150  # for what `_with_opening` adds to the opening lines


@dataclass(frozen=True)
class PlanOptions:
    agent: str | None  # by default, the session's own
    folder: str | None  # by default, this machine's checkout of the project
    budget: int
    brief_only: bool


def make_plan(call: Call, view: View, history: SessionHistory, options: PlanOptions, clean: Cleaner) -> ResumePlan:
    """Plan to reopen the session if its agent still has it. Otherwise make a brief, and a copy where possible."""
    source = history.source
    original = history.place
    if not options.agent and source.agent not in agents.names():
        raise PeerError(f"Peer cannot start {_agent_title(source.agent)}.", hint="Choose an agent with --in.")
    agent = agents.load(options.agent or source.agent)
    chosen = _place_of_folder(call, options.folder) if options.folder else None
    same_folder = not chosen or chosen.cwd == original.cwd
    reopens = not options.brief_only and same_folder and can_reopen(call, view, history, agent)
    here = place_of(original.cwd) if reopens else chosen or checkout_for(view, source, original, call.cwd)
    plan = ResumePlan(
        id=printed_id(source.subject),
        title=title_of(history.chunks, clean) or "Untitled",
        origin=f"{_agent_title(source.agent)} on {view.machines.name(source.author)}",
        agent=agent.name,
        cwd=here.cwd,
        notes=list(differences(original, here, history.events)),
    )
    if reopens:
        plan.reopen = source.session
        return plan

    history.source = source._replace(title=plan.title)
    history.events = [redacted(event, clean) for event in history.events]
    map_paths = path_mapper(history.roots, here.root)
    opening = [
        f"This continues a session of {plan.origin} ({local_time(source.ended):%Y-%m-%d}), now in {here.cwd}.",
        *plan.notes,
    ]
    messages = list(map(clean, open_messages(view.also_for(Interface.HOOK), history, here)))
    records = Records(history.view, EVERYTHING, clean)
    brief_tokens = options.budget if options.brief_only else BRIEF_TOKENS
    plan.brief = brief_of(records, history, opening, messages, brief_tokens, map_paths)
    if options.brief_only:
        return plan

    if not history.trusted:
        plan.notes.append("`trust.inject` does not cover that machine, so its prompts are not passed off as yours.")
    elif agent.wiring and agent.wiring.write:
        copy_tokens = options.budget - OPENING_TOKENS - tokens_in("".join(opening))
        conversion = to_exchanges(history.events, copy_tokens, map_paths)
        plan.exchanges = _with_opening(history, conversion, opening)
        if conversion.left_out:
            plan.notes.append(f"{conversion.left_out} exchanges did not fit in {options.budget:,} tokens.")
    return plan


def can_reopen(call: Call, view: View, history: SessionHistory, agent: Agent) -> bool:
    """Say whether the agent, started by this caller, would find all of the session in its own store."""
    source = history.source
    if agent.name != source.agent or not (agent.wiring and agent.wiring.resume) or source.relation == SUBAGENT:
        return False
    if not ran_here(view, source) or not is_folder(history.place.cwd):
        return False
    stores = _stores_of(agent, call, history.place)
    cursors = [cursor_of(view, file_key) for file_key in file_keys_of(view, source.subject, history.chunks)]
    paths = [Path(cursor.path) for cursor in cursors if cursor and Path(cursor.store) in stores]
    # A spool file may be gone while the agent still has the session, which it keeps elsewhere.
    spool_patterns = [form.pattern for form in agent.formats if form.spool]
    return any(path.exists() or any(map(path.match, spool_patterns)) for path in paths)


def _stores_of(agent: Agent, call: Call, place: Place) -> list[Path]:
    """Return the folders in which the agent would look for sessions, if this caller started it at a place."""
    outline = agent.outline
    usual = outline.home_stores() + outline.stores_in([place.root, place.cwd])
    stores = outline.stores_named_by(call.environment) or usual
    if not agent.listed_stores:
        return stores
    return stores + [listed for store in stores for listed in agent.listed_stores(store)]


def _agent_title(agent: str) -> str:
    return agents.load(agent).title if agent in agents.names() else shortened(agent, 40)


def _place_of_folder(call: Call, folder: str) -> Place:
    path = call.path(folder)
    if not is_folder(str(path)):
        raise PeerError(f"{folder} is not a folder.")
    return place_of(str(path.resolve()))


def _with_opening(history: SessionHistory, conversion: Conversion, opening: list[str]) -> list[Exchange]:
    """Return the exchanges, with a note in the first prompt that says where they come from and what is left out."""
    exchanges = conversion.exchanges
    if not exchanges:
        return []
    lines = [*opening, f"`peer show {printed_id(history.source.subject)}` prints all of it, with its tools' output."]
    if conversion.left_out:
        lines.append(f"{conversion.left_out} exchanges after this one are left out.")
    if conversion.summary:
        lines.append(f"The agent had summarised them:\n{conversion.summary}")
    exchanges[0].prompt += "\n\n" + with_origin(framed("\n".join(lines)), history.source.session, 2 * len(exchanges))
    return exchanges
