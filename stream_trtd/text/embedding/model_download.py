"""Downloads a model from the Hugging Face Hub into its cache."""

import logging
import os
from fnmatch import fnmatch
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import constants

from stream_trtd.errors import SettingError, UserError, get_first_line
from stream_trtd.text.embedding.encoder_head import HEAD_FILE_PATTERNS, MODULES_FILE
from stream_trtd.text.embedding.model_files import (
    EXTERNAL_DATA_SUFFIX,
    ONNX_FILES,
    TABLE_FILE,
    TOKENIZER_FILE,
    TOKENIZER_FILES,
    find_model_files,
)

log = logging.getLogger(__name__)
_PERMANENT_HTTP_STATUSES = (400, 401, 403, 404, 410)


def download_model(name: str) -> Path:
    """Return the directory of `name`, which is `REPOSITORY` or `REPOSITORY@REVISION`.

    A cached copy is never updated, so that a restart works offline with the same revision.
    Raises SettingError if `name` is wrong, and UserError if a retry may succeed.
    """
    constants.HF_HUB_DISABLE_TELEMETRY = True
    os.environ["HF_XET_TELEMETRY_ENABLED"] = "0"
    repository, _, revision = name.partition("@")
    try:
        return _find_cached_model(repository, revision or None) or _download_files(
            repository, revision or None
        )
    except Exception as error:  # huggingface_hub and its HTTP client have no narrower common exception.
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in _PERMANENT_HTTP_STATUSES or isinstance(
            error, hub.errors.HFValidationError | LookupError
        ):
            raise SettingError(
                f"embedding {name!r} is not builtin, none, a directory or an accessible Hugging Face model: "
                f"{get_first_line(error)}"
            ) from None
        raise UserError(
            f"cannot download embedding {name!r} ({get_first_line(error)}): retry, or check the network "
            f"and that HF_HOME ({constants.HF_HOME}) is writable"
        ) from None


def _find_cached_model(repository: str, revision: str | None) -> Path | None:
    for file in TOKENIZER_FILES:
        path = hub.try_to_load_from_cache(repository, file, revision=revision)
        if isinstance(path, str) and find_model_files(directory := _get_snapshot_directory(path, file)):
            return directory
    return None


def _download_files(repository: str, revision: str | None) -> Path:
    def download_file(file: str) -> str:
        return hub.hf_hub_download(repository, file, revision=revision)

    files = hub.list_repo_files(repository, revision=revision)
    tokenizer_file = next((file for file in TOKENIZER_FILES if file in files), None)
    # Only a transformer's config has a layer count. For a transformer, only the ONNX export is usable.
    is_encoder = "config.json" in files and b"_layers" in Path(download_file("config.json")).read_bytes()
    table_file = (tokenizer_file or "").replace(TOKENIZER_FILE, TABLE_FILE)
    weights_file = next(
        (file for file in (ONNX_FILES if is_encoder else [table_file]) if file in files), None
    )
    if tokenizer_file is None or weights_file is None:
        raise LookupError(f"it lacks {TOKENIZER_FILE} or {ONNX_FILES[1] if is_encoder else TABLE_FILE}")
    log.info("downloading the embedding model", extra={"model": repository})
    patterns = (weights_file + EXTERNAL_DATA_SUFFIX, *HEAD_FILE_PATTERNS) if is_encoder else (MODULES_FILE,)
    for file in files:
        if file == weights_file or any(fnmatch(file, pattern) for pattern in patterns):
            download_file(file)
    # The tokenizer is downloaded last, so its presence marks a complete download.
    return _get_snapshot_directory(download_file(tokenizer_file), tokenizer_file)


def _get_snapshot_directory(cached_path: str, file: str) -> Path:
    return Path(cached_path).parents[file.count("/")]
