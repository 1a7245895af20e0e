"""Finding a file's text and its secrets. Files are read a block at a time, on the caller's thread."""

import codecs
import mimetypes
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from io import BufferedRandom
from typing import NamedTuple

from crdt.errors import PeerError
from crdt.secrets import Fingerprint, found_in
from peer.memory.queries.assets import sha256_of
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.redaction.evidence import Evidence
from peer.memory.redaction.redactor import MARKER, Redactor
from peer.runtime.caller_files import BLOCK

CONTEXT = 32 << 10  # bytes read on each side of a block; longer than any secret
MAX_TEXT = 1_000_000  # characters
MAX_TEXT_BYTES = 4 * MAX_TEXT
PDF_SECONDS = 120
FORGOTTEN = "forgotten"  # the label of a forgotten secret
COLOUR_CODE = re.compile(rb"\x1b\[[0-9;]{0,40}[A-Za-z]")
SHORTEST_TEXT = 20  # bytes of ASCII in a row
TEXT_RUN = re.compile(rb"[\t\n\r -~]{%d,}" % SHORTEST_TEXT)
PDF = "application/pdf"


class SecretSpan(NamedTuple):
    start: int
    end: int
    label: str


class ExtractedText(NamedTuple):
    file: BufferedRandom | None  # in UTF-8; for plain text it is the original file
    media_type: str  # as far as the bytes show it
    remark: str = ""  # why the text could not be read


class ExaminedFile(NamedTuple):
    """A file as it is to be stored. The other fields are those of `Asset`."""

    file: BufferedRandom
    size: int
    sha256: bytes
    media_type: str
    plain: bool
    redacted: int
    remark: str
    text: str


class HoldsSecret(PeerError):
    def __init__(self, name: str, label: str) -> None:
        hint = "Remove the secret first."
        if label != FORGOTTEN:
            hint += " To send it to every machine of the space, add --verbatim."
        cause = f"{name} was not attached: it holds a secret ({label}) that cannot be taken out of such a file."
        super().__init__(cause, hint=hint)


def size_of(file: BufferedRandom) -> int:
    file.flush()
    return os.fstat(file.fileno()).st_size


def blocks(file: BufferedRandom, start: int = 0, end: int | None = None, size: int = BLOCK) -> Iterator[bytes]:
    end = size_of(file) if end is None else end
    return (os.pread(file.fileno(), min(size, end - offset), offset) for offset in range(start, end, size))


@dataclass
class Examiner:
    """Finds secrets and text in files. Without a redactor it looks only for forgotten secrets."""

    fingerprints: Sequence[Fingerprint]
    redactor: Redactor | None
    new_file: Callable[[], BufferedRandom]  # makes a scratch file
    evidence: Evidence = Evidence.NONE  # from the file's name

    def secrets(self, file: BufferedRandom) -> Iterator[SecretSpan]:
        """Yield a file's secrets in order. They may overlap."""
        if not (self.redactor or self.fingerprints):
            return
        for block_start in range(0, size_of(file), BLOCK):
            window_start = max(block_start - CONTEXT, 0)
            window = os.pread(file.fileno(), block_start + BLOCK + CONTEXT - window_start, window_start)
            for start, end, label in self._secrets_in(window):
                if block_start <= window_start + start < block_start + BLOCK:
                    yield SecretSpan(window_start + start, window_start + end, label)

    def _secrets_in(self, data: bytes) -> list[tuple[int, int, str]]:
        spans = [(start, end, FORGOTTEN) for start, end in found_in(data, self.fingerprints)]
        if self.redactor:
            spans += self.redactor.secrets(data, self.evidence)
            # A colour code just before a secret would hide that a word starts there.
            without_colours = COLOUR_CODE.sub(lambda code: b" " * len(code[0]), data)
            if without_colours != data:
                spans += self.redactor.secrets(without_colours, self.evidence)
        return sorted(spans, key=lambda span: span[0])

    def first_secret(self, file: BufferedRandom, text: BufferedRandom | None) -> SecretSpan | None:
        """Return a secret that is in a file's bytes or in the text that was extracted from them."""
        secret = next((span for span in self.secrets(file) if not _may_be_chance(file, span)), None)
        if not secret and text and text is not file:
            return next(self.secrets(text), None)
        return secret

    def without_secrets(self, file: BufferedRandom, limit: int | None = None) -> tuple[BufferedRandom, int]:
        """Return a copy with markers in place of the secrets, and their number. With none, return the file itself.

        Secrets that begin after `limit` bytes are left.
        """
        copy = self.new_file()
        copied_to = 0
        count = 0
        for start, end, label in self.secrets(file):
            if limit and start > limit:
                break
            if start >= copied_to:
                copy.writelines(blocks(file, copied_to, start))
                copy.write(MARKER % label.encode())
                count += 1
            copied_to = max(copied_to, end)
        if not count:
            return file, 0
        copy.writelines(blocks(file, copied_to))
        return copy, count

    def extract_text(self, file: BufferedRandom) -> ExtractedText:
        head = next(blocks(file), b"")
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            text = self.new_file()
            text.writelines(part.encode() for part in codecs.iterdecode(blocks(file), "utf-16", "replace"))
            return ExtractedText(text, "text/plain")
        if head.lstrip().startswith(b"%PDF-"):
            text = self.new_file()
            remark = "" if _read_pdf(file, text) else "The PDF is damaged, locked or too complex to read."
            return ExtractedText(text, PDF, remark)
        if any(b"\0" in block for block in blocks(file)):
            return ExtractedText(None, "application/octet-stream")
        return ExtractedText(file, "text/plain")


def _may_be_chance(file: BufferedRandom, secret: SecretSpan) -> bool:
    """Compressed bytes spell a short password now and then. A real secret lies in a longer run of text."""
    if secret.label == FORGOTTEN:
        return False
    start = max(secret.start - SHORTEST_TEXT, 0)
    around = os.pread(file.fileno(), secret.start - start + SHORTEST_TEXT, start)
    return not any(run.start() <= secret.start - start < run.end() for run in TEXT_RUN.finditer(around))


def _read_pdf(file: BufferedRandom, text: BufferedRandom) -> bool:
    """Write a PDF's text into another file, and say whether that went well."""
    file.seek(0)
    command = [sys.executable, "-P", "-m", "peer.features.assets.pdf"]
    with suppress(subprocess.SubprocessError):
        subprocess.run(command, stdin=file, stdout=text, stderr=subprocess.DEVNULL, timeout=PDF_SECONDS, check=True)
        return True
    return False


def examine(file: BufferedRandom, name: str, examiner: Examiner, *, verbatim: bool) -> ExaminedFile:
    """Prepare a file for storing. Secrets are replaced in a text file, and any other file that shows one is refused.

    `verbatim` leaves them in the bytes, unless they were forgotten. The searchable text never has them.
    """
    text, detected_type, remark = examiner.extract_text(file)
    plain = text is file
    redacted = 0
    if verbatim:
        _refuse_secrets(replace(examiner, redactor=None), name, file, text)
        if text:
            text, _ = examiner.without_secrets(text, limit=MAX_TEXT_BYTES)
    elif plain:
        file, redacted = examiner.without_secrets(file)
        text = file
    else:
        _refuse_secrets(examiner, name, file, text)
    searchable, is_partial = _searchable_text(text, examiner) if text else ("", False)
    if is_partial:
        remark = f"Only its first {MAX_TEXT:,} characters are searchable."
    if not (remark or searchable):
        remark = "It has no text that Peer can read."
    media_type = PDF if detected_type == PDF else mimetypes.guess_type(name)[0] or detected_type
    return ExaminedFile(file, size_of(file), sha256_of(file), media_type, plain, redacted, remark, searchable)


def _refuse_secrets(examiner: Examiner, name: str, file: BufferedRandom, text: BufferedRandom | None) -> None:
    if secret := examiner.first_secret(file, text):
        raise HoldsSecret(name, secret.label)


def _searchable_text(file: BufferedRandom, examiner: Examiner) -> tuple[str, bool]:
    """Return the start of a text without colour codes, and whether there is more of it."""
    head = next(blocks(file, size=MAX_TEXT_BYTES), b"")
    text = "\n".join(COLOUR_CODE.sub(b"", head).decode("utf-8-sig", "replace").splitlines())
    is_partial = len(text) > MAX_TEXT or len(head) == MAX_TEXT_BYTES
    text = text[:MAX_TEXT].strip()
    if examiner.redactor and b"\x1b" in head:  # taking out a code may have joined the two halves of a secret
        text = Cleaner(examiner.redactor, examiner.fingerprints)(text)
    return text, is_partial
