"""Which models a machine uses, where their prepared files lie, and loading each once when it is first needed."""

import threading
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from index.sources import number_of

if TYPE_CHECKING:
    from index.models.encoder import Encoder
    from index.models.static import Static
    from index.models.words import Words

DEFAULT, NONE = "wordllama", "none"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
PREPARATION = 1  # raised when the prepared files change
TOKENIZER, TOKENS, POSITIONS, GRAPH, ABOUT = "tokenizer.json", "tokens.npy", "positions.npy", "model.onnx", "about.json"
WEIGHTS = "model.safetensors"

T = TypeVar("T")


def identity_of(name: str) -> int:
    """A folder whose weights are replaced holds another model."""
    weights = Path(name, WEIGHTS)
    stamp = weights.stat().st_mtime_ns if weights.is_absolute() and weights.exists() else 0
    return number_of(PREPARATION, name, stamp)


def prepared_folder(name: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE, "peer", f"{Path(name).name}-{identity_of(name):x}")


class Models:
    """`name` is the embedder: a hub name, an absolute folder, `wordllama` or `none`."""

    def __init__(self, name: str = NONE) -> None:
        self.name, self.enabled = name, name != NONE
        self.damaged: set[str] = set()  # models whose prepared files would not load
        self._loaded: dict[str, Any] = {}
        self._reranked = 0.0
        self._loading = threading.RLock()

    @cached_property
    def identity(self) -> int:
        return identity_of(self.name)

    def missing(self) -> list[str]:
        """Return the models that have still to be fetched and prepared."""
        wanted = [name for name in (self.name, RERANKER) if self.enabled and name != DEFAULT]
        return [name for name in wanted if name in self.damaged or not prepared_folder(name).exists()]

    @property
    def words(self) -> "Words | None":
        """What single words mean. It comes with the package, whichever model embeds passages."""
        if not self.enabled:
            return None
        from index.models.words import Words

        return self._once(DEFAULT, Words)

    @property
    def embedder(self) -> "Static | Encoder | None":
        return self.words if self.name in (DEFAULT, NONE) else self._once(self.name, lambda: self._prepared(self.name))

    @property
    def reranker(self) -> "Encoder | None":
        self._reranked = time.monotonic()
        return self._once(RERANKER, lambda: self._prepared(RERANKER)) if self.enabled else None  # type: ignore[return-value]

    @property
    def holds_reranker(self) -> bool:
        return self._loaded.get(RERANKER) is not None

    def unload_reranker(self, *, unused_for: float) -> None:
        """It takes 60 MB, and under a tenth of a second to load again."""
        if time.monotonic() - self._reranked >= unused_for:
            self._loaded.pop(RERANKER, None)

    def _once(self, name: str, load: Callable[[], T]) -> T:
        if (model := self._loaded.get(name)) is None:
            with self._loading:
                model = self._loaded[name] = self._loaded.get(name) or load()
        return model

    def _prepared(self, name: str) -> "Static | Encoder | None":
        if name in self.damaged or not (folder := prepared_folder(name)).exists():
            return None
        from index.models.encoder import Encoder
        from index.models.static import Static

        try:
            return Encoder(folder) if (folder / POSITIONS).exists() else Static.prepared(folder)
        except Exception:  # onnxruntime's and tokenizers' errors share no narrower class
            self.damaged.add(name)
            return None
