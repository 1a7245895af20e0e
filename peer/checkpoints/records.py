"""The items behind checkpoints. They point at sessions in the log, and hold none of their text."""

from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from crdt.items import ITEM

CHECKPOINT, SAVED, TEMPLATE = ITEM + "checkpoint", ITEM + "saved", ITEM + "template"
LINK, DROP, REWRITE, STEP = "link", "drop", "rewrite", "step"  # fields named PREFIX/MEMBER
HISTORY = "history"  # the checkpoint that a backfill fills
T = TypeVar("T")


class CheckpointFields(Struct):
    name: str  # without its ancestors'
    parent: bytes = b""
    stage: str = ""  # when its name does not tell
    deleted: bool = False


class SavedFields(Struct):
    """It lies under the subject attached to its session, so a session has only one, and is forgotten with it."""

    session: bytes
    checkpoint: bytes = b""  # empty once it is taken out
    skip: bool = False
    summary: str = ""  # a field and not the item's text, since two summaries must not be woven together


class TemplateFields(Struct):
    name: str
    stages: list[str]


class Rewrite(Struct, omit_defaults=True):
    prompt: str | None = None
    reply: str | None = None


class Step(Struct):
    """One act of curation, with the fields as they were before it."""

    time: int
    what: str
    before: dict[str, Any]


def parsed(value: object, shape: type[T]) -> T | None:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(value, shape)
    return None


def members(fields: dict[str, Any], prefix: str, shape: type[T]) -> dict[str, T]:
    found = ((name.partition("/"), value) for name, value in fields.items())
    return {key: one for (start, _, key), value in found if start == prefix and (one := parsed(value, shape))}
