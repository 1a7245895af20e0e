"""Peer's own export. It is a file that anyone may have edited, so it is checked like any other."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from crdt.body import pack
from crdt.entry import PERSONAL, Draft, Entry, SpaceId, sign
from crdt.erasure import SCRUB
from crdt.errors import Malformed, PeerError
from crdt.forgetting import attached
from crdt.items import ITEM, Update, edit_item, merged_update, read_item
from crdt.scrubs import can_hold_secrets, unwrap
from crdt.sessions import CHUNK, Chunk, Place, session_subject
from index.arrangements import MEMBER, PROJECT, WORKSPACE, Member
from index.sources import number_of
from peer.checkpoints.records import parsed
from peer.exporting.lines import (
    SECRET_BYTES,
    VERSION,
    Content,
    EntryLine,
    Heading,
    ItemLine,
    SessionLine,
    hides_secret,
    milliseconds,
    stored,
    stored_event,
)
from peer.importing.admitting import Admission, Plan, narrower
from peer.importing.files import decoded, lines_in
from peer.importing.report import Fate
from peer.items import copies_of, item_drafts, with_texts
from peer.spaces.rules import RULES, RULES_KIND
from peer.spaces.service import BUILT_IN

UNUSABLE = Malformed, ValueError, TypeError, OverflowError, RecursionError
_ELSEWHERE = re.compile(r"([0-9a-f]{64}):(.*)", re.S)  # a folder on another machine


def is_export(line: bytes) -> bool:
    """Also one whose heading was filtered away."""
    return bool(re.search(rb'"type":\s*"peer-export"', line[:200])) or _is_content(line)


def _is_content(line: bytes) -> bool:
    try:
        return bool(msgspec.json.decode(line.removeprefix(b"\xef\xbb\xbf"), type=Content))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False


def _place_in(value: Any) -> Place | None:
    """Return the place that a body or an item's fields name, whether by name or by position."""
    fields = [value.get("place")] if isinstance(value, dict) else value if isinstance(value, list) else []
    places = (parsed(one, Place) for one in fields if isinstance(one, dict))
    return next((place for place in places if place and place != Place()), None)


class OwnExport:
    def __init__(self, admission: Admission, *, unforget: bool) -> None:
        self._admission, self._report, self._log = admission, admission.report, admission.machine.log
        self._unforget = unforget
        self._devices = {device for roster in self._log.rosters.values() for device in roster.authors}
        self._owners: dict[bytes, SpaceId | Fate] = {}  # for what is attached to something: where that went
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
        value = stored(line.fields if isinstance(line, ItemLine) else line.body)
        value = with_texts(value, self._admission.clean)
        pack(value)  # refuses what no entry can hold
        if isinstance(line, ItemLine):
            if ITEM + line.kind == RULES_KIND or line.id == RULES.hex() or not isinstance(value, dict):
                raise Malformed("Rules are not memory.")
        elif not can_hold_secrets(line.kind) or line.kind in (CHUNK, SCRUB) or line.kind.startswith(ITEM):
            raise Malformed("A file has no say in who is trusted or what is forgotten.")
        elif hides_secret(value, self._admission.clean):
            self._report.skip(SECRET_BYTES)
            return list
        return partial(self._admit, line, value, isinstance(line, ItemLine) or self._is_new(line, value))

    def _session(self, line: SessionLine) -> Plan:
        admission, events = self._admission, list(map(stored_event, line.events))
        chunk = Chunk(line.agent, line.session, "", 0, 0, events, line.place, line.parent, line.title, line.model)
        chunk.store, placed = line.store, admission.places.at(line.place)
        if placed.excluded:
            self._owners[attached(session_subject(line.agent, line.session))] = Fate.EXCLUDED
        else:
            chunk = admission.cleaning.cleaned(chunk)
        return admission.session(chunk, placed, widest=BUILT_IN.get(line.space), revive=line.rescued and self._unforget)

    def _admit(self, line: ItemLine | EntryLine, value: Any, new: bool) -> list[Draft]:
        subject = bytes.fromhex(line.id)
        where = self._owners[subject] = self._owners[attached(subject)] = self._destination(line, subject, value)
        if isinstance(where, Fate):
            return self._admission.refuse(where, line.kind, subject)
        try:
            if isinstance(line, ItemLine):
                drafts = self._item(line, subject, value, where)
            else:
                drafts = [Draft(line.kind, subject, pack(self._rehomed(value, line.kind)), where)] if new else []
            for draft in drafts:
                self._as_entry(draft)  # one that is too large must not fail the whole commit
        except UNUSABLE:
            self._report.skip("record of an unexpected shape")
            return []
        self._report.note(Fate.ADDED if drafts else Fate.HELD, line.kind, subject)
        return drafts

    def _destination(self, line: ItemLine | EntryLine, subject: bytes, value: Any) -> SpaceId | Fate:
        admission, owner = self._admission, self._owners.get(subject)
        place = _place_in(value)
        if self._log.generation(subject) is None:
            return Fate.FORGOTTEN
        if isinstance(owner, Fate):
            return owner
        if place and admission.places.at(place).excluded:
            return Fate.EXCLUDED
        widest = PERSONAL if ITEM + line.kind in (PROJECT, WORKSPACE) and line.space != "local" else None
        widest = BUILT_IN.get(line.space, widest)
        return admission.space_for(place or Place(), widest) if owner is None else narrower(owner, widest)

    def _item(self, line: ItemLine, subject: bytes, fields: dict[str, Any], space: SpaceId) -> list[Draft]:
        if copies_of(self._log, subject) or not self._admission.is_first(subject):
            return []
        kind, text, created = ITEM + line.kind, self._admission.clean(line.text), milliseconds(line.created)
        wanted = self._rehomed(fields, kind)
        original = self._as_entry(Draft(kind, subject, pack(Update(created, line.state)), space))
        if line.state and ((item := read_item([original])).text, item.fields, item.skipped) == (text, fields, 0):
            drafts = [Draft(kind, subject, pack(Update(created, merged_update([original]))), space)]
            changed = {name: value for name, value in wanted.items() if value != fields.get(name)}
        else:
            machine, changed = self._admission.machine, {}
            drafts = item_drafts(machine, kind, subject, text, wanted, space=space, alike=True, time=created)
        if changed or line.updated != line.created:
            body = edit_item([original] if changed else [], milliseconds(line.updated), None, changed)
            drafts.append(Draft(kind, subject, body, space))
        return drafts

    def _is_new(self, line: EntryLine, value: Any) -> bool:
        subject, store = bytes.fromhex(line.id), self._admission.store
        if subject not in self._bodies:
            self._bodies[subject] = set()
            for held in store.holdings_of(subject):
                with suppress(Malformed):
                    if whole := store.whole(held.entry.hash):
                        self._bodies[subject].add(self._hash(unwrap(whole, ()).read(object)))
        new = (content := self._hash(value)) not in self._bodies[subject]
        self._bodies[subject].add(content)
        return new

    def _hash(self, value: Any) -> int:
        """Equal for what differs only by redaction, or by having been imported."""
        value = with_texts(self._rehomed(value, ""), self._admission.clean)
        return hash(msgspec.msgpack.encode(value, order="sorted"))

    def _as_entry(self, draft: Draft) -> Entry:
        return sign(self._log.key, draft, 0, None, 0)

    def _rehomed(self, value: Any, kind: str) -> Any:
        """A folder on a machine that is unknown here becomes this machine's, as its sessions do."""

        def folder(text: str) -> str:
            found = _ELSEWHERE.fullmatch(text)
            return found[2] if found and bytes.fromhex(found[1]) not in self._devices else text

        value = with_texts(value, folder)
        for name in [name for name in value if name.startswith(MEMBER)] if kind == PROJECT else ():
            if (member := parsed(value[name], Member)) and member.author not in self._devices:
                mine = structs.replace(member, author=self._log.me)
                value[f"{MEMBER}{number_of(mine)}"] = mine
        return value
