"""Edits JSON with comments and trailing commas. An edit splices the text, so that the rest stays byte for byte."""

import json
import re
from typing import Any, NamedTuple

from peer.agents.wiring.editing import Keys

_STRING = r'"(?>(?:[^"\\]++|\\.)*)"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?\*/", re.S)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")
_GAP = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder().raw_decode


class Member(NamedTuple):
    """A member of an object or array, with the offsets of its start, its value and its end."""

    key: str | int
    start: int
    value: int
    end: int


def _blank_out(pattern: re.Pattern[str], text: str) -> str:
    """Replace a pattern's matches with spaces, except inside strings."""
    return pattern.sub(lambda match: match[1] or re.sub(".", " ", match[0]), text)


def _strict(text: str) -> str:
    """Return plain JSON in which everything has kept its position."""
    return _blank_out(_TRAILING_COMMA, _blank_out(_COMMENT, text))


def _next_token(strict: str, position: int) -> int:
    return _GAP.match(strict, position).end()  # type: ignore[union-attr]


def _container(text: str, keys: Keys) -> tuple[int, list[Member], int]:
    """Return where an object or array opens, its members, and where it closes."""
    strict = _strict(text)
    opening = _next_token(strict, 0)
    while True:
        members: list[Member] = []
        position = _next_token(strict, opening + 1)
        while strict[position] not in "]}":
            key, value = _decode(strict, position) if strict[opening] == "{" else (len(members), position)
            value = _next_token(strict, value)
            members.append(Member(key, position, value, _decode(strict, value)[1]))
            position = _next_token(strict, members[-1].end)
        if not keys:
            return opening, members, position
        opening = {member.key: member for member in members}[keys[0]].value
        keys = keys[1:]


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip())]


def load(text: str) -> Any:
    strict = _strict(text)
    return json.loads(strict) if strict.strip() else None


def put(text: str, keys: Keys, value: Any) -> str:
    if not _strict(text).strip():
        empty_root = "[]" if isinstance(keys[0], int) else "{}"
        text = f"{text.rstrip()}\n{empty_root}\n".lstrip()
    opening, members, closing = _container(text, keys[:-1])
    first_indent = re.search(r'^([ \t]+)"', text, re.M)
    indent_step = first_indent[1] if first_indent else "  "
    inline = bool(members) and "\n" not in text[opening:closing]
    indent = _indent_at(text, members[-1].start) if members else _indent_at(text, opening) + indent_step
    written = json.dumps(value, indent=None if inline else indent_step, ensure_ascii=False).replace("\n", f"\n{indent}")
    if present := {member.key: member for member in members}.get(keys[-1]):
        return text[: present.value] + written + text[present.end :]
    if isinstance(keys[-1], str):
        written = f"{json.dumps(keys[-1], ensure_ascii=False)}: {written}"
    end = len(text[:closing].rstrip())  # after any comment on the last member
    before, after = text[:end], text[end:]
    if not members:
        after = after if "\n" in text[end:closing] else f"\n{_indent_at(text, opening)}{text[closing:]}"
    elif "," in _blank_out(_COMMENT, text[members[-1].end : closing]):
        written += ","
    else:
        before = f"{text[: members[-1].end]},{text[members[-1].end : end]}"
    return before + (" " if inline else f"\n{indent}") + written + after


def drop(text: str, keys: Keys) -> str:
    opening, members, closing = _container(text, keys[:-1])
    number = {member.key: number for number, member in enumerate(members)}[keys[-1]]
    member = members[number]
    uncommented = _blank_out(_COMMENT, text)
    start = len(text[: member.start].rstrip())
    before, after = text[:start], text[member.end :]
    comma = uncommented.find(",", member.end, _next_token(uncommented, member.end))
    if comma >= 0:
        after = text[member.end : comma] + text[comma + 1 :]
    elif number:
        comma = uncommented.index(",", members[number - 1].end)
        before = text[:comma] + text[comma + 1 : start]
    if "\n" in text[start : member.start] and after.partition("\n")[0].strip():
        before = text[: member.start]  # what follows must not join a comment on the line above
    if len(members) == 1 and not (text[opening + 1 : start] + text[member.end : closing]).strip(" \t\n,"):
        return text[: opening + 1] + text[closing:]
    return before + after
