"""Which session is meant, whether it may be given to an agent, and all that was said in it."""

from dataclasses import dataclass

from crdt.errors import PeerError
from crdt.sessions import CHUNK, Chunk, Event, Place, conversation
from index.answers.records import Records
from index.reader import Index, printed_id
from index.scope import Scope, Visibility
from index.sources import SUBAGENT, Source, sources_where
from peer.api.call import Call, Face
from peer.capture.places import place_of
from peer.recall.scopes import visibility_of
from peer.spaces.service import Spaces

MAX_ANCESTORS = 20


@dataclass
class History:
    source: Source
    scope: Scope  # all that may go to the agent along with it
    trusted: bool  # enough for its prompts to stand as the person's own
    chunks: list[Chunk]
    events: list[Event]  # those of the sessions that it continues, then its own
    roots: set[str]  # the folders in which those happened

    @property
    def place(self) -> Place:
        return self.chunks[-1].place


def _both(one: Visibility, other: Visibility) -> Visibility:
    limits = [set(authors) for authors in (one.authors, other.authors) if authors is not None]
    return Visibility(set.intersection(*limits) if limits else None, suspects=False)


def history_of(call: Call, index: Index, id: str | None) -> History:
    """A session goes to an agent under the policy for MCP, and as the person's own words under that for injection."""
    spaces = call.machine.service(Spaces)
    given = _both(visibility_of(call), spaces.visibility(Face.MCP))
    injected = _both(given, spaces.visibility(Face.HOOK))
    source = index.resolve(id, Scope(visibility=visibility_of(call))) if id else _latest(index, call.cwd, injected)
    if source.kind != CHUNK:
        raise PeerError(f"{printed_id(source.subject)} is a {source.kind}.", hint="Take an id from `peer sessions`.")
    scope = Scope(visibility=injected if injected.allows(source) else given)
    if not given.allows(source) or not (chunks := index.chunks(source.subject, scope)):
        why = "was written by a revoked device" if source.suspect else "is withheld from agents by `trust.mcp`"
        hint = f"`peer show {printed_id(source.subject)}` prints it."
        raise PeerError(f"That session, from {index.machines.name(source.author)}, {why}.", hint=hint)
    history = History(source, scope, injected.allows(source), chunks, conversation(chunks), _roots(chunks))
    _add_ancestors(index, history)
    return history


def _latest(index: Index, cwd: str, visibility: Visibility) -> Source:
    project = index.projects.of(place_of(cwd)) if cwd else None
    found = Records(index, Scope([project], visibility=visibility)).latest_sessions(1) if project else []
    if not found:
        raise PeerError("This folder's project has no session.", hint="Give an id from `peer sessions`.")
    return found[0]


def _roots(chunks: list[Chunk]) -> set[str]:
    return {root for chunk in chunks for root in (chunk.place.root, chunk.place.main_root)}


def _add_ancestors(index: Index, history: History) -> None:
    """A resumed copy is stored without the turns that it copied, and some agents' forks hold none."""
    child, seen = history.source, {history.source.subject}
    while child.parent and child.relation != SUBAGENT and len(seen) <= MAX_ANCESTORS:
        named = sources_where(index.db, "kind = ? AND session = ? ORDER BY events DESC", CHUNK, child.parent)
        parent = next(filter(history.scope.visibility.allows, named), None)
        if not parent or parent.subject in seen:
            return
        chunks = index.chunks(parent.subject, history.scope)
        earlier = [event for event in conversation(chunks) if event.time <= child.started]
        if {event.id for event in history.events}.isdisjoint(event.id for event in earlier):
            history.events[:0] = earlier
        history.roots |= _roots(chunks)
        seen.add((child := parent).subject)
