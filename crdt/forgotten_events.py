"""Keeping a forgotten session's turns out of its forks. An event has one id in every copy, so ids are all it takes."""

from array import array
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Annotated, Self

from msgspec import Meta, Raw, Struct

from crdt.body import decode, pack, unpack
from crdt.entry import PERSONAL, Draft, Entry, derived_subject
from crdt.erasure import ERASERS, EVENT_IDS, TOMBSTONE, UNFORGET, Tombstone
from crdt.errors import Malformed
from crdt.forgetting import own_tombstones
from crdt.replica import Replica
from crdt.scrubs import replacement, unwrap
from crdt.sessions import CHUNK, OUTPUT, Event, event_id
from crdt.store import Store

IDS_PER_ENTRY = 100_000

EventId = Annotated[int, Meta(ge=-(1 << 63), le=(1 << 63) - 1)]


class EventIds(Struct):
    """The ids of some of a session's events. They count only while that session is forgotten."""

    session: bytes  # its subject
    ids: list[EventId]


class _EventId(Struct, array_like=True, gc=False):
    """The start of an event, as far as the id of the call that it answers."""

    id: EventId
    kind: Raw = Raw()
    time: Raw = Raw()
    text: Raw = Raw()
    answers: EventId | None = None


class _ChunkIds(Struct):
    events: list[_EventId]


def ids_in(body: bytes) -> list[int]:
    """Return the ids of the events in a chunk's body, and none if it is unreadable."""
    return [event.id for event in _events_in(body)]


def _events_in(body: bytes) -> list[_EventId]:
    with suppress(Malformed):
        return unpack(body, _ChunkIds).events
    return []


def chunk_bodies(entries: Iterable[Entry]) -> Iterator[bytes]:
    """Yield the bodies of those entries that are chunks, or scrubbed copies of chunks."""
    for entry in entries:
        unwrapped = unwrap(entry, ())
        if unwrapped.header.kind == CHUNK:
            yield unwrapped.body


def stored_ids(store: Store, session: bytes) -> set[int]:
    """Return the ids of all the events of a session that this machine holds."""
    bodies = chunk_bodies(entry for _, entry in store.records_of(session))
    return {id_ for body in bodies for id_ in ids_in(body)}


def listed_ids(store: Store, session: bytes) -> set[int]:
    """Return the ids that one's own devices have listed for a session."""
    ids: set[int] = set()
    for _, entry in store.records_of(_subject_of_list(session)):
        with suppress(Malformed):
            if (entry.header.kind, entry.header.space) == (EVENT_IDS, PERSONAL):
                ids.update(entry.read(EventIds).ids)
    return ids


def listing(store: Store, session: bytes, bodies: Iterable[bytes]) -> list[Draft]:
    """Return the drafts that list the events of these chunks under a session, unless they are listed already."""
    ids = sorted({id_ for body in bodies for id_ in ids_in(body)} - listed_ids(store, session))
    parts = (ids[start : start + IDS_PER_ENTRY] for start in range(0, len(ids), IDS_PER_ENTRY))
    return [Draft(EVENT_IDS, _subject_of_list(session), pack(EventIds(session, part)), generation=0) for part in parts]


def listings_before(replica: Replica, arriving: Iterable[Entry]) -> list[Draft]:
    """Return the drafts that list this device's chunks of the sessions that arriving tombstones are about to erase.

    The device that forgot a session may not have had all of it.
    """
    sessions = set()
    for entry in arriving:
        header = entry.header
        if (header.kind, header.space) != (TOMBSTONE, PERSONAL) or header.author not in replica.personal.ever_admins:
            continue
        with suppress(Malformed):
            if entry.read(Tombstone).kept is not None:
                sessions.add(header.subject)
    drafts = []
    for session in sorted(sessions):
        written_here = (entry for _, entry in replica.store.records_of(session) if entry.header.author == replica.me)
        drafts += listing(replica.store, session, chunk_bodies(written_here))
    return drafts


def _subject_of_list(session: bytes) -> bytes:
    return derived_subject(EVENT_IDS, session.hex())


class ForgottenEvents:
    """The events of the forgotten sessions, as of one moment. It is false if there are none. Any thread may use it."""

    _latest: "tuple[object, Self] | None" = None

    def __init__(self, store: Store) -> None:
        self.ids_by_session: dict[bytes, Sequence[int]] = {}
        self._kept: dict[bytes, list[Sequence[int]]] = {}  # by session, the forgotten events that it may keep
        self._exempt: set[bytes] = set()  # the sessions that are stored whole or not at all
        if store.has_kind(EVENT_IDS):
            self._load(Replica(store))
        self._ids = array("q", sorted(chain.from_iterable(self.ids_by_session.values())))

    @classmethod
    def of(cls, store: Store) -> Self:
        """Return the events that are forgotten now. They are read again only after something has changed them."""
        state = store.device(), store.arrivals_of_kinds((EVENT_IDS, *ERASERS))
        latest = cls._latest
        if not latest or latest[0] != state:
            latest = cls._latest = state, cls(store)
        return latest[1]

    def _load(self, replica: Replica) -> None:
        for subject, erasers in replica.erasers.by_subject.items():
            if replica.generation(subject) is not None:
                if any(eraser.header.kind == UNFORGET for eraser in erasers.values()):
                    self._exempt.add(subject)
                continue
            self._exempt.add(subject)
            kept_lists = [note.kept for _, note in own_tombstones(replica, subject) if note.kept is not None]
            if kept_lists:
                ids = self.ids_by_session[subject] = array("q", sorted(listed_ids(replica.store, subject)))
                for session in chain.from_iterable(kept_lists):
                    self._kept.setdefault(session, []).append(ids)

    def __bool__(self) -> bool:
        return bool(self._ids)

    def among(self, session: bytes, ids: Iterable[int]) -> set[int]:
        """Return those of a session's events that it must not hold."""
        if session in self._exempt:
            return set()
        kept = self._kept.get(session, [])
        forgotten = (id_ for id_ in ids if _contains(self._ids, id_))
        return {id_ for id_ in forgotten if not any(_contains(kept_ids, id_) for kept_ids in kept)}

    def _unwanted_in(self, session: bytes, body: bytes) -> set[int]:
        """Return the ids of a chunk's forgotten events. A late result is not listed, and goes with its call."""
        events = _events_in(body)
        calls = (event.answers for event in events if event.answers is not None)
        forgotten = self.among(session, chain((event.id for event in events), calls))
        return {event.id for event in events if event.id in forgotten or event.answers in forgotten}

    def filtered(self, session: bytes, bodies: list[bytes]) -> list[bytes]:
        """Return the bodies of a session's chunks without the forgotten events."""
        if not self:
            return bodies
        return [_without(body, self._unwanted_in(session, body)) for body in bodies]

    def scrubs(self, replica: Replica, session: bytes) -> list[Draft]:
        """Return the scrubs that take the forgotten events out of what one's own devices have stored of a session."""
        own_devices = replica.personal.authors
        drafts = []
        for _, entry in replica.store.records_of(session):
            chunk = unwrap(entry, own_devices)
            if chunk.header.kind != CHUNK or chunk.header.author not in own_devices:
                continue
            unwanted = self._unwanted_in(session, chunk.body)
            if unwanted and replica.may_erase(entry.header):
                drafts.append(replacement(entry, chunk.header, _without(chunk.body, unwanted)))
        return drafts


def is_placeholder(event: Event) -> bool:
    """Say whether an event stands in the place of a forgotten one."""
    return not event.time and event == _placeholder(event.id)  # the time is quicker to check, and settles most


def _placeholder(id_: int) -> Event:
    return Event(id_, OUTPUT, 0)


def _contains(ordered: Sequence[int], id_: int) -> bool:
    position = bisect_left(ordered, id_)
    return position < len(ordered) and ordered[position] == id_


def _without(body: bytes, ids: Collection[int]) -> bytes:
    """Return a chunk's body without these events, and then also without its title, which may be made from them.

    An empty output takes each one's place. No reader shows it, and the other events keep their positions.
    """
    if not ids:
        return body
    fields = unpack(body, dict[str, Raw])  # a newer Peer's fields stay as they are
    fields.pop("title", None)
    events: list[Raw | Event] = []
    for event in decode(bytes(fields["events"]), list[Raw]):
        id_ = decode(bytes(event), _EventId).id
        events.append(_placeholder(event_id(f"forgotten {id_}")) if id_ in ids else event)
    return pack({**fields, "events": events})
