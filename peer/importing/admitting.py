"""The one way from an import into the log, past what was forgotten and by the rules for spaces."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import partial
from zlib import crc32

import msgspec

from crdt.entry import LOCAL, PERSONAL, Draft, SpaceId
from crdt.forgetting import attached, fresh_start
from crdt.items import ITEM
from crdt.sessions import CHUNK, Chunk, Place, session_subject
from crdt.store import Store
from index.reader import Index
from index.sources import SUBAGENT
from peer.api.call import Call
from peer.capture.recording import Part
from peer.capture.service import Capture
from peer.capture.settings import CaptureSettings
from peer.exporting.selection import cleaner
from peer.importing.places import Placed, Places
from peer.importing.report import Fate, Report
from peer.importing.sessions import Cleaning, Newness, Prepared
from peer.items import current, item_drafts, with_texts
from peer.spaces.service import Spaces
from peer.steps import in_steps

MIRRORED, TEXT = "imported", ""  # the field that holds a checksum of each value last taken, and the text's name there
AT_ONCE = 64  # plans in a commit, which a hook may have to wait for

Plan = Callable[[], list[Draft]]  # runs on the event loop, with the log to itself


class Admission:
    """A format reads in a thread, and yields plans. Several plans are committed together."""

    def __init__(self, call: Call, index: Index, chosen: Place | None) -> None:
        self.call, self.machine, self.index, self.report = call, call.machine, index, Report()
        self.places = Places(self.machine, index.projects, chosen)
        self.settings, self.clean = self.machine.settings(CaptureSettings), cleaner(self.machine)
        self.cleaning = Cleaning(self.settings, self.report)
        self._spaces: dict[bytes, SpaceId] = {}
        self._planned: set[bytes] = set()  # subjects in the commit that is being planned
        self._revived: set[bytes] = set()

    async def take(self, plans: Iterator[Plan]) -> None:
        with closing(Store.open(self.machine.log_path)) as self.store:  # the reading thread's
            self._newness = Newness(self.store)
            async for step in in_steps(plans, AT_ONCE):
                await self.machine.log.append_planned(partial(self._drafts, step))
                self._newness.committed()
                self.call.progress("Importing", self.report.done, self.report.total)

    def _drafts(self, plans: list[Plan]) -> list[Draft]:
        self._planned = set()
        return [draft for plan in plans for draft in plan()]

    def session(
        self, chunk: Chunk, placed: Placed, *, widest: SpaceId | None = None, whole: bool = False, revive: bool = False
    ) -> Plan:
        """Call in the reading thread, with a chunk that has been cleaned."""
        subject = session_subject(chunk.agent, chunk.session)
        if placed.excluded:
            return partial(self.refuse, Fate.EXCLUDED, CHUNK, subject)
        chunk.place = placed.place
        prepared = self._newness.prepared(chunk, whole=whole)
        return partial(self._session, subject, prepared, LOCAL if placed.local else widest, revive)

    def refuse(self, fate: Fate, kind: str, subject: bytes) -> list[Draft]:
        self.report.note(fate, kind.removeprefix(ITEM), subject)
        return []

    def _session(self, subject: bytes, prepared: Prepared, widest: SpaceId | None, revive: bool) -> list[Draft]:
        chunk, log = prepared.chunk, self.machine.log
        parent = chunk.parent.session if chunk.parent and chunk.parent.relation == SUBAGENT else ""
        drafts, generation = [], log.generation(subject)
        if revive and generation is None:
            start = fresh_start(log, subject)
            generation = start[0].generation
            drafts = [] if subject in self._revived else start + fresh_start(log, attached(subject))
            self._revived.add(subject)
        orphaned = parent and not revive and log.generation(session_subject(chunk.agent, parent)) is None
        if generation is None or orphaned:
            return self.refuse(Fate.FORGOTTEN, CHUNK, subject)
        if subject not in self._spaces:
            part = Part(chunk.session, chunk.place, [], msgspec.Raw(), parent)
            ruled = self.machine.service(Capture).intake.space_of(chunk.agent, part)
            kept = parent and self._spaces.get(session_subject(chunk.agent, parent)) == LOCAL
            self._spaces[subject] = narrower(ruled, LOCAL if kept else widest)
        self.report.note(Fate.ADDED if prepared.bodies else Fate.HELD, CHUNK, subject)
        return drafts + [Draft(CHUNK, subject, body, self._spaces[subject], generation) for body in prepared.bodies]

    def space_of(self, session: bytes) -> SpaceId | None:
        """Return the space of a session that this import has met, unless it was refused."""
        return self._spaces.get(session)

    def space_for(self, place: Place, widest: SpaceId | None = None) -> SpaceId:
        return narrower(self.machine.service(Spaces).space_for(place), widest)

    def is_first(self, subject: bytes) -> bool:
        """The log does not show what the same commit is about to write."""
        first = subject not in self._planned
        self._planned.add(subject)
        return first

    def mirror(
        self,
        kind: str,
        subject: bytes,
        placed: Placed,
        fields: Mapping[str, object],
        text: str | None = None,
        *,
        time: int = 0,
        space: SpaceId | None = None,
    ) -> list[Draft]:
        """Plan an item that follows another tool's. Only what has changed there overwrites what was changed here."""
        if placed.excluded or self.machine.log.generation(subject) is None:
            return self.refuse(Fate.EXCLUDED if placed.excluded else Fate.FORGOTTEN, kind, subject)
        given = {name: value for name, value in {**fields, TEXT: text}.items() if value is not None}
        values = with_texts(msgspec.to_builtins(given, builtin_types=[bytes]), self.clean)
        sums = {name: crc32(msgspec.msgpack.encode(value)) for name, value in values.items()}
        item = current(self.machine.log, subject)
        before = item.fields.get(MIRRORED) if item else {}
        if not isinstance(before, dict) or before == sums or not self.is_first(subject):
            return self.refuse(Fate.HELD, kind, subject)
        changed = {name: values.get(name) for name in sorted({*sums, *before}) if sums.get(name) != before.get(name)}
        text = changed.pop(TEXT, None)
        changed |= {MIRRORED: sums} if item else {MIRRORED: sums, "place": placed.place}
        if space is None:
            space = self.space_for(placed.place, LOCAL if placed.local else None)
        self.report.note(Fate.ADDED, kind.removeprefix(ITEM), subject)
        return item_drafts(self.machine, kind, subject, text, changed, space=space, alike=True, time=time)


def narrower(ruled: SpaceId, widest: SpaceId | None) -> SpaceId:
    """An import never shows anything to more machines than could see it before."""
    return LOCAL if LOCAL in (ruled, widest) else PERSONAL if widest == PERSONAL else ruled
