"""JSON with comments and trailing commas. An edit splices the text, so that all else stays byte for byte."""

import json
import re
from typing import Any, NamedTuple

from peer.agents.wiring.documents import Keys

_STRING = r'"(?>(?:[^"\\]++|\\.)*)"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?\*/", re.S)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")
_GAP = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder().raw_decode


class Member(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)


def _strict(text: str) -> str:
    """Return plain JSON in which everything has kept its position."""
    return _blanked(_LAST_COMMA, _blanked(_COMMENT, text))


def _next(strict: str, position: int) -> int:
    return _GAP.match(strict, position).end()  # type: ignore[union-attr]


def _container(text: str, keys: Keys) -> tuple[int, list[Member], int]:
    """Return where an object or array opens, its members, and where it closes."""
    strict = _strict(text)
    opening = _next(strict, 0)
    while True:
        members: list[Member] = []
        position = _next(strict, opening + 1)
        while strict[position] not in "]}":
            key, value = _decode(strict, position) if strict[opening] == "{" else (len(members), position)
            value = _next(strict, value)
            members.append(Member(key, position, value, _decode(strict, value)[1]))
            position = _next(strict, members[-1].end)
        if not keys:
            return opening, members, position
        opening, keys = {member.key: member for member in members}[keys[0]].value, keys[1:]


def _margin(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip())]


def load(text: str) -> Any:
    return json.loads(strict) if (strict := _strict(text)).strip() else None


def put(text: str, keys: Keys, value: Any) -> str:
    if not _strict(text).strip():
        text = f"{text.rstrip()}\n{'[]' if isinstance(keys[0], int) else '{}'}\n".lstrip()
    opening, members, closing = _container(text, keys[:-1])
    step = found[1] if (found := re.search(r'^([ \t]+)"', text, re.M)) else "  "
    inline = bool(members) and "\n" not in text[opening:closing]
    margin = _margin(text, members[-1].start) if members else _margin(text, opening) + step
    written = json.dumps(value, indent=None if inline else step, ensure_ascii=False).replace("\n", f"\n{margin}")
    if present := {member.key: member for member in members}.get(keys[-1]):
        return text[: present.value] + written + text[present.end :]
    if isinstance(keys[-1], str):
        written = f"{json.dumps(keys[-1], ensure_ascii=False)}: {written}"
    end = len(text[:closing].rstrip())  # after any comment on the last member
    before, after = text[:end], text[end:]
    if not members:
        after = after if "\n" in text[end:closing] else f"\n{_margin(text, opening)}{text[closing:]}"
    elif "," in _blanked(_COMMENT, text[members[-1].end : closing]):
        written += ","
    else:
        before = f"{text[: members[-1].end]},{text[members[-1].end : end]}"
    return before + (" " if inline else f"\n{margin}") + written + after


def drop(text: str, keys: Keys) -> str:
    opening, members, closing = _container(text, keys[:-1])
    number = {member.key: number for number, member in enumerate(members)}[keys[-1]]
    member, bare = members[number], _blanked(_COMMENT, text)
    start = len(text[: member.start].rstrip())
    before, after = text[:start], text[member.end :]
    if (following := _next(bare, member.end)) and (comma := bare.find(",", member.end, following)) >= 0:
        after = text[member.end : comma] + text[comma + 1 :]
    elif number:
        comma = bare.index(",", members[number - 1].end)
        before = text[:comma] + text[comma + 1 : start]
    if "\n" in text[start : member.start] and after.partition("\n")[0].strip():
        before = text[: member.start]  # what follows must not join a comment on the line above
    if len(members) == 1 and not (text[opening + 1 : start] + text[member.end : closing]).strip(" \t\n,"):
        return text[: opening + 1] + text[closing:]
    return before + after
