"""Building ONNX graphs with 8-bit matrices from a model's safetensors weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

CONTRIB = "com.microsoft"
LARGEST_WEIGHT = 63  # with all 8 bits, sums saturate on processors that lack VNNI
# The graph's input is embedded tokens, so that the vocabulary, about half of a small model, can stay on disk.
INPUT = "tokens"

Weights = Mapping[str, NDArray[Any]]


class GraphBuilder:
    """Collects a graph's nodes and constants. Its methods take and return the names of the graph's values."""

    def __init__(self, weights: Weights, config: Mapping[str, Any]) -> None:
        self.weights = weights
        self.config = config
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def constant(self, value: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(value, f"constant{len(self._constants)}"))
        return self._constants[-1].name

    def integers(self, values: int | list[int]) -> str:
        return self.constant(np.array(values, np.int64))

    def parameters(self, name: str) -> list[str]:
        """Return a layer's weight, and its bias if it has one."""
        keys = f"{name}.weight", f"{name}.bias"
        return [self.constant(self.weights[key]) for key in keys if key in self.weights]

    def node(self, operator: str, inputs: list[str], **attributes: Any) -> str:
        self._nodes.append(helper.make_node(operator, inputs, [f"value{len(self._nodes)}"], **attributes))
        return str(self._nodes[-1].output[0])

    def dense(self, value: str, name: str, *, part: int = 0, of: int = 1) -> str:
        """Apply a linear layer in 8 bits, or one part of a layer that holds several side by side."""
        matrix = np.split(self.weights[f"{name}.weight"], of)[part].T
        scales = np.maximum(np.abs(matrix).max(axis=0), 1e-9) / LARGEST_WEIGHT
        quantised = self.constant(np.ascontiguousarray(np.round(matrix / scales), np.int8))
        inputs = [value, quantised, self.constant(scales)]
        if f"{name}.bias" in self.weights:
            inputs += ["", self.constant(np.split(self.weights[f"{name}.bias"], of)[part])]
        return self.node("DynamicQuantizeMatMul", inputs, domain=CONTRIB)

    def normalised(self, value: str, name: str) -> str:
        return self.node("LayerNormalization", [value, *self.parameters(name)], epsilon=self.config["layer_norm_eps"])

    def gelu(self, value: str) -> str:
        return self.node("Gelu", [value], domain=CONTRIB)

    def attention(self, query: str, key: str, value: str, bias: str = "") -> str:
        inputs = [query, key, value, "", "", bias]
        return self.node("MultiHeadAttention", inputs, domain=CONTRIB, num_heads=self.config["num_attention_heads"])

    def leading(self, state: str, count: int | None) -> str:
        """Return the state of the first `count` tokens, or of all with None."""
        if count is None:
            return state
        return self.node("Slice", [state, self.integers([0]), self.integers([count]), self.integers([1])])

    def mean(self, state: str) -> str:
        return self.node("ReduceMean", [state], axes=[1], keepdims=0)

    def serialised(self, result: str) -> bytes:
        tokens = helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, [1, "length", self.config["hidden_size"]])
        output = helper.make_tensor_value_info(result, TensorProto.FLOAT, None)
        model = helper.make_model(
            helper.make_graph(self._nodes, "encoder", [tokens], [output], self._constants),
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(CONTRIB, 1)],
            ir_version=8,
        )
        return bytes(model.SerializeToString())
