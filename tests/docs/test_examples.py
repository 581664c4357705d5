"""Runs the Python, JSON and TOML examples of every page. Shell examples are in test_shell_examples.py."""

import json

import msgspec
import numpy as np
import pytest

from stream_trtd.clustering.results import ClusterEvent
from stream_trtd.decoding.timestamps import parse_time
from stream_trtd.pipeline.output_records import LabelRecord, encode_events
from stream_trtd.settings.loader import load_settings
from stream_trtd.settings.sections import ALL_SECTIONS
from stream_trtd.trends.records import decode_trend, encode_trend
from tests.support.doc_examples import find_examples

TESTED_LANGUAGES = {"json", "python", "sh", "sql", "toml"}
"""The SQL example runs in tests/trends/test_duckdb_recipe.py."""
PROSE_LANGUAGES = {"mermaid", "text"}
LOCAL_EXAMPLES = [example for example in find_examples("python") if "KafkaConsumer" not in example.code]


def test_every_example_has_a_tested_language():
    languages = {example.language for example in find_examples()}
    assert TESTED_LANGUAGES <= languages <= TESTED_LANGUAGES | PROSE_LANGUAGES


@pytest.mark.parametrize("page", sorted({example.page for example in LOCAL_EXAMPLES}))
def test_python_examples_run_in_page_order(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    features = np.random.default_rng(0).uniform(1, 2, (40, 3))
    # Inputs that the examples leave to the reader.
    namespace = {"features": features, "counts": 10 * features.sum(axis=1), "other_features": features[:5]}
    for example in LOCAL_EXAMPLES:
        if example.page == page:
            exec(compile("\n" * example.line_number + example.code, page, "exec"), namespace)
            assert example.output in (None, capsys.readouterr().out)


@pytest.mark.parametrize("example", find_examples("toml"), ids=str)
def test_toml_example_is_valid_settings_file(example, tmp_path):
    (path := tmp_path / "settings.toml").write_text(example.code)
    load_settings([], {}, {}, str(path))
    settings_by_name = {
        setting.name: setting for section in ALL_SECTIONS for setting in section.iter_settings()
    }
    for name, value in msgspec.toml.decode(example.code).items():
        if name in settings_by_name:
            settings_by_name[name].validate_value(value)


def reencode_record(record):
    """Convert `record` to its output type and back, which drops unknown fields. Other JSON is unchanged."""
    if "kind" in record:
        return json.loads(encode_trend(decode_trend(json.dumps(record))))
    if "event" in record:
        event = msgspec.convert(record | {"time": parse_time(record["time"])}, ClusterEvent)
        return json.loads(encode_events([event]))
    if {"id", "cluster_id"} <= record.keys():
        return msgspec.to_builtins(msgspec.convert(record, LabelRecord))
    return record


def list_field_paths(value, prefix=""):
    if isinstance(value, list):
        return {path for item in value for path in list_field_paths(item, prefix)}
    items = value.items() if isinstance(value, dict) else ()
    return {prefix}.union(*(list_field_paths(item, f"{prefix}.{key}") for key, item in items))


@pytest.mark.parametrize("example", find_examples("json"), ids=str)
def test_json_example_has_only_fields_of_its_record_type(example):
    remaining_text = example.code
    while remaining_text := remaining_text.lstrip():
        record, end_index = json.JSONDecoder().raw_decode(remaining_text)
        assert list_field_paths(record) <= list_field_paths(reencode_record(record))
        remaining_text = remaining_text[end_index:]
