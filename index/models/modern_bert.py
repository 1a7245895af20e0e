"""ModernBERT: rotary positions, gated feed-forward layers, and attention that mostly sees nearby tokens only."""

import numpy as np

from index.models.files import MAX_TOKENS
from index.models.graph import CONTRIB, INPUT, GraphBuilder

TOKENS = "embeddings.tok_embeddings.weight"
UNSEEN = -1e4  # added to the attention score of a token that is out of reach


class _Layers:
    def __init__(self, graph: GraphBuilder) -> None:
        self.graph = graph
        self.reach: int = graph.config["local_attention"] // 2
        self._angles = {True: self._angles_for("local_rope_theta"), False: self._angles_for("global_rope_theta")}
        distances = np.abs(np.arange(MAX_TOKENS)[:, None] - np.arange(MAX_TOKENS))
        self._window = graph.constant(np.where(distances <= self.reach, 0, UNSEEN).astype(np.float32)[None, None])

    def _angles_for(self, setting: str) -> list[str]:
        """Return the cosines and sines by which queries and keys are turned at each position."""
        config = self.graph.config
        head_size = config["hidden_size"] // config["num_attention_heads"]
        angles = np.outer(np.arange(MAX_TOKENS), config[setting] ** -(np.arange(0, head_size, 2) / head_size))
        return [self.graph.constant(function(angles).astype(np.float32)) for function in (np.cos, np.sin)]

    def is_local(self, number: int) -> bool:
        return bool(number % self.graph.config["global_attn_every_n_layers"])

    def _rotated(self, value: str, number: int) -> str:
        graph = self.graph
        inputs = [value, graph.integers([0]), *self._angles[self.is_local(number)]]
        return graph.node("RotaryEmbedding", inputs, domain=CONTRIB, num_heads=graph.config["num_attention_heads"])

    def _window_for(self, queries: str, keys: str) -> str:
        graph = self.graph
        lengths = graph.node(
            "Concat", [graph.node("Shape", [part], start=1, end=2) for part in (queries, keys)], axis=0
        )
        return graph.node("Slice", [self._window, graph.integers([0, 0]), lengths, graph.integers([2, 3])])

    def apply(self, state: str, number: int, kept: int | None) -> str:
        """Return the new state of the first `kept` tokens."""
        graph = self.graph
        name = f"layers.{number}"
        keys = graph.normalised(state, f"{name}.attn_norm") if number else state
        queries = graph.leading(keys, kept)
        attended = graph.attention(
            self._rotated(graph.dense(queries, f"{name}.attn.Wqkv", part=0, of=3), number),
            self._rotated(graph.dense(keys, f"{name}.attn.Wqkv", part=1, of=3), number),
            graph.dense(keys, f"{name}.attn.Wqkv", part=2, of=3),
            self._window_for(queries, keys) if self.is_local(number) else "",
        )
        state = graph.node("Add", [graph.leading(state, kept), graph.dense(attended, f"{name}.attn.Wo")])
        normalised = graph.normalised(state, f"{name}.mlp_norm")
        widened, gate = (graph.dense(normalised, f"{name}.mlp.Wi", part=part, of=2) for part in (0, 1))
        gated = graph.node("Mul", [graph.gelu(widened), gate])
        return graph.node("Add", [state, graph.dense(gated, f"{name}.mlp.Wo")])


def encode(graph: GraphBuilder, *, first_token: bool) -> str:
    """Return the first token's last state, or the mean of all the tokens'."""
    layers = _Layers(graph)
    numbers = range(graph.config["num_hidden_layers"])
    # The last layers need only work on the tokens that can still reach the first one.
    kept: dict[int, int | None] = {}
    needed = 1 if first_token else None
    for number in reversed(numbers):
        kept[number] = needed
        needed = needed + layers.reach if needed and layers.is_local(number) else None
    state = graph.normalised(INPUT, "embeddings.norm")
    for number in numbers:
        state = layers.apply(state, number, kept[number])
    return graph.mean(graph.normalised(state, "final_norm"))
