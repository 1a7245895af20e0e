"""A link is a live connection to one member. It carries the frames of an `Exchange` over a channel."""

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
from peer.sync.links.guest_auth import accept_credentials, credentials_for
from peer.sync.transport.channel import Channel
from peer.sync.transport.errors import ConnectionBroken
from peer.sync.transport.messages import MAX_SIGNALS, Credentials, Signal, Signals

HEARTBEAT_SECONDS = 10
SILENCE_SECONDS = 35
PROBE_SECONDS = 12
ANSWER_SECONDS = 180  # after this, a slow link ends, so that another can fetch the same page
MAX_PUSHED = 3 << 20  # queued bytes above which new entries are not pushed; more than one page
MAX_UNSENT = 4 * MAX_FRAME
HEARTBEAT, SIGNAL, CREDENTIALS = b"\x00", b"\x01", b"\x02"  # no sync frame starts with one of these
DAMAGED_FRAME = "A frame was damaged, or answered no request."
OnFrame = Callable[["Link", Frame], None]


class Link:
    def __init__(self, channel: Channel, exchange: Exchange, via: str, rank: int, on_frame: OnFrame) -> None:
        self.channel = channel
        self.exchange = exchange
        self.via = via
        self._on_frame = on_frame
        self.device = exchange.remote
        self.rank = rank  # of two links between the same processes, both keep the higher
        self.ended: asyncio.Future[PeerError | None] = asyncio.get_running_loop().create_future()
        self.signals: Signals = {}  # the other side's
        self._outbox: deque[bytes] = deque()
        self._unsent_bytes = 0
        self._credentials_sent: set[SpaceId] = set()
        self._has_output = asyncio.Event()
        self._progressed = asyncio.Event()
        self._asked_at: float | None = None
        self._silence: asyncio.Timeout | None = None

    async def run(self) -> None:
        """Read and write frames until the link ends.

        Reading never waits for writing, so full buffers cannot deadlock.
        """
        tasks = [asyncio.create_task(work) for work in (self._read(), self._write(), self._send_heartbeats())]
        try:
            self.channel.watch(self._reset_silence)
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
            self._progressed.set()

    def send(self, frames: Iterable[Frame]) -> None:
        for frame in frames:
            if isinstance(frame, Request):
                self._asked_at = monotonic()
            self._queue(encode_frame(frame))
        self._progressed.set()

    def push(self, change: Change) -> None:
        """Send a new change unasked, unless much is queued already. The other side then asks for it later."""
        if self._unsent_bytes < MAX_PUSHED:
            self.send(self.exchange.push(change))

    def signal(self, signal: Signal) -> None:
        """Send a signal, if the other machine is in its space and the queue has room."""
        if signal.space in self.exchange.log.shared_with(self.device) and self._unsent_bytes < MAX_UNSENT // 2:
            self._queue(SIGNAL + encode_frame(signal))

    def probe(self) -> None:
        """Shorten the wait for the other side's next bytes, to learn soon whether the link is still alive."""
        if self._silence and not self._silence.expired():
            soon = asyncio.get_running_loop().time() + PROBE_SECONDS
            self._silence.reschedule(min(soon, self._silence.when() or soon))
            self._queue(HEARTBEAT)  # if the other side has closed, its kernel rejects this at once

    async def settle(self) -> bool:
        """Wait until each side has all that the other can give. Return False if the link ended first."""
        self.probe()
        self.send(self.exchange.flush())
        while not (self.exchange.settled or self.ended.done()):
            self._progressed.clear()
            await self._progressed.wait()
        return self.exchange.settled

    def _queue(self, data: bytes) -> None:
        if self._unsent_bytes > MAX_UNSENT:
            self.end(ConnectionBroken("The other machine has stopped reading."))
        elif not self.ended.done():
            self._outbox.append(data)
            self._unsent_bytes += len(data)
            self._has_output.set()

    async def _write(self) -> None:
        while True:
            await self._has_output.wait()
            self._has_output.clear()
            while self._outbox:
                data = self._outbox.popleft()
                await self.channel.write(data)
                self._unsent_bytes -= len(data)

    async def _send_heartbeats(self) -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            if self._asked_at and monotonic() - self._asked_at > ANSWER_SECONDS:
                raise ConnectionBroken("The other machine left a request unanswered.")
            self._queue(HEARTBEAT)

    def _reset_silence(self) -> None:
        if self._silence and not self._silence.expired():
            self._silence.reschedule(asyncio.get_running_loop().time() + SILENCE_SECONDS)

    async def _read_message(self) -> bytes:
        try:
            async with asyncio.timeout(SILENCE_SECONDS) as self._silence:
                return await self.channel.read()
        except TimeoutError:
            raise ConnectionBroken("The other machine fell silent.") from None
        except Malformed:
            self.exchange.refused[DAMAGED_FRAME] += 1
            raise
        finally:
            self._silence = None

    async def _read(self) -> None:
        while not self.ended.done():
            data = await self._read_message()
            if data != HEARTBEAT and not self.ended.done():
                if data.startswith((SIGNAL, CREDENTIALS)):
                    await self._handle_control(data)
                else:
                    await self._handle_frame(data)
            await asyncio.sleep(0)  # let other tasks run: reading a buffered message does not yield

    async def _handle_control(self, data: bytes) -> None:
        """Handle a message that is not a sync frame: a signal, or credentials."""
        try:
            if data.startswith(SIGNAL):
                signal = decode(data[1:], Signal)
                if len(self.signals) < MAX_SIGNALS or (signal.topic, signal.space) in self.signals:
                    self.signals[signal.topic, signal.space] = signal
            else:
                await accept_credentials(self.exchange.log, self.device, decode(data[1:], Credentials).entries)
        except Malformed:
            self.exchange.refused[DAMAGED_FRAME] += 1

    def _send_credentials(self, theirs: State) -> None:
        """Send this machine's credentials for the shared spaces in which the other side does not know it yet."""
        log = self.exchange.log
        if spaces := set(log.shared_with(self.device)) - theirs.spaces.keys() - self._credentials_sent:
            self._credentials_sent |= spaces
            self._queue(CREDENTIALS + encode_frame(credentials_for(log, spaces)))

    async def _handle_frame(self, data: bytes) -> None:
        asked_at = self._asked_at
        try:
            frame = decode_frame(data)
            if isinstance(frame, Heads | Chain | Bodies):
                self._asked_at = None
            elif isinstance(frame, State):
                self._send_credentials(frame)
            self.send(await self.exchange.receive(frame))
        except Malformed as error:
            self.exchange.refused[DAMAGED_FRAME] += 1
            if asked_at:  # it may have been the answer, and only a new link asks again
                raise ConnectionBroken(f"The other machine sent a damaged frame. {error}") from error
        else:
            self._on_frame(self, frame)
