"""Taking output from a `peer run`, `read`, `grep` or `digest` process. This side runs and opens nothing for it."""

import asyncio
import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct

from crdt.errors import PeerError
from crdt.log import wall_ms
from crdt.secrets import Fingerprint, found_in, masked_text
from crdt.sessions import session_subject
from peer import home
from peer.api.call import Call, speaker_of
from peer.api.exchange import answer_on, request_on
from peer.api.untrusted import inert
from peer.capture.places import place_of
from peer.capture.service import Capture
from peer.capture.settings import CaptureSettings
from peer.machine import Machine, Service
from peer.router.settings import Depth, RouterSettings
from peer.router.tallies import Tally, total
from peer.tokens import tokens_in

if TYPE_CHECKING:
    from peer.router.output import Output
    from peer.router.shelf import Raw, Shelf

logger = logging.getLogger(__name__)

TALLIES = "router tallies"
DAY_MS = 86_400_000
SWEEP_SECONDS, SWEEP_BYTES = 3600, 64 << 20
MAX_READS = 2000


class Routed(Struct):
    pointer: str | None  # None when the text is the output itself
    text: str
    kind: str
    raw_tokens: int
    shown_tokens: int


class Key(NamedTuple):
    """What a tally is of."""

    day: str  # since 1970
    name: str  # TOOL/KIND
    depth: str


class Router(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        machine.streams["route"] = self._serve
        self._shelving = asyncio.Lock()  # so that nothing is stored behind the back of a purge
        self._counting = asyncio.Lock()
        self._reads: dict[tuple[bytes, str], str] = {}  # the last pointer, by session and path
        self._unswept = 0

    @cached_property
    def shelf(self) -> "Shelf":
        from peer.router.shelf import Shelf

        return Shelf(self.machine.folder / home.ROUTER)

    async def run(self) -> None:
        while True:
            await self._sweep()
            await asyncio.sleep(SWEEP_SECONDS)

    async def purge(self) -> None:
        if not (self.machine.folder / home.ROUTER).exists():
            return
        async with self._shelving:
            replica, sessions = self.machine.replica, set[bytes]()
            fingerprints = list(replica.fingerprints)

            def is_suspect(raw: "Raw") -> object:
                """Output that names no session may be of the very session or project that was forgotten."""
                sessions.add(raw.session)
                return not raw.session or found_in(f"{raw.path}\n{raw.text}".encode(), fingerprints)

            await asyncio.to_thread(self.shelf.discard, is_suspect)
            if forgotten := {one for one in sessions if one and replica.generation(one) is None}:
                await asyncio.to_thread(self.shelf.discard, lambda raw: raw.session in forgotten)

    async def route(self, call: Call, output: "Output", depth: Depth | None = None) -> Routed:
        """Digest an output and keep it. Raises where it must not or cannot be kept."""
        machine, speaker = self.machine, call.speaker
        session = session_subject(speaker.agent, speaker.session) if speaker.session else b""
        folders = [call.cwd, output.label.rpartition("/")[0] if output.tool == "read" else ""]
        if any(machine.service(Capture).excludes(place_of(folder)) for folder in folders if folder):
            raise PeerError("This project is excluded from capture, so its output is not kept.")
        if session and machine.replica.generation(session) is None:
            raise PeerError("This session is forgotten, so its output is not kept.")
        async with self._shelving:
            fingerprints = list(machine.replica.fingerprints)
            routed, key = await asyncio.to_thread(self._route, output, depth, session, fingerprints)
        if self._unswept > SWEEP_BYTES:
            machine.spawn(self._sweep())
        await self.count(key, Tally.of_call(routed.raw_tokens, routed.shown_tokens if routed.pointer else None))
        return routed

    def _route(
        self, output: "Output", depth: Depth | None, session: bytes, fingerprints: list[Fingerprint]
    ) -> tuple[Routed, str]:
        from peer.capture.redaction import redactor_for
        from peer.router.digests import digest_of
        from peer.router.shelf import Raw

        redactor = redactor_for(self.machine.settings(CaptureSettings).redact)
        text = redactor.redacted(masked_text(output.text, fingerprints), keep_lines=True)[0]
        path = masked_text(output.label, fingerprints) if output.tool == "read" else ""
        earlier = self.shelf.read(self._reads[session, path]) if (session, path) in self._reads else None
        pointer, cleaned = (
            self.shelf.new_pointer(),
            replace(output, text=text, earlier=earlier.text if earlier else None),
        )
        digest = digest_of(cleaned, self.machine.settings(RouterSettings), depth, pointer)
        key, raw_tokens = f"{wall_ms() // DAY_MS} {output.tool}/{digest.kind} {digest.depth}", tokens_in(output.text)
        if digest.text is None:
            return Routed(None, output.text, digest.kind, raw_tokens, raw_tokens), key
        self.shelf.put(pointer, Raw(".md" if output.tool == "digest" else path, text, key, session))
        self._unswept += len(text)
        if path:
            self._reads[session, path] = pointer
            if len(self._reads) > MAX_READS:
                del self._reads[next(iter(self._reads))]
        return Routed(pointer, inert(digest.text), digest.kind, raw_tokens, tokens_in(digest.text)), key

    async def count(self, key: str, more: Tally) -> None:
        async with self._counting:
            before = self.machine.store.local(TALLIES, key, Tally) or Tally()
            await self.machine.log.append(local={(TALLIES, key): total([before, more])})

    def tallies(self, since_ms: int = 0) -> Iterator[tuple[Key, Tally]]:
        found = ((Key(*key.split()), tally) for key, tally in self.machine.store.locals(TALLIES, Tally).items())
        return ((key, tally) for key, tally in found if int(key.day) >= since_ms // DAY_MS)

    def savings(self, since_ms: int = 0) -> Tally:
        """Return this machine's totals, from the start of a day (UTC) on."""
        return total(tally for _, tally in self.tallies(since_ms))

    async def _sweep(self) -> None:
        if (self.machine.folder / home.ROUTER).exists():
            async with self._shelving:
                self._unswept = 0
                await asyncio.to_thread(self.shelf.expire)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        caller, depth, fields = await request_on(reader)
        call = Call(self.machine, cwd=caller["cwd"], speaker=speaker_of(caller["environment"]))
        answer: dict[str, Any] = {}  # without a pointer, the caller prints all that it has
        try:
            routed = await self.route(call, await asyncio.to_thread(_output_of, **fields), depth)
            if routed.pointer:
                answer = {name: getattr(routed, name) for name in routed.__struct_fields__}
        except (PeerError, OSError) as error:
            logger.info("An output was not kept: %s", error)
        await answer_on(writer, answer)


def _output_of(stdout: bytes, stderr: bytes, label: bytes, **fields: Any) -> "Output":
    from peer.router.output import Output, plain

    out, errors, name = (data.decode("utf-8-sig", errors="replace") for data in (stdout, stderr, label))
    out, errors = plain(out) if fields["tool"] == "run" else out.replace("\r\n", "\n"), plain(errors)
    out += "\n" * bool(errors and out and not out.endswith("\n"))
    return Output(label=name, text=out + errors, stderr_at=out.count("\n") if errors else None, **fields)
