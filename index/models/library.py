"""The models that a machine uses. Each is loaded once, when it is first needed."""

import threading
import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from index.models.files import GRAPH, identity_of, prepared_folder

if TYPE_CHECKING:
    from index.models.encoder import Encoder
    from index.models.similarity import QuestionVector, Scale
    from index.models.static import Static
    from index.models.words import Words

DEFAULT = "ibm-granite/granite-embedding-small-english-r2"
WORDLLAMA, NONE = "wordllama", "none"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
# The commits to download, so that a later change to a repository reaches nobody unchecked.
REVISIONS = {
    DEFAULT: "2ab6fa8ea2d674564defd37171ae19079b864b33",
    RERANKER: "233902d25c440f23af6f7d6e94d2946bac0bee0a",
}

T = TypeVar("T")


class Models:
    """The embedder, the reranker and the word vectors. Each is None while it is turned off, missing or damaged.

    `name` chooses the embedder: a hub name, an absolute folder or `wordllama`. The name `none` turns all three off.
    """

    def __init__(self, name: str = NONE) -> None:
        self.name = name
        self.enabled = name != NONE
        self.damaged: set[str] = set()  # models whose prepared files would not load
        self._loaded: dict[str, Any] = {}
        self._scale: Scale | None = None
        self._reranker_used = 0.0
        self._loading = threading.RLock()

    @cached_property
    def identity(self) -> int:
        return identity_of(self.name)

    def missing(self) -> list[str]:
        """Return the models that have still to be fetched and prepared."""
        if not self.enabled:
            return []
        wanted = [RERANKER] if self.name == WORDLLAMA else [self.name, RERANKER]
        return [name for name in wanted if name in self.damaged or not prepared_folder(name).exists()]

    @property
    def embedder(self) -> "Static | Encoder | None":
        if self.name in (WORDLLAMA, NONE):
            return self.words
        return self._load_once(self.name, lambda: self._load_prepared(self.name))

    def question_vector(self, text: str) -> "QuestionVector | None":
        if not (embedder := self.embedder):
            return None
        from index.models.similarity import QuestionVector, scale_of

        self._scale = self._scale or scale_of(embedder)
        return QuestionVector(embedder.embed([text], is_query=True)[0], self._scale)

    @property
    def words(self) -> "Words | None":
        """The vectors of single words, which weigh a question's terms and choose what the reranker reads."""
        if not self.enabled:
            return None
        from index.models.words import Words

        return self._load_once(WORDLLAMA, Words)

    @property
    def reranker(self) -> "Encoder | None":
        if not self.enabled:
            return None
        self._reranker_used = time.monotonic()
        return self._load_once(RERANKER, lambda: self._load_prepared(RERANKER))  # type: ignore[return-value]

    @property
    def holds_reranker(self) -> bool:
        return self._loaded.get(RERANKER) is not None

    def unload_reranker(self, *, unused_for: float) -> None:
        """Free the reranker's memory if it has been unused for so many seconds. It loads again in under 0.1 s."""
        if time.monotonic() - self._reranker_used >= unused_for:
            self._loaded.pop(RERANKER, None)

    def _load_once(self, name: str, load: Callable[[], T]) -> T:
        model = self._loaded.get(name)
        if model is None:
            with self._loading:
                model = self._loaded[name] = self._loaded.get(name) or load()
        return model

    def _load_prepared(self, name: str) -> "Static | Encoder | None":
        folder = prepared_folder(name)
        if name in self.damaged or not folder.exists():
            return None
        from index.models.encoder import Encoder
        from index.models.static import Static

        try:
            return Encoder(folder) if (folder / GRAPH).exists() else Static.prepared(folder)
        except Exception:  # onnxruntime's and tokenizers' errors share no narrower class
            self.damaged.add(name)
            return None
