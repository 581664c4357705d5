"""The directory layouts of the supported pretrained models."""

from pathlib import Path
from typing import NamedTuple

from stream_trtd.text.embedding.embedding_table import find_table_name
from stream_trtd.text.embedding.encoder_head import HEAD_FILE_PATTERNS

TOKENIZER_FILE, TABLE_FILE = "tokenizer.json", "model.safetensors"
TOKENIZER_FILES = (f"0_StaticEmbedding/{TOKENIZER_FILE}", TOKENIZER_FILE)
"""Sentence Transformers may save a static model in a subdirectory."""
ONNX_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
"""In order of preference: the quantized model is twice as fast, with equal clustering quality."""
EXTERNAL_DATA_SUFFIX = "?data*"
"""A glob suffix for an ONNX model's external weights, such as `model.onnx_data` or `model.onnx.data`."""


class ModelFiles(NamedTuple):
    directory: Path
    tokenizer: Path
    weights: Path

    @property
    def is_static(self) -> bool:
        return self.weights.name == TABLE_FILE

    def list_paths(self) -> list[Path]:
        """Return every file that affects the model's vectors."""
        patterns = (f"{self.weights.relative_to(self.directory)}{EXTERNAL_DATA_SUFFIX}", *HEAD_FILE_PATTERNS)
        extra_paths = [path for pattern in patterns for path in sorted(self.directory.glob(pattern))]
        return [self.tokenizer, self.weights, *([] if self.is_static else extra_paths)]


def find_model_files(directory: Path) -> ModelFiles | None:
    """Return the model in `directory`, preferring a static table: model2vec also exports to ONNX."""
    tokenizer = _find_first_file(directory, TOKENIZER_FILES)
    if tokenizer is None:
        return None
    table = tokenizer.with_name(TABLE_FILE)
    weights = table if table.exists() and find_table_name(table) else _find_first_file(directory, ONNX_FILES)
    return ModelFiles(directory, tokenizer, weights) if weights else None


def _find_first_file(directory: Path, names: tuple[str, ...]) -> Path | None:
    return next((directory / name for name in names if (directory / name).exists()), None)
