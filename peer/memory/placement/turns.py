"""Cutting a session into turns, each with the projects that it touched, and cutting chunks along those turns.

A turn is a prompt with all that follows it, up to the next prompt. It goes to the narrowest audience of its projects.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import reduce
from itertools import groupby
from operator import and_

from msgspec import structs

from crdt.entry import SpaceId
from crdt.forgotten_events import is_placeholder
from crdt.keys import DeviceId
from crdt.sessions import COMMAND, COMPACTION, PROMPT, TOOL, Chunk, Event, Move, Place
from peer.memory.placement.audience import Audience
from peer.memory.placement.paths import PathScanner
from peer.memory.placement.policy import Policy
from peer.memory.placement.state import SessionPlaces

MAX_CALLS = 64
_DELEGATING_TOOL = re.compile(r"\S*(?:task|agent|delegate)", re.I)
UNKNOWN = Place(missing=True)  # stands for the projects of a parent session that is forgotten, or has not been read


@dataclass(eq=False)
class Turn:
    start: int  # the position of its first event
    places: set[Place]  # besides the session's own project
    stored_in: set[SpaceId] | None = None  # it goes no further, since what it repeats or sums up is only in these


@dataclass
class ScannedChunk:
    chunk: Chunk
    turns: list[Turn] = field(default_factory=list)  # one for each event


def delegates(event: Event) -> bool:
    """Say whether an event starts a subagent, or fetches its result."""
    return event.kind == TOOL and bool(_DELEGATING_TOOL.match(event.text))


class TurnScanner:
    """Reads one session's chunks in order, going on from `state` and bringing it up to date.

    `inherited` are the places that count for every turn, as a parent's do for its subagent.
    """

    def __init__(
        self,
        policy: Policy,
        state: SessionPlaces,
        inherited: Collection[Place] = (),
        author: DeviceId | None = None,
    ) -> None:
        self._policy = policy
        self._state = state
        self._inherited = set(inherited)
        self._author = author
        self._paths: dict[str, PathScanner] = {}
        self._audiences: dict[Place, Audience] = {}
        self.first_turn = self._turn = Turn(state.turn_start, state.turn | self._inherited)

    def scan(self, chunk: Chunk) -> ScannedChunk:
        state = self._state
        paths = self._paths.setdefault(chunk.place.root, PathScanner(self._policy, chunk.place, self._author))
        scanned = ScannedChunk(chunk)
        moves = {move.at: move for move in chunk.moves}
        cwd = chunk.place.cwd or chunk.place.root
        entered: set[Place] = set()
        state.places.add(structs.replace(chunk.place, branch="", commit=""))
        for number, event in enumerate(chunk.events):
            if move := moves.get(number):
                cwd = move.cwd
                entered = paths.entered(cwd, move.place)
            if event.kind == PROMPT:
                self._turn = Turn(chunk.position + number, set(self._inherited))
            state.has_forgotten_turns |= is_placeholder(event)
            is_summary = event.kind == COMPACTION
            # A stored summary names the projects of the whole session, which are not those of the turn around it.
            (state.places if is_summary else self._turn.places).update(chunk.touched)
            self._turn.places.update(entered, paths.touched(event, cwd))
            self._follow_calls(event)
            state.places |= self._turn.places - {UNKNOWN}
            # A summary is made from all that came before it.
            scanned.turns.append(Turn(chunk.position + number, self.whole_session()) if is_summary else self._turn)
        state.position = chunk.position + len(chunk.events)
        state.turn = self._turn.places - {UNKNOWN}
        state.turn_start = self._turn.start
        return scanned

    def whole_session(self) -> set[Place]:
        unknown = {UNKNOWN} if self._state.has_forgotten_turns else set()
        return self._state.places | self._state.delegated | self._inherited | unknown

    def audience(self, start: Place, turn: Turn) -> Audience:
        audience = reduce(and_, map(self._audience_of, turn.places), self._audience_of(start))
        return audience if turn.stored_in is None else audience.limited_to(turn.stored_in)

    def _audience_of(self, place: Place) -> Audience:
        if place not in self._audiences:
            self._audiences[place] = self._policy.capture_audience(place, self._author)
        return self._audiences[place]

    def _follow_calls(self, event: Event) -> None:
        """A result may come after the next prompt, and a subagent's holds whatever the subagent saw."""
        state = self._state
        turn = self._turn
        if delegates(event):
            state.delegating_since = turn.start
        if state.delegating_since == turn.start:
            turn.places |= state.delegated
        if event.answers is not None and state.calls.get(event.answers, turn.start) != turn.start:
            turn.places |= self.whole_session()
        if event.kind in (COMMAND, TOOL) and (turn.places or delegates(event)):
            state.calls[event.id] = turn.start
            if len(state.calls) > MAX_CALLS:
                del state.calls[next(iter(state.calls))]


def parts_of(scanned: ScannedChunk, wanted: Callable[[int, Turn], bool]) -> Iterator[Chunk]:
    """Yield the runs of a chunk's events that are wanted, by position and turn. Each names the projects it touched."""
    chunk = scanned.chunk

    def key(number: int) -> frozenset[Place] | None:
        turn = scanned.turns[number]
        return frozenset(turn.places - {UNKNOWN}) if wanted(chunk.position + number, turn) else None

    for touched, run in groupby(range(len(chunk.events)), key):
        numbers = list(run)
        if touched is not None:
            part = sliced(chunk, numbers[0], numbers[-1] + 1)
            part.touched = sorted(touched, key=structs.astuple)
            yield part


def sliced(chunk: Chunk, start: int, end: int) -> Chunk:
    """Return the part of a chunk between two of its events, without the title, which is made from all of them."""
    current = [move for move in chunk.moves if move.at <= start][-1:]
    later = [move for move in chunk.moves if start < move.at < end]
    moves = [Move(max(move.at - start, 0), move.cwd, move.place) for move in current + later]
    return structs.replace(
        chunk, position=chunk.position + start, events=chunk.events[start:end], moves=moves, title=""
    )
