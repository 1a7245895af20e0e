"""Running a prepared BERT model, as an embedder or as a reranker."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Truncation

from index.models.files import GRAPH, MAX_TOKENS, POSITIONS, PREFIXES, TOKENIZER, TOKENS
from index.models.static import Floats, tokenizer_at, unit

# One text to a thread: that keeps cores busier than splitting matrices this small, and needs no padding.
_threads = ThreadPoolExecutor(min(os.cpu_count() or 1, 4), "model")

onnxruntime.disable_telemetry_events()


class Encoder:
    batch_size = 12  # texts to embed at a time

    def __init__(self, folder: Path) -> None:
        self._tokenizer = tokenizer_at(folder / TOKENIZER)
        self._tokens = np.load(folder / TOKENS, mmap_mode="r")
        self._positions = np.load(folder / POSITIONS, mmap_mode="r") if (folder / POSITIONS).exists() else None
        self._prefixes = json.loads((folder / PREFIXES).read_text())
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        self._session = onnxruntime.InferenceSession(folder / GRAPH, options, providers=["CPUExecutionProvider"])

    def _run(self, text: str | tuple[str, str]) -> Floats:
        encoding = self._tokenizer.encode(text, truncation=Truncation(max_length=MAX_TOKENS))
        ids = encoding.ids
        embedded = self._tokens[ids].astype(np.float32)
        if self._positions is not None:
            embedded += self._positions[encoding.type_ids, range(len(ids))]
        result: Floats = self._session.run(None, {"tokens": embedded[None]})[0][0]
        return result

    def embed(self, texts: Sequence[str], *, is_query: bool = False) -> Floats:
        """Return a unit vector for each text."""
        prefix = self._prefixes["query" if is_query else "passage"]
        return unit(np.array([self._run(prefix + text) for text in texts]))

    def logits(self, question: str, passages: Sequence[str]) -> list[float]:
        """Return how well each passage answers the question."""
        pairs = [(question, passage) for passage in passages]
        return [float(result[0]) for result in _threads.map(self._run, pairs)]
