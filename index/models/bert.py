"""BERT, RoBERTa and XLM-RoBERTa, which differ only in how they number positions."""

from typing import Any

from numpy.typing import NDArray

from index.models.graph import INPUT, GraphBuilder

TOKENS = "embeddings.word_embeddings.weight"


def positions(graph: GraphBuilder) -> NDArray[Any]:
    """Return what is added to a token's vector, for each token type and position."""
    by_position = graph.weights["embeddings.position_embeddings.weight"]
    if graph.config["model_type"] != "bert":  # RoBERTa counts from after its padding token
        by_position = by_position[graph.config["pad_token_id"] + 1 :]
    return graph.weights["embeddings.token_type_embeddings.weight"][:, None] + by_position[None]


def _output(graph: GraphBuilder, value: str, residual: str, name: str) -> str:
    added = graph.node("Add", [graph.dense(value, f"{name}.dense"), residual])
    return graph.normalised(added, f"{name}.LayerNorm")


def _layer(graph: GraphBuilder, state: str, name: str, kept: int | None) -> str:
    """Return the new state of the first `kept` tokens."""
    queries = graph.leading(state, kept)
    attended = graph.attention(
        graph.dense(queries, f"{name}.attention.self.query"),
        graph.dense(state, f"{name}.attention.self.key"),
        graph.dense(state, f"{name}.attention.self.value"),
    )
    state = _output(graph, attended, queries, f"{name}.attention.output")
    return _output(graph, graph.gelu(graph.dense(state, f"{name}.intermediate.dense")), state, f"{name}.output")


def encode(graph: GraphBuilder, *, first_token: bool) -> str:
    """Return the first token's last state, or the mean of all the tokens'. A classifier returns its logit."""
    classifies = "classifier.weight" in graph.weights
    last = graph.config["num_hidden_layers"] - 1
    state = graph.normalised(INPUT, "embeddings.LayerNorm")
    for number in range(last + 1):
        kept = 1 if (classifies or first_token) and number == last else None
        state = _layer(graph, state, f"encoder.layer.{number}", kept)
    if not classifies:
        return graph.mean(state)
    pooled = graph.node("Tanh", [graph.node("Gemm", [graph.mean(state), *graph.parameters("pooler.dense")], transB=1)])
    return graph.node("Gemm", [pooled, *graph.parameters("classifier")], transB=1)
