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

BODIES_ASKED = 256  # in one request
MAX_PUSH_BYTES = PAGE_BYTES // 4
# The bodies and chains that are being fetched, shared by all of a machine's links so that none is fetched twice.
Claims = dict[Hashable, "Exchange"]


@dataclass
class _Offer:
    """What the other side holds in one space."""

    summary: Summary
    heads: list[Head] = field(default_factory=list)
    heads_digest: bytes = b""  # the space's digest when `heads` were current
    # Set when some of its roster entries were refused. They are asked for again once the number of authors changes.
    authors_at_refusal: int | None = None
    # For each head, the lowest sequence number from which its chain has been read.
    read_from: dict[Head, int] = field(default_factory=dict)


class Exchange:
    """The state of a sync with one other device. Its methods return the frames that the transport must send."""

    def __init__(self, log: Log, remote: DeviceId, claims: Claims | None = None) -> None:
        self.log = log
        self.remote = remote
        self.claims = {} if claims is None else claims
        self.refused: Counter[str] = Counter()  # by reason
        self.received = 0  # bodies
        self.sent = 0  # bodies
        self._offers: dict[SpaceId, _Offer] = {}
        self._has_their_state = False
        self._announced: State | None = None
        self._request: Request | None = None  # the one that awaits its answer
        self._chain_start = 0  # the sequence number at which the reading of the current chain began
        self._unavailable_bodies: set[bytes] = set()  # not asked for again until the next state or flush
        self._unavailable_copies: set[bytes] = set()  # likewise, for copies of damaged entries
        self._their_flush: int | None = None
        self._flush_asked = 0
        self._flush_answered = 0
        self._waiting = False  # for something that another link is fetching

    # What the transport calls.

    def announce(self) -> list[Frame]:
        """Return this side's state if it changed. Call on linking, and shortly after the log changes."""
        spaces = self.log.shared_with(self.remote)
        state = State({space: Summary(self.log.digest(space), self.log.store.missing_count(space)) for space in spaces})
        if state == self._announced:
            return []
        self._announced = state
        return [state]

    def push(self, change: Change) -> list[Frame]:
        """Return a frame that sends a change written on this machine without waiting to be asked.

        For a large change it pushes headers only, so that later pushes still link to their chain. If even those are
        too large it pushes nothing, and the other side pulls the change.
        """
        if not change.own:
            return []
        spaces = self.log.shared_with(self.remote)
        added = [entry for entry in change.added if entry.header.space in spaces]
        entries = [entry.signed for entry in added]
        if sum(map(size_of, entries)) > MAX_PUSH_BYTES:
            entries = [_without_separate_body(entry) for entry in added]
        if not 0 < len(entries) <= PAGE_ENTRIES or sum(map(size_of, entries)) > MAX_PUSH_BYTES:
            return []
        self.sent += sum(entry.payload is not None for entry in entries)
        return [Push(entries)]

    async def receive(self, frame: Frame) -> list[Frame]:
        """Handle a frame, and return any answer to it followed by the next request."""
        return [*await self._handle(frame), *self.poll()]

    def poll(self) -> list[Frame]:
        """Return the next request, if one is due. Call whenever the log changes or another link moves on."""
        if self._request or not self._has_their_state:
            return []
        self._waiting = False
        if request := next(self._wanted_requests(), None):
            self._chain_start = request.after[0] if isinstance(request, WantChain) else 0
            return self._ask(request)
        if self._their_flush is None or self._waiting:
            return []
        number = self._their_flush
        self._their_flush = None
        return [*self.announce(), Flushed(number)]

    def flush(self) -> list[Frame]:
        """Start a round after which `settled` means that each side has all that the other can give."""
        self._flush_asked += 1
        self._retry_unavailable()
        return [*self.announce(), Flush(self._flush_asked)]

    @property
    def settled(self) -> bool:
        """Whether this side has nothing left to fetch, and its last flush has been answered."""
        is_fetching = self._request is not None or self._waiting
        return self._has_their_state and self._flush_answered == self._flush_asked and not is_fetching

    def progress(self) -> dict[SpaceId, Progress]:
        """Return how much the other side is known to hold, so that a backlog can be shown while it is offline."""
        return {space: Progress(reach(offer.heads), offer.summary.owed) for space, offer in self._offers.items()}

    def close(self) -> None:
        self._end_request()

    # Frames in.

    async def _handle(self, frame: Frame) -> list[Frame]:
        match frame, self._request:
            case State(spaces), _:
                self._has_their_state = True
                self._retry_unavailable()
                self._update_offers(spaces)
            case Push(entries), _:
                await self._accept(entries)
            case Flush(number), _:
                self._their_flush = number
            case Flushed(number), _:
                self._flush_answered = number
            case WantHeads() | WantChain() | WantBodies() | WantCopies(), _:
                return [self._answer(frame)]
            case Heads(), WantHeads(space):
                await self._take_heads(space, frame)
            case Chain(entries, more), WantChain() as request:
                return await self._take_chain(request, entries, more)
            case Chain(entries, more), WantCopies(hashes):
                await self._take_copies(hashes, entries, more)
            case Bodies(payloads), WantBodies(hashes):
                await self._take_bodies(hashes, payloads)
            case _:
                raise Malformed(f"{type(frame).__name__} answers no request.")
        return []

    def _update_offers(self, summaries: dict[SpaceId, Summary]) -> None:
        """Keep an offer for exactly the spaces that the other side announced, each with its new summary."""
        offers = {}
        for space, summary in summaries.items():
            offer = self._offers.get(space) or _Offer(summary)
            offer.summary = summary
            offers[space] = offer
        self._offers = offers

    async def _take_heads(self, space: SpaceId, frame: Heads) -> None:
        refused = await self._accept(frame.roster, proves=space)
        if offer := self._offers.get(space):
            offer.authors_at_refusal = len(self._authors(space)) if refused else None
            offer.read_from = {head: start for head, start in offer.read_from.items() if head in frame.heads}
            offer.heads = frame.heads
            offer.heads_digest = frame.digest
            offer.summary = Summary(frame.digest, offer.summary.owed)
        self._end_request()

    async def _take_chain(self, request: WantChain, entries: list[Signed], more: bool) -> list[Frame]:
        """Store a page of a chain, and return the request for the next page if there is one."""
        await self._accept(entries)
        self._end_request()
        if more and entries:
            with suppress(Malformed):
                after = _position(entries[-1])
                if after > request.after:
                    return self._ask(WantChain(request.space, request.author, after))
        if offer := self._offers.get(request.space):
            for head in offer.heads:
                if head.author == request.author:
                    offer.read_from[head] = min(self._chain_start, offer.read_from.get(head, self._chain_start))
        return []

    async def _take_copies(self, asked: list[bytes], entries: list[Signed], more: bool) -> None:
        await self._accept(entries)
        given = {digest(signed.header) for signed in entries}.intersection(asked)
        # What did not fit on the page is asked for again, unless the page brought nothing that was asked for.
        self._unavailable_copies.update(given if more and given else asked)
        self._end_request()

    async def _take_bodies(self, asked: list[bytes], payloads: list[bytes | None]) -> None:
        given = [(hash_, payload) for hash_, payload in zip(asked, payloads, strict=False) if payload]
        self._count(await self.log.accept(payloads=given))
        # Each answered hash is now stored or unavailable. An empty answer counts for one, so that the asking ends.
        self._unavailable_bodies.update(asked[: max(len(payloads), 1)])
        self._end_request()

    async def _accept(self, entries: list[Signed], proves: SpaceId | None = None) -> bool:
        """Store entries of the spaces that the other side belongs to, and say whether any was refused.

        The space `proves` counts too, if these entries show that the other side is a member of it.
        """
        spaces = set(self.log.shared_with(self.remote))
        if proves is not None and proves not in spaces and self.log.is_proved(self.remote, proves, entries):
            spaces.add(proves)
        change = await self.log.accept(entries, spaces=spaces) if entries else Change()
        self._count(change)
        return bool(change.refused)

    def _retry_unavailable(self) -> None:
        self._unavailable_bodies.clear()
        self._unavailable_copies.clear()

    def _authors(self, space: SpaceId) -> set[DeviceId]:
        return self.log.rosters[space].authors if space in self.log.rosters else set()

    def _count(self, change: Change) -> None:
        self.refused.update(change.refused)
        self.received += sum(entry.signed.payload is not None for entry in change.added)

    # Answers.

    def _answer(self, request: Request) -> Frame:
        """Answer a request, giving nothing from a space that the other side does not belong to."""
        spaces = self.log.shared_with(self.remote)
        if isinstance(request, WantBodies):
            return self._answer_bodies(request, spaces)
        if isinstance(request, WantCopies):
            return self._answer_copies(request, spaces)
        if isinstance(request, WantHeads):
            return self._answer_heads(request, spaces)
        return self._answer_chain(request, spaces)

    def _answer_bodies(self, request: WantBodies, spaces: list[SpaceId]) -> Bodies:
        def read(hash_: bytes) -> Signed:
            entry = self.log.store.whole(hash_)
            if entry and entry.header.space in spaces:
                return entry.signed
            return Signed(b"", b"")  # keeps its place in the answer, with no payload

        payloads = [entry.payload for entry in page_of(map(read, request.hashes))]
        self.sent += sum(payload is not None for payload in payloads)
        return Bodies(payloads)

    def _answer_copies(self, request: WantCopies, spaces: list[SpaceId]) -> Chain:
        store = self.log.store
        stored = (row.entry for row in map(store.entry_row, request.hashes) if row)
        copies = (_intact_copy(store, entry) for entry in stored if entry.header.space in spaces)
        return Chain(page_of(copies), more=next(copies, None) is not None)

    def _answer_heads(self, request: WantHeads, spaces: list[SpaceId]) -> Heads:
        space = request.space
        if space not in spaces:
            return Heads(space, b"", [], [])
        roster = self.log.proof(space) if request.proof else [entry.signed for entry in self.log.store.unlinked(space)]
        return Heads(space, self.log.digest(space), sorted(self.log.heads.get(space, ())), roster)

    def _answer_chain(self, request: WantChain, spaces: list[SpaceId]) -> Chain:
        if request.space not in spaces:
            return Chain([], more=False)
        entries = self.log.store.chain(request.space, request.author, request.after, PAGE_ENTRIES + 1)
        page = page_of(entries)
        self.sent += sum(entry.payload is not None for entry in page)
        return Chain(page, more=next(entries, None) is not None)

    # Requests.

    def _wanted_requests(self) -> Iterator[Request]:
        """Yield the requests that are due, most urgent first: copies of damaged entries, then headers, then bodies."""
        shared = self.log.shared_with(self.remote)
        offers = {
            space: offer
            for space, offer in self._offers.items()
            if space in shared or self.log.may_prove(self.remote, space)
        }
        damaged = self.log.store.damaged - self._unavailable_copies
        if shared and damaged:
            yield WantCopies(sorted(damaged)[:BODIES_ASKED])
        for space, offer in offers.items():
            if space in shared:
                if offer.summary.digest == self.log.digest(space):  # both sides hold the same headers
                    offer.heads = sorted(self.log.heads.get(space, ()))
                    offer.heads_digest = offer.summary.digest
                    continue
                # Known heads are fetched first. Otherwise a busy peer could keep this side asking for newer heads.
                yield from self._wanted_chains(space, offer)
            heads_are_stale = offer.heads_digest != offer.summary.digest
            if heads_are_stale or offer.authors_at_refusal not in (None, len(self._authors(space))):
                yield WantHeads(space, proof=space not in shared)
        if self._waiting:  # the chain that another link is fetching may hold tombstones
            return
        for space in offers:
            if space not in shared:
                continue
            missing = (hash_ for hash_ in self.log.store.missing_bodies(space) if hash_ not in self._unavailable_bodies)
            if hashes := list(islice(filter(self._is_unclaimed, missing), BODIES_ASKED)):
                yield WantBodies(hashes)

    def _wanted_chains(self, space: SpaceId, offer: _Offer) -> Iterator[WantChain]:
        """Yield a request for the chain of each of the other side's heads that is not linked here."""
        authors = self._authors(space)
        for head in offer.heads:
            row = self.log.store.entry_row(head.hash)
            if head.author not in authors or (row and row.linked):
                continue
            our_last = max((own.sequence for own in self.log.heads_of(space, head.author)), default=0)
            start = _where_to_start(min(our_last + 1, head.sequence), offer.read_from.get(head))
            if start is not None and self._is_unclaimed((space, head.author)):
                yield WantChain(space, head.author, (start, b""))

    def _is_unclaimed(self, wanted: Hashable) -> bool:
        """Say whether no other link is fetching a body or chain. If one is, note that this link waits for it."""
        if wanted in self.claims:
            self._waiting = True
            return False
        return True

    def _ask(self, request: Request) -> list[Frame]:
        self._request = request
        self.claims.update(dict.fromkeys(_claimed(request), self))
        return [request]

    def _end_request(self) -> None:
        for claim in _claimed(self._request):
            self.claims.pop(claim, None)
        self._request = None


def _where_to_start(first_new: int, tried: int | None) -> int | None:
    """Return the sequence number from which to read a chain, or None if all of it has been tried.

    If reading from `tried` did not link the head, the chain forked earlier, so each attempt starts further back.
    """
    if tried is None or tried > first_new:
        return first_new
    if tried <= 1:
        return None
    return max(first_new - 16 * (first_new - tried + 1), 1)


def _claimed(request: Request | None) -> Iterable[Hashable]:
    """Return the keys under which a request is entered in `Claims`."""
    if isinstance(request, WantChain):
        return [(request.space, request.author)]
    if isinstance(request, WantBodies):
        return request.hashes
    return ()


def _without_separate_body(entry: Entry) -> Signed:
    """Return an entry without its body, unless its kind always travels with one."""
    if entry.header.kind in SENT_WITH_HEADER:
        return entry.signed
    return Signed(entry.signed.header, entry.signed.signature)


def _intact_copy(store: Store, entry: Entry) -> Signed:
    """Return an entry with its body, unless that is corrupt here too: the receiver would refuse the header with it."""
    whole = store.whole(entry.hash)
    return whole.signed if whole and is_body_of(entry, whole.signed.payload) else entry.signed


def _position(signed: Signed) -> tuple[int, bytes]:
    entry = parse(Signed(signed.header, signed.signature))
    return entry.header.sequence, entry.hash
