"""The parts that Peer adds to an agent's configuration. Each can be put into a file's text, and taken out again."""

import re
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from typing import Any

from peer.agents.wiring.config_text import ConfigText, Unusable
from peer.agents.wiring.editing import Keys

OWN_MARK = "Written by `peer install`"
OWN_COMMAND = re.compile(r"""(?:^|[/\s'"])peer['"]? hook [\w-]+""")
_BEGIN, _END = "<!-- peer: begin -->", "<!-- peer: end -->"
_BLOCK = re.compile(rf"\n?({_BEGIN}\n(?:(?!{_BEGIN}).)*?{_END})\n?", re.S)

Fill = Callable[[Any], Any]  # replaces the placeholders in a value


class Role(StrEnum):
    MCP = "mcp"
    HOOKS = "hooks"
    GUIDANCE = "guidance"
    COMMAND = "command"


@dataclass(frozen=True)
class Part:
    """One addition to one file.

    `path` starts with `~` or a `$VARIABLE`, or else is relative to the agent's home. Of several paths, one that exists
    is used.
    """

    role: Role
    path: str | tuple[str, ...]

    def add(self, config: ConfigText, fill: Fill) -> None:
        raise NotImplementedError

    def remove(self, config: ConfigText, fill: Fill) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class Entry(Part):
    """A key in a JSON, TOML or YAML file. Fields that the person added to its table stay."""

    keys: Keys
    value: Any
    _: KW_ONLY
    shared: bool = False  # a key such as `version`, which others need too: never changed, and removed only when alone

    def add(self, config: ConfigText, fill: Fill) -> None:
        keys, value = fill(self.keys), fill(self.value)
        present = config.get(keys)
        if self._is_foreign(present):
            raise Unusable("it has another MCP server that is called peer")
        if isinstance(value, dict) and isinstance(present, dict):
            for name, field in value.items():
                config.put((*keys, name), field)
        elif present is None or not self.shared:
            config.put(keys, value)

    def remove(self, config: ConfigText, fill: Fill) -> None:
        keys = fill(self.keys)
        needed = self.shared and (len(config.get(keys[:-1]) or ()) > 1 or config.had(keys))
        if not needed and not self._is_foreign(config.get(keys)):
            config.drop(keys)

    def _is_foreign(self, present: object) -> bool:
        """Return whether the value is an MCP server that runs some other program than Peer."""
        texts = list(_strings_in(present)) if self.role is Role.MCP and isinstance(present, dict) else []
        return bool(texts) and not any(text.rpartition("/")[2] == "peer" for text in texts)


@dataclass(frozen=True)
class Item(Part):
    """A member of a list. It counts as Peer's if it runs `peer hook`, equals `value`, or holds the text `mark`."""

    keys: Keys
    value: Any
    _: KW_ONLY
    mark: str = ""

    def add(self, config: ConfigText, fill: Fill) -> None:
        keys, value = fill(self.keys), fill(self.value)
        present = config.get(keys)
        if isinstance(present, str):
            config.put(keys, [present])
        members = config.get(keys) or []
        if not isinstance(members, list):
            raise Unusable(f"`{'.'.join(map(str, keys))}` is not a list")
        own = self._own_members(members, keys, value)
        # An existing member stays where it is, since Codex trusts a hook by its position.
        kept = next((key_path for key_path in own if key_path[:-1] == keys), None)
        if kept:
            config.put(kept, value)
        for key_path in reversed(own):
            if key_path != kept:
                config.drop(key_path, prune=False)
        if not kept:
            config.put((*keys, len(config.get(keys) or ())), value)

    def remove(self, config: ConfigText, fill: Fill) -> None:
        keys = fill(self.keys)
        for key_path in reversed(self._own_members(config.get(keys), keys, fill(self.value))):
            config.drop(key_path)

    def _own_members(self, members: object, keys: Keys, value: object) -> list[Keys]:
        """Return the key path of each member that is Peer's."""
        key_paths: list[Keys] = []
        for number, member in enumerate(members if isinstance(members, list) else ()):
            group = member.get("hooks") if isinstance(member, dict) else None
            if isinstance(group, list) and len(group) > 1:  # someone put another hook beside Peer's
                key_paths += self._own_members(group, (*keys, number, "hooks"), value)
            elif member == value or any(map(self._has_mark, _strings_in(member))):
                key_paths.append((*keys, number))
        return key_paths

    def _has_mark(self, text: str) -> bool:
        return text == self.mark if self.mark else bool(OWN_COMMAND.search(text))


@dataclass(frozen=True)
class File(Part):
    """A file that belongs wholly to Peer. Content that is not text is written as JSON."""

    content: Any

    def add(self, config: ConfigText, fill: Fill) -> None:
        config.replace(fill(self.content), mark=OWN_MARK)

    def remove(self, config: ConfigText, fill: Fill) -> None:
        config.discard(fill(self.content), mark=OWN_MARK)


@dataclass(frozen=True)
class Block(Part):
    """Text between two markers, in a Markdown file that the person also writes."""

    text: str

    def add(self, config: ConfigText, fill: Fill) -> None:
        block = f"{_BEGIN}\n{fill(self.text).strip()}\n{_END}\n"
        text = config.text
        if match := _BLOCK.search(text):
            config.text = text[: match.start(1)] + block.rstrip() + text[match.end(1) :]
        else:
            config.text = f"{text}\n{block}" if text else block

    def remove(self, config: ConfigText, fill: Fill) -> None:
        config.text = without_block(config.text)


def without_block(text: str) -> str:
    """Remove Peer's block from a Markdown text."""

    def replacement(match: re.Match[str]) -> str:
        would_join_lines = text[: match.start()][-1:].strip() and text[match.end() :]
        return "\n" if would_join_lines else ""

    return _BLOCK.sub(replacement, text)


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(member)
