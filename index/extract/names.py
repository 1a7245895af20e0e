"""The keys by which work records are found: a file's path, an invocation, an error or a question."""

from enum import IntEnum
from hashlib import blake2b

from index.core.tokenizer import STOP_WORDS, UNSPACED, terms

HASH_BITS = 44  # so that a hash and its kind fit into six bytes in SQLite
MAX_QUESTION = 300
QUESTION_WORDS = frozenset(["how", "what", "where", "which", "who", "why"])
# A question with one of these words may be about something else each time.
CONTEXT_WORDS = frozenset(["this", "that", "these", "those", "it", "now", "here"])


class Kind(IntEnum):
    """What a key names."""

    FILE = 0
    INVOCATION = 1
    ERROR = 2
    QUESTION = 3

    def number(self, key: str) -> int:
        """Return the number that stands for a key in the index: this kind, followed by the key's hash."""
        digest = blake2b(key.encode(errors="replace"), digest_size=6).digest()
        return (self << HASH_BITS) | (int.from_bytes(digest) >> (48 - HASH_BITS))

    def holds(self, column: str) -> str:
        """Return SQL that is true where a column holds a number of this kind."""
        return f"{column} BETWEEN {self << HASH_BITS} AND {((self + 1) << HASH_BITS) - 1}"


def question_key(prompt: str) -> str:
    """Return the sorted keywords of a question that makes sense without its conversation, or "" for other prompts."""
    words = terms(prompt) if len(prompt) <= MAX_QUESTION else []
    if not words:
        return ""
    self_contained = words[0] in QUESTION_WORDS and CONTEXT_WORDS.isdisjoint(words)
    if not (self_contained or prompt.endswith(("?", "？"))):
        return ""
    keywords = {word.removesuffix("s") for word in words if word not in STOP_WORDS}
    # In a script without spaces each character is a term, and a word has about two.
    characters = sum(1 for keyword in keywords if UNSPACED.match(keyword))
    word_count = len(keywords) - characters + characters // 2
    needed = 2 if self_contained else 4
    return " ".join(sorted(keywords)) if word_count >= needed else ""
