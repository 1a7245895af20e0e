"""A BERT encoder's safetensors weights as an ONNX graph with 8-bit matrices.

The graph takes embedded tokens, so that the vocabulary, two thirds of such a model, can stay on disk.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

CONTRIB = "com.microsoft"
LARGEST_WEIGHT = 63  # with all 8 bits, sums saturate on processors that lack VNNI


class _Builder:
    def __init__(self, weights: Mapping[str, NDArray[Any]], config: Mapping[str, Any]) -> None:
        self.weights, self.config = weights, config
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(value, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def parameters(self, name: str) -> list[str]:
        return [self.constant(self.weights[f"{name}.{part}"]) for part in ("weight", "bias")]

    def node(self, operator: str, inputs: list[str], **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [f"value{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def dense(self, value: str, name: str) -> str:
        matrix = self.weights[f"{name}.weight"].T
        scales = np.maximum(np.abs(matrix).max(axis=0), 1e-9) / LARGEST_WEIGHT
        quantised = self.constant(np.ascontiguousarray(np.round(matrix / scales), np.int8))
        inputs = [value, quantised, self.constant(scales), "", self.constant(self.weights[f"{name}.bias"])]
        return self.node("DynamicQuantizeMatMul", inputs, domain=CONTRIB)

    def normalised(self, value: str, name: str) -> str:
        return self.node("LayerNormalization", [value, *self.parameters(name)], epsilon=self.config["layer_norm_eps"])

    def output(self, value: str, skipped: str, name: str) -> str:
        return self.normalised(self.node("Add", [self.dense(value, f"{name}.dense"), skipped]), f"{name}.LayerNorm")

    def layer(self, asking: str, every: str, name: str) -> str:
        """Return the new state of the `asking` tokens, which attend to `every` token."""
        parts = {"query": asking, "key": every, "value": every}
        projected = [self.dense(value, f"{name}.attention.self.{part}") for part, value in parts.items()]
        heads = self.config["num_attention_heads"]
        attended = self.node("MultiHeadAttention", projected, domain=CONTRIB, num_heads=heads)
        state = self.output(attended, asking, f"{name}.attention.output")
        widened = self.node("Gelu", [self.dense(state, f"{name}.intermediate.dense")], domain=CONTRIB)
        return self.output(widened, state, f"{name}.output")

    def exact_dense(self, value: str, name: str) -> str:
        return self.node("Gemm", [value, *self.parameters(name)], transB=1)


def encoder_graph(weights: Mapping[str, NDArray[Any]], config: Mapping[str, Any], *, first_token: bool) -> bytes:
    """Return a graph that gives a classifier's logit, or else the first token's state or the mean of all."""
    graph, classifies = _Builder(weights, config), "classifier.weight" in weights
    state = graph.normalised("tokens", "embeddings.LayerNorm")
    for number in range(layers := config["num_hidden_layers"]):
        asking = state
        if (classifies or first_token) and number == layers - 1:
            asking = graph.node("Gather", [state, graph.constant(np.zeros(1, np.int64))], axis=1)
        state = graph.layer(asking, state, f"encoder.layer.{number}")
    result = graph.node("ReduceMean", [state], axes=[1], keepdims=0)
    if classifies:
        result = graph.exact_dense(graph.node("Tanh", [graph.exact_dense(result, "pooler.dense")]), "classifier")
    tokens = helper.make_tensor_value_info("tokens", TensorProto.FLOAT, [1, "length", config["hidden_size"]])
    output = helper.make_tensor_value_info(result, TensorProto.FLOAT, None)
    model = helper.make_model(
        helper.make_graph(graph.nodes, "encoder", [tokens], [output], graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(CONTRIB, 1)],
        ir_version=8,
    )
    return bytes(model.SerializeToString())
