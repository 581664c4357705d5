"""Loads the pretrained model named by the `embedding` setting, once per process."""

import hashlib
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from stream_trtd.errors import SettingError, UserError, get_first_line
from stream_trtd.text.embedding.encoder_head import MODULES_FILE, read_modules
from stream_trtd.text.embedding.model_files import (
    ONNX_FILES,
    TABLE_FILE,
    TOKENIZER_FILE,
    ModelFiles,
    find_model_files,
)
from stream_trtd.text.embedding.onnx_encoder import SentenceEncoder
from stream_trtd.text.embedding.sentencepiece import LatinBpeTokenizer, UnigramTokenizer
from stream_trtd.text.embedding.static_embedding import StaticEmbedding
from stream_trtd.text.embedding.subword_tokenizer import SubwordTokenizer


class PretrainedModel(NamedTuple):
    model: StaticEmbedding | SentenceEncoder
    digest: str
    """A digest of the model's files, which identifies it independently of its path."""


def load_model(name: str) -> PretrainedModel:
    if name == "builtin":
        return _load_builtin_model()
    directory = Path(name).expanduser()
    if not directory.is_dir():
        if name.startswith((".", "/", "~")) or name.partition("@")[0].count("/") > 1:
            raise SettingError(f"embedding {name!r} is not a directory")
        from stream_trtd.text.embedding.model_download import download_model  # The import is slow.

        directory = download_model(name)
    try:
        files = find_model_files(directory.resolve())
        if files is None:
            raise ValueError(
                f"expected {TOKENIZER_FILE}, and either a static {TABLE_FILE} or {ONNX_FILES[1]}"
            )
        file_versions = tuple((path.stat().st_size, path.stat().st_ctime_ns) for path in files.list_paths())
        return _load_model_files(files, file_versions)
    except UserError:
        raise
    except Exception as error:  # The libraries' exceptions have no narrower common base class.
        raise SettingError(f"embedding {name!r} cannot be used: {get_first_line(error)}") from None


@cache
def _load_builtin_model() -> PretrainedModel:
    """Load WordLlama's files without importing the package, which is slow and configures logging."""
    spec = find_spec("wordllama")
    if spec is None or spec.origin is None:
        raise UserError("embedding 'builtin' needs the wordllama package: reinstall stream-trtd")
    directory = Path(spec.origin).parent
    tokenizer = LatinBpeTokenizer(directory / "tokenizers" / "l2_supercat_tokenizer_config.json")
    model = StaticEmbedding(tokenizer, directory / "weights" / "l2_supercat_256.safetensors")
    return PretrainedModel(model, "wordllama l2_supercat_256")


@lru_cache(maxsize=1)
def _load_model_files(files: ModelFiles, file_versions: object) -> PretrainedModel:
    """Load the model in `files`. `file_versions` is part of the cache key, so changed files are reloaded."""
    model = _load_static_model(files) if files.is_static else SentenceEncoder(*files)
    return PretrainedModel(model, " ".join(map(_compute_digest, files.list_paths())))


def _load_static_model(files: ModelFiles) -> StaticEmbedding:
    if class_names := dict(read_modules(files.directory)).keys() - {"StaticEmbedding", "Normalize"}:
        raise ValueError(f"the module {min(class_names)} in {MODULES_FILE} cannot follow a static table")
    tokenizer = UnigramTokenizer.from_file(files.tokenizer) or SubwordTokenizer(files.tokenizer)
    return StaticEmbedding(tokenizer, files.weights)


def _compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
