"""What assets need of a running peer: scratch files, a record of uses, and the last word on forgotten secrets."""

import asyncio
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import IO, TYPE_CHECKING
from weakref import WeakValueDictionary

from crdt.assets import ASSET, PIECE, USE, Use
from crdt.body import pack
from crdt.entry import Draft, SpaceId
from crdt.erasure import Tombstone
from crdt.errors import Malformed, PeerError
from crdt.forgetting import ATTACHED, attached, tombstones
from crdt.log import wall_ms
from crdt.messages import Speaker
from crdt.secrets import identity_of
from crdt.store import Store
from index.scope import EVERYTHING, Scope
from index.sources import Source
from peer.indexing.service import Indexing, Progress
from peer.line.service import Line
from peer.machine import Machine, Service

if TYPE_CHECKING:
    from peer.assets.catalogue import Stored

CLEARED = "assets cleared"  # by subject: a digest of the forgotten secrets that its bytes do not hold


class Assets(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.adding = WeakValueDictionary[bytes, asyncio.Lock]()  # by SHA-256

    @contextmanager
    def scratch(self) -> Iterator[Callable[[], IO[bytes]]]:
        """Give a maker of files that have no name, so that not even a crash leaves one behind."""
        folder = self.machine.folder if self.machine.writable else None
        try:
            with ExitStack() as files:
                yield lambda: files.enter_context(tempfile.TemporaryFile(dir=folder))
        except ConnectionError:
            raise
        except OSError as error:
            raise PeerError(f"The file could not be copied: {error.strerror}.") from error

    async def record_use(self, source: Source, speaker: Speaker, note: str = "") -> None:
        """A session's first reading is recorded, and each note. A person's reading is not."""
        if not note and not (speaker.session and self.machine.writable):
            return
        log, use = self.machine.log, Use(wall_ms(), speaker, self.machine.service(Line).redact(note))

        def plan() -> list[Draft]:
            for held in log.store.holdings_of(source.subject):
                if held.entry.header.kind == USE and (entry := log.store.whole(held.entry.hash)):
                    with suppress(Malformed):
                        if (earlier := entry.read(Use)).speaker == speaker and use.note in ("", earlier.note):
                            return []
            return [Draft(USE, source.subject, pack(use), source.space)]

        roster = log.rosters[source.space]
        if note or roster.local or log.me in roster.members:
            await log.append_planned(plan)

    async def republish(self, subject: bytes, space: SpaceId, progress: Progress) -> None:
        """Put an asset's bytes into another space, a few pieces at a time."""
        from peer.assets.catalogue import stored_assets
        from peer.assets.pieces import assemble, store_pieces

        machine = self.machine
        for source, asset in stored_assets(await machine.service(Indexing).index(), Scope(subjects=[subject]))[-1:]:
            with self.scratch() as scratch:
                file = scratch()
                if (
                    await asyncio.to_thread(assemble, machine.log_path, subject, asset, source.author, file)
                    != "partial"
                ):
                    await store_pieces(machine, subject, space, file, asset, progress)

    async def purge(self) -> None:
        """Erase the bytes in which a forgotten secret cannot be masked. The masked text stays."""
        from peer.assets.catalogue import stored_assets

        log, indexing = self.machine.log, self.machine.service(Indexing)
        if not log.fingerprints:
            return
        secrets = identity_of(log.fingerprints)
        for stored in stored_assets(await indexing.caught_up(), EVERYTHING):
            subject = stored.source.subject
            if log.generation(attached(subject)) is None or log.store.local(CLEARED, subject.hex(), bytes) == secrets:
                continue
            tainted = await asyncio.to_thread(self._is_tainted, stored)
            if tainted and log.rosters[stored.source.space].may_erase(log.me, stored.source.author):
                await log.append(tombstones(log, attached(subject), Tombstone(ATTACHED, wall_ms())))
            elif tainted is False:
                await log.append(local={(CLEARED, subject.hex()): secrets})

    def _is_tainted(self, stored: "Stored") -> bool | None:
        """Return None when too little of it is here to tell."""
        from peer.assets.examining import Examiner
        from peer.assets.pieces import assemble, is_masked

        (source, asset), path = stored, self.machine.log_path
        with closing(Store.open(path)) as store:
            if not asset.plain and is_masked(store, attached(source.subject), PIECE, source.author):
                return True
            in_facts = not asset.plain and source.said > 0 and is_masked(store, source.subject, ASSET, source.author)
        with suppress(PeerError), self.scratch() as scratch:
            made = assemble(path, source.subject, asset, source.author, file := scratch())
            if made == "masked" and not asset.plain:
                return True
            if made != "partial":
                examiner = Examiner(list(self.machine.replica.fingerprints), None, scratch)
                text, _, unreadable = examiner.extracted(file)
                return any(any(examiner.secrets(one)) for one in {file, text or file}) or bool(unreadable and in_facts)
        return in_facts or None  # it may have stood in the text, and the bytes cannot show otherwise
