"""What a file holds: its text and its secrets. Files are read a block at a time, on the caller's thread."""

import codecs
import hashlib
import mimetypes
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, NamedTuple

from crdt.errors import PeerError
from crdt.secrets import Fingerprint, found_in
from peer.api.caller_files import BLOCK
from peer.capture.redaction import MARKER, Redactor

CONTEXT = 32 << 10  # on each side of a block, and longer than any secret
MAX_TEXT = 1_000_000  # characters
MAX_TEXT_BYTES = 4 * MAX_TEXT
PDF_SECONDS = 120
FORGOTTEN = "forgotten"
COLOURS = re.compile(rb"\x1b\[[0-9;]{0,40}[A-Za-z]")
PDF = "application/pdf"

File = IO[bytes]


class Secret(NamedTuple):
    start: int
    end: int
    label: str


class Content(NamedTuple):
    """A file as it is to be stored."""

    file: File
    size: int
    sha256: bytes
    media_type: str
    plain: bool
    redacted: int
    remark: str
    text: str


class HoldsSecret(PeerError):
    def __init__(self, name: str, label: str) -> None:
        way = " To send it to every machine of the space, add --verbatim." * (label != FORGOTTEN)
        super().__init__(
            f"{name} was not attached: it holds a secret ({label}) that cannot be taken out of such a file.",
            hint=f"Remove the secret first.{way}",
        )


def size_of(file: File) -> int:
    file.flush()
    return os.fstat(file.fileno()).st_size


def blocks(file: File, start: int = 0, end: int | None = None, size: int = BLOCK) -> Iterator[bytes]:
    end = size_of(file) if end is None else end
    return (os.pread(file.fileno(), min(size, end - at), at) for at in range(start, end, size))


def sha256_of(file: File) -> bytes:
    total = hashlib.sha256()
    for block in blocks(file):
        total.update(block)
    return total.digest()


@dataclass
class Examiner:
    """Without a redactor it looks for forgotten secrets alone."""

    fingerprints: Sequence[Fingerprint]
    redactor: Redactor | None
    scratch: Callable[[], File]

    def secrets(self, file: File) -> Iterator[Secret]:
        """Yield them in order. They may overlap."""
        for at in range(0, size_of(file), BLOCK) if self.redactor or self.fingerprints else ():
            first = max(at - CONTEXT, 0)
            window = os.pread(file.fileno(), at + BLOCK + CONTEXT - first, first)
            found = [(start, end, FORGOTTEN) for start, end in found_in(window, self.fingerprints)]
            if self.redactor:
                blanked = COLOURS.sub(lambda code: b" " * len(code[0]), window)  # a code would hide a word's start
                found += [secret for one in dict.fromkeys([window, blanked]) for secret in self.redactor.secrets(one)]
            for start, end, label in sorted(found, key=lambda one: one[0]):
                if at <= first + start < at + BLOCK:
                    yield Secret(first + start, first + end, label)

    def without_secrets(self, file: File, limit: int | None = None) -> tuple[File, int]:
        """Return a file, or a copy in which markers stand for its secrets, and how many they were."""
        copy, done, count = self.scratch(), 0, 0
        for start, end, label in self.secrets(file):
            if limit and start > limit:
                break
            if start >= done:
                copy.writelines(blocks(file, done, start))
                copy.write(MARKER % label.encode())
                count += 1
            done = max(done, end)
        if count:
            copy.writelines(blocks(file, done))
        return copy if count else file, count

    def extracted(self, file: File) -> tuple[File | None, str, str]:
        """Return a file's text as UTF-8, which may be the file itself; its media type if that shows; and a remark."""
        head = next(blocks(file), b"")
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            text = self.scratch()
            text.writelines(part.encode() for part in codecs.iterdecode(blocks(file), "utf-16", "replace"))
            return text, "text/plain", ""
        if head.lstrip().startswith(b"%PDF-"):
            text = self.scratch()
            return text, PDF, "" if _read_pdf(file, text) else "The PDF is damaged, locked or too complex to read."
        if any(b"\0" in block for block in blocks(file)):
            return None, "application/octet-stream", ""
        return file, "text/plain", ""


def _read_pdf(file: File, text: File) -> bool:
    file.seek(0)
    command = [sys.executable, "-P", "-m", "peer.assets.pdf"]
    with suppress(subprocess.SubprocessError):
        subprocess.run(command, stdin=file, stdout=text, stderr=subprocess.DEVNULL, timeout=PDF_SECONDS, check=True)
        return True
    return False


def examine(file: File, name: str, examiner: Examiner, *, verbatim: bool) -> Content:
    """Secrets are replaced in a text file, and any other file that shows one is refused.

    `verbatim` leaves them in the bytes, unless they were forgotten. The searchable text never has them.
    """
    of_bytes = Examiner(examiner.fingerprints, None, examiner.scratch) if verbatim else examiner
    text, shown_type, remark = examiner.extracted(file)
    plain, redacted = text is file, 0
    if plain and not verbatim:
        file, redacted = examiner.without_secrets(file)
        text = file
    else:
        for one in {text or file, file}:
            if secret := next(of_bytes.secrets(one), None):
                raise HoldsSecret(name, secret.label)
        if text and verbatim:
            text, _ = examiner.without_secrets(text, limit=MAX_TEXT_BYTES)
    head = next(blocks(text, size=MAX_TEXT_BYTES), b"") if text else b""
    words = "\n".join(COLOURS.sub(b"", head).decode("utf-8-sig", "replace").splitlines())
    if len(words) > MAX_TEXT or len(head) == MAX_TEXT_BYTES:
        remark = f"Only its first {MAX_TEXT:,} characters are searchable."
    words = words[:MAX_TEXT].strip()
    if examiner.redactor and b"\x1b" in head:
        words = examiner.redactor.redact(words)
    media_type = PDF if shown_type == PDF else mimetypes.guess_type(name)[0] or shown_type
    remark = remark or "It has no text that Peer can read." * (not words)
    return Content(file, size_of(file), sha256_of(file), media_type, plain, redacted, remark, words)
