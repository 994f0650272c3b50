"""Convert Whisper from the safetensors that its publisher offers to an 8-bit CTranslate2 model."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec  # type: ignore[import-untyped]
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer


def whisper_to_ctranslate2(fetch: Callable[[str], Path], target: Path) -> None:
    """`fetch` gives the path of one of the model's files, and `target` is a folder."""
    shape, generation = (
        json.loads(fetch(f"{name}.json").read_bytes()) for name in ("config", "generation_config")
    )
    spec = WhisperSpec(
        *(
            shape[f"{half}_{size}"]
            for half in ("encoder", "decoder")
            for size in ("layers", "attention_heads")
        )
    )
    _fill(spec, load_file(fetch("model.safetensors")))
    tokenizer = Tokenizer.from_file(str(fetch("tokenizer.json")))
    spec.register_vocabulary([tokenizer.id_to_token(n) or f"<|{n}|>" for n in range(shape["vocab_size"])])
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.alignment_heads = generation.get("alignment_heads", [])
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    spec.validate()
    spec.optimize(quantization="int8")
    target.mkdir(exist_ok=True)
    spec.save(str(target))
    shutil.copyfile(fetch("tokenizer.json"), target / "tokenizer.json")


def _fill(spec: Any, tensors: dict[str, NDArray[Any]]) -> None:
    def tensor(name: str) -> NDArray[np.float32]:
        return tensors[f"model.{name}"].astype(np.float32)

    def linear(layer: Any, *fused: str) -> None:
        weights = [tensor(f"{name}.weight") for name in fused]
        layer.weight = np.concatenate(weights)
        layer.bias = np.concatenate(
            [np.zeros(len(weights[0]), np.float32) if "k_proj" in n else tensor(f"{n}.bias") for n in fused]
        )

    def norm(layer: Any, name: str) -> None:
        layer.gamma, layer.beta = tensor(f"{name}.weight"), tensor(f"{name}.bias")

    def attention(block: Any, name: str, *groups: list[str]) -> None:
        norm(block.layer_norm, f"{name}_layer_norm")
        for layer, group in zip(block.linear, (*groups, ["out"]), strict=True):
            linear(layer, *(f"{name}.{part}_proj" for part in group))

    for name, half in (("encoder", spec.encoder), ("decoder", spec.decoder)):
        half.position_encodings.encodings = tensor(f"{name}.embed_positions.weight")
        norm(half.layer_norm, f"{name}.layer_norm")
        for number, layer in enumerate(half.layer):
            path = f"{name}.layers.{number}"
            attention(layer.self_attention, f"{path}.self_attn", ["q", "k", "v"])
            if half is spec.decoder:
                attention(layer.attention, f"{path}.encoder_attn", ["q"], ["k", "v"])
            norm(layer.ffn.layer_norm, f"{path}.final_layer_norm")
            linear(layer.ffn.linear_0, f"{path}.fc1")
            linear(layer.ffn.linear_1, f"{path}.fc2")
    linear(spec.encoder.conv1, "encoder.conv1")
    linear(spec.encoder.conv2, "encoder.conv2")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = tensor("decoder.embed_tokens.weight")
