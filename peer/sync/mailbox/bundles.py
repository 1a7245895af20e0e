"""Writing a log's entries into a bundle, and reading a bundle's entries into a log."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO

from crdt import bundle, delta
from crdt.bundle import Opening, Part, Report
from crdt.entry import Signed, SpaceId, digest
from crdt.errors import Malformed
from crdt.keys import DeviceId
from crdt.log import Log
from crdt.replica import Replica
from crdt.schema import MISSING
from peer.sync.mailbox.state import SectionContents


def _add_rows(contents: SectionContents, replica: Replica, entries: Iterable[Signed]) -> None:
    """Add to a section's contents those of the entries that are in this log."""
    for signed in entries:
        if row := delta.row_of(replica.store, signed):
            contents.headers.add(row)
            if signed.payload is not None:
                contents.bodies.add(row)


@dataclass
class BundleImport:
    """What came of reading one bundle."""

    sections: list[SectionContents] = field(default_factory=list)
    strangers: set[DeviceId] = field(default_factory=set)  # senders who are not known to be members
    received: int = 0  # bodies
    unstored: int = 0  # entries that could not be stored, such as those whose predecessors are missing
    changed_log: bool = False
    refused: Counter[str] = field(default_factory=Counter)
    damage: Malformed | None = None


def sealing_keys(replica: Replica, space: SpaceId) -> dict[DeviceId, bytes]:
    """Return the key of each member to whom a space can be sealed: those whose card is known, from any space."""
    cards = {device: card for roster in replica.rosters.values() for device, card in roster.cards.items()}
    return {device: cards[device].sealing_key for device in sorted(replica.rosters[space].members & cards.keys())}


def build_section(
    replica: Replica, space: SpaceId, rows: Collection[int] = (), report: Report | None = None
) -> tuple[SectionContents, Iterator[bytes]]:
    """Return a section's contents and its encoded records. The contents fill up as the records are iterated."""
    keys = sealing_keys(replica, space)
    contents = SectionContents(space, replica.me, list(keys), report=report)

    def pages() -> Iterator[list[Signed]]:
        for page in delta.pages(replica.store, rows):
            _add_rows(contents, replica, page)
            yield page

    opening = Opening(space, contents.recipients, replica.proof(space), report)
    return contents, bundle.section(replica.key, keys.values(), opening, pages())


def records_of(sections: Iterable[Iterable[bytes]]) -> Iterator[bytes]:
    """Yield the bytes of a bundle that has these sections, a record at a time."""
    yield bundle.MAGIC
    for records in sections:
        yield from records
    yield bundle.END


async def write_bundle(file: IO[bytes], sections: Iterable[Iterable[bytes]]) -> int:
    """Write a bundle, and return its size."""
    for record in records_of(sections):
        await asyncio.to_thread(file.write, record)
    await asyncio.to_thread(file.flush)
    return file.tell()


async def read_bundle(log: Log, read: Callable[[int], bytes]) -> BundleImport:
    """Store a bundle's entries. If it is damaged, all that comes before the damage is kept."""
    result = BundleImport()
    parts = bundle.parts(read, log.key)
    try:
        while part := await asyncio.to_thread(next, parts, None):
            await _store_part(log, part, result)
    except Malformed as error:
        result.damage = error
    return result


async def _store_part(log: Log, part: Part, result: BundleImport) -> None:
    """Store a section's opening or a page of its entries, if the sender is a member of the space."""
    sender, opening, entries = part
    space = opening.space
    is_member = space in log.shared_with(sender)
    if not is_member and entries is None:  # an opening's roster entries may prove a sender that is not known yet
        is_member = log.is_proved(sender, space, opening.roster)
    if not is_member:
        result.strangers.add(sender)
        return
    if entries is None:
        result.sections.append(SectionContents(space, sender, opening.recipients, report=opening.report))
        new_entries = [signed for signed in opening.roster if not log.store.whole(digest(signed.header))]
    else:
        new_entries = [signed for signed in entries if _is_new(log, signed)]
    if new_entries:
        change = await log.accept(new_entries, spaces={space})
        result.refused.update(change.refused)
        result.received += sum(entry.signed.payload is not None for entry in change.added)
        result.changed_log |= bool(change)
        result.unstored += sum(not delta.row_of(log.store, signed) for signed in new_entries)
    if entries and result.sections:
        _add_rows(result.sections[-1], log, entries)


def _is_new(log: Log, signed: Signed) -> bool:
    """Return whether the log lacks a sound, whole copy of an entry. Skipping the others saves signature checks."""
    entry_hash = digest(signed.header)
    row = log.store.entry_row(entry_hash)
    return not row or not row.linked or row.state == MISSING or entry_hash in log.store.damaged
