"""Writing a log's entries into a bundle, and taking a bundle's entries into a log."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO

from msgspec import Struct

from crdt import bundle, delta
from crdt.bundle import Opening, Part, Report
from crdt.entry import Signed, SpaceId, digest
from crdt.errors import Malformed
from crdt.keys import DeviceId
from crdt.log import Log
from crdt.replica import Replica
from crdt.schema import OWED


class Contents(Struct):
    """One section of a bundle, with its entries as row numbers of this log."""

    space: SpaceId
    sender: DeviceId
    recipients: list[DeviceId]
    headers: set[int] = set()
    bodies: set[int] = set()
    report: Report | None = None

    def note(self, replica: Replica, entries: Iterable[Signed]) -> None:
        for signed in entries:
            if row := delta.row_of(replica.store, signed):
                self.headers.add(row)
                if signed.payload is not None:
                    self.bodies.add(row)


@dataclass
class Intake:
    sections: list[Contents] = field(default_factory=list)
    strangers: set[DeviceId] = field(default_factory=set)  # senders who are no members, as far as is known here
    received: int = 0  # bodies
    stranded: int = 0  # entries that could not be stored, as when their past is not here
    moved: bool = False
    refused: Counter[str] = field(default_factory=Counter)
    damage: Malformed | None = None


def sealing_keys(replica: Replica, space: SpaceId) -> dict[DeviceId, bytes]:
    """Return the members to whom a space can be sealed: those whose card is known, from any space."""
    cards = {device: card for roster in replica.rosters.values() for device, card in roster.cards.items()}
    return {device: cards[device].sealing_key for device in sorted(replica.rosters[space].members & cards.keys())}


def section(
    replica: Replica, space: SpaceId, rows: Collection[int] = (), report: Report | None = None
) -> tuple[Contents, Iterator[bytes]]:
    """Return a section's records, and its contents, which fill as the records are taken."""
    keys = sealing_keys(replica, space)
    contents = Contents(space, replica.me, list(keys), report=report)

    def pages() -> Iterator[list[Signed]]:
        for page in delta.pages(replica.store, rows):
            contents.note(replica, page)
            yield page

    opening = Opening(space, contents.recipients, replica.proof(space), report)
    return contents, bundle.section(replica.key, keys.values(), opening, pages())


async def write_out(file: IO[bytes], sections: Iterable[Iterable[bytes]]) -> int:
    """Write a bundle, and return its size."""
    file.write(bundle.MAGIC)
    for records in sections:
        for record in records:
            await asyncio.to_thread(file.write, record)
    file.write(bundle.END)
    await asyncio.to_thread(file.flush)
    return file.tell()


async def take_in(log: Log, read: Callable[[int], bytes]) -> Intake:
    """Store a bundle's entries. All that comes before any damage is kept."""
    intake, parts = Intake(), bundle.parts(read, log.key)
    try:
        while part := await asyncio.to_thread(next, parts, None):
            await _take(log, part, intake)
    except Malformed as error:
        intake.damage = error
    return intake


async def _take(log: Log, part: Part, intake: Intake) -> None:
    sender, opening, entries = part
    space = opening.space
    if space not in log.shared_with(sender) and (
        entries is not None or not log.is_proved(sender, space, opening.roster)
    ):
        intake.strangers.add(sender)
        return
    if entries is None:
        intake.sections.append(Contents(space, sender, opening.recipients, report=opening.report))
        news = [signed for signed in opening.roster if not log.store.whole(digest(signed.header))]
    else:
        news = [signed for signed in entries if _is_news(log, signed)]
    if news:
        change = await log.accept(news, spaces={space})
        intake.refused.update(change.refused)
        intake.received += sum(entry.signed.payload is not None for entry in change.added)
        intake.moved |= bool(change)
        intake.stranded += sum(not delta.row_of(log.store, signed) for signed in news)
    if entries and intake.sections:
        intake.sections[-1].note(log, entries)


def _is_news(log: Log, signed: Signed) -> bool:
    """Spare checking the signature of what is here already."""
    holding = log.store.holding(hash_ := digest(signed.header))
    return not holding or not holding.linked or holding.state == OWED or hash_ in log.store.damaged
