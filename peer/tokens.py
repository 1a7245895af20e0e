"""Estimating what a text costs a model."""

from index.words import UNSPACED

CHARACTERS_PER_TOKEN = 4


def tokens_in(text: str) -> int:
    """Count four characters as a token, but each CJK character as one."""
    dense = 0 if text.isascii() else sum(map(len, UNSPACED.findall(text)))
    return dense - (dense - len(text)) // CHARACTERS_PER_TOKEN
