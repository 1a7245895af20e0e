"""WordLlama, read from its package's files. Importing the package itself would take a second and 60 MB."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from index.models.static import Floats, Static

MAX_PIECES = 3  # a word that the model must cut into more is unknown to it
USUAL_LENGTH = 12.0  # of a word's vector


class Words(Static):
    """The vectors of single words, with which sentences are compared. It can serve as the embedder too."""

    def __init__(self) -> None:
        spec = find_spec("wordllama")
        assert spec and spec.origin
        folder = Path(spec.origin).parent
        (tokens,) = load_file(folder / "weights/l2_supercat_256.safetensors").values()
        super().__init__(folder / "tokenizers/l2_supercat_tokenizer_config.json", tokens)

    def informativeness(self, words: Sequence[str]) -> Floats:
        """Return how much each word tells, by the length of its vector. A usual word has 1."""
        pieces = zip(words, self.ids(words), strict=True)
        is_known = [len(ids) <= MAX_PIECES and word.isalpha() and word.isascii() for word, ids in pieces]
        return np.where(is_known, np.linalg.norm(self.sums(words), axis=1) / USUAL_LENGTH, 1)
