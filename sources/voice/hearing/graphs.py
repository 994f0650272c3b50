"""Build 8-bit ONNX graphs of Whisper from the tensors that its publisher offers.

The decoder takes any number of tokens in one step and scores them all, so a draft can be checked at once.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

HEAD_SIZE = 64  # in every size of Whisper
RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's own operators

Tensors = Mapping[str, NDArray[Any]]


def encoder(tensors: Tensors, shape: Mapping[str, Any]) -> ModelProto:
    """From `mel` and its `positions` to the keys and values that each layer of the decoder attends to."""
    graph = _Graph(tensors, shape["encoder_attention_heads"])
    state = graph.input("mel")
    for stride in (1, 2):
        kernel, bias = (graph.tensor(f"encoder.conv{stride}.{part}") for part in ("weight", "bias"))
        state = graph.op("Gelu", graph.op("Conv", state, kernel, bias, pads=[1, 1], strides=[stride]))
    state = graph.op("Add", graph.op("Transpose", state, perm=[0, 2, 1]), graph.embed("encoder", "positions"))
    for layer in (f"encoder.layers.{n}" for n in range(shape["encoder_layers"])):
        state = graph.feed_forward(graph.attend(state, f"{layer}.self_attn"), layer)
    state = graph.norm(state, "encoder.layer_norm")
    for n in range(shape["decoder_layers"]):
        for part in "kv":
            heard = graph.linear(state, f"decoder.layers.{n}.encoder_attn.{part}_proj")
            heads = graph.op("Reshape", heard, np.array([1, -1, graph.heads, HEAD_SIZE], np.int64))
            graph.outputs.append(graph.op("Transpose", heads, perm=[0, 2, 1, 3]))
    return graph.model()


def decoder(tensors: Tensors, shape: Mapping[str, Any], banned: Sequence[int]) -> ModelProto:
    """From `tokens`, `positions`, and each layer's `heard` and `past` pairs, to the new pasts and logits."""
    graph = _Graph(tensors, shape["decoder_attention_heads"])
    state = graph.op("Add", graph.embed("decoder", "tokens"), graph.embed("decoder", "positions"))
    for n in range(shape["decoder_layers"]):
        layer = f"decoder.layers.{n}"
        past, heard = (
            [graph.input(f"{kind}{2 * n + half}") for half in (0, 1)] for kind in ("past", "heard")
        )
        state = graph.attend(state, f"{layer}.self_attn", past=past)
        state = graph.feed_forward(graph.attend(state, f"{layer}.encoder_attn", heard=heard), layer)
    penalties = np.zeros(shape["vocab_size"], np.float32)
    penalties[list(banned)] = -1e4
    logits = graph.linear(graph.norm(state, "decoder.layer_norm"), "decoder.embed_tokens")
    graph.outputs.append(graph.op("Add", logits, penalties))
    return graph.model()


class _Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, tensors: Tensors, heads: int) -> None:
        self.heads = heads
        self.outputs: list[str] = []
        self._tensors = tensors
        self._inputs: dict[str, int] = {}
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def model(self) -> ModelProto:
        inputs = [helper.make_tensor_value_info(name, kind, None) for name, kind in self._inputs.items()]
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in self.outputs]
        graph = helper.make_graph(self._nodes, "whisper", inputs, outputs, self._constants)
        versions = [helper.make_opsetid("", 20), helper.make_opsetid(RUNTIME, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=9)

    def input(self, name: str, kind: int = TensorProto.FLOAT) -> str:
        self._inputs[name] = kind
        return name

    def tensor(self, name: str) -> NDArray[np.float32]:
        return self._tensors[f"model.{name}"].astype(np.float32)

    def op(self, kind: str, *inputs: str | NDArray[Any], also: Sequence[str] = (), **attributes: Any) -> str:
        result = f"{kind}{len(self._nodes)}"
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        self._nodes.append(helper.make_node(kind, names, [result, *also], **attributes))
        return result

    def _constant(self, value: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(value, f"constant{len(self._constants)}"))
        return self._constants[-1].name

    def embed(self, half: str, what: str) -> str:
        table = self.tensor(f"{half}.embed_{what}.weight").astype(np.float16)
        rows = self.op("Gather", table, self.input(what, TensorProto.INT64))
        return self.op("Cast", rows, to=TensorProto.FLOAT)

    def norm(self, state: str, name: str) -> str:
        return self.op(
            "LayerNormalization", state, self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")
        )

    def linear(self, state: str, name: str) -> str:
        """Each frame is rounded on a scale of its own, since one for all lets a few outliers blur the rest."""
        weights = self.tensor(f"{name}.weight")
        scales = np.abs(weights).max(axis=1).clip(1e-9) / 127
        rounded = np.rint(weights.T / scales).astype(np.int8)
        peaks = self.op("ReduceMax", self.op("Abs", state), np.array([-1], np.int64))
        product = self.op(
            "DynamicQuantizeMatMul", self.op("Div", state, peaks), rounded, scales, domain=RUNTIME
        )
        result = self.op("Mul", product, peaks)
        has_bias = f"model.{name}.bias" in self._tensors
        return self.op("Add", result, self.tensor(f"{name}.bias")) if has_bias else result

    def attend(self, state: str, name: str, past: Sequence[str] = (), heard: Sequence[str] = ()) -> str:
        normed = self.norm(state, f"{name}_layer_norm")
        inputs = [*(self.linear(normed, f"{name}.{part}_proj") for part in ("q" if heard else "qkv")), *heard]
        present = [f"new_{half}" for half in past]
        self.outputs += present
        mixed = self.op(
            "MultiHeadAttention",
            *inputs,
            *(["", "", "", *past] if past else []),
            also=present,
            num_heads=self.heads,
            unidirectional=int(bool(past)),
            domain=RUNTIME,
        )
        return self.op("Add", state, self.linear(mixed, f"{name}.out_proj"))

    def feed_forward(self, state: str, layer: str) -> str:
        wide = self.op("Gelu", self.linear(self.norm(state, f"{layer}.final_layer_norm"), f"{layer}.fc1"))
        return self.op("Add", state, self.linear(wide, f"{layer}.fc2"))
