import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from stream_trtd.errors import SettingError
from stream_trtd.text.embedding.model_download import download_model
from stream_trtd.text.embedding.model_files import find_model_files
from stream_trtd.text.embedding.model_loader import load_model
from tests.support.data import require_encoder
from tests.support.models import write_json, write_modules, write_static_model


def test_loads_sentence_transformers_static_layout_once(tmp_path):
    write_static_model(
        tmp_path / "0_StaticEmbedding", **{"embedding.weight": np.eye(7, 64, dtype=np.float16)}
    )
    write_modules(tmp_path, "0_StaticEmbedding", "1_Normalize")
    model = load_model(str(tmp_path)).model
    assert model.embed_words(["fire", "vote"])[0].argmax(axis=1).tolist() == [2, 4]
    assert load_model(str(tmp_path)).model is model

    write_modules(tmp_path := tmp_path / "0_StaticEmbedding", "0_StaticEmbedding", "1_Dense")
    with pytest.raises(SettingError, match="module Dense"):
        load_model(str(tmp_path))


def test_encoder_vectors_and_digest_depend_on_pooling_and_prompt(tmp_path):
    shutil.copytree(download_model(require_encoder()), tmp_path, dirs_exist_ok=True)
    models = [load_model(str(tmp_path))]
    for file_name, config in {
        "1_Pooling/config.json": {"pooling_mode": "cls"},
        "config_sentence_transformers.json": {"prompts": {"q": "query: "}, "default_prompt_name": "q"},
    }.items():
        write_json(tmp_path / file_name, config)
        models.append(load_model(str(tmp_path)))
    assert len({digest for _, digest in models}) == 3
    assert len({model.embed_texts(["Harbour fire"]).tobytes() for model, _ in models}) == 3


def test_digest_covers_external_onnx_weights(tmp_path):
    paths = [tmp_path / name for name in ("tokenizer.json", "model.onnx", "model.onnx_data")]
    for path in paths:
        path.touch()
    assert find_model_files(tmp_path).list_paths() == paths


def test_encoder_writes_no_telemetry_files(tmp_path):
    directory = str(download_model(require_encoder()))
    script = f"from {load_model.__module__} import load_model; load_model({directory!r})"
    environment = {
        name: value for name, value in os.environ.items() if name in ("PATH", "PYTHONPATH", "NUMBA_CACHE_DIR")
    }
    subprocess.run([sys.executable, "-c", script], env=environment | {"HOME": str(tmp_path)}, check=True)
    assert list(tmp_path.rglob("*")) == []
