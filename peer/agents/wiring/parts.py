"""The parts that Peer adds to an agent's configuration. Each can be put into a file's text, and taken out again."""

import re
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from typing import Any

from peer.agents.wiring.documents import Document, Keys, Unusable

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
    """`path` starts with `~`, a `$VARIABLE`, or else from the agent's home. Of several, one that exists is taken."""

    role: Role
    path: str | tuple[str, ...]

    def add(self, document: Document, fill: Fill) -> None:
        raise NotImplementedError

    def remove(self, document: Document, fill: Fill) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class Entry(Part):
    """A key in a JSON, TOML or YAML file. Fields that the person added to its table stay."""

    keys: Keys
    value: Any
    _: KW_ONLY
    shared: bool = False  # a key such as `version`, which others need too: never changed, and removed only when alone

    def add(self, document: Document, fill: Fill) -> None:
        keys, value = fill(self.keys), fill(self.value)
        if self._is_foreign(present := document.get(keys)):
            raise Unusable("it has another MCP server that is called peer")
        if isinstance(value, dict) and isinstance(present, dict):
            for name, field in value.items():
                document.put((*keys, name), field)
        elif present is None or not self.shared:
            document.put(keys, value)

    def remove(self, document: Document, fill: Fill) -> None:
        keys = fill(self.keys)
        needed = self.shared and (len(document.get(keys[:-1]) or ()) > 1 or document.had(keys))
        if not needed and not self._is_foreign(document.get(keys)):
            document.drop(keys)

    def _is_foreign(self, present: object) -> bool:
        texts = list(_texts(present)) if self.role is Role.MCP and isinstance(present, dict) else []
        return bool(texts) and not any(text.rpartition("/")[2] == "peer" for text in texts)


@dataclass(frozen=True)
class Item(Part):
    """A member of a list. Peer's own is the one that runs `peer hook`, equals the value, or holds the text `mark`."""

    keys: Keys
    value: Any
    _: KW_ONLY
    mark: str = ""

    def add(self, document: Document, fill: Fill) -> None:
        keys, value = fill(self.keys), fill(self.value)
        if isinstance(single := document.get(keys), str):
            document.put(keys, [single])
        if not isinstance(members := document.get(keys) or [], list):
            raise Unusable(f"`{'.'.join(map(str, keys))}` is not a list")
        own = self._own(members, keys, value)
        kept = next((place for place in own if place[:-1] == keys), None)  # Codex trusts a hook by its position
        if kept:
            document.put(kept, value)
        for place in reversed(own):
            if place != kept:
                document.drop(place, prune=False)
        if not kept:
            document.put((*keys, len(document.get(keys) or ())), value)

    def remove(self, document: Document, fill: Fill) -> None:
        keys = fill(self.keys)
        for place in reversed(self._own(document.get(keys), keys, fill(self.value))):
            document.drop(place)

    def _own(self, members: object, keys: Keys, value: object) -> list[Keys]:
        found: list[Keys] = []
        for number, member in enumerate(members if isinstance(members, list) else ()):
            group = member.get("hooks") if isinstance(member, dict) else None
            if isinstance(group, list) and len(group) > 1:  # someone put another hook beside Peer's
                found += self._own(group, (*keys, number, "hooks"), value)
            elif member == value or any(map(self._marks, _texts(member))):
                found.append((*keys, number))
        return found

    def _marks(self, text: str) -> bool:
        return text == self.mark if self.mark else bool(OWN_COMMAND.search(text))


@dataclass(frozen=True)
class File(Part):
    """A file that is all Peer's. A value that is not text is written as JSON."""

    content: Any

    def add(self, document: Document, fill: Fill) -> None:
        document.replace(fill(self.content), mark=OWN_MARK)

    def remove(self, document: Document, fill: Fill) -> None:
        document.discard(fill(self.content), mark=OWN_MARK)


@dataclass(frozen=True)
class Block(Part):
    """Text between two markers, in a Markdown file that the person also writes."""

    text: str

    def add(self, document: Document, fill: Fill) -> None:
        block = f"{_BEGIN}\n{fill(self.text).strip()}\n{_END}\n"
        if found := _BLOCK.search(text := document.text):
            document.text = text[: found.start(1)] + block.rstrip() + text[found.end(1) :]
        else:
            document.text = f"{text}\n{block}" if text else block

    def remove(self, document: Document, fill: Fill) -> None:
        document.text = without_block(document.text)


def without_block(text: str) -> str:
    return _BLOCK.sub(lambda found: "\n" if text[: found.start()][-1:].strip() and text[found.end() :] else "", text)


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _texts(member)
