"""Peer's own export. It is a file that anyone may have edited, so it is checked like any other."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from crdt.body import pack
from crdt.entry import PERSONAL, Entry
from crdt.erasure import SCRUB
from crdt.errors import Malformed, PeerError
from crdt.forgetting import attached
from crdt.items import ITEM, edit_item, new_writer, read_item, restated
from crdt.scrubs import can_hold_secrets
from crdt.sessions import CHUNK, Chunk, Place, session_subject
from crdt.wordings import has_conflict
from index.core.project_overrides import APART, CHOSEN, MEMBER, PROJECT, WORKSPACE, Member
from index.core.sources import number_of
from peer.features.checkpoints.records import parsed
from peer.features.exporting.lines import (
    SECRET_BYTES,
    VERSION,
    Content,
    EntryLine,
    Heading,
    ItemLine,
    SessionLine,
    from_json_value,
    from_plain_event,
    has_secret_in_bytes,
    milliseconds,
)
from peer.features.importing.files import decoded, lines_in
from peer.features.importing.importer import Importer, Plan, no_changes
from peer.features.importing.report import Outcome, Report
from peer.memory.placement.audience import Audience
from peer.memory.placement.requests import SHARE
from peer.memory.placement.rules import RULES, RULES_KIND
from peer.memory.redaction.cleaner import map_texts
from peer.memory.spaces import BUILT_IN
from peer.memory.writer import Change, CleanBody, ItemChange, NewEntry, Unforget

UNUSABLE = Malformed, ValueError, TypeError, OverflowError, RecursionError
_FOLDER_ELSEWHERE = re.compile(r"([0-9a-f]{64}):(.*)", re.S)  # a folder on another machine


def is_export(line: bytes) -> bool:
    """Say whether a line is from one of Peer's exports, which may have had its heading filtered away."""
    return bool(re.search(rb'"type":\s*"peer-export"', line[:200])) or _is_content(line)


def _is_content(line: bytes) -> bool:
    try:
        return bool(msgspec.json.decode(line.removeprefix(b"\xef\xbb\xbf"), type=Content))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False


def _place_in(value: Any) -> Place | None:
    """Return the place that a body or an item's fields name, whether by name or by position."""
    fields = value if isinstance(value, list) else []
    if isinstance(value, dict):
        fields = [value.get("place")]
    places = (parsed(field, Place) for field in fields if isinstance(field, dict))
    return next((place for place in places if place and place != Place()), None)


def allowing_rescued(path: Path) -> Iterator[Plan]:
    """Yield the plans that let an export's rescued items and entries be written again. Commit them before the rest."""
    with path.open("rb") as file:
        for _, raw in lines_in(file, Report()):  # the reading of the rest reports what is unreadable
            line = decoded(raw, Heading | Content, Report())
            if isinstance(line, ItemLine | EntryLine) and line.rescued and not line.suspect:
                yield partial(_allowing, bytes.fromhex(line.id))


def _allowing(subject: bytes) -> list[Change]:
    return [Unforget(subject)]


class PeerExport:
    def __init__(self, importer: Importer, *, unforget: bool) -> None:
        self._importer = importer
        self._report = importer.report
        self._unforget = unforget
        machines = importer.view.machines
        self._me = machines.me
        self._devices = {device for roster in machines.rosters.values() for device in roster.authors}
        self._destinations: dict[
            bytes, Audience | Outcome
        ] = {}  # by subject, so that attached entries follow their owner
        self._bodies: dict[bytes, set[int]] = {}  # a hash of each entry that a subject holds

    def plans(self, path: Path) -> Iterator[Plan]:
        self._report.total = path.stat().st_size
        with path.open("rb") as file:
            for offset, raw in lines_in(file, self._report):
                self._report.done = offset
                line = decoded(raw, Heading | Content, self._report)
                if isinstance(line, Heading):
                    if line.version > VERSION:
                        raise PeerError(f"{path} was written by a newer Peer.", hint="Run `peer update`.")
                elif line and line.suspect:
                    self._report.skip("written by a revoked device")
                elif line:
                    try:
                        yield self._plan(line)
                    except UNUSABLE:
                        self._report.skip("record of an unexpected shape")

    def _plan(self, line: Content) -> Plan:
        if isinstance(line, SessionLine):
            return self._session(line)
        value = from_json_value(line.fields if isinstance(line, ItemLine) else line.body)
        value = self._importer.clean.values(value)
        pack(value)  # refuses what no entry can hold
        if isinstance(line, ItemLine):
            if ITEM + line.kind == RULES_KIND or line.id == RULES.hex() or not isinstance(value, dict):
                raise Malformed("Rules are not memory.")
        elif not can_hold_secrets(line.kind) or line.kind in (CHUNK, SCRUB, SHARE) or line.kind.startswith(ITEM):
            raise Malformed("A file has no say in who is trusted or what is forgotten.")
        elif has_secret_in_bytes(value, self._importer.clean):
            self._report.skip(SECRET_BYTES)
            return no_changes
        return partial(self._changes, line, value, isinstance(line, ItemLine) or self._is_new(line, value))

    def _session(self, line: SessionLine) -> Plan:
        importer = self._importer
        events = list(map(from_plain_event, line.events))
        chunk = Chunk(line.agent, line.session, "", 0, 0, events, line.place, line.parent, line.title, line.model)
        chunk.store = line.store
        chunk.touched = line.touched
        placement = importer.places.at(line.place)
        if placement.excluded:
            self._destinations[attached(session_subject(line.agent, line.session))] = Outcome.EXCLUDED
        else:
            chunk = importer.chunk_cleaner.cleaned(chunk)
        return importer.session(
            chunk, placement, widest=BUILT_IN.get(line.space), unforget=line.rescued and self._unforget
        )

    def _changes(self, line: ItemLine | EntryLine, value: Any, new: bool) -> list[Change]:
        subject = bytes.fromhex(line.id)
        destination = self._destination(line, subject, value)
        self._destinations[subject] = self._destinations[attached(subject)] = destination
        if isinstance(destination, Outcome):
            return self._importer.leave_out(destination, line.kind, subject)
        try:
            if isinstance(line, ItemLine):
                changes = self._item(line, subject, value, destination)
            elif new:
                body = CleanBody(pack(self._with_local_folders(value, line.kind)))
                changes = [NewEntry(line.kind, subject, body, destination)]
            else:
                changes = []
            for change in changes:
                self._importer.writer.dry_run(change)  # one that is too large must not fail the whole commit
        except UNUSABLE:
            self._report.skip("record of an unexpected shape")
            return []
        self._report.record(Outcome.ADDED if changes else Outcome.HELD, line.kind, subject)
        return changes

    def _destination(self, line: ItemLine | EntryLine, subject: bytes, value: Any) -> Audience | Outcome:
        importer = self._importer
        owner = self._destinations.get(subject)
        place = _place_in(value)
        if importer.writer.is_forgotten(subject):
            return Outcome.FORGOTTEN
        if isinstance(owner, Outcome):
            return owner
        if place and importer.places.at(place).excluded:
            return Outcome.EXCLUDED
        widest = PERSONAL if ITEM + line.kind in (PROJECT, WORKSPACE) and line.space != "local" else None
        widest = BUILT_IN.get(line.space, widest)
        audience = owner or importer.writer.audience_of(place or Place())
        return audience if widest is None else audience.limited_to([widest])

    def _item(self, line: ItemLine, subject: bytes, fields: dict[str, Any], audience: Audience) -> list[Change]:
        """Return the changes that create an item, or none if it exists.

        Its exported changes are used if they agree with its text and fields, so that it merges with the original.
        """
        if self._importer.writer.copies_of(subject) or not self._importer.claim(subject):
            return []
        kind = ITEM + line.kind
        text = self._importer.clean(line.text)
        created = milliseconds(line.created)
        wanted = self._with_local_folders(fields, kind)

        def update(body: bytes) -> NewEntry:
            return NewEntry(kind, subject, CleanBody(body), audience)

        originals = self._originals(line, text, fields, update)
        changes: list[Change] = [update(original.body) for original in originals]
        changed = {name: value for name, value in wanted.items() if value != fields.get(name)}
        if not originals:
            changes = [ItemChange(kind, subject, text, wanted, start_in=audience, shared_start=True, created=created)]
            changed = {}
        if changed or line.updated != line.created:
            changes.append(update(edit_item(originals, milliseconds(line.updated), None, changed, new_writer())))
        return changes

    def _originals(
        self, line: ItemLine, text: str, fields: dict[str, Any], update: Callable[[bytes], NewEntry]
    ) -> list[Entry]:
        """Return the entries that an item's exported changes make, or none unless they give this text and fields."""
        try:
            bodies, held_text = restated(line.changes, text, milliseconds(line.created))
        except Malformed:
            return []
        entries = [self._importer.writer.dry_run(update(body))[0] for body in bodies]
        item = read_item(entries)
        is_same = (item.text, item.fields, item.skipped) == (text, fields, 0)
        is_complete = held_text == text or (has_conflict(text) and self._importer.clean(held_text) == held_text)
        return entries if line.changes and is_same and is_complete else []

    def _is_new(self, line: EntryLine, value: Any) -> bool:
        """Say whether an entry's body is neither in the log nor earlier in the file."""
        subject = bytes.fromhex(line.id)
        if subject not in self._bodies:
            self._bodies[subject] = set()
            for record in self._importer.view.records_of(subject):
                with suppress(Malformed):
                    self._bodies[subject].add(self._hash(record.entry.read(object)))
        content = self._hash(value)
        is_new = content not in self._bodies[subject]
        self._bodies[subject].add(content)
        return is_new

    def _hash(self, value: Any) -> int:
        """Return a hash that is equal for bodies which differ only by redaction, or by having been imported."""
        value = self._importer.clean.values(self._with_local_folders(value, ""))
        return hash(msgspec.msgpack.encode(value, order="sorted"))

    def _with_local_folders(self, value: Any, kind: str) -> Any:
        """Return a value in which the folders of machines unknown here are this machine's, as their sessions are."""

        def folder(text: str) -> str:
            match = _FOLDER_ELSEWHERE.fullmatch(text)
            return match[2] if match and bytes.fromhex(match[1]) not in self._devices else text

        value = map_texts(value, folder)
        if kind != PROJECT:
            return value
        for name in [name for name in value if name.startswith((MEMBER, CHOSEN, APART))]:
            if (member := parsed(value[name], Member)) and member.author not in self._devices:
                mine = structs.replace(member, author=self._me)
                value[f"{name.partition('/')[0]}/{number_of(mine)}"] = mine
        return value
