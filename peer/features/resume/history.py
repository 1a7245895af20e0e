"""Which session is meant, whether it may be given to an agent, and all that was said in it."""

from dataclasses import dataclass

from crdt.errors import PeerError
from crdt.sessions import CHUNK, Chunk, Event, Place, conversation
from index.answers.records import Records
from index.core.ids import printed_id
from index.core.scope import Scope
from index.core.sources import SUBAGENT, Source
from peer.memory.places import place_of
from peer.memory.view import View
from peer.runtime.call import Call, Interface

MAX_ANCESTORS = 20


@dataclass
class SessionHistory:
    source: Source
    view: View  # shows what else may go to the agent with this session
    trusted: bool  # whether its prompts may be given to the agent as the person's own
    chunks: list[Chunk]
    events: list[Event]  # those of the sessions that it continues, then its own
    roots: set[str]  # the folders in which those happened

    @property
    def place(self) -> Place:
        return self.chunks[-1].place


def history_of(call: Call, view: View, id: str | None) -> SessionHistory:
    """Return the session with this id, or else the latest of the caller's project.

    It goes to an agent only if `trust.mcp` allows it, and as the person's own words only if `trust.inject` does too.
    """
    for_agents = view.also_for(Interface.MCP)
    for_injection = for_agents.also_for(Interface.HOOK)
    source = view.resolve(id) if id else _latest(for_injection, call.cwd)
    if source.kind != CHUNK:
        raise PeerError(f"{printed_id(source.subject)} is a {source.kind}.", hint="Take an id from `peer sessions`.")
    trusted = for_injection.visibility.allows_source(source)
    view = for_injection if trusted else for_agents
    chunks = view.chunks(source.subject)
    if not for_agents.visibility.allows_source(source) or not chunks:
        why = "was written by a revoked device" if source.after_revocation else "is withheld from agents by `trust.mcp`"
        hint = f"`peer show {printed_id(source.subject)}` prints it."
        raise PeerError(f"That session, from {view.machines.name(source.author)}, {why}.", hint=hint)
    history = SessionHistory(source, view, trusted, chunks, conversation(chunks), _roots(chunks))
    _add_ancestors(view, history)
    return history


def _latest(view: View, cwd: str) -> Source:
    project = view.projects.of(place_of(cwd)) if cwd else None
    latest = Records(view, Scope([project])).latest_sessions(1) if project else []
    if not latest:
        raise PeerError("This folder's project has no session.", hint="Give an id from `peer sessions`.")
    return latest[0]


def _roots(chunks: list[Chunk]) -> set[str]:
    return {root for chunk in chunks for root in (chunk.place.root, chunk.place.main_root)}


def _add_ancestors(view: View, history: SessionHistory) -> None:
    """Put the events of the sessions that this one continues before its own.

    A resumed session is stored without the turns that it copied, and some agents' forks never hold them.
    """
    child = history.source
    seen = {child.subject}
    while child.parent and child.relation != SUBAGENT and len(seen) <= MAX_ANCESTORS:
        parent = next(iter(view.sources(Scope(kinds=[CHUNK], session=child.parent))), None)
        if not parent or parent.subject in seen:
            return
        chunks = view.chunks(parent.subject)
        earlier = [event for event in conversation(chunks) if event.time <= child.started]
        if {event.id for event in history.events}.isdisjoint(event.id for event in earlier):
            history.events[:0] = earlier
        history.roots |= _roots(chunks)
        seen.add(parent.subject)
        child = parent
