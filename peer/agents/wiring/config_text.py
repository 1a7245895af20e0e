"""Edits the text of a configuration file. Each edit is parsed again, and refused if it changed anything else."""

import copy
import json
from typing import Any, Protocol

from peer.agents.wiring.editing import Keys, assign, value_at


class Unusable(Exception):
    """Raised when a file cannot be edited safely and must be left alone. The message says why."""


class Syntax(Protocol):
    """A module that edits one language.

    Its functions raise ValueError on text that they cannot parse. They may assume that the last key's parent exists.
    """

    def load(self, text: str) -> Any: ...
    def put(self, text: str, keys: Keys, value: Any) -> str: ...
    def drop(self, text: str, keys: Keys) -> str: ...


class ConfigText:
    """The text of a configuration file, whose lines end in a line feed. The suffix selects JSON, TOML or YAML."""

    def __init__(self, suffix: str, text: str, original: str | None = None) -> None:
        """`original` is the file's text from before Peer first changed it, or None if Peer never did."""
        self.suffix = suffix
        self.text = text
        self.original = original
        self._values: dict[str, Any] = {}

    @property
    def syntax(self) -> Syntax:
        # Imported late: hooks load this module, and the TOML and YAML libraries are slow to import.
        if self.suffix == ".toml":
            from peer.agents.wiring import toml_syntax

            return toml_syntax
        if self.suffix in (".yaml", ".yml"):
            from peer.agents.wiring import yaml_syntax

            return yaml_syntax
        from peer.agents.wiring import json_syntax

        return json_syntax

    def value_of(self, text: str) -> Any:
        if text not in self._values:
            try:
                self._values[text] = self.syntax.load(text)
            except (ValueError, RecursionError) as error:
                raise Unusable(f"it cannot be parsed: {' '.join(str(error).split())[:200]}") from error
        return self._values[text]

    def get(self, keys: Keys) -> Any:
        return value_at(self.value_of(self.text), keys)

    def had(self, keys: Keys) -> bool:
        """Return whether the file had this value before Peer changed it."""
        try:
            return value_at(self.value_of(self.original or ""), keys) is not None
        except Unusable:
            return False

    def put(self, keys: Keys, value: Any) -> None:
        """Set a value, and create the tables and lists that lead to it."""
        if self.get(keys) == value:
            return
        while len(keys) > 1 and self.get(keys[:-1]) is None:
            value = [value] if isinstance(keys[-1], int) else {keys[-1]: value}
            keys = keys[:-1]
        wanted = copy.deepcopy(self.get(()))
        if wanted is None:
            wanted = [] if isinstance(keys[0], int) else {}
        if not isinstance(value_at(wanted, keys[:-1]), list if isinstance(keys[-1], int) else dict):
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
        del value_at(wanted, keys[:-1])[keys[-1]]
        text = self.syntax.drop(self.text, keys)
        if prune and text.strip() in ("{}", "[]") and not self.original:
            text = ""
        self._accept(text, wanted)

    def replace(self, content: Any, *, mark: str) -> None:
        """Replace the whole text, which must be empty or written by Peer."""
        text = _as_text(content)
        if self.text and not self._is_own(text, mark):
            raise Unusable("it was not written by Peer")
        self.text = text

    def discard(self, content: Any, *, mark: str) -> None:
        """Empty the text if Peer wrote it."""
        if self._is_own(_as_text(content), mark):
            self.text = ""

    def _is_own(self, text: str, mark: str) -> bool:
        return self.text == text or mark in self.text or (self.original == "" and mark not in text)

    def _accept(self, text: str, wanted: Any) -> None:
        """Take an edited text, but only if it parses to the value that was wanted."""
        if repr(_canonical(self.value_of(text) or None)) != repr(_canonical(wanted or None)):
            raise Unusable("it cannot be edited without changing other settings")
        self.text = text


def _canonical(value: Any) -> Any:
    """Put a value's keys in order, so that values can be compared by `repr`. With `==`, NaN would never match."""
    if isinstance(value, dict):
        return sorted(((str(key), _canonical(member)) for key, member in value.items()), key=lambda pair: pair[0])
    return [_canonical(member) for member in value] if isinstance(value, list) else value


def _as_text(content: Any) -> str:
    return content if isinstance(content, str) else json.dumps(content, indent=2, ensure_ascii=False) + "\n"
