"""Helpers that the editors of JSON, TOML and YAML share."""

from difflib import SequenceMatcher
from typing import Any

Keys = tuple[str | int, ...]  # the path to a value: the keys of tables and the indexes of lists


def value_at(value: Any, keys: Keys) -> Any:
    """Return the value at a key path, or None if there is none."""
    for key in keys:
        if isinstance(value, list) and isinstance(key, int):
            value = value[key] if key < len(value) else None
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value


def assign(root: Any, keys: Keys, value: Any) -> None:
    """Set a key or an index. The index after a list's end appends."""
    parent = value_at(root, keys[:-1])
    if isinstance(parent, list) and keys[-1] == len(parent):
        parent.append(value)
    else:
        parent[keys[-1]] = value


def with_comments_kept(before: str, after: str) -> str:
    """Put back the `#` comments that an edit lost. Libraries drop a comment together with the value above it."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    lines = []
    for action, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        lines += new[new_start:new_end]
        if action != "equal":
            lines += [line for line in old[start:end] if line.lstrip().startswith("#") and line not in new]
    return "".join(lines)
