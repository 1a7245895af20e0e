"""Replacing secrets with markers that say what stood there. All text passes through here before it is stored."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import re2

from crdt.errors import PeerError
from peer.capture.secrets import RULES, Rule

MARKER = b"[REDACTED:%s]"
CUSTOM = "custom"
JUDGED_BYTES = 256  # of a value; more would cost time, and may spell a placeholder by chance


def _options(memory: int) -> Any:
    options = re2.Options()
    options.max_mem, options.log_errors = memory, False
    return options


class Redactor:
    """The built-in rules and the user's patterns. A pattern with a group named `secret` redacts that group alone."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._rules = [*RULES, *(Rule(CUSTOM, pattern) for pattern in patterns)]
        self._compiled: dict[int, Any] = {}
        # One pass tells which rules match at all, and for most text none does.
        self._any = re2.Set.SearchSet(_options(24 << 20))
        for rule in self._rules:
            try:
                self._any.Add(rule.sign or rule.pattern)
            except re2.error as error:
                raise PeerError(
                    f"The redaction pattern {rule.pattern!r} is not valid.",
                    hint="Patterns use RE2 syntax, which has no look-around and no back-references.",
                ) from error
        try:
            self._any.Compile()
        except re2.error as error:
            raise PeerError("The redaction patterns are too large.", hint="Use fewer or simpler ones.") from error

    def redact(self, text: str) -> str:
        return self.redacted(text)[0]

    def redacted(self, text: str, *, keep_lines: bool = False) -> tuple[str, int]:
        """Return the text without its secrets, and how many there were. `keep_lines` keeps lines' numbers."""
        data = text.encode(errors="replace")
        if not (secrets := self.secrets(data)):
            return text, 0
        pieces: list[bytes] = []
        done = 0
        for start, end, label in secrets:
            if start >= done:
                pieces += data[done:start], MARKER % label.encode()
            if keep_lines:
                pieces[-1] += b"\n" * data.count(b"\n", max(start, done), end)
            done = max(done, end)
        return b"".join([*pieces, data[done:]]).decode(errors="replace"), len(pieces) // 2

    def secrets(self, data: bytes) -> list[tuple[int, int, str]]:
        """Return the start, end and label of each, in order. They may overlap."""
        spans = sorted(span for number in self._any.Match(data) or () for span in self._spans(number, data))
        return [(start, end, self._rules[number].label) for start, number, end in spans]

    def _spans(self, number: int, data: bytes) -> Iterator[tuple[int, int, int]]:
        rule = self._rules[number]
        if number not in self._compiled:
            self._compiled[number] = re2.compile(rule.pattern.encode(), _options(4 << 20))
        pattern = self._compiled[number]
        named = pattern.groupindex.get(b"secret", 0)
        for match in pattern.finditer(data):
            start, end = match.span(named if rule.label == CUSTOM else match.lastindex or 0)
            if start < end and (not rule.confirms or rule.confirms(*_in_context(data, match.start(), start, end))):
                yield start, number, end


@lru_cache(maxsize=2)
def redactor_for(patterns: tuple[str, ...]) -> Redactor:
    return Redactor(patterns)


def _in_context(data: bytes, matched: int, start: int, end: int) -> tuple[str, str]:
    return data[start : min(end, start + JUDGED_BYTES)].decode(errors="replace"), data[matched:start].decode(
        errors="replace"
    )
