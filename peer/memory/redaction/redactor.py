"""Replacing each secret in a text with a marker that names its kind."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import re2

from crdt.errors import PeerError
from crdt.secrets import Range
from peer.memory.redaction.evidence import Evidence
from peer.memory.redaction.layouts import VALIDATED_BYTES, end_of_wrapped
from peer.memory.redaction.name_rules import NAME_WORDS
from peer.memory.redaction.rule import Rule
from peer.memory.redaction.rules import RULES
from peer.memory.redaction.validators import Candidate

MARKER_START = b"[REDACTED:"
MARKER = MARKER_START + b"%s]"
CUSTOM = "custom"
LINE_BYTES = 120  # of the line on each side of a value, for its validator
SHORT_TEXT = 200
MAX_REMEMBERED = 8192
_HAS_NAME = -1  # stands in place of a rule's number for `NAME_WORDS`


def _options(memory: int, is_custom: bool) -> Any:
    options = re2.Options()
    options.max_mem = memory
    options.log_errors = False
    if not is_custom:  # the built-in patterns take text as bytes, which makes smaller automata
        options.encoding = re2.Options.Encoding.LATIN1
    return options


class _Prefilter:
    """Tells in one pass which of some numbered patterns match a text. For most text none does."""

    def __init__(self, patterns: dict[int, str], is_custom: bool = False) -> None:
        self._numbers = list(patterns)
        self._set = re2.Set.SearchSet(_options(16 << 20, is_custom))
        for pattern in patterns.values():
            try:
                self._set.Add(pattern)
            except re2.error as error:
                raise PeerError(
                    f"The redaction pattern {pattern!r} is not valid.",
                    hint="Patterns use RE2 syntax, which has no look-around and no back-references.",
                ) from error
        try:
            self._set.Compile()
        except re2.error as error:
            raise PeerError("The redaction patterns are too large.", hint="Use fewer or simpler ones.") from error

    def matching(self, data: bytes) -> list[int]:
        positions = self._set.Match(data)
        return [self._numbers[position] for position in positions] if positions else []


class Redactor:
    """The built-in rules and the user's patterns. A pattern with a group named `secret` redacts that group alone."""

    def __init__(self, patterns: Sequence[str] = (), *, guesses: bool = True) -> None:
        built_in = [rule for rule in RULES if guesses or not rule.is_guess]
        self._rules = [*built_in, *(Rule(CUSTOM, pattern) for pattern in patterns)]
        self._compiled: dict[int, Any] = {}
        self._harmless: set[int] = set()  # hashes of short texts, since paths and commands recur
        self._needing_evidence = [number for number, rule in enumerate(built_in) if rule.needs]
        first_pass = {_HAS_NAME: NAME_WORDS}
        second_pass: dict[int, str] = {}
        for number, rule in enumerate(built_in):
            if not rule.needs:
                prefilters = second_pass if rule.follows_name else first_pass
                prefilters[number] = rule.prefilter or rule.pattern
        # RE2 builds its automaton as it reads. One for all the rules would take three times as long to build as these.
        self._first_pass = _Prefilter(first_pass)
        self._second_pass = _Prefilter(second_pass)
        self._custom = _Prefilter(dict(enumerate(patterns, len(built_in))), is_custom=True) if patterns else None

    def redact(self, text: str) -> str:
        return self.redacted(text)[0]

    def redacted(self, text: str, evidence: int = Evidence.NONE, *, keep_lines: bool = False) -> tuple[str, int]:
        """Return the text without its secrets, and how many there were. With `keep_lines`, no line moves."""
        is_remembered = len(text) <= SHORT_TEXT and not evidence
        if is_remembered and hash(text) in self._harmless:
            return text, 0
        data = text.encode(errors="replace")
        secrets = self.secrets(data, evidence)
        if not secrets:
            if is_remembered:
                if len(self._harmless) >= MAX_REMEMBERED:
                    self._harmless.clear()
                self._harmless.add(hash(text))
            return text, 0
        pieces: list[bytes] = []
        copied = 0  # the offset up to which the text has been dealt with
        for start, end, label in secrets:
            if start >= copied:
                pieces += data[copied:start], MARKER % label.encode()
            if keep_lines:
                pieces[-1] += b"\n" * data.count(b"\n", max(start, copied), end)
            copied = max(copied, end)
        return b"".join([*pieces, data[copied:]]).decode(errors="replace"), len(pieces) // 2

    def secrets(self, data: bytes, evidence: int = Evidence.NONE) -> list[tuple[int, int, str]]:
        """Return the start, end and label of each secret, in order. They may overlap."""
        numbers = self._first_pass.matching(data)
        if _HAS_NAME in numbers:
            numbers.remove(_HAS_NAME)
            numbers += self._second_pass.matching(data)
        if self._custom:
            numbers += self._custom.matching(data)
        if evidence:
            numbers += [number for number in self._needing_evidence if self._rules[number].needs <= evidence]
        if not numbers:
            return []
        spans = sorted((start, number, end) for number in numbers for start, end in self._spans(number, data))
        secrets = []
        covered = 0
        for start, number, end in spans:
            if data.endswith(MARKER_START, 0, start):  # as in `-u [REDACTED:api-key]:`, which was redacted before
                continue
            label = self._rules[number].label
            if end > covered and label != CUSTOM:
                end = covered = end_of_wrapped(data, start, end)
            secrets.append((start, end, label))
        return secrets

    def _spans(self, number: int, data: bytes) -> Iterator[Range]:
        """Yield the start and end of each secret that one rule finds."""
        rule = self._rules[number]
        if number not in self._compiled:
            self._compiled[number] = re2.compile(rule.pattern.encode(), _options(4 << 20, rule.label == CUSTOM))
        pattern = self._compiled[number]
        for match in pattern.finditer(data):
            if rule.finder:
                yield from rule.finder(data, *match.span())
                continue
            if rule.label == CUSTOM:
                start, end = match.span(pattern.groupindex.get(b"secret", 0))
            else:
                start, end = match.span(match.lastindex or pattern.groups)  # empty if no group took part
            if start < end and (not rule.validator or rule.validator(_candidate(data, match.start(), start, end))):
                yield start, end


@lru_cache(maxsize=2)
def redactor_for(patterns: tuple[str, ...]) -> Redactor:
    return Redactor(patterns)


def _candidate(data: bytes, match_start: int, start: int, end: int) -> Candidate:
    value = data[start : min(end, start + VALIDATED_BYTES)]
    before = data[max(start - LINE_BYTES, 0) : start].rpartition(b"\n")[2]
    after = data[end : end + LINE_BYTES].partition(b"\n")[0]
    return Candidate(*(part.decode(errors="replace") for part in (value, data[match_start:start], before, after)))
