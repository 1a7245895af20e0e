"""The activity feed: the events of a project or workspace, read onwards from a cursor or back from the end."""

import heapq
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from msgspec import Struct

from crdt.clock import wall_ms
from crdt.entry import Entry
from crdt.errors import Malformed
from crdt.sessions import CHUNK, Place
from peer.features.messaging.events import ENTRY_KINDS, EventBuilder, FeedCursor, FeedItem
from peer.memory.queries.feed import FeedEntries
from peer.memory.view import View

RECENT_TOOL_CALL_MS = 3_600_000  # an older call that arrives now is history being imported


@dataclass(frozen=True)
class FeedFilter:
    """Chooses one project, else one workspace, else everything. An event of no project always passes."""

    kinds: Collection[str] = tuple(ENTRY_KINDS)
    place: Place | None = None
    workspace: str | None = None
    local_subjects: Collection[bytes] | None = None  # of what this machine wrote, only these pass


class _EventTime(Struct, array_like=True, gc=False):
    id: int
    kind: str
    time: int


class _ChunkTimes(Struct):
    """A chunk without its texts, which is much quicker to decode."""

    events: list[_EventTime]


def _ended_before(chunk: Entry, time: int) -> bool:
    written = chunk.header.clock >> 16
    return written < time or all(event.time < time for event in chunk.read(_ChunkTimes).events)


def without_copies(items: Iterable[FeedItem]) -> list[FeedItem]:
    """Return each event once, from the copy that counts, at the position where it first appears."""
    best: dict[tuple[str, str], FeedItem] = {}
    for item in items:
        key = item.event.kind, item.event.id
        if key not in best or item.rank > best[key].rank:
            best[key] = item
    return list(best.values())


class Feed:
    """The events that pass a filter, up to the log's end at this moment."""

    def __init__(self, view: View, feed_filter: FeedFilter) -> None:
        kinds = [ENTRY_KINDS[kind] for kind in dict.fromkeys(feed_filter.kinds)]
        self._entries = FeedEntries(view, kinds, feed_filter.place, feed_filter.workspace)
        self._filter = feed_filter
        self._builder = EventBuilder(view)
        self._projects = view.projects
        self._machines = view.machines
        self._wanted_project = self._projects.identity(feed_filter.place or Place())
        self.end = self._entries.end
        self.withheld = self._entries.withheld

    def after(self, cursor: FeedCursor, limit: int) -> tuple[list[FeedItem], FeedCursor]:
        """Return the events of about `limit` more entries in order of arrival, and the cursor to go on from."""
        start = cursor.arrival - 1 if cursor.remaining else cursor.arrival
        recent = wall_ms() - RECENT_TOOL_CALL_MS
        page: list[FeedItem] = []
        for count, arrival in enumerate(self._entries.arrivals_after(start, limit, chunks_since=recent), 1):
            items = self.at(arrival, chunks_since=recent)
            if arrival == cursor.arrival:
                items = items[-cursor.remaining :]
            page += [item for item in items if item.event.kind != "tool" or item.time >= recent]
            if len(page) >= limit or count == limit:
                return page, FeedCursor(arrival)
        return page, FeedCursor(max(self.end, cursor.arrival))

    def latest(self, limit: int, since: int = 0) -> list[FeedItem]:
        """Return the newest events by their own time, the oldest first."""
        if not limit:
            return []
        items: list[FeedItem] = []
        seen: set[tuple[str, str]] = set()
        newest_times: list[int] = []  # a heap of at most `limit`
        for arrival, ended in self._entries.newest_first(limit, chunks_since=since):
            earliest = newest_times[0] if len(newest_times) == limit else since
            if ended < earliest:
                break
            for item in self.at(arrival, chunks_since=earliest):
                if item.time < since:
                    continue
                items.append(item)
                if (item.event.kind, item.event.id) not in seen:
                    seen.add((item.event.kind, item.event.id))
                    heapq.heappush(newest_times, item.time)
                    if len(newest_times) > limit:
                        heapq.heappop(newest_times)
        return sorted(without_copies(items), key=lambda item: (item.time, item.clock))[-limit:]

    def at(self, arrival: int, chunks_since: int = 0) -> list[FeedItem]:
        """Return one entry's events. A chunk that ended earlier is skipped, so that no import holds up a message."""
        logged = self._entries.at(arrival)
        if not logged or self._is_unwanted_local(logged.entry):
            return []
        try:
            if logged.entry.header.kind == CHUNK and chunks_since and _ended_before(logged.entry, chunks_since):
                return []
            items = self._builder.items_of(logged)
        except Malformed:  # the index counts these
            return []
        return items if items and self._passes(items[0]) else []

    def _is_unwanted_local(self, entry: Entry) -> bool:
        wanted = self._filter.local_subjects
        if wanted is None or entry.header.subject in wanted:
            return False
        return self._machines.first_key(entry.header.author) == self._projects.my_machine

    def _passes(self, item: FeedItem) -> bool:
        projects, wanted = self._projects, self._filter
        if item.workspace:
            workspace = projects.workspace_of(wanted.place) if wanted.place else wanted.workspace
            return workspace in (None, item.workspace)
        places = [place for place in (item.place, item.to) if place and projects.identity(place, item.author)]
        if places and wanted.place:
            return any(not self._wanted_project.isdisjoint(projects.identity(place, item.author)) for place in places)
        if places and wanted.workspace:
            return any(projects.workspace_of(place, item.author) == wanted.workspace for place in places)
        return True
