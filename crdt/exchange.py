"""One side of a sync, without sockets: frames come in, and frames to send come out.

Each side pulls what it lacks, one request at a time: heads, then headers, then bodies. Answers keep no state,
so a transfer that is cut resumes from what is on disk, and tombstones always come before the bodies they erase.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from crdt.audit import is_body_of
from crdt.backlog import Progress, reach
from crdt.entry import Entry, Head, Signed, SpaceId, digest, parse
from crdt.erasure import SENT_WITH_HEADER
from crdt.errors import Malformed
from crdt.frames import (
    PAGE_BYTES,
    PAGE_ENTRIES,
    Bodies,
    Chain,
    Flush,
    Flushed,
    Frame,
    Heads,
    Push,
    Request,
    State,
    Summary,
    WantBodies,
    WantChain,
    WantCopies,
    WantHeads,
    page_of,
    size_of,
)
from crdt.keys import DeviceId
from crdt.log import Log
from crdt.store import Store
from crdt.transaction import Change

BODIES_ASKED = 256
Claims = dict[Hashable, "Exchange"]  # what is being fetched over some link, and so need not come over another


@dataclass
class _Offer:
    """What the other side holds in one space."""

    summary: Summary
    heads: list[Head] = field(default_factory=list)
    heads_digest: bytes = b""
    authors: int | None = None  # how many were known when some of its roster entries were refused
    read_from: dict[Head, int] = field(default_factory=dict)  # where a tip's chain was read from without reaching it


class Exchange:
    def __init__(self, log: Log, remote: DeviceId, claims: Claims | None = None) -> None:
        self.log, self.remote = log, remote
        self.claims = {} if claims is None else claims
        self.refused: Counter[str] = Counter()  # by reason
        self.received = self.sent = 0  # bodies
        self._offers: dict[SpaceId, _Offer] = {}
        self._heard = False
        self._announced: State | None = None
        self._request: Request | None = None
        self._start = 0  # of the chain that is being read
        self._unavailable: set[bytes] = set()
        self._no_copy: set[bytes] = set()
        self._their_flush: int | None = None
        self._flush_asked = self._flush_answered = 0
        self._waiting = False  # for something that another link is fetching

    # What the transport calls.

    def announce(self) -> list[Frame]:
        """Return this side's state if it changed. Call on linking, and shortly after the log changes."""
        spaces = self.log.shared_with(self.remote)
        state = State({space: Summary(self.log.digest(space), self.log.store.owed_count(space)) for space in spaces})
        changed, self._announced = state != self._announced, state
        return [state] * changed

    def push(self, change: Change) -> list[Frame]:
        """Return a small change that was written here, so that it crosses in one step.

        Of a large one the headers go, without which the next small one would have no place in its chain.
        """
        spaces = self.log.shared_with(self.remote)
        added = [entry for entry in change.added if change.own and entry.header.space in spaces]
        entries = [entry.signed for entry in added]
        if sum(map(size_of, entries)) > PAGE_BYTES // 4:
            entries = [
                one.signed if one.header.kind in SENT_WITH_HEADER else Signed(one.signed.header, one.signed.signature)
                for one in added
            ]
        if not 0 < len(entries) <= PAGE_ENTRIES or sum(map(size_of, entries)) > PAGE_BYTES // 4:
            return []
        self.sent += sum(entry.payload is not None for entry in entries)
        return [Push(entries)]

    async def receive(self, frame: Frame) -> list[Frame]:
        return [*await self._handle(frame), *self.poll()]

    def poll(self) -> list[Frame]:
        """Return the next request, if one is due. Call whenever the log changes or another link moves on."""
        if self._request or not self._heard:
            return []
        self._waiting = False
        if request := next(self._wants(), None):
            self._start = request.after[0] if isinstance(request, WantChain) else 0
            return self._ask(request)
        if self._their_flush is None or self._waiting:
            return []
        number, self._their_flush = self._their_flush, None
        return [*self.announce(), Flushed(number)]

    def flush(self) -> list[Frame]:
        """Start a round after which `settled` means that each side has all that the other can give."""
        self._flush_asked += 1
        self._try_again()
        return [*self.announce(), Flush(self._flush_asked)]

    @property
    def settled(self) -> bool:
        return self._heard and self._flush_answered == self._flush_asked and not (self._request or self._waiting)

    def progress(self) -> dict[SpaceId, Progress]:
        """Return how far the other side is known to be, to be kept for when it is out of reach."""
        return {space: Progress(reach(offer.heads), offer.summary.owed) for space, offer in self._offers.items()}

    def close(self) -> None:
        self._release()

    # Frames in.

    async def _handle(self, frame: Frame) -> list[Frame]:
        match frame, self._request:
            case State(spaces), _:
                self._heard = True
                self._try_again()
                self._offers = {space: self._offers.get(space) or _Offer(now) for space, now in spaces.items()}
                for space, summary in spaces.items():
                    self._offers[space].summary = summary
            case Push(entries), _:
                await self._accept(entries)
            case Flush(number), _:
                self._their_flush = number
            case Flushed(number), _:
                self._flush_answered = number
            case WantHeads() | WantChain() | WantBodies() | WantCopies(), _:
                return [self._answer(frame)]
            case Heads(), WantHeads(space):
                refused = await self._accept(frame.roster, proves=space)
                if offer := self._offers.get(space):
                    offer.authors = len(self._authors(space)) if refused else None
                    offer.read_from = {head: start for head, start in offer.read_from.items() if head in frame.heads}
                    offer.heads, offer.heads_digest = frame.heads, frame.digest
                    offer.summary = Summary(frame.digest, offer.summary.owed)
                self._release()
            case Chain(entries, more), WantChain() as request:
                return await self._take_chain(request, entries, more)
            case Chain(entries, more), WantCopies(hashes):
                await self._accept(entries)
                given = {digest(signed.header) for signed in entries}.intersection(hashes)
                self._no_copy.update(given if more and given else hashes)
                self._release()
            case Bodies(payloads), WantBodies(hashes):
                found = [(hash_, payload) for hash_, payload in zip(hashes, payloads, strict=False) if payload]
                self._count(await self.log.accept(payloads=found))
                # Whatever was answered is either stored now or not to be had here.
                self._unavailable.update(hashes[: max(len(payloads), 1)])
                self._release()
            case _:
                raise Malformed(f"{type(frame).__name__} answers no request.")
        return []

    async def _take_chain(self, request: WantChain, entries: list[Signed], more: bool) -> list[Frame]:
        await self._accept(entries)
        self._release()
        with suppress(Malformed):
            if more and entries and (after := _position(entries[-1])) > request.after:
                return self._ask(WantChain(request.space, request.author, after))
        if offer := self._offers.get(request.space):
            for head in offer.heads:
                if head.author == request.author:
                    offer.read_from[head] = min(self._start, offer.read_from.get(head, self._start))
        return []

    async def _accept(self, entries: list[Signed], proves: SpaceId | None = None) -> bool:
        """Store entries, but only of spaces that the other side belongs to. Say whether any was refused."""
        spaces = set(self.log.shared_with(self.remote))
        if proves is not None and proves not in spaces and self.log.is_proved(self.remote, proves, entries):
            spaces.add(proves)
        change = await self.log.accept(entries, spaces=spaces) if entries else Change()
        self._count(change)
        return bool(change.refused)

    def _try_again(self) -> None:
        self._unavailable.clear()
        self._no_copy.clear()

    def _authors(self, space: SpaceId) -> set[DeviceId]:
        return self.log.rosters[space].authors if space in self.log.rosters else set()

    def _count(self, change: Change) -> None:
        self.refused.update(change.refused)
        self.received += sum(entry.signed.payload is not None for entry in change.added)

    # Answers.

    def _answer(self, request: Request) -> Frame:
        store, spaces = self.log.store, self.log.shared_with(self.remote)
        if isinstance(request, WantBodies):
            found = map(store.whole, request.hashes)
            signed = (e.signed if e and e.header.space in spaces else Signed(b"", b"") for e in found)
            payloads = [entry.payload for entry in page_of(signed)]
            self.sent += sum(payload is not None for payload in payloads)
            return Bodies(payloads)
        if isinstance(request, WantCopies):
            held = (holding.entry for holding in map(store.holding, request.hashes) if holding)
            copies = (_copy(store, entry) for entry in held if entry.header.space in spaces)
            return Chain(page_of(copies), more=next(copies, None) is not None)
        space = request.space
        if space not in spaces:
            return Chain([], more=False) if isinstance(request, WantChain) else Heads(space, b"", [], [])
        if isinstance(request, WantHeads):
            roster = self.log.proof(space) if request.proof else [entry.signed for entry in store.unlinked(space)]
            return Heads(space, self.log.digest(space), sorted(self.log.heads.get(space, ())), roster)
        rest = store.chain(space, request.author, request.after, PAGE_ENTRIES + 1)
        page = page_of(rest)
        self.sent += sum(entry.payload is not None for entry in page)
        return Chain(page, more=next(rest, None) is not None)

    # Requests.

    def _wants(self) -> Iterator[Request]:
        shared = self.log.shared_with(self.remote)
        offers = {
            space: offer
            for space, offer in self._offers.items()
            if space in shared or self.log.may_prove(self.remote, space)
        }
        if shared and (damaged := self.log.store.damaged - self._no_copy):
            yield WantCopies(sorted(damaged)[:BODIES_ASKED])
        for space, offer in offers.items():
            if space in shared and offer.summary.digest == self.log.digest(space):
                offer.heads, offer.heads_digest = sorted(self.log.heads.get(space, ())), offer.summary.digest
                continue
            # Heads that are known are caught up with first, so that a busy peer cannot keep this one asking.
            if space in shared:
                yield from self._chains(space, offer)
            if offer.heads_digest != offer.summary.digest or offer.authors not in (None, len(self._authors(space))):
                yield WantHeads(space, proof=space not in shared)
        if self._waiting:
            return
        for space in filter(shared.__contains__, offers):
            owed = (hash_ for hash_ in self.log.store.owed(space) if hash_ not in self._unavailable)
            if hashes := list(islice(filter(self._is_free, owed), BODIES_ASKED)):
                yield WantBodies(hashes)

    def _chains(self, space: SpaceId, offer: _Offer) -> Iterator[WantChain]:
        authors = self._authors(space)
        for head in offer.heads:
            holding = self.log.store.holding(head.hash)
            if head.author not in authors or (holding and holding.linked):
                continue
            ours = max((own.sequence for own in self.log.heads_of(space, head.author)), default=0)
            start = _start(min(ours + 1, head.sequence), offer.read_from.get(head))
            if start is not None and self._is_free((space, head.author)):
                yield WantChain(space, head.author, (start, b""))

    def _is_free(self, wanted: Hashable) -> bool:
        taken = wanted in self.claims
        self._waiting |= taken
        return not taken

    def _ask(self, request: Request) -> list[Frame]:
        self._request = request
        self.claims.update(dict.fromkeys(_claimed(request), self))
        return [request]

    def _release(self) -> None:
        for claim in _claimed(self._request):
            self.claims.pop(claim, None)
        self._request = None


def _start(first_new: int, tried: int | None) -> int | None:
    """Return where to read a chain from. One that did not link has forked earlier, so look ever further back."""
    if tried is None or tried > first_new:
        return first_new
    return None if tried <= 1 else max(first_new - 16 * (first_new - tried + 1), 1)


def _claimed(request: Request | None) -> Iterable[Hashable]:
    if isinstance(request, WantChain):
        return [(request.space, request.author)]
    return request.hashes if isinstance(request, WantBodies) else ()


def _copy(store: Store, entry: Entry) -> Signed:
    """A body that is spoiled here too is left out, or the header would be refused with it."""
    whole = store.whole(entry.hash)
    return whole.signed if whole and is_body_of(entry, whole.signed.payload) else entry.signed


def _position(signed: Signed) -> tuple[int, bytes]:
    entry = parse(Signed(signed.header, signed.signature))
    return entry.header.sequence, entry.hash
