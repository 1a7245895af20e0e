"""One live link: an exchange, and the channel that carries its frames."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable
from time import monotonic
from typing import Any

from crdt.body import decode
from crdt.entry import SpaceId
from crdt.errors import Malformed, PeerError
from crdt.exchange import Exchange
from crdt.frames import (
    MAX_FRAME,
    Bodies,
    Chain,
    Frame,
    Heads,
    Request,
    State,
    decode_frame,
    encode_frame,
)
from crdt.transaction import Change
from peer.net.channel import Broken, Channel
from peer.net.introduction import credentials, take_credentials
from peer.net.messages import Proof
from peer.net.signals import MAX_SIGNALS, Signal, Signals

HEARTBEAT_SECONDS = 10
SILENCE_SECONDS = 35
PROBE_SECONDS = 12
ANSWER_SECONDS = 180  # a page may crawl, but must not keep other links from fetching it forever
MAX_PUSHED = 3 << 20  # behind this much, which is more than a page, new entries wait to be asked for
MAX_UNSENT = 4 * MAX_FRAME
HEARTBEAT, SIGNAL, CREDENTIALS = b"\x00", b"\x01", b"\x02"  # no sync frame starts with one of these
DAMAGED_FRAME = "A frame was damaged, or answered no request."
Hear = Callable[["Link", Frame], None]


class Link:
    def __init__(self, channel: Channel, exchange: Exchange, via: str, rank: int, hear: Hear) -> None:
        self.channel, self.exchange, self.via, self._hear = channel, exchange, via, hear
        self.device = exchange.remote
        self.rank = rank  # of two links between the same processes, both keep the higher
        self.ended: asyncio.Future[PeerError | None] = asyncio.get_running_loop().create_future()
        self.signals: Signals = {}  # the other side's
        self._outbox: deque[bytes] = deque()
        self._unsent = 0
        self._vouched: set[SpaceId] = set()
        self._filled, self._moved = asyncio.Event(), asyncio.Event()
        self._asked_at: float | None = None
        self._silence: asyncio.Timeout | None = None

    async def run(self) -> None:
        """Carry frames until the link ends. Reading never waits for writing, so two full buffers cannot deadlock."""
        tasks = [asyncio.create_task(work) for work in (self._read(), self._write(), self._beat())]
        try:
            self.channel.watch(self._heard_bytes)
            self.send(self.exchange.announce())
            endings: list[asyncio.Future[Any]] = [self.ended, *tasks]
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            for task in tasks:
                if task.done():
                    task.result()
        except PeerError as error:
            self.end(error)
        finally:
            self.end()
            for task in tasks:
                task.cancel()
            try:
                await asyncio.gather(*tasks, return_exceptions=True)
            finally:
                self.exchange.close()
                await self.channel.cleanup.aclose()

    def end(self, error: PeerError | None = None) -> None:
        if not self.ended.done():
            self.ended.set_result(error)
            self._moved.set()

    def send(self, frames: Iterable[Frame]) -> None:
        for frame in frames:
            if isinstance(frame, Request):
                self._asked_at = monotonic()
            self._queue(encode_frame(frame))
        self._moved.set()

    def push(self, change: Change) -> None:
        if self._unsent < MAX_PUSHED:
            self.send(self.exchange.push(change))

    def signal(self, signal: Signal) -> None:
        if signal.space in self.exchange.log.shared_with(self.device) and self._unsent < MAX_UNSENT // 2:
            self._queue(SIGNAL + encode_frame(signal))

    def probe(self) -> None:
        """Find out soon whether a quiet link outlived a sleep or a change of network."""
        if self._silence and not self._silence.expired():
            soon = asyncio.get_running_loop().time() + PROBE_SECONDS
            self._silence.reschedule(min(soon, self._silence.when() or soon))
            self._queue(HEARTBEAT)  # which the other side's kernel refuses at once, if it has closed

    async def settle(self) -> bool:
        """Wait until each side has all that the other can give. Return False if the link ended first."""
        self.probe()
        self.send(self.exchange.flush())
        while not (self.exchange.settled or self.ended.done()):
            self._moved.clear()
            await self._moved.wait()
        return self.exchange.settled

    def _queue(self, data: bytes) -> None:
        if self._unsent > MAX_UNSENT:
            self.end(Broken("The other machine has stopped reading."))
        elif not self.ended.done():
            self._outbox.append(data)
            self._unsent += len(data)
            self._filled.set()

    async def _write(self) -> None:
        while True:
            await self._filled.wait()
            self._filled.clear()
            while self._outbox:
                await self.channel.write(data := self._outbox.popleft())
                self._unsent -= len(data)

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            if self._asked_at and monotonic() - self._asked_at > ANSWER_SECONDS:
                raise Broken("The other machine left a request unanswered.")
            self._queue(HEARTBEAT)

    def _heard_bytes(self) -> None:
        if self._silence and not self._silence.expired():
            self._silence.reschedule(asyncio.get_running_loop().time() + SILENCE_SECONDS)

    async def _next(self) -> bytes:
        try:
            async with asyncio.timeout(SILENCE_SECONDS) as self._silence:
                return await self.channel.read()
        except TimeoutError:
            raise Broken("The other machine fell silent.") from None
        except Malformed:
            self.exchange.refused[DAMAGED_FRAME] += 1
            raise
        finally:
            self._silence = None

    async def _read(self) -> None:
        while not self.ended.done():
            data = await self._next()
            if data != HEARTBEAT and not self.ended.done():
                await (self._take_aside if data[:1] in (SIGNAL, CREDENTIALS) else self._take)(data)
            await asyncio.sleep(0)  # buffered messages are read without ever yielding

    async def _take_aside(self, data: bytes) -> None:
        try:
            if data.startswith(SIGNAL):
                signal = decode(data[1:], Signal)
                if len(self.signals) < MAX_SIGNALS or (signal.topic, signal.space) in self.signals:
                    self.signals[signal.topic, signal.space] = signal
            else:
                await take_credentials(self.exchange.log, self.device, decode(data[1:], Proof).entries)
        except Malformed:
            self.exchange.refused[DAMAGED_FRAME] += 1

    def _vouch(self, theirs: State) -> None:
        """Show that this machine belongs to spaces in which the other does not count it yet."""
        log = self.exchange.log
        if spaces := set(log.shared_with(self.device)) - theirs.spaces.keys() - self._vouched:
            self._vouched |= spaces
            self._queue(CREDENTIALS + encode_frame(credentials(log, spaces)))

    async def _take(self, data: bytes) -> None:
        asked_at = self._asked_at
        try:
            frame = decode_frame(data)
            if isinstance(frame, Heads | Chain | Bodies):
                self._asked_at = None
            elif isinstance(frame, State):
                self._vouch(frame)
            self.send(await self.exchange.receive(frame))
        except Malformed as error:
            self.exchange.refused[DAMAGED_FRAME] += 1
            if asked_at:  # it may have been the answer, and only a new link asks again
                raise Broken(f"The other machine sent a damaged frame. {error}") from error
        else:
            self._hear(self, frame)
