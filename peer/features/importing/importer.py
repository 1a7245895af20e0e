"""Writing what an import has read. It leaves out what is forgotten or excluded, and follows the rules for spaces."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from zlib import crc32

import msgspec

from crdt.entry import LOCAL, SpaceId
from crdt.items import ITEM
from crdt.sessions import CHUNK, Chunk, Place, session_subject
from index.core.sources import SUBAGENT
from peer.features.importing.places import PlaceFinder, Placement
from peer.features.importing.report import Outcome, Report
from peer.features.importing.sessions import ChunkCleaner, Deduplicator, PreparedChunk
from peer.memory.capture_settings import CaptureSettings
from peer.memory.placement.audience import THIS_MACHINE
from peer.memory.queries.subjects import drop_forgotten_events
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.view import View
from peer.memory.writer import Change, CleanBody, ItemChange, NewChunks, Unforget, Writer
from peer.runtime.call import Call
from peer.runtime.steps import in_steps

CHECKSUMS = "imported"  # the field of a mirrored item that holds a checksum of each value as last imported
TEXT = ""  # the name of the item's text among those checksums
PLANS_PER_COMMIT = 64  # a hook may have to wait for a commit

Plan = Callable[[], list[Change]]  # runs on the event loop, while nothing else writes


def no_changes() -> list[Change]:
    """Return nothing to write. A reader yields this plan so that progress is shown and it can be interrupted."""
    return []


class Importer:
    """Each format's reader runs in a thread and yields plans, which `commit` writes several at a time."""

    def __init__(self, call: Call, view: View, chosen: Place | None) -> None:
        self.call = call
        self.machine = call.machine
        self.view = view
        self.report = Report()
        self.writer = Writer(self.machine)
        self.places = PlaceFinder(self.machine, view.projects, chosen)
        self.settings = self.machine.settings(CaptureSettings)
        self.clean = Cleaner.of(self.machine)
        self.chunk_cleaner = ChunkCleaner(self.settings, self.report)
        self._deduplicator = Deduplicator(view)
        self.sessions: set[bytes] = set()  # those that this import has read, and not left out
        self._claimed: set[bytes] = set()  # subjects in the commit that is being planned

    async def commit(self, plans: Iterator[Plan]) -> None:
        async for step in in_steps(plans, PLANS_PER_COMMIT):
            await self.writer.write_planned(partial(self._changes, step))
            self._deduplicator.committed()
            self.call.progress("Importing", self.report.done, self.report.total)

    def _changes(self, plans: list[Plan]) -> list[Change]:
        self._claimed = set()
        return [change for plan in plans for change in plan()]

    def session(
        self,
        chunk: Chunk,
        placement: Placement,
        *,
        widest: SpaceId | None = None,
        whole: bool = False,
        unforget: bool = False,
    ) -> Plan:
        """Return the plan for part of a session. Call it in the reading thread, with a chunk that has been cleaned.

        `widest` limits the space, and `whole` is as in `Deduplicator.prepared`.
        """
        subject = session_subject(chunk.agent, chunk.session)
        if placement.excluded:
            return partial(self.leave_out, Outcome.EXCLUDED, CHUNK, subject)
        if drop_forgotten_events(self.view, chunk) and not chunk.events:
            return partial(self.leave_out, Outcome.FORGOTTEN, CHUNK, subject)
        chunk.place = placement.place
        prepared = self._deduplicator.prepared(chunk, whole=whole)
        return partial(self._session_changes, subject, prepared, LOCAL if placement.local else widest, unforget)

    def leave_out(self, outcome: Outcome, kind: str, subject: bytes) -> list[Change]:
        self.report.record(outcome, kind.removeprefix(ITEM), subject)
        return []

    def _session_changes(
        self, subject: bytes, prepared: PreparedChunk, widest: SpaceId | None, unforget: bool
    ) -> list[Change]:
        chunk = prepared.chunk
        writer = self.writer
        parent = chunk.parent.session if chunk.parent and chunk.parent.relation == SUBAGENT else ""
        parent_is_forgotten = parent and writer.is_forgotten(session_subject(chunk.agent, parent))
        if not unforget and (writer.is_forgotten(subject) or parent_is_forgotten):
            return self.leave_out(Outcome.FORGOTTEN, CHUNK, subject)
        self.sessions.add(subject)
        self.report.record(Outcome.ADDED if prepared.bodies else Outcome.HELD, CHUNK, subject)
        chunks = NewChunks(subject, list(map(CleanBody, prepared.bodies)), None if widest is None else [widest])
        return [Unforget(subject), chunks] if unforget else [chunks]

    def claim(self, subject: bytes) -> bool:
        """Say whether this is the first plan of the commit to write a subject. The log does not show the others yet."""
        first = subject not in self._claimed
        self._claimed.add(subject)
        return first

    def mirror(
        self,
        kind: str,
        subject: bytes,
        placement: Placement,
        fields: Mapping[str, object],
        text: str | None = None,
        *,
        time: int = 0,
    ) -> list[Change]:
        """Return the changes that make an item follow another tool's record.

        Only the values that have changed there since the last import overwrite edits that were made here.
        """
        if placement.excluded or self.writer.is_forgotten(subject):
            return self.leave_out(Outcome.EXCLUDED if placement.excluded else Outcome.FORGOTTEN, kind, subject)
        given = {name: value for name, value in {**fields, TEXT: text}.items() if value is not None}
        values = self.clean.values(msgspec.to_builtins(given, builtin_types=[bytes]))
        checksums = {name: crc32(msgspec.msgpack.encode(value)) for name, value in values.items()}
        item = self.writer.current(subject)
        before = item.fields.get(CHECKSUMS) if item else {}
        if not isinstance(before, dict) or before == checksums or not self.claim(subject):
            return self.leave_out(Outcome.HELD, kind, subject)
        names = sorted({*checksums, *before})
        changed = {name: values.get(name) for name in names if checksums.get(name) != before.get(name)}
        text = changed.pop(TEXT, None)
        changed[CHECKSUMS] = checksums
        destination = THIS_MACHINE if placement.local else placement.place
        self.report.record(Outcome.ADDED, kind.removeprefix(ITEM), subject)
        change = ItemChange(kind, subject, text, changed, start_in=destination, shared_start=True, created=time)
        # Another machine may have imported the same, and have edited it since.
        return [change if item else replace(change, fields={"place": placement.place}, defaults=changed)]
