"""Reading other tools' files. What cannot be read is counted in the report, and the import goes on."""

import tomllib
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast

import msgspec

from peer.agents.kit.lines import MAX_LINE
from peer.agents.kit.values import UNREADABLE, decoder, parse, repaired_json
from peer.features.importing.report import Report

MAX_TEXT_FILE = 64 << 20
T = TypeVar("T")


@contextmanager
def unreadable_skipped(report: Report) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        report.skip(f"unreadable file: {error.strerror}")


def lines_in(file: BinaryIO, report: Report) -> Iterator[tuple[int, bytes]]:
    """Yield each line that is not blank, with its offset."""
    offset = 0
    while line := file.readline(MAX_LINE):
        if len(line) == MAX_LINE and not line.endswith(b"\n"):
            while (rest := file.readline(MAX_LINE)) and not rest.endswith(b"\n"):
                pass
            report.skip(f"line over {MAX_LINE >> 20} MiB")
        else:
            for part in line.split(b"\r"):
                if part.strip(b" \t\n\xef\xbb\xbf\x1a\0"):
                    yield offset, part
                offset += len(part) + 1
        offset = file.tell()


def decoded(line: bytes, shape: type[T] | Any, report: Report) -> T | Any | None:
    """Return the record on a line of JSON, repairing the line if necessary, or None if it cannot be read."""
    try:
        with suppress(*UNREADABLE):
            return decoder(cast(Hashable, shape))(line)
        first, *others = repaired_json(line) or [b""]
        if others:
            report.skip("further record on one line", len(others))
        return parse(first, shape)
    except msgspec.ValidationError:
        report.skip("record of an unexpected shape")
    except UNREADABLE:
        report.skip("line that is not JSON")
    return None


def records_in(path: Path, shape: type[T], report: Report) -> Iterator[T]:
    if path.is_file():
        with unreadable_skipped(report), path.open("rb") as file:
            yield from filter(None, (decoded(line, shape, report) for _, line in lines_in(file, report)))


def text_in(path: Path, report: Report) -> str:
    """Return a file's text, or "". A link is not followed: in a cloned folder it could lead to any private file."""
    if path.is_symlink():
        report.skip("symbolic link")
    elif path.is_file():
        if path.stat().st_size <= MAX_TEXT_FILE:
            with unreadable_skipped(report):
                return path.read_text("utf-8-sig", "replace")
        else:
            report.skip(f"file over {MAX_TEXT_FILE >> 20} MiB")
    return ""


def toml_in(path: Path, shape: type[T], report: Report) -> T:
    try:
        return msgspec.convert(tomllib.loads(text_in(path, report)), shape)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError):
        report.skip(f"unreadable {path.name}")
        return shape()
