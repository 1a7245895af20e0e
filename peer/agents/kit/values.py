"""JSON as agents really write it, and the values that recur in it."""

import json
import re
from collections.abc import Callable, Collection, Hashable
from datetime import datetime
from functools import cache
from typing import Any, TypeVar, cast

import msgspec

T = TypeVar("T")
UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
LATEST_MS = 1 << 43  # the year 2248
_lenient = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_GAP = re.compile(r"[\s\0\ufeff]*")
_OPENING = re.compile(r"\s*<([\w-]+)(?:\s[^<>]*)?>")
_CLOSING = re.compile(r"</([\w-]+)>$")


@cache
def decoder(shape: Any) -> Callable[[bytes | msgspec.Raw], Any]:
    return msgspec.json.Decoder(shape, strict=False).decode


def mended(data: bytes) -> list[bytes]:
    """Return each JSON value in the bytes as strict JSON: no BOM, broken characters or raw control codes."""
    text, values, position = data.decode(errors="replace"), [], 0
    try:
        while (position := _GAP.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            value, position = _lenient.raw_decode(text, position)
            values.append(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError) as error:
        raise msgspec.DecodeError("not JSON") from error
    return values


def parse(data: bytes | str | msgspec.Raw, shape: type[T] | Any = Any) -> T | Any:
    """Decode one JSON value into a shape. Raises one of `UNREADABLE`, which containers catch and count."""
    if isinstance(data, str):
        data = data.encode(errors="replace")
    decode = decoder(cast(Hashable, shape))
    try:
        return decode(data)
    except msgspec.ValidationError:
        raise
    except UNREADABLE:
        return decode(b"".join(mended(bytes(data))[:1]))


def milliseconds(value: object) -> int:
    """Read ISO 8601 (local when it has no zone), or Unix time in any unit. Anything else is 0."""
    try:
        if isinstance(value, str):
            if not value.isdigit():
                moment = round(datetime.fromisoformat(value).timestamp() * 1000)
                return moment if 0 < moment < LATEST_MS else 0
            value = float(value)
        if not isinstance(value, int | float) or not 0 < value < 1e20:
            return 0
    except (ValueError, OverflowError, OSError):
        return 0
    if value < 1e11:
        value *= 1000
    while value > 1e14:
        value /= 1000
    return round(value) if value < LATEST_MS else 0


def text_of(content: object) -> str:
    """Return the text of a string, a block or a list of blocks, and leave out media."""
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("content"))
    return ""


def peel(text: str, tags: Collection[str]) -> tuple[str, dict[str, str]]:
    """Take an agent's own elements off both ends of a message. Return the rest, and what each element held.

    A tag that the message only mentions stays, since it is not a whole element at the start or on the last lines.
    """
    held: dict[str, str] = {}
    if "<" not in text:
        return text, held
    start, end = 0, len(text.rstrip())
    while (opening := _OPENING.match(text, start)) and (tag := opening[1]) in tags:
        if (closed := text.find(f"</{tag}>", opening.end())) < 0:
            break
        held[tag], start = text[opening.end() : closed], closed + len(tag) + 3
    while (closing := _CLOSING.search(text, max(start, end - 64), end)) and (tag := closing[1]) in tags:
        if (opened := text.rfind(f"\n<{tag}>", start, end)) < 0:
            break
        held[tag], end = text[opened + len(tag) + 3 : closing.start()], opened
        while end > start and text[end - 1].isspace():
            end -= 1
    return (text[start:end].strip() if held else text), held
