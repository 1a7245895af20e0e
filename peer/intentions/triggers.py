"""How an intention is worded, and when it is due."""

import re
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from crdt.items import ITEM
from index.words import stems

INTENTION = ITEM + "intention"
ACTIVE, FIRED, CANCELLED = "active", "fired", "cancelled"
SHARE_OF_WORDS = 0.3
MAX_WORDING = 500
_WORDING = re.compile(r"(?:please )?(?:remember|remind me) to (.+),? (?:when|whenever|next time) (.+?)[.!]*", re.I)


class Trigger(Struct):
    when: str = ""
    due: int = 0
    state: str = ACTIVE

    def is_met(self, words: set[str], now: int) -> bool:
        """`words` are the stems of what was just said."""
        awaited = set(stems(self.when)) if words else set()
        spoken = bool(awaited) and len(awaited & words) >= SHARE_OF_WORDS * len(awaited)
        return self.state == ACTIVE and (spoken or 0 < self.due <= now)


def trigger_of(fields: dict[str, Any]) -> Trigger:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(fields, Trigger)
    return Trigger(state=CANCELLED)


def action_and_trigger(text: str) -> tuple[str, str] | None:
    """Read "remember to X when Y"."""
    found = _WORDING.fullmatch(" ".join(text.split())) if len(text) <= MAX_WORDING else None
    return (found[1].rstrip(","), found[2]) if found else None
