"""What the log holds of a session, so that reading its transcript again adds only what is new, in its place."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import structs

from crdt.entry import SpaceId
from crdt.sessions import PROMPT, REPLY, REWIND, Chunk, Event, Rewind, Tokens, event_id, rewound_ids
from peer.capture.unmasking import is_masked
from peer.memory.redaction.redactor import MARKER_START


class ChunkInSpace(NamedTuple):
    space: SpaceId | None  # None until it is committed
    chunk: Chunk


@dataclass
class Run:
    """Events to store at consecutive positions."""

    position: int
    events: list[Event] = field(default_factory=list)
    within: list[SpaceId] | None = None  # for additions to an earlier turn: the spaces that this turn went to


class StoredEvents:
    """The stored events of one source. It is false if there are none. Make one for each reading of a transcript."""

    def __init__(self, chunks: Sequence[ChunkInSpace], *, has_forms: bool = False) -> None:
        """`has_forms` says that they may be from another form of the transcript, with other ids and times."""
        self._has_forms = has_forms
        self._is_other_form = False
        self.chunks = [chunk for _, chunk in chunks]
        self.end = 0  # the position after the last event
        self._by_position: dict[int, Event] = {}
        self._spaces: dict[int, set[SpaceId]] = {}  # by position
        self._positions: dict[int, list[int]] = {}  # by id, since an event may be stored again as it grows
        self._by_content: dict[tuple[object, ...], list[Event]] = {}
        self._met: set[int] = set()  # the ids that this reading has come to
        self._revised: set[int] = set()
        self._last_prompt = -1  # its position
        self._previous = -1  # the position of the stored event that this reading came to last
        for space, chunk in sorted(chunks, key=lambda stored: stored.chunk.position):
            for position, event in enumerate(chunk.events, chunk.position):
                if position not in self._by_position:
                    self._remember(position, event)
                if space is not None:
                    self._spaces.setdefault(position, set()).add(space)
        self.rewound = rewound_ids(self._by_position.values())

    def __bool__(self) -> bool:
        return bool(self._by_position)

    def __contains__(self, id: int) -> bool:
        return id in self._positions

    @property
    def are_all_met(self) -> bool:
        """Whether this reading has come to every stored event, so that the transcript lacks none of them."""
        return all(event.id in self._met or event.kind == REWIND for event in self._by_position.values())

    def id_for(self, event: Event, *, is_unique: bool, has_fixed_time: bool) -> int:
        """Return the id under which an event that was just read is stored, or is to be.

        Ids that come from counting shift, or are used a second time, once a transcript has lost some of its records.
        `is_unique` says that the agent itself gave a unique id.
        """
        id = event.id
        if not self._met:
            self._is_other_form = self._has_forms and id not in self
        unmet = (stored for stored in self._by_content.get(_content(event), ()) if stored.id not in self._met)
        if self._is_other_form and id not in self:
            id = next((stored.id for stored in unmet), id)
        elif not is_unique and event.time and all(event.time != stored.time for stored in self._versions(id)):
            id = next((stored.id for stored in unmet if stored.time == event.time), id)
        if has_fixed_time and not is_unique and self._has_other_time(id, event):
            id = event_id(f"{id} {event.time}")
        while self._is_taken(id, event, is_unique=is_unique):
            id = event_id(f"after {id}")
        self._met.add(id)
        return id

    def has(self, event: Event) -> bool:
        """Say whether an event is stored with all that it holds. An older copy of a transcript may hold less."""
        return any(_covers(stored, event) for stored in self._versions(event.id))

    def last_turn(self) -> set[int]:
        """Return the ids of the last prompt and of the events after it."""
        return {event.id for position, event in self._by_position.items() if position >= self._last_prompt}

    def take_as_revised(self, events: Iterable[Event]) -> None:
        """Have events stored again though they are shorter, as what an agent wrote last replaces its drafts."""
        for event in events:
            versions = self._versions(event.id)
            if versions and versions[-1].text != event.text and versions[-1].text.startswith(event.text):
                self._revised.add(event.id)

    def rewind_event(
        self, undone: Iterable[int], restored: Iterable[int], time: int, *, of_drafts: bool = False
    ) -> Event:
        """Return the event that marks some events as rewound, and others as part of the conversation again."""
        rewind = Rewind(list(undone), list(restored), of_drafts)
        self.rewound = self.rewound.union(rewind.undone).difference(rewind.restored)
        id = event_id(f"{REWIND} {rewind.undone} {rewind.restored}")
        while id in self or id in self._met:
            id = event_id(f"{REWIND} {id}")
        self._met.add(id)
        text = "[The conversation was rewound.]" if rewind.undone else "[A rewind was undone.]"
        if of_drafts:
            text = "[The agent revised this turn.]"
        return Event(id, REWIND, time, text, rewind=rewind)

    def runs(self, events: Sequence[Event], ignored: Collection[int], end: int, *, fills_gaps: bool) -> list[Run]:
        """Give positions to the events that are not stored, and from now on count them as stored.

        They go to `end`, the first position never used. With `fills_gaps`, those that were once left out go back to
        their own positions.
        """
        runs = []
        end = max(end, self.end)
        for previous, new in self._new_stretches(events, ignored):
            start = self._free_start(previous, new) if fills_gaps else None
            if start is None:
                start = end
            # What comes before the first prompt belongs to the turn of the previous event.
            turn_rest = next((number for number, event in enumerate(new) if event.kind == PROMPT), len(new))
            is_late = previous in self._spaces and (start != end or previous < self._last_prompt)
            if is_late and any(event.kind != REWIND for event in new[:turn_rest]):
                runs.append(Run(start, new[:turn_rest], sorted(self._spaces[previous])))
                if new[turn_rest:]:
                    runs.append(Run(start + turn_rest, new[turn_rest:]))
            else:
                runs.append(Run(start, new))
            for position, event in enumerate(new, start):
                self._remember(position, event)
            self._previous = start + len(new) - 1
            end = max(end, self.end)
        return runs

    def _new_stretches(self, events: Sequence[Event], ignored: Collection[int]) -> Iterator[tuple[int, list[Event]]]:
        """Yield each stretch of new events, with the position of the stored event that was read before it."""
        new: list[Event] = []
        for event in events:
            if self.has(event) and event.id not in self._revised:
                if new:
                    yield self._previous, new
                    new = []
                self._previous = self._position_of(event)
            elif event.id not in ignored:
                new.append(event)
        if new:
            yield self._previous, new

    def _position_of(self, event: Event) -> int:
        """Return where a stored event is. Of its versions, the first that this reading has not passed is meant."""
        positions = [at for at in self._positions[event.id] if _covers(self._by_position[at], event)]
        return next((position for position in positions if position > self._previous), positions[-1])

    def _free_start(self, previous: int, events: list[Event]) -> int | None:
        """Return the start of the gap after a position, if there is one that these events fit in number and time."""
        start = previous + 1
        while start in self._by_position and self._by_position[start].kind == REWIND:
            start += 1
        following = next((position for position in range(start, self.end) if position in self._by_position), None)
        if following is None:
            return start
        fits = start + len(events) <= following and events[0].time <= self._by_position[following].time
        return start if fits else None

    def _remember(self, position: int, event: Event) -> None:
        self._by_position[position] = event
        self._positions.setdefault(event.id, []).append(position)
        self._by_content.setdefault(_content(event), []).append(event)
        self.end = max(self.end, position + 1)
        if event.kind == PROMPT:
            self._last_prompt = max(self._last_prompt, position)

    def _versions(self, id: int) -> list[Event]:
        return [self._by_position[position] for position in self._positions.get(id, ())]

    def _is_taken(self, id: int, event: Event, *, is_unique: bool) -> bool:
        """Say whether an id belongs to another message, or to a rewound event whose number is being used again."""
        if is_unique:
            return event.kind == PROMPT and self._has_other_text(id, event)
        if id in self.rewound and self._has_other_time(id, event):
            return True
        return event.kind in (PROMPT, REPLY) and self._has_other_text(id, event)

    def _has_other_time(self, id: int, event: Event) -> bool:
        times = {stored.time for stored in self._versions(id)}
        return bool(times and event.time) and times.isdisjoint((0, event.time))

    def _has_other_text(self, id: int, event: Event) -> bool:
        """Say whether a message is stored under an id that is neither a shorter nor a longer form of this one."""
        versions = self._versions(id)
        return bool(versions) and not any(_covers(stored, event) or _covers(event, stored) for stored in versions)


def _content(event: Event) -> tuple[object, ...]:
    file_name = (event.path or "").rpartition("/")[2]  # its folder is spelt differently once a checkout has moved
    return event.kind, event.text, file_name, event.tokens and structs.astuple(event.tokens)


def _covers(stored: Event, event: Event) -> bool:
    """Say whether a stored version of an event holds all that another version does."""
    stored_tokens, tokens = (sum(structs.astuple(version.tokens or Tokens())) for version in (stored, event))
    if tokens > stored_tokens or (event.failed and not stored.failed) or event.exit not in (None, stored.exit):
        return False
    if stored.text.startswith(event.text):
        return True
    # Where a secret was taken out of one version only, the two differ, and what is stored stays.
    is_cleaned = is_masked(stored.text) or MARKER_START.decode() in stored.text + event.text
    return is_cleaned and not event.text.startswith(stored.text) and not _outgrows_masked(event.text, stored.text)


def _outgrows_masked(text: str, stored: str) -> bool:
    """Say whether a text is longer than its stored version in which a secret was masked. A mask keeps the length."""
    return is_masked(stored) and len(text.encode(errors="replace")) > len(stored.encode(errors="replace"))
