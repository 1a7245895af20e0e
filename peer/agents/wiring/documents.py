"""A configuration file being edited. Every edit is read back, and refused unless it did just what was asked."""

import copy
import json
from difflib import SequenceMatcher
from importlib import import_module
from typing import Any, Protocol, cast

Keys = tuple[str | int, ...]
_SYNTAXES = {".toml": "toml_syntax", ".yaml": "yaml_syntax", ".yml": "yaml_syntax"}


class Unusable(Exception):
    """A file that is to be left alone."""


class Syntax(Protocol):
    """Each raises ValueError on text that it cannot parse. The parent of the last key exists."""

    def load(self, text: str) -> Any: ...
    def put(self, text: str, keys: Keys, value: Any) -> str: ...
    def drop(self, text: str, keys: Keys) -> str: ...


def found_at(value: Any, keys: Keys) -> Any:
    for key in keys:
        if isinstance(value, list) and isinstance(key, int):
            value = value[key] if key < len(value) else None
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value


def assign(root: Any, keys: Keys, value: Any) -> None:
    """Set a key or an index. The index after a list's end appends."""
    parent = found_at(root, keys[:-1])
    if isinstance(parent, list) and keys[-1] == len(parent):
        parent.append(value)
    else:
        parent[keys[-1]] = value


def with_comments_kept(before: str, after: str) -> str:
    """Libraries count a `#` comment as part of the value above it, and so drop it with that value."""
    old, new, lines = before.splitlines(keepends=True), after.splitlines(keepends=True), []
    for action, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        lines += new[new_start:new_end]
        if action != "equal":
            lines += [line for line in old[start:end] if line.lstrip().startswith("#") and line not in new]
    return "".join(lines)


class Document:
    def __init__(self, suffix: str, text: str, original: str | None = None) -> None:
        """`original` is the text from before Peer first changed the file, if it did. Lines end in a line feed."""
        self.suffix, self.text, self.original = suffix, text, original
        self._values: dict[str, Any] = {}

    @property
    def syntax(self) -> Syntax:
        return cast(Syntax, import_module(f"peer.agents.wiring.{_SYNTAXES.get(self.suffix, 'json_syntax')}"))

    def value_of(self, text: str) -> Any:
        if text not in self._values:
            try:
                self._values[text] = self.syntax.load(text)
            except (ValueError, RecursionError) as error:
                raise Unusable(f"it cannot be parsed: {' '.join(str(error).split())[:200]}") from error
        return self._values[text]

    def get(self, keys: Keys) -> Any:
        return found_at(self.value_of(self.text), keys)

    def had(self, keys: Keys) -> bool:
        try:
            return found_at(self.value_of(self.original or ""), keys) is not None
        except Unusable:
            return False

    def put(self, keys: Keys, value: Any) -> None:
        if self.get(keys) == value:
            return
        while len(keys) > 1 and self.get(keys[:-1]) is None:
            keys, value = keys[:-1], [value] if isinstance(keys[-1], int) else {keys[-1]: value}
        wanted = copy.deepcopy(self.get(()))
        if wanted is None:
            wanted = [] if isinstance(keys[0], int) else {}
        if not isinstance(found_at(wanted, keys[:-1]), list if isinstance(keys[-1], int) else dict):
            raise Unusable(f"`{'.'.join(map(str, keys[:-1])) or 'its top level'}` has an unexpected type")
        assign(wanted, keys, value)
        self._accept(self.syntax.put(self.text, keys, value), wanted)

    def drop(self, keys: Keys, *, prune: bool = True) -> None:
        """Remove a value, and with `prune` the tables and lists that were made to hold it."""
        if self.get(keys) is None:
            return
        while prune and len(keys) > 1 and len(self.get(keys[:-1])) == 1 and not self.had(keys[:-1]):
            keys = keys[:-1]
        wanted = copy.deepcopy(self.get(()))
        del found_at(wanted, keys[:-1])[keys[-1]]
        text = self.syntax.drop(self.text, keys)
        self._accept("" if prune and text.strip() in ("{}", "[]") and not self.original else text, wanted)

    def replace(self, content: Any, *, mark: str) -> None:
        text = _as_text(content)
        if self.text and not self._is_own(text, mark):
            raise Unusable("it was not written by Peer")
        self.text = text

    def discard(self, content: Any, *, mark: str) -> None:
        if self._is_own(_as_text(content), mark):
            self.text = ""

    def _is_own(self, text: str, mark: str) -> bool:
        return self.text == text or mark in self.text or (self.original == "" and mark not in text)

    def _accept(self, text: str, wanted: Any) -> None:
        if repr(_sorted(self.value_of(text) or None)) != repr(_sorted(wanted or None)):
            raise Unusable("it cannot be edited without changing other settings")
        self.text = text


def _sorted(value: Any) -> Any:
    """Make values comparable by their text, since NaN equals nothing."""
    if isinstance(value, dict):
        return sorted(((str(key), _sorted(member)) for key, member in value.items()), key=lambda pair: pair[0])
    return [_sorted(member) for member in value] if isinstance(value, list) else value


def _as_text(content: Any) -> str:
    return content if isinstance(content, str) else json.dumps(content, indent=2, ensure_ascii=False) + "\n"
