"""Events on the line, derived from entries of the log. None is stored a second time."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Literal, NamedTuple, Self, TypeVar

import msgspec
from msgspec import Struct

from crdt.assets import ASSET, Asset
from crdt.entry import Entry, Header, SpaceId
from crdt.erasure import REISSUES
from crdt.errors import BadArguments
from crdt.items import ITEM, read_item
from crdt.keys import DeviceId
from crdt.messages import BROADCAST, Broadcast, Speaker
from crdt.sessions import CHUNK, COMMAND, EDIT, READ, TOOL, Chunk, Place, conversation
from crdt.store import Record
from index.bodies import records_of
from index.reader import Index, printed_id
from index.scope import Visibility
from index.sources import Source
from peer.line.claims import TASK, Progress, progress_of
from peer.recall.results import event_name
from peer.router.rereads import UNCHANGED, news_in
from peer.times import moment

Kind = Literal["broadcast", "task", "note", "asset", "checkpoint", "tool"]
ENTRY_KINDS = {"broadcast": BROADCAST, "tool": CHUNK, "asset": ASSET}
ENTRY_KINDS |= {kind: ITEM + kind for kind in ("task", "note", "checkpoint")}
TOOL_KINDS = COMMAND, EDIT, READ, TOOL
MAX_DIGEST = 300
Evidence = TypeVar("Evidence", Place, Speaker)


class Cursor(NamedTuple):
    """A position on this machine's line: an entry's arrival number, and how many of its events are still to come."""

    arrival: int
    remaining: int = 0

    @classmethod
    def parse(cls, text: str, last_arrival: int) -> Self:
        if not (found := re.fullmatch(r"([0-9]{1,18})(?:\.([0-9]{1,9}))?", text.strip())):
            raise BadArguments(f"{text[:40]!r} is not a cursor.", hint="Give the `cursor` or id of an event.")
        # One from beyond the end, as after a restore from backup, must not silence the line.
        return cls(int(found[1]), int(found[2] or 0)) if int(found[1]) <= last_arrival else cls(last_arrival)

    def __str__(self) -> str:
        return f"{self.arrival}.{self.remaining}" if self.remaining else str(self.arrival)


class Event(Struct, kw_only=True):
    id: str
    cursor: str = ""
    kind: str
    text: str
    title: str = ""
    time: datetime
    agent: str | None
    session: str | None
    machine: str
    project: str | None
    to: str | None = None
    task: str | None = None  # the task that a broadcast suggests, or that this is news of
    action: str | None = None  # what a tool did, or what became of a task or an item
    path: str | None = None
    exit: int | None = None
    suspect: bool = False  # written by a device after it was revoked


class Happening(NamedTuple):
    """An event, with what decides who hears of it and in which order."""

    event: Event
    arrival: int
    clock: int
    time: int
    author: DeviceId
    speaker: Speaker
    place: Place
    to: Place | None = None
    progress: Progress | None = None
    workspace: str | None = None  # of what belongs to a workspace rather than a project


def field_of(fields: Mapping[str, object], name: str, shape: type[Evidence]) -> Evidence:
    try:
        return msgspec.convert(fields.get(name, {}), shape)
    except msgspec.ValidationError:
        return shape()


class Narrator:
    """Turns entries into events, leaving out what the caller may not see. Raises `Malformed` for a bad body."""

    def __init__(self, index: Index, visibility: Visibility) -> None:
        self.store, self.projects, self.machines = index.store, index.projects, index.machines
        self.visibility = visibility
        self.withheld: set[int] = set()  # the arrival numbers of what it has left out
        self._beyond: dict[SpaceId, set[bytes]] = {}

    def happenings(self, record: Record) -> list[Happening]:
        tellers = {BROADCAST: self._broadcast, CHUNK: self._tools, ASSET: self._asset}
        found = list(tellers.get(record.entry.header.kind, self._item)(record))
        for remaining, happening in enumerate(reversed(found)):
            happening.event.cursor = str(Cursor(record.arrival, remaining))
        return found

    def _allows(self, record: Record, *others: Entry) -> bool:
        """`others` are the entries whose words the record's event would also tell."""
        header, entries = record.entry.header, (record.entry, *others)
        editors = b"".join({entry.header.author for entry in entries})
        source = Source(0, 0, header.subject, header.kind, header.space, header.author, editors=editors)
        allowed = self.visibility.allows(source._replace(suspect=any(map(self._suspect, entries))))
        if not allowed:
            self.withheld.add(record.arrival)
        return allowed

    def _suspect(self, entry: Entry) -> bool:
        """Tell whether a revoked device wrote an entry beyond its cut, or the one of which it is a masked copy."""
        header = entry.header
        cuts = roster.cuts if (roster := self.machines.rosters.get(space := header.space)) else {}
        if header.author not in cuts and not header.replaces:
            return False
        if space not in self._beyond:
            self._beyond[space] = {hash_ for cut in cuts.items() for hash_ in self.store.beyond(space, *cut)}
        return not self._beyond[space].isdisjoint([entry.hash, *header.replaces[:1]])

    def _behind(self, item: Header) -> list[Entry]:
        """Return an item's updates, also those from before a secret was masked, and the message that suggested it."""
        kinds, earliest = (item.kind, BROADCAST), item.generation & ~REISSUES
        return [
            entry
            for entry in (held.entry for held in self.store.holdings_of(item.subject))
            if entry.header.kind in kinds and entry.header.space == item.space and entry.header.generation >= earliest
        ]

    def _happening(
        self, record: Record, kind: str, text: str, time: int, speaker: Speaker, place: Place, placed_by: DeviceId
    ) -> Happening:
        header = record.entry.header
        event = Event(
            id=printed_id(header.subject),
            kind=kind,
            text=text,
            time=moment(time),
            agent=speaker.agent or None,
            session=speaker.session or None,
            machine=self.machines.name(header.author),
            project=self.projects.name_of(place, placed_by),
            suspect=self._suspect(record.entry),
        )
        return Happening(event, record.arrival, header.clock, time, placed_by, speaker, place)

    def _broadcast(self, record: Record) -> Iterator[Happening]:
        if not self._allows(record):
            return
        message, author = record.entry.read(Broadcast), record.entry.header.author
        found = self._happening(record, BROADCAST, message.text, message.time, message.speaker, message.place, author)
        found.event.title = message.title
        if message.to:
            found.event.to = self.projects.name_of(message.to, author)
            if self.projects.identity(message.to, author).isdisjoint(self.projects.identity(message.place, author)):
                found.event.task = found.event.id
        yield found._replace(to=message.to)

    def _asset(self, record: Record) -> Iterator[Happening]:
        if not self._allows(record):
            return
        asset, author = record.entry.read(Asset), record.entry.header.author
        text = " ".join(asset.text[:MAX_DIGEST].split())
        found = self._happening(record, ASSET, text, asset.time, asset.speaker, asset.place, author)
        found.event.title, found.event.action = asset.name, "added"
        yield found._replace(workspace=self.projects.workspace_now(asset.workspace) if asset.workspace else None)

    def _tools(self, record: Record) -> Iterator[Happening]:
        if not self._allows(record):
            return
        chunk, author = record.entry.read(Chunk), record.entry.header.author
        speaker = Speaker(chunk.agent, chunk.session)
        rereads = {one.answers: news for one in chunk.events if one.answers and (news := news_in(one.text))}
        for step in conversation([chunk]):
            if step.kind in TOOL_KINDS and rereads.get(step.id) != UNCHANGED:
                text = step.path or "" if step.kind in (EDIT, READ) else " ".join(step.text[:MAX_DIGEST].split())
                text += f" · {rereads[step.id]}" if step.id in rereads else ""
                found = self._happening(record, "tool", text, step.time, speaker, chunk.place, author)
                found.event.id += f":{event_name(step.id)}"
                found.event.action, found.event.path, found.event.exit = step.kind, step.path, step.exit
                yield found

    def _item(self, record: Record) -> Iterator[Happening]:
        """Tell of an item as it is now, and only at its latest change."""
        header = record.entry.header
        copy = header.kind, header.space, header.generation
        records = [
            one
            for one in records_of(self.store, header.subject)
            if (one.entry.header.kind, one.entry.header.space, one.entry.header.generation) == copy
        ]
        if not records or record.arrival < max(one.arrival for one in records):
            return
        if not self._allows(record, *self._behind(header)):
            return
        item = read_item(one.entry for one in records)
        place, speaker = field_of(item.fields, "place", Place), field_of(item.fields, "speaker", Speaker)
        title = str(item.fields.get("title") or item.fields.get("name") or "")
        if item.fields.get("deleted") or not (title or item.text):
            return
        progress = progress_of(item.fields) if header.kind == TASK else None
        last = progress.last if progress else None
        kind = header.kind.removeprefix(ITEM)
        text = item.text if kind == "note" else item.text[:MAX_DIGEST]
        placed_by = records[0].entry.header.author
        found = self._happening(record, kind, text, item.updated, last.speaker if last else speaker, place, placed_by)
        found.event.title, found.event.action = title, "changed" if len(records) > 1 else "added"
        if progress:
            found.event.task, found.event.action = found.event.id, progress.status
        if last:
            found.event.text, found.event.machine = last.text, self.machines.name(last.device)
        yield found._replace(progress=progress)
