import json
from pathlib import Path

import duckdb

from stream_trtd.pipeline.output_records import encode_events
from tests.support.doc_examples import find_examples
from tests.support.scripted import build_event


def test_recipe_joins_labels_to_roots_and_titles(tmp_path, monkeypatch):
    [query] = [example.code for example in find_examples("sql")]
    events = [
        build_event("born", 0, title="An earlier title"),
        build_event("born", 3, name="budget vote", parent_id=0),
        build_event("updated", 0, title="Whale in the harbour"),
        build_event("retired", 1, parent_id=0),
        build_event("merged", 2, merged_into=1),
        build_event("updated", 3, name="budget vote"),
    ]
    labels = [
        {"id": str(index), "cluster_id": cluster_id, "time": "2024-01-01T00:00:08.500Z"}
        for index, cluster_id in enumerate([0, 1, 2, 3, None])
    ]
    monkeypatch.chdir(tmp_path)
    Path("events.jsonl").write_bytes(encode_events(events))
    Path("labels.jsonl").write_text("\n".join(map(json.dumps, labels)))
    with duckdb.connect() as connection:
        rows = sorted(connection.sql(query).fetchall())
    assert [row[3:] for row in rows] == [(0, "Whale in the harbour")] * 3 + [(3, "budget vote"), (None, None)]
