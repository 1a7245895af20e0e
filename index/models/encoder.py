"""Running a prepared BERT model, as an embedder or as a reranker."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Truncation

from index.models.library import ABOUT, GRAPH, POSITIONS, TOKENIZER, TOKENS
from index.models.static import Floats, tokenizer_at, unit

MAX_TOKENS = 192
# One text to a thread: that keeps cores busier than splitting matrices this small, and needs no padding.
_threads = ThreadPoolExecutor(min(os.cpu_count() or 1, 4), "model")

onnxruntime.disable_telemetry_events()


class Encoder:
    batch = 1

    def __init__(self, folder: Path) -> None:
        self._tokenizer = tokenizer_at(folder / TOKENIZER)
        self._tokens, self._positions = (np.load(folder / name, mmap_mode="r") for name in (TOKENS, POSITIONS))
        self._prefixes = json.loads((folder / ABOUT).read_text())
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
        self._session = onnxruntime.InferenceSession(folder / GRAPH, options, providers=["CPUExecutionProvider"])

    def _run(self, text: str | tuple[str, str]) -> Floats:
        encoding = self._tokenizer.encode(text, truncation=Truncation(max_length=MAX_TOKENS))
        ids = encoding.ids
        embedded = self._tokens[ids] + self._positions[encoding.type_ids, range(len(ids))]
        result: Floats = self._session.run(None, {"tokens": embedded[None]})[0][0]
        return result

    def embed(self, texts: Sequence[str], *, asking: bool = False) -> Floats:
        prefix = self._prefixes["query" if asking else "passage"]
        return unit(np.array([self._run(prefix + text) for text in texts]))

    def logits(self, question: str, passages: Sequence[str]) -> list[float]:
        """Return how well each passage answers the question."""
        return [float(result[0]) for result in _threads.map(self._run, ((question, one) for one in passages))]
