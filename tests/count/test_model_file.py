import json
import pickle

import numpy as np
import pytest

from stream_trtd.count.estimator import CountRegressor
from stream_trtd.count.features import FEATURES
from stream_trtd.count.model_file import MAX_BYTES, CountModel
from stream_trtd.count.predictor import DEFAULT_MODEL_PATH
from stream_trtd.errors import StateError

VALID_MODEL_JSON = DEFAULT_MODEL_PATH.read_bytes()


def build_modified_json(mutate):
    content = json.loads(VALID_MODEL_JSON)
    mutate(content)
    return json.dumps(content).encode()


def load_model_bytes(tmp_path, content, features=FEATURES):
    (tmp_path / "model.json").write_bytes(content)
    return CountModel.load(tmp_path / "model.json", features)


@pytest.mark.parametrize("stages", [1, 2])
@pytest.mark.parametrize("kernel", ["linear", "quadratic"])
def test_round_trip_preserves_predictions(tmp_path, kernel, stages):
    rows = np.random.default_rng(0).uniform(0, 3, (80, 2))
    fitted = CountRegressor(kernel, stages).fit(rows, np.ceil(rows.prod(axis=1)))
    saved = CountModel(("a", "b"), fitted.formula_, rows.min(axis=0), rows.max(axis=0), 9).to_json()

    loaded = load_model_bytes(tmp_path, saved, ["a", "b"])

    assert loaded.formula.predict(rows).tolist() == fitted.predict(rows).tolist()
    assert loaded.to_json() == saved


def test_a_reformatted_file_loads(tmp_path):
    assert (
        load_model_bytes(
            tmp_path, json.dumps(json.loads(VALID_MODEL_JSON), sort_keys=True).encode()
        ).to_json()
        == VALID_MODEL_JSON
    )


INVALID_FILES = {
    "empty": (b"", "truncated"),
    "truncated": (VALID_MODEL_JSON[:-200], "truncated"),
    "pickle": (pickle.dumps({}), "malformed"),
    "other JSON": (b"[1]", "Expected `object`"),
    "deep": (b'{"a":' + b"[" * 100_000, "recursion|truncated"),
    "huge": (b" " * MAX_BYTES + VALID_MODEL_JSON, "over 1,000,000 bytes"),
    "other format": (build_modified_json(lambda file: file.update(format="onnx")), "format field is 'onnx'"),
    "newer": (build_modified_json(lambda file: file.update(version=3, model=None)), "version 3"),
    "changed number": (build_modified_json(lambda file: file["model"].update(largest_count=5)), "checksum"),
    "missing part": (
        build_modified_json(lambda file: file["model"].pop("count")),
        "missing required field `count`",
    ),
    "missing row": (build_modified_json(lambda file: file["model"]["several"].pop()), "matrix must be"),
    "missing detector row": (
        build_modified_json(lambda file: file["model"]["chatter"]["detector"].pop()),
        "matrix must be",
    ),
    "changed chatter number": (
        build_modified_json(lambda file: file["model"]["chatter"]["model"].update(largest_count=5)),
        "checksum",
    ),
    "zero scale": (build_modified_json(lambda file: file["model"]["features"][0].update(scale=0)), "scale"),
    "NaN": (build_modified_json(lambda file: file["model"].update(largest_count=np.nan)), "malformed"),
}


@pytest.mark.parametrize("case", INVALID_FILES)
def test_rejects_invalid_file_with_cause(tmp_path, case):
    content, cause = INVALID_FILES[case]
    with pytest.raises(StateError, match=f"model.json as a count model: .*({cause})"):
        load_model_bytes(tmp_path, content)


@pytest.mark.parametrize("name", ["perplexity", "cohesion", "hub_terms"])
def test_error_names_unknown_feature(tmp_path, name):
    with pytest.raises(StateError, match=f"unknown features \\('{name}'\\): retrain it"):
        load_model_bytes(tmp_path, VALID_MODEL_JSON, set(FEATURES) - {name})


def test_error_names_missing_file(tmp_path):
    with pytest.raises(StateError, match=r"gone\.json: No such file"):
        CountModel.load(tmp_path / "gone.json", FEATURES)
