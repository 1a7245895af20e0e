"""Taking secrets out of entries that cannot be changed: each is erased, and a masked copy takes its place."""

from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain

import msgspec
from msgspec import Struct, structs

from crdt.body import compress, decompress, pack
from crdt.entry import SALT_SIZE, Draft, Entry, Hash, Number, SpaceId, digest
from crdt.erasure import PERMANENT, SCRUB, TOMBSTONE, UNFORGET, Tombstone
from crdt.errors import Malformed
from crdt.items import ITEM, edit_item, read_item
from crdt.keys import DeviceId
from crdt.replica import Replica
from crdt.secrets import FINGERPRINT, Fingerprint, found_in, masked, masked_text


class Scrub(Struct, frozen=True):
    """A masked copy. The first hash that its header `replaces` is the original; the rest are earlier copies."""

    kind: str
    author: Hash
    ranges: list[tuple[Number, Number]]
    body: bytes


def unwrap(entry: Entry, own_devices: Container[DeviceId]) -> Entry:
    """Return a scrub as the entry that it stands for, and any other entry as it is.

    Nothing proves that a copy is faithful, so one by another person counts as that person's words.
    """
    if entry.header.kind != SCRUB or not (scrub := _scrub_in(entry)):
        return entry
    author = scrub.author if entry.header.author in own_devices else entry.header.author
    header = structs.replace(entry.header, kind=scrub.kind, author=author)
    return Entry(entry.hash, header, structs.replace(entry.signed, payload=bytes(SALT_SIZE) + scrub.body))


def _scrub_in(entry: Entry) -> Scrub | None:
    with suppress(Malformed):
        scrub = entry.read(Scrub)
        if entry.header.replaces and can_hold_secrets(scrub.kind) and scrub.kind != SCRUB:
            return scrub
    return None


def can_hold_secrets(kind: str) -> bool:
    return kind not in PERMANENT and kind != FINGERPRINT


def content_of(entry: Entry) -> bytes:
    """Return the bytes in which a secret would stand."""
    with suppress(Malformed):
        if can_hold_secrets(entry.header.kind):
            return decompress(unwrap(entry, ()).body)
    return b""


@dataclass
class Scrubbing:
    """What it takes to rid one subject of secrets."""

    drafts: list[Draft] = field(default_factory=list)
    barred: bool = False  # a secret stays in an entry that this device has no right to erase


def scrubbing(replica: Replica, subject: bytes, fingerprints: Sequence[Fingerprint], time: int) -> Scrubbing:
    """Plan the scrubs of a subject. Copies of one entry that differ are merged, by the union of their ranges."""
    plan = Scrubbing()
    items: dict[tuple[SpaceId, int], list[Entry]] = {}
    related: dict[bytes, list[bytes]] = {}  # an entry and its copies
    held = (one.entry for one in replica.store.holdings_of(subject))
    for listed in sorted(held, key=lambda one: (one.header.clock, one.hash)):
        header = listed.header
        if not header.kind.startswith(ITEM):
            first = header.replaces[0] if header.kind == SCRUB and header.replaces else listed.hash
            related.setdefault(first, []).append(listed.hash)
        elif entry := replica.store.whole(listed.hash):
            items.setdefault((header.space, header.generation), []).append(entry)
    groups = [(entries, _reissue(entries, fingerprints, time)) for entries in items.values()]
    fresh = (drafts[-1] for entries, drafts in groups if drafts and _may_erase(replica, entries))
    reissued = {draft.space: draft.generation for draft in fresh}
    # An item's tombstone takes all of its subject along, such as the message that suggested a task.
    copied = (
        (entries, _copy(original, entries, fingerprints, reissued.get(entries[0].header.space)))
        for hashes in related.values()
        for (original, _), entries in _copies(replica, hashes).items()
    )
    for entries, drafts in chain(groups, copied):
        if _may_erase(replica, entries):
            plan.drafts += drafts
        elif drafts:
            plan.barred = True
    return plan


def _copies(replica: Replica, hashes: list[bytes]) -> dict[tuple[bytes, int], list[Entry]]:
    """Read a few entries at a time, since one subject may hold all the bytes of a large file."""
    copies: dict[tuple[bytes, int], list[Entry]] = {}
    for entry in filter(None, map(replica.store.whole, hashes)):
        if content := content_of(entry):
            copies.setdefault((_original(replica, entry), len(content)), []).append(entry)
    return copies


def _may_erase(replica: Replica, entries: list[Entry]) -> bool:
    roster = replica.rosters[entries[0].header.space]
    return replica.me in roster.authors and all(roster.may_erase(replica.me, one.header.author) for one in entries)


def _original(replica: Replica, entry: Entry) -> bytes:
    """Return the entry that this one is a rightful copy of, or else its own hash."""
    header = entry.header
    if header.kind == SCRUB and _scrub_in(entry) and (held := replica.store.holding(header.replaces[0])):
        target = held.entry.header
        if target.space == header.space and replica.rosters[header.space].may_erase(header.author, target.author):
            return held.entry.hash
    return entry.hash


def _copy(original: bytes, entries: list[Entry], fingerprints: Sequence[Fingerprint], into: int | None) -> list[Draft]:
    """`into` is a later generation, in which the entry must stand again even if it holds no secret."""
    first = entries[0]
    scrubs = [scrub for entry in entries if entry.header.kind == SCRUB and (scrub := _scrub_in(entry))]
    content = content_of(first)
    ranges = {found for scrub in scrubs for found in scrub.ranges}
    ranges.update(found for entry in entries for found in found_in(content_of(entry), fingerprints))
    is_masked = len(scrubs) == len(entries) and all(set(scrub.ranges) == ranges for scrub in scrubs)
    if into is None and (is_masked or not ranges):
        return []
    kind, author = (scrubs[0].kind, scrubs[0].author) if scrubs else (first.header.kind, first.header.author)
    earlier = (hash_ for entry in entries for hash_ in (*entry.header.replaces, entry.hash))
    body = pack(Scrub(kind, author, sorted(ranges), compress(masked(content, ranges))))
    generation = max(into or 0, *(entry.header.generation for entry in entries))
    replaces = tuple(dict.fromkeys([original, *earlier]))
    return [Draft(SCRUB, first.header.subject, body, first.header.space, generation, replaces)]


def _reissue(entries: list[Entry], fingerprints: Sequence[Fingerprint], time: int) -> list[Draft]:
    """An item's later updates depend on its earlier ones, so all of them go and its present state starts afresh."""
    item = read_item(entries)
    text = masked_text(item.text, fingerprints)
    fields = masked_values(item.fields, fingerprints)
    if (text, fields) == (item.text, item.fields) and not any(found_in(content_of(e), fingerprints) for e in entries):
        return []
    # Two reissues of one shape share a writer, so the first counts and the text is not doubled.
    shape = msgspec.msgpack.encode([len(text.encode("utf-16")), sorted(item.fields)])
    body = edit_item([], item.created, text, dict(sorted(fields.items())), int.from_bytes(digest(shape)[:4]))
    header = entries[0].header
    return [
        Draft(TOMBSTONE, header.subject, pack(Tombstone(SCRUB, time)), header.space, header.generation),
        Draft(UNFORGET, header.subject, pack(None), header.space, header.generation + 1),
        Draft(header.kind, header.subject, body, header.space, header.generation + 1),
    ]


def masked_values(fields: dict[str, object], fingerprints: Iterable[Fingerprint]) -> dict[str, object]:
    data = msgspec.msgpack.encode(fields)
    return msgspec.msgpack.decode(masked(data, found_in(data, fingerprints)), type=dict[str, object])
