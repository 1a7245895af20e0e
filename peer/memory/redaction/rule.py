"""A rule for finding secrets. Its pattern is RE2, and the last group that takes part in a match is the secret.

A pattern without groups redacts all that it matches. In one with groups, an alternative that has none steps over text.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from crdt.secrets import Range
from peer.memory.redaction.evidence import Evidence
from peer.memory.redaction.validators import (
    Candidate,
)

QUOTE = r"""(?:\\*["'])"""  # each layer of JSON adds backslashes


class Rule(NamedTuple):
    label: str
    pattern: str
    validator: Callable[[Candidate], bool] | None = None
    # A simpler pattern that matches wherever `pattern` does. One pass with all the prefilters picks the rules to run.
    prefilter: str = ""
    # Finds the secrets around a match, in place of the pattern's group.
    finder: Callable[[bytes, int, int], Iterator[Range]] | None = None
    follows_name: bool = False  # it matches only text in which `NAME_WORDS` matches too
    needs: Evidence = Evidence.NONE
    is_guess: bool = False  # it is wrong too often to be trusted with text that is already stored
