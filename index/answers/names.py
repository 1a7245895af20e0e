"""The keys by which work records are found: a file's path, an invocation, an error or a question."""

import re
from enum import IntEnum
from hashlib import blake2b

from index.words import STOP_WORDS, UNSPACED

HASH_BITS = 44  # with the kind, six bytes in SQLite
MAX_QUESTION = 300
ASKING = frozenset(["how", "what", "where", "which", "who", "why"])
WORD = re.compile(r"\w+")
# A question with one of these words may be about something else each time.
POINTING = frozenset(["this", "that", "these", "those", "it", "now", "here"])


class Kind(IntEnum):
    FILE = 0
    INVOCATION = 1
    ERROR = 2
    QUESTION = 3

    def number(self, key: str) -> int:
        digest = blake2b(key.encode(errors="replace"), digest_size=6).digest()
        return self << HASH_BITS | int.from_bytes(digest) >> 48 - HASH_BITS

    def holds(self, column: str) -> str:
        """Return SQL that is true for the numbers of this kind."""
        return f"{column} BETWEEN {self << HASH_BITS} AND {(self + 1 << HASH_BITS) - 1}"


def question_key(prompt: str) -> str:
    """Return the telling words of a question that stands by itself, and nothing for any other prompt."""
    if len(prompt) > MAX_QUESTION or not (words := WORD.findall(prompt.lower())):
        return ""
    plain = words[0] in ASKING and POINTING.isdisjoint(words)
    if not (plain or prompt.endswith(("?", "？"))):
        return ""
    telling = {word.removesuffix("s") for word in words if word not in STOP_WORDS}
    count = len(telling) + sum(map(len, UNSPACED.findall(prompt))) // 2
    return " ".join(sorted(telling)) if count >= (2 if plain else 4) else ""
