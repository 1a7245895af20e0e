"""The items behind checkpoints. They point at sessions in the log, and store only summaries and edits."""

from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from crdt.items import ITEM

CHECKPOINT = ITEM + "checkpoint"
SAVED = ITEM + "saved"
TEMPLATE = ITEM + "template"

# Prefixes of fields that are named PREFIX/MEMBER.
LINK = "link"
DROP = "drop"
REWRITE = "rewrite"
STEP = "step"

HISTORY = "history"  # the checkpoint that a backfill fills
T = TypeVar("T")


class CheckpointFields(Struct):
    name: str  # without its ancestors'
    parent: bytes = b""
    stage: str = ""  # when its name does not tell
    deleted: bool = False


class SavedFields(Struct):
    """How a session is saved. The item's subject is attached to the session, so it is forgotten with it."""

    session: bytes
    checkpoint: bytes = b""  # empty once it is taken out
    skip: bool = False
    chosen: bool = False  # someone asked for this save
    summary: str = ""  # a field and not the item's text, since two summaries must not be merged word by word


class TemplateFields(Struct):
    name: str
    stages: list[str]


class Rewrite(Struct, omit_defaults=True):
    prompt: str | None = None
    reply: str | None = None


class CurationStep(Struct):
    """One edit to a saved session, with the fields as they were before it."""

    time: int
    what: str
    before: dict[str, Any]


def parsed(value: object, shape: type[T]) -> T | None:
    """Return a stored value in the given shape, or None if it does not fit."""
    with suppress(msgspec.ValidationError):
        return msgspec.convert(value, shape)
    return None


def members(fields: dict[str, Any], prefix: str, shape: type[T]) -> dict[str, T]:
    """Return the values of the fields named `prefix`/MEMBER, by member. Unreadable and false ones are left out."""
    values = {}
    for name, stored in fields.items():
        start, _, member = name.partition("/")
        if start == prefix and (value := parsed(stored, shape)):
            values[member] = value
    return values
