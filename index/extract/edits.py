"""What an edit changed, and whether it only silences a check."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice

from msgspec import structs

from crdt.sessions import Event
from index.core.formatting import shortened

MAX_COMPARED = 300  # lines; comparing takes quadratic time
_COMMENT = re.compile(r"//|# |/\*|\* |-- ")
_SUPPRESSION = re.compile(
    r"nolint|noqa|nosec|nosonar|(?:type|pyright|ty|mypy|lint): ?ignore|(?:pylint|rubocop|swiftlint|phpcs): ?(?:dis|ign)"
    r"|(?:eslint|oxlint|tslint|stylelint|markdownlint)-disable|(?:biome|prettier|deno-lint|phpstan)-ignore|\bas any\b"
    r"|@ts-(?:ignore|expect-error|nocheck)|shellcheck disable|#!?\[(?:allow|expect|ignore)\b|@Suppress|// ignore:"
    r"|pragma.*(?:disable|ignored)|\bt\.Skip|\b(?:it|test|describe|pytest|mark|self)\.skip|@(?:\w+\.)*(?:skip|xfail|Disabled|Ignore)\b"
    r"|\bx(?:it|test|describe)[ (]['\"]|^skip\b|markTestSkipped|XCTSkip|GTEST_SKIP|\(Skip ?=|\|\| true$",
    re.I,
)
_SETTINGS_FILE = re.compile(r"(?:\.(?:toml|ya?ml|jsonc?|cfg|ini)|rc(?:\.\w+)?|\.config\.\w+|\.flake8)$")
_RULE_OFF = re.compile(r"""ignore|disable|exclude|skip|["']off["']|enabled["']?: false""", re.I)
_IGNORE_FILE = re.compile(r"(?:lint|prettier)ignore$")


def _lines(text: str | None) -> list[str]:
    return [line.strip() for line in (text or "").splitlines()]


def differences(edit: Event) -> tuple[list[str], list[str]]:
    """Return the lines that an edit removed and added, without those that it kept."""
    old, new = _lines(edit.old), _lines(edit.text)
    kept = {"", *set(old).intersection(new)}
    return [line for line in old if line not in kept], [line for line in new if line not in kept]


def changed_lines(edit: Event, limit: int = 3) -> tuple[list[str], list[str]]:
    """Return the first lines that an edit removed and added, for showing: suppressions, then code, else comments."""

    def first(lines: list[str]) -> list[str]:
        code = [line for line in lines if not _COMMENT.match(line) or _SUPPRESSION.search(line)]
        code.sort(key=lambda line: not _SUPPRESSION.search(line))
        return [shortened(line, 140) for line in islice(code or lines, limit)]

    removed, added = differences(edit)
    return first(removed), first(added)


def hunks(edit: Event) -> Iterator[Event]:
    """Yield each separate change of an edit, as an edit of its own."""
    old, new = (edit.old or "").splitlines(), edit.text.splitlines()
    if not old or max(len(old), len(new)) > MAX_COMPARED:
        yield edit
        return
    for group in SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(1):
        (_, old_start, _, new_start, _), (_, _, old_stop, _, new_stop) = group[0], group[-1]
        yield structs.replace(edit, old="\n".join(old[old_start:old_stop]), text="\n".join(new[new_start:new_stop]))


def suppresses(edit: Event) -> bool:
    """Tell whether an edit adds a mark that turns a check off, or turns a rule off in a file of settings."""
    removed, added = differences(edit)
    path = edit.path or ""
    if _IGNORE_FILE.search(path) or (_SETTINGS_FILE.search(path) and any(map(_RULE_OFF.search, added))):
        return True

    def marks(lines: list[str]) -> set[str]:
        return {line[match.start() :] for line in lines if (match := _SUPPRESSION.search(line))}

    return bool(marks(added) - marks(removed))
