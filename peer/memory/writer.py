"""Writing memory. Every write is redacted and placed in a space here, so no feature can leave out either.

An item is editable, and edits from several machines merge. Any other entry is written once. An item's subject holds
nothing else, since masking a secret in an item erases its whole subject. What belongs to a session or an item, and must
be forgotten with it, goes under `crdt.forgetting.attached` of its subject.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple, NewType

from msgspec import Struct, structs

from crdt.body import pack
from crdt.clock import wall_ms
from crdt.entry import PERSONAL, Draft, Entry, Header, SpaceId, digest, new_subject, sign
from crdt.erasure import Tombstone
from crdt.errors import PeerError
from crdt.forgetting import attached, fresh_start, tombstones_with_attached
from crdt.items import WRITER, Copy, Item, aligning_edit, edit_item, read_item
from crdt.membership import AfterRevocation
from crdt.messages import Speaker
from crdt.scrubs import masked_values
from crdt.sessions import Place
from crdt.wordings import keep_both, merged, take_typed_words
from index.core.copies import item_source, rank
from peer.memory.placement.audience import Audience, is_shared
from peer.memory.placement.items import (
    audience_beside,
    edit_targets,
    headers_of,
    is_own,
    item_audience,
    message_audience,
    stored_audience,
)
from peer.memory.placement.policy import Policy
from peer.memory.placement.requests import ShareRequest, request_draft
from peer.memory.placement.sessions import SessionPlacer
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.spaces import Spaces
from peer.runtime.machine import Machine

ABOVE_DEFAULTS = 1 << 16  # the ids under which default values are written are lower

Fields = Mapping[str, object]  # None removes a field
Copies = dict[SpaceId, Copy]  # an item's updates in each space that holds it

# A place, whose project's rule decides; or the audience of something that this quotes or belongs to.
Destination = Place | Audience

# A body that was cleaned and packed beforehand, off the event loop, because it is large.
CleanBody = NewType("CleanBody", bytes)


class Base(NamedTuple):
    """The text that an edit was made to, and the space of the copy that had it."""

    space: SpaceId
    text: str


@dataclass(frozen=True)
class ItemChange:
    """Brings an item to a text and some fields. Every copy that today's rules allow is changed."""

    kind: str
    subject: bytes
    text: str | None = None  # None leaves it as it is
    fields: Fields = field(default_factory=dict)
    _: KW_ONLY
    start_in: Destination | None = None  # where the item goes if it is new; without this it must exist
    base: Base | None = None  # by default the present text; the change merges with what came since
    defaults: Fields = field(default_factory=dict)  # a new item's; they yield to whatever another machine has set
    shared_start: bool = False  # another machine may start the item with the same text, which then stands once
    created: int = 0  # when a new item was first written, if that was elsewhere


@dataclass(frozen=True)
class Align:
    """Makes release 0.1.0 show an item's merged text. Only a copy that this machine has written to is changed."""

    subject: bytes


@dataclass(frozen=True)
class NewEntry:
    """Something that is written once, such as a broadcast."""

    kind: str
    subject: bytes
    body: Struct | CleanBody
    destination: Destination


@dataclass(frozen=True)
class NewChunks:
    """More of a session, which is placed turn by turn."""

    subject: bytes
    bodies: list[CleanBody]
    within: Collection[SpaceId] | None = None  # it goes to no other space, whatever the rules allow


@dataclass(frozen=True)
class Forget:
    """Erases a subject, and what is attached to it, from every machine."""

    kind: str  # as `peer forget --list` shows it
    subject: bytes


@dataclass(frozen=True)
class Unforget:
    """Lets a forgotten subject be written again, starting with the entries that follow in the same commit."""

    subject: bytes


Change = ItemChange | Align | NewEntry | NewChunks | Forget | Unforget


class Writer:
    """Use it on the event loop.

    Its look-ups read the log itself and ignore the trust policy. They are for planning a write, never for showing.
    """

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._replica = machine.replica

    async def write(self, *changes: Change) -> list[Entry]:
        return await self.write_planned(lambda: changes)

    async def write_planned(self, plan: Callable[[], Iterable[Change]]) -> list[Entry]:
        """Commit changes that depend on the log's present state, with no other write in between.

        A plan may change each item once.
        """

        def drafts() -> list[Draft]:
            changes = list(plan())
            return self._drafts(changes, Cleaner.of(self._machine)) if changes else []

        return await self._machine.log.append_planned(drafts)

    async def create_item(self, kind: str, text: str, fields: Fields, place: Place, speaker: Speaker) -> bytes:
        """Start an item of a project, and return its subject."""
        subject = new_subject()
        await self.write(
            ItemChange(kind, subject, text, {**fields, "place": place, "speaker": speaker}, start_in=place)
        )
        return subject

    def dry_run(self, change: Change) -> list[Entry]:
        """Return the entries that a change would make, without storing them. Raise `Malformed` if one is too large."""
        drafts = self._drafts([change], Cleaner.of(self._machine))
        return [sign(self._replica.key, draft, 0, None, 0) for draft in drafts]

    def require_writable(self) -> None:
        """Raise the error that a write would raise in a read-only process, before any costly preparation."""
        _ = self._machine.log

    def audience_of(self, destination: Destination) -> Audience:
        return self._policy.audience(destination) if isinstance(destination, Place) else destination

    def audience_for(self, subject: bytes) -> Audience:
        """Return the audience for what is added to a broadcast or an asset, one's own or a teammate's."""
        policy, store = self._policy, self._replica.store
        beside = audience_beside(policy, store, subject, Place(), None)
        if not (audience := stored_audience(policy, store, subject)):
            return beside
        spaces = {header.space for header in headers_of(store, subject)}
        if audience.shared and not policy.machines.is_in(audience.shared):
            return audience if PERSONAL in spaces else audience.limited_to([audience.shared])
        return audience.limited_to(spaces)

    def audience_of_message(self, origin: Place, target: Place | None) -> Audience:
        return message_audience(self._policy, origin, target)

    @property
    def _policy(self) -> Policy:
        return self._machine.service(Spaces).policy()

    def is_forgotten(self, subject: bytes) -> bool:
        return self._replica.generation(subject) is None

    def headers_of(self, subject: bytes) -> list[Header]:
        """Return the header of every entry about a subject, also of those whose bodies are missing or erased."""
        return [row.entry.header for row in self._replica.store.entry_rows_of(subject)]

    def has_own_entry(self, subject: bytes) -> bool:
        """Say whether one of this person's machines has written anything about a subject."""
        return any(header.author in self._replica.personal.authors for header in self.headers_of(subject))

    def copies_of(self, subject: bytes) -> Copies:
        return self._replica.store.history_of(subject).copies

    def current(self, subject: bytes) -> Item | None:
        """Return an item as the log has it now, which may be ahead of the index."""
        copies = self.copies_of(subject)
        return read_item(self._counting_copy(copies)) if copies else None

    def _counting_copy(self, copies: Copies) -> Copy:
        late = AfterRevocation(self._replica.store, self._replica.rosters)

        def rank_of(updates: Copy) -> tuple[int, ...]:
            source = item_source(updates)._replace(after_revocation=any(update in late for update in updates))
            return rank(source, self._replica.personal.authors)

        return max(copies.values(), key=rank_of)

    def _drafts(self, changes: list[Change], clean: Cleaner) -> list[Draft]:
        drafts: list[Draft] = []
        generations: dict[bytes, int | None] = {}  # of the subjects that this commit allows again
        policy = self._policy
        placer = SessionPlacer(policy, self._replica.store)
        for change in changes:
            match change:
                case ItemChange():
                    drafts += self._item_drafts(change, clean, policy)
                case Align(subject):
                    drafts += self._aligning_drafts(subject, policy)
                case NewEntry(kind, subject, body, destination):
                    packed = pack(clean.values(body)) if isinstance(body, Struct) else body
                    audience = policy.audience(destination) if isinstance(destination, Place) else destination
                    drafts += self._new_drafts(kind, subject, [packed], audience, policy)
                case NewChunks(subject, bodies, within) if bodies:
                    placed = placer.place(subject, list(bodies), within).drafts
                    drafts += [structs.replace(draft, generation=generations.get(subject)) for draft in placed]
                case Forget(kind, subject):
                    drafts += tombstones_with_attached(self._replica, subject, Tombstone(kind, wall_ms()))
                case Unforget(subject) if subject not in generations and self.is_forgotten(subject):
                    start = fresh_start(self._replica, subject)
                    generations[subject] = start[0].generation
                    drafts += start + fresh_start(self._replica, attached(subject))
        if placer.states:
            rows = self._machine.service(Spaces).unsaved_rows(placer)
            self._machine.finish_in_background(self._machine.log.append(local=rows))
        return drafts

    def _new_drafts(
        self, kind: str, subject: bytes, bodies: list[bytes], audience: Audience, policy: Policy
    ) -> list[Draft]:
        """Return the drafts of something new. What is added to a teammate's subject stays beside it."""
        spaces = audience.spaces
        if audience.shared and (headers := headers_of(self._replica.store, subject)) and not is_own(policy, headers):
            spaces = [audience.shared]
            if not policy.machines.is_in(audience.shared):
                raise PeerError("That belongs to a space that this machine has left.", hint="See `peer space`.")
        drafts = [
            Draft(kind, subject, body, space) for space in spaces if policy.machines.is_in(space) for body in bodies
        ]
        if audience.shared and not policy.machines.is_in(audience.shared):
            drafts.append(request_draft(subject, audience.private, ShareRequest(audience.shared)))
        return drafts

    def _item_drafts(self, change: ItemChange, clean: Cleaner, policy: Policy) -> list[Draft]:
        text = None if change.text is None else clean(change.text)
        # The log masks forgotten secrets in other entries, but cannot inside an item's update.
        fields = masked_values(clean.values(dict(change.fields)), clean.fingerprints)
        if copies := self.copies_of(change.subject):
            return self._edits(change, copies, text, fields, policy)
        if change.start_in is None or self.is_forgotten(change.subject):
            raise PeerError("That has been forgotten, so nothing was written.", hint="See `peer forget --list`.")
        if isinstance(change.start_in, Place):
            known = {**change.defaults, **change.fields, "place": change.start_in}
            audience = item_audience(policy, self._replica.store, known, None)
        else:
            audience = change.start_in
        defaults = masked_values(clean.values(dict(change.defaults)), clean.fingerprints)
        bodies = self._first_updates(change, text, fields, defaults)
        return self._new_drafts(change.kind, change.subject, bodies, audience, policy)

    def _edits(
        self, change: ItemChange, copies: Copies, text: str | None, fields: Fields, policy: Policy
    ) -> list[Draft]:
        targets = edit_targets(policy, self._replica.store, change.subject, copies, change.fields)
        base = change.base
        if text is not None and not base:
            shown = self._counting_copy(copies)
            base = Base(shown[0].header.space, read_item(shown).text)
        drafts = []
        for space in targets.spaces:
            state = read_item(copies[space]) if space in copies else targets.own_state
            before, after = self._text_edit(copies, space, state.text, base, text)
            if space in copies:
                header = copies[space][0].header
                # Writing a field's present value again could undo another machine's change to it.
                changed = {name: value for name, value in fields.items() if state.fields.get(name) != value}
                body = edit_item(copies[space], wall_ms(), after, changed, self._writer_id, before)
                drafts.append(Draft(header.kind, change.subject, body, space, header.generation))
            else:
                kept = {name: value for name, value in {**state.fields, **fields}.items() if value is not None}
                body = edit_item([], state.created or wall_ms(), after, kept, self._writer_id)
                drafts += [Draft(change.kind, change.subject, part, space) for part in (body, edit_item([], wall_ms()))]
            if targets.relay_to and not is_shared(space):
                drafts.append(request_draft(change.subject, space, ShareRequest(targets.relay_to, only_if_there=True)))
        return drafts

    def _aligning_drafts(self, subject: bytes, policy: Policy) -> list[Draft]:
        copies = self.copies_of(subject)
        bodies = {
            space: aligning_edit(updates)
            for space, updates in copies.items()
            if len(updates) > 1 and not updates.authors.isdisjoint(policy.my_keys)
        }
        if not any(bodies.values()):
            return []
        try:
            allowed = edit_targets(policy, self._replica.store, subject, copies, {}).spaces
        except PeerError:
            return []
        shown = self._counting_copy(copies)[0].header.space
        spaces = [space for space in allowed if bodies.get(space)]
        if not spaces or shown not in allowed or shown not in bodies:
            return []
        drafts = []
        # The copy that is shown is written last, so that it stays the latest.
        for space in [*(space for space in spaces if space != shown), shown]:
            header = copies[space][0].header
            body = bodies[space] or edit_item(copies[space], read_item(copies[space]).updated, writer=self._writer_id)
            drafts.append(Draft(header.kind, subject, body, space, header.generation))
        return drafts

    def _text_edit(
        self, copies: Copies, space: SpaceId, present: str, base: Base | None, text: str | None
    ) -> tuple[str, str]:
        """Return the text of one copy before and after an edit, which may have been made to another copy."""
        if text is None or not base:
            return present, present
        if space == base.space and space in copies:
            return base.text, text
        authors = copies.get(base.space, Copy()).authors
        # A private copy gets only the words that the person typed, so a teammate's never pass for their own.
        has_others_words = not is_shared(space) and not authors <= self._replica.personal.authors
        return present, merged(base.text, present, text, take_typed_words if has_others_words else keep_both)

    def _first_updates(self, change: ItemChange, text: str | None, fields: Fields, defaults: Fields) -> list[bytes]:
        time = change.created or wall_ms()
        bodies = []
        # With an id that follows from the content, every machine makes the very same update.
        if change.shared_start and text:
            bodies.append(edit_item([], time, text, writer=int.from_bytes(digest(text.encode())[:4])))
            text = None
        bodies.append(edit_item([], time, text, fields, self._writer_id))
        if defaults:
            # Of concurrent values, the one with the higher id wins, so this id is short.
            writer = int.from_bytes(digest(pack(defaults))[:2])
            bodies.append(edit_item([], time, None, defaults, writer))
        return bodies

    @property
    def _writer_id(self) -> int:
        return WRITER ^ int.from_bytes(self._replica.me[:4]) | ABOVE_DEFAULTS  # one process may hold several machines
