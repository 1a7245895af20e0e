"""Static embedders, in which a text's vector is the sum of its tokens'."""

from collections.abc import Sequence
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import tokenizers
from numpy.typing import NDArray

from index.models.library import TOKENIZER, TOKENS

Floats = NDArray[np.floating[Any]]

tokenizers.set_max_threads(1)


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)
    return scaled


def tokenizer_at(path: Path) -> tokenizers.CompiledTokenizer:
    tokenizer = tokenizers.Tokenizer.from_file(str(path))
    tokenizer.padding = tokenizer.truncation = None
    return tokenizer.compile()


class Static:
    batch = 256  # texts that are embedded in a few milliseconds

    def __init__(self, tokenizer: Path, tokens: Floats) -> None:
        self.tokenizer, self.tokens = tokenizer_at(tokenizer), tokens

    @classmethod
    def prepared(cls, folder: Path) -> Self:
        return cls(folder / TOKENIZER, np.asarray(np.load(folder / TOKENS, mmap_mode="r")))

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        return [encoding.ids or [0] for encoding in self.tokenizer.encode_batch(texts, add_special_tokens=False)]

    def sums(self, words: Sequence[str]) -> Floats:
        """Return vectors whose length says how much each word tells."""
        ids = self.ids(words)
        rows = self.tokens[list(chain.from_iterable(ids))].astype(np.float32)
        return np.add.reduceat(rows, [0, *accumulate(map(len, ids[:-1]))])

    def embed(self, texts: Sequence[str], *, asking: bool = False) -> Floats:
        return unit(np.array([self.tokens[ids].sum(axis=0, dtype=np.float32) for ids in self.ids(texts)]))
