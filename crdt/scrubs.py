"""Removing secrets from entries. An entry cannot be changed, so it is erased and a masked copy takes its place."""

from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct, structs

from crdt.body import compress, decode, decompress, pack
from crdt.entry import SALT_SIZE, Draft, Entry, Hash, Header, Number, SpaceId, digest
from crdt.erasure import EVENT_IDS, PERMANENT, SCRUB, TOMBSTONE, UNFORGET, Tombstone
from crdt.errors import Malformed
from crdt.items import ITEM, edit_item, read_item
from crdt.keys import DeviceId
from crdt.replica import Replica
from crdt.secrets import FINGERPRINT, MAX_SECRET, MIN_SECRET, Finder, found_in, masked, masked_text
from crdt.sessions import CHUNK, Chunk

MAX_MASKED_TEXTS = 20  # a copy in which more different texts are masked counts as erasing


class Scrub(Struct, frozen=True):
    """A masked copy of an entry. Its header's `replaces` lists the original first, and then any earlier copies."""

    kind: str
    author: Hash
    ranges: list[tuple[Number, Number]]
    body: bytes


def unwrap(entry: Entry, own_devices: Container[DeviceId]) -> Entry:
    """Return a scrub as the entry that it stands for, and any other entry as it is.

    Nothing proves that a copy is faithful, so a copy that another person made is attributed to that person.
    """
    scrub = scrub_in(entry)
    if not scrub:
        return entry
    author = scrub.author if entry.header.author in own_devices else entry.header.author
    header = structs.replace(entry.header, kind=scrub.kind, author=author)
    return Entry(entry.hash, header, structs.replace(entry.signed, payload=bytes(SALT_SIZE) + scrub.body))


def scrub_in(entry: Entry) -> Scrub | None:
    """Return the body of a well-formed scrub, and None for any other entry."""
    if entry.header.kind != SCRUB:
        return None
    with suppress(Malformed):
        scrub = entry.read(Scrub)
        if entry.header.replaces and can_hold_secrets(scrub.kind) and scrub.kind != SCRUB:
            return scrub
    return None


def can_hold_secrets(kind: str) -> bool:
    return kind not in PERMANENT and kind not in (FINGERPRINT, EVENT_IDS)


def content_of(entry: Entry) -> bytes:
    """Return an entry's decompressed body, to search for secrets. It is empty if unreadable, or if it can hold none."""
    with suppress(Malformed):
        if can_hold_secrets(entry.header.kind):
            return decompress(unwrap(entry, ()).body)
    return b""


def is_masked_copy(scrub: Scrub, original: Entry) -> bool:
    """Say whether a scrub is a readable copy of an entry that differs only in a few masked texts."""
    content = content_of(original)
    texts = [content[start:end] for start, end in scrub.ranges]
    is_little = (
        len(set(texts)) <= MAX_MASKED_TEXTS
        and all(len(text) <= MAX_SECRET for text in texts)
        and 2 * sum(map(len, texts)) <= len(content)
    )
    if not is_little or scrub.kind != unwrap(original, ()).header.kind:
        return False
    with suppress(Malformed):
        copy = decompress(scrub.body)
        decode(copy, Chunk if scrub.kind == CHUNK else object)
        return copy == masked(content, scrub.ranges)
    return False


def replacement(entry: Entry, original: Header, body: bytes) -> Draft:
    """Return the scrub that puts another body in place of an entry. `original` is its header once unwrapped."""
    header = entry.header
    scrub = Scrub(original.kind, original.author, [], body)
    return Draft(SCRUB, header.subject, pack(scrub), header.space, header.generation, (*header.replaces, entry.hash))


@dataclass
class Scrubbing:
    """A plan for removing secrets from one subject."""

    drafts: list[Draft] = field(default_factory=list)
    barred: bool = False  # a secret stays in an entry that this device has no right to erase


def scrubbing(replica: Replica, subject: bytes, fingerprints: Sequence[Finder], time: int) -> Scrubbing:
    """Plan the scrubs of a subject. Differing copies of one entry are merged into one with all their ranges masked."""
    plan = Scrubbing()
    items, related = _group_entries(replica, subject)

    # An item's tombstone erases its whole subject, such as the message that suggested a task. So the subject's other
    # entries must be copied into the generation in which the item is reissued.
    reissued_in: dict[SpaceId, int | None] = {}
    for entries in items:
        drafts = _reissue(entries, fingerprints, time)
        if _may_erase(replica, entries):
            plan.drafts += drafts
            if drafts:
                reissued_in[drafts[-1].space] = drafts[-1].generation
        elif drafts:
            plan.barred = True

    for hashes in related:
        for (original, _), entries in _copies(replica, hashes).items():
            drafts = _masked_copy(original, entries, fingerprints, reissued_in.get(entries[0].header.space))
            if _may_erase(replica, entries):
                plan.drafts += drafts
            elif drafts:
                plan.barred = True
    return plan


def _group_entries(replica: Replica, subject: bytes) -> tuple[list[list[Entry]], list[list[bytes]]]:
    """Return an item's updates, grouped by space and generation, and each other entry's hash with those of its scrubs.

    The other entries' bodies are not read yet, since one subject may hold all the bytes of a large file.
    """
    items: dict[tuple[SpaceId, int], list[Entry]] = {}
    related: dict[bytes, list[bytes]] = {}
    entries = [row.entry for row in replica.store.entry_rows_of(subject)]
    for entry in sorted(entries, key=lambda entry: (entry.header.clock, entry.hash)):
        header = entry.header
        if not header.kind.startswith(ITEM):
            original = header.replaces[0] if header.kind == SCRUB and header.replaces else entry.hash
            related.setdefault(original, []).append(entry.hash)
        elif whole := replica.store.whole(entry.hash):
            items.setdefault((header.space, header.generation), []).append(whole)
    return list(items.values()), list(related.values())


def _copies(replica: Replica, hashes: list[bytes]) -> dict[tuple[bytes, int], list[Entry]]:
    """Read these entries, and group those that can be merged: by their original's hash and their content's length."""
    copies: dict[tuple[bytes, int], list[Entry]] = {}
    for entry in filter(None, map(replica.store.whole, hashes)):
        content = content_of(entry)
        if len(content) >= MIN_SECRET or (content and entry.header.kind != SCRUB):  # an empty scrub only erases
            copies.setdefault((_original(replica, entry), len(content)), []).append(entry)
    return copies


def _may_erase(replica: Replica, entries: list[Entry]) -> bool:
    return all(replica.may_erase(entry.header) for entry in entries)


def _original(replica: Replica, entry: Entry) -> bytes:
    """Return the hash of the entry that this one is a scrub of, if its signer may erase that. Else return its own."""
    header = entry.header
    if scrub_in(entry) and (row := replica.store.entry_row(header.replaces[0])):
        target = row.entry.header
        if target.space == header.space and replica.rosters[header.space].may_erase(header.author, target.author):
            return row.entry.hash
    return entry.hash


def _masked_copy(
    original: bytes, entries: list[Entry], fingerprints: Sequence[Finder], new_generation: int | None
) -> list[Draft]:
    """Return the scrub that replaces these copies of one entry, or nothing if none is needed.

    With `new_generation`, the entry is copied into that generation even if it holds no secret.
    """
    first = entries[0]
    scrubs = [scrub for scrub in map(scrub_in, entries) if scrub]
    ranges = {span for scrub in scrubs for span in scrub.ranges}
    for entry in entries:
        ranges.update(found_in(content_of(entry), fingerprints))
    is_masked = len(scrubs) == len(entries) and all(set(scrub.ranges) == ranges for scrub in scrubs)
    if new_generation is None and (is_masked or not ranges):
        return []
    source = scrubs[0] if scrubs else first.header
    body = pack(Scrub(source.kind, source.author, sorted(ranges), compress(masked(content_of(first), ranges))))
    generation = max(new_generation or 0, *(entry.header.generation for entry in entries))
    replaced = [original]
    for entry in entries:
        replaced += [*entry.header.replaces, entry.hash]
    return [Draft(SCRUB, first.header.subject, body, first.header.space, generation, tuple(dict.fromkeys(replaced)))]


def _reissue(entries: list[Entry], fingerprints: Sequence[Finder], time: int) -> list[Draft]:
    """Return the drafts that erase an item and write its masked state in the next generation, if it holds a secret.

    An item's later updates depend on its earlier ones, so they cannot be masked one by one.
    """
    item = read_item(entries)
    text = masked_text(item.text, fingerprints)
    fields = masked_values(item.fields, fingerprints)
    is_unchanged = (text, fields) == (item.text, item.fields)
    if is_unchanged and not any(found_in(content_of(entry), fingerprints) for entry in entries):
        return []
    # The writer's id comes from the text's length and the fields' names. When two machines reissue the same item they
    # therefore write as one writer, so only the first reissue counts and the text is not doubled.
    shape = msgspec.msgpack.encode([len(text.encode("utf-16")), sorted(item.fields)])
    writer = int.from_bytes(digest(shape)[:4])
    body = edit_item([], item.created, text, dict(sorted(fields.items())), writer)
    header = entries[0].header
    return [
        Draft(TOMBSTONE, header.subject, pack(Tombstone(SCRUB, time)), header.space, header.generation),
        Draft(UNFORGET, header.subject, pack(None), header.space, header.generation + 1),
        Draft(header.kind, header.subject, body, header.space, header.generation + 1),
    ]


def masked_values(fields: dict[str, object], fingerprints: Iterable[Finder]) -> dict[str, object]:
    """Return an item's fields with every forgotten secret in them masked."""
    data = msgspec.msgpack.encode(fields)
    return msgspec.msgpack.decode(masked(data, found_in(data, fingerprints)), type=dict[str, object])
