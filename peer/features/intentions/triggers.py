"""How an intention is worded, and when it is due."""

import re
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from crdt.items import ITEM
from index.core.tokenizer import stems

INTENTION = ITEM + "intention"
ACTIVE = "active"
FIRED = "fired"
CANCELLED = "cancelled"
SHARE_OF_WORDS = 0.3  # of a trigger's words that a prompt must have
MAX_WORDING = 500
_WORDING = re.compile(r"(?:please )?(?:remember|remind me) to (.+),? (?:when|whenever|next time) (.+?)[.!]*", re.I)


class Trigger(Struct):
    when: str = ""
    due: int = 0
    state: str = ACTIVE

    def is_met(self, words: set[str], now: int) -> bool:
        """Say whether the intention fires now. `words` are the stems of the prompt."""
        awaited = set(stems(self.when)) if words else set()
        spoken = bool(awaited) and len(awaited & words) >= SHARE_OF_WORDS * len(awaited)
        return self.state == ACTIVE and (spoken or 0 < self.due <= now)


def trigger_of(fields: dict[str, Any]) -> Trigger:
    """Return an intention's trigger. One that cannot be read counts as cancelled."""
    with suppress(msgspec.ValidationError):
        return msgspec.convert(fields, Trigger)
    return Trigger(state=CANCELLED)


def action_and_trigger(text: str) -> tuple[str, str] | None:
    """Return X and Y if the text reads "remember to X when Y"."""
    if len(text) > MAX_WORDING:
        return None
    match = _WORDING.fullmatch(" ".join(text.split()))
    return (match[1].rstrip(","), match[2]) if match else None
