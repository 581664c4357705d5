"""The Sentence Transformers modules that follow a transformer (pooling, dense layers), and its prompt."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from stream_trtd.numeric.arrays import Floats
from stream_trtd.text.embedding.subword_tokenizer import SubwordTokenizer

MODULES_FILE, _MODEL_CONFIG_FILE = "modules.json", "config_sentence_transformers.json"
HEAD_FILE_PATTERNS = (
    MODULES_FILE,
    _MODEL_CONFIG_FILE,
    "*_Pooling/config.json",
    "*_Dense/config.json",
    "*_Dense/model.safetensors",
)
Layer = Callable[[Floats], Floats]

_POOLING_MODES: dict[str, tuple[str, Layer]] = {
    "cls": ("cls_token", lambda tokens: tokens[:, 0]),
    "max": ("max_tokens", lambda tokens: tokens.max(axis=1)),
    "mean": ("mean_tokens", lambda tokens: tokens.mean(axis=1)),
    "mean_sqrt_len_tokens": ("mean_sqrt_len_tokens", lambda tokens: tokens.sum(1) / tokens.shape[1] ** 0.5),
    "weightedmean": (
        "weightedmean_tokens",
        lambda tokens: np.average(tokens, axis=1, weights=np.arange(tokens.shape[1]) + 1),
    ),
    "lasttoken": ("lasttoken", lambda tokens: tokens[:, -1]),
}
"""By `pooling_mode`: the suffix of its flag in the older config format, and its function."""
_ACTIVATIONS: dict[str, Layer] = {"Identity": np.positive, "Tanh": np.tanh, "ReLU": lambda rows: rows.clip(0)}


def read_modules(directory: Path) -> list[tuple[str, Path]]:
    """Return the class name and the directory of each module that `directory`'s modules.json lists."""
    modules = _read_config(directory / MODULES_FILE) or []
    return [(module["type"].rpartition(".")[2], directory / module["path"]) for module in modules]


class EncoderHead:
    """Converts a transformer's output to sentence embeddings. Raises ValueError for an unsupported module."""

    def __init__(self, directory: Path, tokenizer: SubwordTokenizer, *, is_in_graph: bool) -> None:
        """`is_in_graph` means that the ONNX graph already applies the modules."""
        config = _read_config(directory / _MODEL_CONFIG_FILE)
        prompt_name = config.get("default_prompt_name")
        self.prompt: str = config["prompts"][prompt_name] if prompt_name else ""
        self._max_dimensions: int | None = config.get("truncate_dim")
        self._layers: list[Layer] = []
        modules = [] if is_in_graph else read_modules(directory)
        pooling_directory = dict(modules).get("Pooling", directory / "1_Pooling")
        pooling = _read_config(pooling_directory / "config.json")
        self._pooling_functions, self._prompt_length = _get_pooling_functions(pooling), 0
        if self.prompt and not pooling.get("include_prompt", True):
            if is_in_graph or _POOLING_MODES["weightedmean"][1] in self._pooling_functions:
                raise ValueError("include_prompt=false is not supported with this model's pooling")
            self._prompt_length = _count_prompt_tokens(self.prompt, tokenizer)
        for class_name, module_directory in modules:
            if class_name == "Dense":
                self._layers.append(_load_dense_layer(module_directory))
            elif class_name == "Normalize":
                self._layers.append(_normalize_rows)
            elif class_name not in ("Transformer", "Pooling", "Dropout"):
                raise ValueError(f"the module {class_name} in {MODULES_FILE} is not supported")

    def compute_embeddings(self, output: Floats) -> Floats:
        """Map unpadded `output`, of shape (text, token, dimension) or already pooled, to a row per text."""
        if output.ndim == 3:
            tokens = output[:, min(self._prompt_length, output.shape[1] - 1) :]
            output = np.hstack([pool_tokens(tokens) for pool_tokens in self._pooling_functions])
        for apply_layer in self._layers:
            output = apply_layer(output)
        return output[:, : self._max_dimensions]


def _read_config(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else {}


def _get_pooling_functions(config: dict[str, Any]) -> list[Layer]:
    flagged_modes = [mode for mode, (flag, _) in _POOLING_MODES.items() if config.get(f"pooling_mode_{flag}")]
    modes = config.get("pooling_mode") or flagged_modes or "mean"
    modes = [modes] if isinstance(modes, str) else modes
    if unknown_modes := set(modes) - _POOLING_MODES.keys():
        raise ValueError(f"pooling_mode {min(unknown_modes)!r} is not one of {', '.join(_POOLING_MODES)}")
    return [_POOLING_MODES[mode][1] for mode in modes]


def _count_prompt_tokens(prompt: str, tokenizer: SubwordTokenizer) -> int:
    """Return the token count of `prompt`, including a leading special token but not a trailing one."""
    [token_ids], [special_ids] = (
        tokenizer.encode_texts([text], add_special_tokens=True) for text in (prompt, "")
    )
    return len(token_ids) - (token_ids[-1] in special_ids)


def _load_dense_layer(directory: Path) -> Layer:
    config, weights_path = _read_config(directory / "config.json"), directory / "model.safetensors"
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in _ACTIVATIONS:
        raise ValueError(
            f"activation {activation} in {directory.name} is not one of {', '.join(_ACTIVATIONS)}"
        )
    tensor_names = {config.get(key) for key in ("module_input_name", "module_output_name")}
    if config.get("use_residual") or tensor_names - {None, "sentence_embedding"}:
        raise ValueError(f"{directory.name} is a residual or per-token layer, which is not supported")
    if not weights_path.exists():
        raise ValueError(f"{directory.name} has no model.safetensors")
    tensors = load_file(weights_path)
    weight, bias = tensors["linear.weight"], tensors.get("linear.bias", 0)
    return lambda rows: _ACTIVATIONS[activation](rows @ weight.T + bias)


def _normalize_rows(rows: Floats) -> Floats:
    normalized_rows: Floats = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
    return normalized_rows
