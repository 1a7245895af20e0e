"""Static embedders, in which a text's vector is the sum of its tokens' vectors."""

from collections.abc import Sequence
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import tokenizers
from numpy.typing import NDArray

from index.models.files import TOKENIZER, TOKENS

Floats = NDArray[np.floating[Any]]

tokenizers.set_max_threads(1)


def unit(vectors: Floats) -> Floats:
    """Return the vectors scaled to length 1."""
    scaled: Floats = vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)
    return scaled


def tokenizer_at(path: Path) -> tokenizers.CompiledTokenizer:
    tokenizer = tokenizers.Tokenizer.from_file(str(path))
    tokenizer.padding = tokenizer.truncation = None
    return tokenizer.compile()


class Static:
    batch_size = 256  # texts to embed at a time

    def __init__(self, tokenizer: Path, tokens: Floats) -> None:
        self.tokenizer = tokenizer_at(tokenizer)
        self.tokens = tokens

    @classmethod
    def prepared(cls, folder: Path) -> Self:
        return cls(folder / TOKENIZER, np.asarray(np.load(folder / TOKENS, mmap_mode="r")))

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        """Return the ids of each text's tokens: always at least one."""
        return [encoding.ids or [0] for encoding in self.tokenizer.encode_batch(texts, add_special_tokens=False)]

    def sums(self, words: Sequence[str]) -> Floats:
        """Return each word's vector, unscaled: the more informative the word, the longer its vector."""
        ids = self.ids(words)
        rows = self.tokens[list(chain.from_iterable(ids))].astype(np.float32)
        first_rows = [0, *accumulate(map(len, ids[:-1]))]
        return np.add.reduceat(rows, first_rows)

    def embed(self, texts: Sequence[str], *, is_query: bool = False) -> Floats:
        """Return a unit vector for each text. A static model treats queries and passages alike."""
        return unit(np.array([self.tokens[ids].sum(axis=0, dtype=np.float32) for ids in self.ids(texts)]))
