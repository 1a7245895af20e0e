"""The feed's events. They are derived from entries of the log, and never stored themselves."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, Self, TypeVar

import msgspec
from msgspec import Struct

from crdt.assets import ASSET, Asset
from crdt.errors import BadArguments
from crdt.items import ITEM, read_item
from crdt.keys import DeviceId
from crdt.messages import BROADCAST, Broadcast, Speaker
from crdt.sessions import CHUNK, COMMAND, EDIT, READ, TOOL, Chunk, Place, conversation
from index.core.ids import event_name, printed_id
from peer.features.digests.rereads import UNCHANGED, reread_notice
from peer.features.messaging.task_state import TASK, TaskState, task_state_of
from peer.memory.queries.feed import FeedEntry
from peer.memory.view import View
from peer.runtime.times import local_time

Kind = Literal["broadcast", "task", "note", "asset", "checkpoint", "tool"]
# The kind of entry from which each kind of event comes.
ENTRY_KINDS = {
    "broadcast": BROADCAST,
    "tool": CHUNK,
    "asset": ASSET,
    "task": TASK,
    "note": ITEM + "note",
    "checkpoint": ITEM + "checkpoint",
}
TOOL_KINDS = COMMAND, EDIT, READ, TOOL
MAX_EXCERPT = 300  # characters

T = TypeVar("T", Place, Speaker)


class FeedCursor(NamedTuple):
    """A position in this machine's feed: an entry's arrival number, and how many of its events are still to come."""

    arrival: int
    remaining: int = 0

    @classmethod
    def parse(cls, text: str, last_arrival: int) -> Self:
        match = re.fullmatch(r"([0-9]{1,18})(?:\.([0-9]{1,9}))?", text.strip())
        if not match:
            raise BadArguments(f"{text[:40]!r} is not a cursor.", hint="Give the `cursor` or id of an event.")
        cursor = cls(int(match[1]), int(match[2] or 0))
        # A cursor beyond the end, as after a restore from backup, would skip all that comes until then.
        return cursor if cursor.arrival <= last_arrival else cls(last_arrival)

    def __str__(self) -> str:
        return f"{self.arrival}.{self.remaining}" if self.remaining else str(self.arrival)


class FeedEvent(Struct, kw_only=True):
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
    task: str | None = None  # the task that a broadcast suggests, or that this event is about
    action: str | None = None  # what a tool did, or what became of a task or an item
    path: str | None = None
    exit: int | None = None
    suspect: bool = False  # written by a device after it was revoked


@dataclass(slots=True)
class FeedItem:
    """An event, with the facts that decide who receives it and in which order."""

    event: FeedEvent
    arrival: int
    clock: int
    rank: tuple[int, ...]  # among items with the same event id, the highest counts
    time: int
    author: DeviceId  # the machine whose paths `place` and `to` hold
    speaker: Speaker
    place: Place
    to: Place | None = None
    task_state: TaskState | None = None
    workspace: str | None = None  # for an asset that belongs to a workspace and to no project


def field_of(fields: Mapping[str, object], name: str, shape: type[T]) -> T:
    """Return an item's place or speaker, or an empty one if the field cannot be read."""
    try:
        return msgspec.convert(fields.get(name, {}), shape)
    except msgspec.ValidationError:
        return shape()


def _excerpt(text: str) -> str:
    return " ".join(text[:MAX_EXCERPT].split())


class EventBuilder:
    """Turns entries into events."""

    def __init__(self, view: View) -> None:
        self._projects = view.projects
        self._machines = view.machines

    def items_of(self, logged: FeedEntry) -> list[FeedItem]:
        """Return an entry's events, each with its cursor. Raise `Malformed` if its body cannot be read."""
        builders = {BROADCAST: self._broadcast, CHUNK: self._tool_calls, ASSET: self._asset}
        items = list(builders.get(logged.entry.header.kind, self._item_change)(logged))
        for remaining, item in enumerate(reversed(items)):
            item.event.cursor = str(FeedCursor(logged.arrival, remaining))
        return items

    def _new_item(self, logged: FeedEntry, kind: str, text: str, time: int, speaker: Speaker, place: Place) -> FeedItem:
        header = logged.entry.header
        author = logged.updates[0].header.author if logged.updates else header.author
        event = FeedEvent(
            id=printed_id(header.subject),
            kind=kind,
            text=text,
            time=local_time(time),
            agent=speaker.agent or None,
            session=speaker.session or None,
            machine=self._machines.name(header.author),
            project=self._projects.name_of(place, author),
            suspect=logged.after_revocation,
        )
        return FeedItem(event, logged.arrival, header.clock, logged.rank, time, author, speaker, place)

    def _broadcast(self, logged: FeedEntry) -> Iterator[FeedItem]:
        message = logged.entry.read(Broadcast)
        item = self._new_item(logged, BROADCAST, message.text, message.time, message.speaker, message.place)
        item.event.title = message.title
        if message.to:
            item.to = message.to
            item.event.to = self._projects.name_of(message.to, item.author)
            target = self._projects.identity(message.to, item.author)
            if target.isdisjoint(self._projects.identity(message.place, item.author)):
                item.event.task = item.event.id
        yield item

    def _asset(self, logged: FeedEntry) -> Iterator[FeedItem]:
        asset = logged.entry.read(Asset)
        item = self._new_item(logged, ASSET, _excerpt(asset.text), asset.time, asset.speaker, asset.place)
        item.event.title = asset.name
        item.event.action = "added"
        if asset.workspace:
            item.workspace = self._projects.workspace_now(asset.workspace)
        yield item

    def _tool_calls(self, logged: FeedEntry) -> Iterator[FeedItem]:
        chunk = logged.entry.read(Chunk)
        speaker = Speaker(chunk.agent, chunk.session)
        # For each call that read a file again: what had changed in it.
        rereads = {
            event.answers: notice for event in chunk.events if event.answers and (notice := reread_notice(event.text))
        }
        for call in conversation([chunk]):
            if call.kind not in TOOL_KINDS or rereads.get(call.id) == UNCHANGED:
                continue
            text = (call.path or "") if call.kind in (EDIT, READ) else _excerpt(call.text)
            if call.id in rereads:
                text += f" · {rereads[call.id]}"
            item = self._new_item(logged, "tool", text, call.time, speaker, chunk.place)
            item.event.id += f":{event_name(call.id)}"
            item.event.action = call.kind
            item.event.path = call.path
            item.event.exit = call.exit
            yield item

    def _item_change(self, logged: FeedEntry) -> Iterator[FeedItem]:
        """Yield a note, task or checkpoint as it is now."""
        stored = read_item(logged.updates)
        title = str(stored.fields.get("title") or stored.fields.get("name") or "")
        if stored.fields.get("deleted") or not (title or stored.text):
            return
        kind = logged.entry.header.kind.removeprefix(ITEM)
        state = task_state_of(stored.fields) if kind == "task" else None
        last_step = state.last if state else None
        speaker = last_step.speaker if last_step else field_of(stored.fields, "speaker", Speaker)
        text = stored.text if kind == "note" else stored.text[:MAX_EXCERPT]
        item = self._new_item(logged, kind, text, stored.updated, speaker, field_of(stored.fields, "place", Place))
        item.event.title = title
        item.event.action = "changed" if len(logged.updates) > 1 else "added"
        if state:
            item.task_state = state
            item.event.task = item.event.id
            item.event.action = state.status
        if last_step:
            item.event.text = last_step.text
            item.event.machine = self._machines.name(last_step.device)
        yield item
