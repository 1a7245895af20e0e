"""Lenient JSON decoding, and helpers for the times and texts that all agents' records have."""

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


def repaired_json(data: bytes) -> list[bytes]:
    """Return each JSON value in the bytes as strict JSON: no BOM, broken characters or raw control codes."""
    text = data.decode(errors="replace")
    values = []
    position = 0
    try:
        while (position := _GAP.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            value, position = _lenient.raw_decode(text, position)
            values.append(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError) as error:
        raise msgspec.DecodeError("not JSON") from error
    return values


def parse(data: bytes | str | msgspec.Raw, shape: type[T] | Any = Any) -> T | Any:
    """Decode one JSON value into a shape, repairing it if needed. Raise one of `UNREADABLE` if that fails."""
    if isinstance(data, str):
        data = data.encode(errors="replace")
    decode = decoder(cast(Hashable, shape))
    try:
        return decode(data)
    except msgspec.ValidationError:
        raise
    except UNREADABLE:
        return decode(b"".join(repaired_json(bytes(data))[:1]))


def milliseconds(value: object) -> int:
    """Convert ISO 8601 (local if it has no zone) or Unix time in any unit to Unix milliseconds, or else 0."""
    try:
        if isinstance(value, str):
            if not value.isdigit():
                time = round(datetime.fromisoformat(value).timestamp() * 1000)
                return time if 0 < time < LATEST_MS else 0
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


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def text_of(content: object) -> str:
    """Return the text of a string, a block or a list of blocks, and leave out media."""
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("content"))
    return ""


def split_tags(text: str, tags: Collection[str]) -> tuple[str, dict[str, str]]:
    """Remove elements with these tags from both ends of a message. Return the rest, and each element's text by tag.

    Agents add such elements to what the person typed. A tag that the message only mentions stays, since it is not a
    whole element at the start or on the last lines.
    """
    elements: dict[str, str] = {}
    if "<" not in text:
        return text, elements
    start, end = 0, len(text.rstrip())
    while (opening := _OPENING.match(text, start)) and (tag := opening[1]) in tags:
        closed_at = text.find(f"</{tag}>", opening.end())
        if closed_at < 0:
            break
        elements[tag] = text[opening.end() : closed_at]
        start = closed_at + len(f"</{tag}>")
    while (closing := _CLOSING.search(text, max(start, end - 64), end)) and (tag := closing[1]) in tags:
        opened_at = text.rfind(f"\n<{tag}>", start, end)
        if opened_at < 0:
            break
        elements[tag] = text[opened_at + len(f"\n<{tag}>") : closing.start()]
        end = opened_at
        while end > start and text[end - 1].isspace():
            end -= 1
    return (text[start:end].strip() if elements else text), elements
