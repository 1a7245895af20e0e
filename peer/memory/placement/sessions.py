"""Placing the new chunks of sessions, turn by turn."""

from collections.abc import Collection, Container
from copy import deepcopy
from dataclasses import dataclass, field

from msgspec import structs

from crdt.body import pack, unpack
from crdt.entry import LOCAL, PERSONAL, Draft, SpaceId
from crdt.sessions import CHUNK, COMPACTION, PROMPT, Chunk, Place, session_subject
from crdt.store import Store
from index.core.sources import SUBAGENT
from peer.memory.placement.audience import Audience, is_shared
from peer.memory.placement.policy import Policy
from peer.memory.placement.requests import ShareRequest, request_draft
from peer.memory.placement.state import BEGINNINGS, SESSIONS, SessionPlaces
from peer.memory.placement.stored import Reading, own_chunks, readings_of, spaces_holding_all
from peer.memory.placement.turns import UNKNOWN, ScannedChunk, Turn, TurnScanner, delegates, parts_of, sliced

MAX_EARLIER_FORKS = 8  # each is read whenever a later fork grows


@dataclass
class Placed:
    drafts: list[Draft] = field(default_factory=list)
    left_out: bool = False  # some of it is excluded


@dataclass
class Rescan:
    """A stored session, cut into turns again, with the audience that each would have today."""

    scanner: TurnScanner
    chunks: list[ScannedChunk]

    def allowed_in(self, space: SpaceId) -> set[int]:
        """Return the positions of the events that may be in a space."""
        allowed: set[int] = set()
        for scanned in self.chunks:
            chunk = scanned.chunk
            turns = {turn for turn in set(scanned.turns) if self.scanner.audience(chunk.place, turn).allows(space)}
            allowed.update(chunk.position + number for number, turn in enumerate(scanned.turns) if turn in turns)
        return allowed

    def without_early_summaries(self, positions: set[int]) -> set[int]:
        """Return some positions, less those of the summaries that are made from an event which is not among them."""
        kept = set(positions)
        is_whole = True
        for scanned in self.chunks:
            for position, event in enumerate(scanned.chunk.events, scanned.chunk.position):
                is_whole &= position in positions
                if event.kind == COMPACTION and not is_whole:
                    kept.discard(position)
        return kept

    def whole_audience(self) -> Audience:
        """Return the audience for what is made from the whole session, such as its title."""
        return self.scanner.audience(self.chunks[0].chunk.place, Turn(0, self.scanner.whole_session()))

    def parts(self, positions: Container[int], space: SpaceId, title: str) -> list[Chunk]:
        """Return chunks of the events at some positions, for a space. The last has the title, if that may go there."""
        parts = [part for scanned in self.chunks for part in parts_of(scanned, lambda at, _: at in positions)]
        if parts and self.whole_audience().allows(space):
            parts[-1].title = title
        return parts


class SessionPlacer:
    """Places sessions for one commit. Afterwards save `states` and `beginnings`, and withdraw `narrowed`."""

    def __init__(self, policy: Policy, store: Store) -> None:
        self._policy = policy
        self._store = store
        self.states: dict[bytes, SessionPlaces] = {}
        self.beginnings: dict[str, list[bytes]] = {}
        # By session: the position from which turns that are already stored may go less far than they did.
        self.narrowed: dict[bytes, int] = {}

    def note_place(self, subject: bytes, place: Place) -> None:
        """Note where a session is, even if none of it is stored, so that its subagents and forks follow it."""
        self._policy.folders.remember(place)
        self._state(subject).places.add(structs.replace(place, branch="", commit=""))

    def places_of(self, subject: bytes) -> set[Place]:
        """Return every project that a session or its subagents have touched."""
        state = self._state(subject)
        return state.places | state.delegated

    def learn(self, subject: bytes, bodies: list[bytes], *, always: bool = False) -> bool:
        """If chunks have a parent or call a subagent, note what they touched without placing them, and return True.

        Their relatives must be read before they can be placed. `always` is for the later chunks of such a session.
        """
        chunks = [unpack(body, Chunk) for body in bodies]
        state = self._state(subject)
        has_relatives = any(chunk.parent or any(map(delegates, chunk.events)) for chunk in chunks)
        if not (always or has_relatives or state.delegating_since == state.turn_start):
            return False
        ahead = deepcopy(state)
        scanner = TurnScanner(self._policy, ahead, self._inherited(chunks[0]) - {UNKNOWN})
        for chunk in chunks:
            scanner.scan(chunk)
        state.places |= ahead.places
        self._tell_parent(chunks[0], state)
        return True

    def place(self, subject: bytes, bodies: list[bytes], within: Collection[SpaceId] | None = None) -> Placed:
        """Return the drafts for a session's next packed chunks. `within` keeps them out of all other spaces."""
        if not self._policy.is_active:
            space = PERSONAL if within is None else Audience().limited_to(within).private
            return Placed([Draft(CHUNK, subject, body, space) for body in bodies])
        chunks = [unpack(body, Chunk) for body in bodies]
        first = chunks[0]
        self._policy.folders.remember(first.place)
        state = self._state(subject)
        is_read_again = first.position < state.position
        if first.position != state.position:
            self._go_on_from(subject, state, first)
        before = set(state.turn)
        scanner = TurnScanner(self._policy, state, self._inherited(first))
        scanned = list(map(scanner.scan, chunks))
        if not first.position and first.events:
            state.first_event = first.events[0].id
        earlier_sessions = self._begun_before(subject, state)
        if is_read_again or first.parent or earlier_sessions:
            self._limit_to_first_time([subject, *earlier_sessions], scanned)
        _keep_excluded(state, scanner, scanned)
        continued = scanner.first_turn
        if continued.start < first.position:
            earlier = scanner.audience(first.place, Turn(continued.start, before))
            if not all(map(scanner.audience(first.place, continued).allows, earlier.spaces)):
                self._narrow(subject, continued.start)
            if scanner.audience(first.place, continued).excluded and not earlier.excluded:
                state.left_out[continued.start] = continued.places - {UNKNOWN}  # the log will not show why
        self._tell_parent(first, state)
        placed = Placed()
        titles = self._limit_summaries(subject, scanner, scanned)
        for chunk, body, titled in zip(scanned, bodies, titles, strict=True):
            self._add_drafts(placed, subject, scanner, chunk, body, titled, within)
        return placed

    def _limit_summaries(self, subject: bytes, scanner: TurnScanner, scanned: list[ScannedChunk]) -> list[Turn]:
        """Keep summaries and titles out of a space that lacks an earlier turn, as after a change of rule.

        Return a turn for each chunk, which stands for its title.
        """
        titles = [Turn(one.chunk.position, scanner.whole_session()) for one in scanned]
        if not any(one.chunk.title or any(event.kind == COMPACTION for event in one.chunk.events) for one in scanned):
            return titles
        first = scanned[0].chunk
        machines = self._policy.machines
        spaces = set(scanner.audience(first.place, Turn(0, set())).spaces)
        if first.position and spaces != {LOCAL}:
            relayed = {space for space in spaces if not machines.is_in(space)}  # the relaying machine checks those
            spaces &= relayed | spaces_holding_all(self._store, machines, subject)
        for one, titled in zip(scanned, titles, strict=True):
            for turn, event in dict(zip(one.turns, one.chunk.events, strict=True)).items():
                if event.kind == COMPACTION:
                    turn.stored_in = spaces if turn.stored_in is None else turn.stored_in & spaces
                spaces = spaces.intersection(scanner.audience(first.place, turn).spaces)
            titled.stored_in = spaces
        return titles

    def _add_drafts(
        self,
        placed: Placed,
        subject: bytes,
        scanner: TurnScanner,
        scanned: ScannedChunk,
        body: bytes,
        titled: Turn,
        within: Collection[SpaceId] | None,
    ) -> None:
        chunk = scanned.chunk
        audiences = {turn: scanner.audience(chunk.place, turn) for turn in {*scanned.turns, titled}}
        if within is not None:
            audiences = {turn: audience.limited_to(within) for turn, audience in audiences.items()}
        placed.left_out |= any(audiences[turn].excluded for turn in scanned.turns)
        audiences = {turn: audience for turn, audience in audiences.items() if not audience.excluded}
        for space in sorted({space for audience in audiences.values() for space in audience.spaces}, key=is_shared):
            wanted = {turn for turn, audience in audiences.items() if space in audience.spaces}
            parts = list(parts_of(scanned, lambda _, turn: turn in wanted))  # noqa: B023 (used at once)
            if chunk.title and titled in wanted:
                parts = parts or [sliced(chunk, len(chunk.events), len(chunk.events))]
                parts[-1].title = chunk.title
            if self._policy.machines.is_in(space):
                placed.drafts += [Draft(CHUNK, subject, body if part == chunk else pack(part), space) for part in parts]
            elif parts:
                positions = [(part.position, part.position + len(part.events)) for part in parts]
                private = audiences[next(iter(wanted))].private
                placed.drafts.append(request_draft(subject, private, ShareRequest(space, positions)))
        placed.drafts += self._gap_drafts(subject, scanner, scanned, audiences)

    def _gap_drafts(
        self, subject: bytes, scanner: TurnScanner, scanned: ScannedChunk, audiences: dict[Turn, Audience]
    ) -> list[Draft]:
        """Where the latest turn is kept from a space that has the session, say so there with an empty chunk."""
        chunk = scanned.chunk
        if not scanned.turns or (last := scanned.turns[-1]).start < chunk.position:
            return []
        usual = scanner.audience(chunk.place, Turn(0, set()))
        kept_from = [space for space in usual.spaces if last not in audiences or not audiences[last].allows(space)]
        holding = {space for audience in audiences.values() for space in audience.spaces}
        if kept_from and not usual.excluded:
            holding.update(row.entry.header.space for row in self._store.entry_rows_of(subject))
        spaces = [space for space in kept_from if space in holding and self._policy.machines.is_in(space)]
        return [Draft(CHUNK, subject, pack(gap_after(chunk)), space) for space in spaces]

    def rescanned(self, subject: bytes, reading: Reading, subagents: Collection[bytes] = ()) -> Rescan:
        """Scan a stored reading from its start. `subagents` are those of its subagents that the index knows."""
        chunks = reading.whole()
        state = SessionPlaces(delegated=set(self._state(subject).delegated))
        for subagent in subagents:
            state.delegated |= self.places_of(subagent)
        inherited = self._inherited(chunks[0]) - {UNKNOWN} if chunks else set()
        scanner = TurnScanner(self._policy, state, inherited, reading.recorder)
        scanned = list(map(scanner.scan, chunks))
        if left_out := self._state(subject).left_out:
            for turn in {turn for one in scanned for turn in one.turns}:
                turn.places |= left_out.get(turn.start, set())
        return Rescan(scanner, scanned)

    def _state(self, subject: bytes) -> SessionPlaces:
        if subject not in self.states:
            self.states[subject] = SESSIONS.get(self._store, subject.hex()) or self._from_log(subject)
        return self.states[subject]

    def _from_log(self, subject: bytes) -> SessionPlaces:
        """Work out the state of a session that was stored before there was any rule."""
        state = SessionPlaces()
        for reading in readings_of(self._store, self._policy.machines, subject):
            scanner = TurnScanner(self._policy, state, author=reading.recorder)
            for chunk in reading.whole():
                scanner.scan(chunk)
        return state

    def _go_on_from(self, subject: bytes, state: SessionPlaces, first: Chunk) -> None:
        """Set a state for a chunk that does not follow the last one, as when its transcript is read again."""
        state.turn_start = first.position
        state.delegating_since = None
        state.turn = set()
        state.left_out = {start: places for start, places in state.left_out.items() if start < first.position}
        if first.position:
            state.places |= self._from_log(subject).places
            state.turn = set(state.places)  # what its first turn has touched so far is not known

    def _begun_before(self, subject: bytes, state: SessionPlaces) -> list[bytes]:
        """Note how a session begins, and return the latest few that began with the same event before it."""
        if not state.first_event:
            return []
        key = str(state.first_event)
        subjects = self.beginnings.get(key) or BEGINNINGS.get(self._store, key) or []
        if subject not in subjects:
            subjects = self.beginnings[key] = [*subjects, subject]
        return subjects[: subjects.index(subject)][-MAX_EARLIER_FORKS:]

    def _limit_to_first_time(self, subjects: list[bytes], scanned: list[ScannedChunk]) -> None:
        """Keep a turn that is read again, or copied by a fork, from going further than it did under earlier rules."""
        first = scanned[0].chunk
        if first.parent and first.parent.relation != SUBAGENT:
            subjects = [*subjects, session_subject(first.agent, first.parent.session)]
        spaces: dict[int, set[SpaceId]] = {}
        touched: dict[int, set[Place]] = {}  # a fork repeats a subagent's report, but does not show what it touched
        for held in (held for one in set(subjects) for held in own_chunks(self._store, self._policy.machines, one)):
            for event in held.chunk.events:
                spaces.setdefault(event.id, set()).add(held.space)
                touched.setdefault(event.id, set()).update(held.chunk.touched)
        state = self._state(session_subject(first.agent, first.session))
        for chunk in scanned:
            for event, turn in zip(chunk.chunk.events, chunk.turns, strict=True):
                if event.id in spaces:
                    turn.places |= touched[event.id]
                    state.places |= touched[event.id]
                    turn.stored_in = spaces[event.id] if turn.stored_in is None else turn.stored_in & spaces[event.id]

    def _inherited(self, chunk: Chunk) -> set[Place]:
        """Return the places that count for all of a subagent's turns. A fork's summaries get its parent's too."""
        if not chunk.parent:
            return set()
        parent = self._state(session_subject(chunk.agent, chunk.parent.session))
        if chunk.parent.relation == SUBAGENT:
            return set(parent.places) or {UNKNOWN}
        self._state(session_subject(chunk.agent, chunk.session)).places |= parent.places | parent.delegated
        return set()

    def _tell_parent(self, chunk: Chunk, state: SessionPlaces) -> None:
        if not chunk.parent or chunk.parent.relation != SUBAGENT:
            return
        subject = session_subject(chunk.agent, chunk.parent.session)
        parent = self._state(subject)
        news = (state.places | state.delegated) - parent.delegated
        parent.delegated |= news
        if news and parent.delegating_since is not None:
            self._narrow(subject, parent.delegating_since)

    def _narrow(self, subject: bytes, position: int) -> None:
        self.narrowed[subject] = min(position, self.narrowed.get(subject, position))


def _keep_excluded(state: SessionPlaces, scanner: TurnScanner, scanned: list[ScannedChunk]) -> None:
    """Remember why turns are excluded. A transcript that is cut short may no longer show it."""
    for one in scanned:
        for event, turn in zip(one.chunk.events, one.turns, strict=True):
            if event.kind == PROMPT:
                turn.places |= state.excluded_prompts.get(event.id, set())
                if scanner.audience(one.chunk.place, turn).excluded:
                    state.excluded_prompts[event.id] = turn.places - {UNKNOWN}


def gap_after(chunk: Chunk) -> Chunk:
    """Return an empty chunk at the end of this one. Whoever lacks the events before it sees a gap there."""
    end = chunk.position + len(chunk.events)
    return structs.replace(chunk, position=end, events=[], moves=[], touched=[], title="")
