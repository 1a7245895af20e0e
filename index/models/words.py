"""WordLlama, read from its package's files. Importing the package itself would take a second and 60 MB."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from index.models.static import Floats, Static, unit

NEIGHBOURS = 12
SHORTEST_WORD = 3


class Words(Static):
    def __init__(self) -> None:
        spec = find_spec("wordllama")
        assert spec and spec.origin
        folder = Path(spec.origin).parent
        (tokens,) = load_file(folder / "weights/l2_supercat_256.safetensors").values()
        super().__init__(folder / "tokenizers/l2_supercat_tokenizer_config.json", tokens)
        starts = {token[1:]: number for token, number in self.tokenizer.get_vocab().items() if token[0] == "▁"}
        self._whole = sorted(
            word for word in starts if len(word) >= SHORTEST_WORD and word.isalpha() and word.islower()
        )
        self._vectors = unit(tokens[[starts[word] for word in self._whole]].astype(np.float32))

    def neighbours(self, vector: Floats) -> list[tuple[str, float]]:
        """Return the words that are closest in meaning to a unit vector, with their cosines."""
        cosines = self._vectors @ vector
        return [(self._whole[at], float(cosines[at])) for at in np.argpartition(-cosines, NEIGHBOURS)[:NEIGHBOURS]]
