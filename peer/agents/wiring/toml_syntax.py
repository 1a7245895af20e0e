"""Edits TOML, and keeps its comments and order."""

import tomllib
from typing import Any

import tomlkit

from peer.agents.wiring.editing import Keys, assign, value_at, with_comments_kept


def load(text: str) -> Any:
    return tomllib.loads(text)


def put(text: str, keys: Keys, value: Any) -> str:
    document = tomlkit.parse(text)
    assign(document, keys, value)
    return with_comments_kept(text, tomlkit.dumps(document))


def drop(text: str, keys: Keys) -> str:
    document = tomlkit.parse(text)
    del value_at(document, keys[:-1])[keys[-1]]
    return with_comments_kept(text, tomlkit.dumps(document))
