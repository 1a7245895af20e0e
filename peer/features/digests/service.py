"""Digesting and caching what a `peer run`, `read`, `grep` or `digest` process sends.

That process runs the command or opens the file. The background peer does neither.
"""

import asyncio
import logging
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct, structs

from crdt.clock import wall_ms
from crdt.errors import PeerError
from crdt.sessions import COMMAND, session_subject
from peer import wire
from peer.features.digests.output_cache import CachedOutput, OutputCache
from peer.features.digests.settings import Depth, DigestSettings
from peer.features.digests.state import OUTPUTS, TALLIES, CacheLock
from peer.features.digests.tallies import Tally, total
from peer.memory.capture_settings import is_excluded
from peer.memory.places import place_of
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.redaction.evidence import evidence_of, evidence_of_file
from peer.memory.writer import Writer
from peer.runtime.call import Call, speaker_of
from peer.runtime.machine import Machine, Service
from peer.runtime.tokens import tokens_in
from peer.runtime.untrusted import inert

if TYPE_CHECKING:
    from peer.features.digests.output import Output

logger = logging.getLogger(__name__)

DAY_MS = 86_400_000
SWEEP_SECONDS = 3600
SWEEP_BYTES = 64 << 20
MAX_SCRIPT_WORDS = 200
MAX_READS = 2000


class Digested(Struct):
    pointer: str | None  # None when the text is the output itself
    text: str
    kind: str
    raw_tokens: int
    shown_tokens: int


class TallyKey(NamedTuple):
    """What one tally counts: the calls of a day, for one kind of output at one depth."""

    day: str  # since 1970
    name: str  # TOOL/KIND
    depth: str


class Digests(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        machine.streams["route"] = self._serve
        self.cache = OutputCache(OUTPUTS.path(machine))
        self._cache_lock = machine.service(CacheLock).lock
        self._tally_lock = asyncio.Lock()
        self._last_reads: dict[tuple[bytes, str], str] = {}  # the last pointer, by session and path
        self._cached_since_sweep = 0  # characters

    async def run(self) -> None:
        while True:
            await self._sweep()
            await asyncio.sleep(SWEEP_SECONDS)

    async def on_forgotten(self) -> None:
        async with self._cache_lock:
            self._last_reads.clear()

    async def digest(self, call: Call, output: "Output", depth: Depth | None = None) -> Digested:
        """Digest an output and cache it. Raise if it must not or cannot be cached."""
        machine = self.machine
        speaker = call.speaker
        session = session_subject(speaker.agent, speaker.session) if speaker.session else b""
        folders = [call.cwd, output.label.rpartition("/")[0] if output.tool == "read" else ""]
        if any(is_excluded(machine, place_of(folder)) for folder in folders if folder):
            raise PeerError("This project is excluded from capture, so its output is not kept.")
        async with self._cache_lock:
            if session and Writer(machine).is_forgotten(session):
                raise PeerError("This session is forgotten, so its output is not kept.")
            clean = Cleaner.of(machine)
            result, key = await asyncio.to_thread(self._digest_and_cache, output, depth, session, call.cwd, clean)
        if self._cached_since_sweep > SWEEP_BYTES:
            machine.spawn(self._sweep())
        await self.count(key, Tally.of_call(result.raw_tokens, result.shown_tokens if result.pointer else None))
        return result

    def _digest_and_cache(
        self, output: "Output", depth: Depth | None, session: bytes, cwd: str, clean: Cleaner
    ) -> tuple[Digested, str]:
        """Return the result, and the key of the tally that counts it."""
        from peer.features.digests.digest import digest_of

        evidence = evidence_of(COMMAND, output.label) if output.tool == "run" else evidence_of_file(output.label)
        text = clean(output.text, evidence, keep_lines=True)
        path = output.label if output.tool == "read" else ""
        last_pointer = self._last_reads.get((session, path))
        earlier = self.cache.read(last_pointer) if last_pointer else None
        cleaned = replace(output, text=text, earlier=earlier.text if earlier else None)
        pointer = self.cache.new_pointer()
        digest = digest_of(cleaned, self.machine.settings(DigestSettings), depth, pointer)
        key = f"{wall_ms() // DAY_MS} {output.tool}/{digest.kind} {digest.depth}"
        raw_tokens = tokens_in(output.text)
        if digest.text is None:
            return Digested(None, output.text, digest.kind, raw_tokens, raw_tokens), key
        cached_path = ".md" if output.tool == "digest" else clean(path)
        self.cache.put(pointer, CachedOutput(cached_path, text, key, session, clean(_project_folder(output, cwd))))
        self._cached_since_sweep += len(text)
        if path:
            self._last_reads[session, path] = pointer
            if len(self._last_reads) > MAX_READS:
                del self._last_reads[next(iter(self._last_reads))]
        return Digested(pointer, inert(digest.text), digest.kind, raw_tokens, tokens_in(digest.text)), key

    async def count(self, key: str, more: Tally) -> None:
        async with self._tally_lock:
            before = TALLIES.get(self.machine, key) or Tally()
            await TALLIES.put(self.machine, key, total([before, more]))

    def tallies(self, since_ms: int = 0) -> Iterator[tuple[TallyKey, Tally]]:
        """Yield this machine's tallies, from the start of a day (UTC) on."""
        for stored_key, tally in TALLIES.all(self.machine).items():
            key = TallyKey(*stored_key.split())
            if int(key.day) >= since_ms // DAY_MS:
                yield key, tally

    def savings(self, since_ms: int = 0) -> Tally:
        """Return the sum of `tallies`."""
        return total(tally for _, tally in self.tallies(since_ms))

    async def _sweep(self) -> None:
        if self.cache.folder.exists():
            async with self._cache_lock:
                self._cached_since_sweep = 0
                await asyncio.to_thread(self.cache.expire)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        caller, depth, fields = await wire.receive(reader)
        call = Call(self.machine, cwd=caller["cwd"], speaker=speaker_of(caller["environment"]))
        answer: dict[str, Any] = {}  # without a pointer, the caller prints all that it has
        try:
            result = await self.digest(call, await asyncio.to_thread(_output_of, **fields), depth)
            if result.pointer:
                answer = structs.asdict(result)
        except (PeerError, OSError) as error:
            logger.info("An output was not kept: %s", error)
        await wire.send(writer, answer)


def _project_folder(output: "Output", cwd: str) -> str:
    """Return the top folder of the project that an output came from, or "" if it may quote another project."""
    if output.tool == "read":
        return place_of(str(Path(output.label).parent)).root
    if output.tool == "grep" or not cwd:  # a search does not say which folders it looked in
        return ""
    words = set(re.findall(r"""[^\s'"=;&|<>()]+""", output.label))
    if len(words) > MAX_SCRIPT_WORDS:
        return ""
    root = place_of(cwd).root
    for word in words:
        with suppress(OSError, ValueError, RuntimeError):
            path = Path(cwd, Path(word).expanduser())
            # The parent is the nearest folder for a file, and for a pattern such as `../shop/*.py`.
            folder = path if path.is_dir() else path.parent
            if folder.is_dir() and place_of(os.path.normpath(folder)).root != root:
                return ""
    return root


def _output_of(stdout: bytes, stderr: bytes, label: bytes, **fields: Any) -> "Output":
    from peer.features.digests.output import Output, without_escapes

    text, errors, name = (data.decode("utf-8-sig", errors="replace") for data in (stdout, stderr, label))
    text = without_escapes(text) if fields["tool"] == "run" else text.replace("\r\n", "\n")
    errors = without_escapes(errors)
    if errors and text and not text.endswith("\n"):
        text += "\n"
    return Output(label=name, text=text + errors, stderr_at=text.count("\n") if errors else None, **fields)
