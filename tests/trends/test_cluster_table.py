import itertools
import json
import sys

import msgspec
import pytest

from stream_trtd import StreamClusterer
from stream_trtd.pipeline.output_records import encode_events
from stream_trtd.trends.cluster_table import ClusterTable
from tests.support.doc_examples import find_python_example
from tests.support.programs import run_and_capture
from tests.support.scripted import build_event

EVENTS = [
    build_event("merged", 2, merged_into=1),
    build_event("merged", 1, merged_into=0),
    build_event("updated", 0, name="harbour whale", muted=True),
    build_event("retired", 3),
]


def build_table(events):
    table = ClusterTable()
    for cluster_event in events:
        table.apply(cluster_event)
    return table


@pytest.mark.parametrize(
    "convert", [lambda record: encode_events([record]), msgspec.to_builtins, lambda record: record]
)
def test_merge_chains_resolve_in_any_event_order(convert):
    for events in itertools.permutations(EVENTS):
        table = build_table(map(convert, events))
        assert table.resolve(2) == (0, "harbour whale", ["harbour", "whale"], False, True, "", None)
        assert table.resolve(3).retired
        assert [table.resolve(None), table.resolve(9)] == [None, None]


def test_resolves_merge_target_before_its_first_event():
    assert build_table(EVENTS[:2]).resolve(2)[:2] == (0, "story 2")


def test_resolve_root_follows_merges_and_parents_in_any_event_order():
    events = [
        build_event("merged", 3, merged_into=2),
        build_event("updated", 2, parent_id=1),
        build_event("merged", 1, merged_into=0),
        build_event("updated", 0, title="Whale in the harbour"),
    ]
    for table in map(build_table, itertools.permutations(events)):
        assert (table.resolve(3).id, table.resolve(3).parent_id) == (2, 1)
        assert (table.resolve_root(3).id, table.resolve_root(3).title) == (0, "Whale in the harbour")
        table.apply(build_event("updated", 2))
        assert table.resolve_root(3).id == 2


def test_resolve_root_stops_at_transient_cycle():
    table = build_table([build_event("updated", 1, parent_id=2), build_event("updated", 2, parent_id=1)])
    assert table.resolve_root(1).id in (1, 2)


def test_applies_events_of_public_api():
    clusterer = StreamClusterer(embedding=None)
    [label, *_] = clusterer.learn(["Harbour fire spreads", "Crews fight harbour fire", "Harbour fire is out"])
    assert build_table(clusterer.events).resolve(label.cluster_id).name == "harbour fire"


def test_tombstone_removes_cluster_id():
    table = build_table(EVENTS)
    table.apply(None, b"2")
    assert (len(table), table.resolve(2), table.resolve(1).id) == (3, None, 0)


@pytest.mark.parametrize("record", [None, b"junk", b"[1]", {"id": "7", "cluster_id": 1, "name": "a label"}])
def test_rejects_invalid_event(record):
    table = ClusterTable()
    with pytest.raises(ValueError, match=r"tombstone|Expecting value|not a cluster event"):
        table.apply(record)
    assert len(table) == 0


def test_cluster_table_does_not_import_numpy_or_msgspec():
    code = "import sys; from stream_trtd import ClusterTable; print({'numpy', 'msgspec'} & set(sys.modules))"
    assert run_and_capture(sys.executable, "-c", code).strip() == "set()"


def test_the_consumer_in_the_docs_runs(broker, unique_name, capsys):
    # Imported locally: the import skips the calling test or module if confluent-kafka is not installed.
    from tests.support.deployment.topics import ExternalKafkaClient

    kafka, labels = (
        ExternalKafkaClient(broker.address),
        [{"id": "a", "cluster_id": 2}, {"id": "b", "cluster_id": None}],
    )
    records = [
        (b"%d" % cluster_event.cluster_id, encode_events([cluster_event])) for cluster_event in EVENTS
    ] + [(b"3", None)]
    kafka.create_topic(f"{unique_name}.clusters")
    kafka.write_records(f"{unique_name}.clusters", records)
    kafka.create_topic(unique_name)
    kafka.write_records(unique_name, [(None, json.dumps(label).encode()) for label in labels])

    code = find_python_example("for record in labels:", "ClusterTable").code
    code = code.replace("localhost:9092", broker.address).replace('"stories', f'"{unique_name}')
    namespace = {"islice": itertools.islice}
    exec(code.replace("for record in labels:", "for record in islice(labels, 2):"), namespace)
    namespace["events"].close()
    namespace["labels"].close()
    assert capsys.readouterr().out.splitlines() == ["a 0 harbour whale"]
