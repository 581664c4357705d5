import json

import numpy as np

from stream_trtd.clustering.results import REASONS, UNASSIGNED, Assignments, ClusterEvent
from stream_trtd.decoding.decoder import Decoder
from stream_trtd.decoding.messages import Messages
from stream_trtd.pipeline.output_records import (
    SourcePositions,
    build_labels,
    encode_events,
    encode_label_values,
    format_times,
)
from stream_trtd.settings.input import InputSettings

MESSAGES = Messages(["17", "18"], ["a", "b"], np.array([1704067208500, 1704067209000]))
ASSIGNMENTS = Assignments(
    118,
    np.array([0, UNASSIGNED]),
    np.array([0.61, 0.01], np.float32),
    np.array([0, REASONS.index("no_match")]),
    ["boston marathon", None],
)


def test_encodes_assigned_and_unassigned_labels():
    assert encode_label_values(build_labels(MESSAGES, ASSIGNMENTS)) == [
        b'{"id":"17","cluster_id":0,"name":"boston marathon","score":0.61,"model":118,'
        b'"time":"2024-01-01T00:00:08.500Z"}',
        b'{"id":"18","cluster_id":null,"reason":"no_match","model":118,"time":"2024-01-01T00:00:09.000Z"}',
    ]


def test_label_includes_topic_partition_and_offset():
    label = json.loads(
        encode_label_values(
            build_labels(MESSAGES, ASSIGNMENTS, SourcePositions(["in"] * 2, [0, 3], [0, 9], [0, 7]))
        )[0]
    )
    assert (label["topic"], label["partition"], label["offset"], label["checksum"]) == ("in", 0, 0, 0)


def test_copied_fields_preserve_numeric_precision():
    record = b'{"text":"a","user":{"id":18446744073709551616},"price":0.10000000000000000001}'

    def encode_copied_fields(*paths):
        messages = Decoder(InputSettings(copy_fields=paths)).decode([record] * 2, timestamps=[0, 0]).messages
        return encode_label_values(build_labels(messages, ASSIGNMENTS))[0].partition(b'"input":')[2][:-1]

    assert encode_copied_fields("*") == record
    assert encode_copied_fields("user.id", "absent") == b'{"user.id":18446744073709551616,"absent":null}'


def test_event_time_is_iso_8601():
    event = json.loads(encode_events([ClusterEvent("merged", 4, "a b", ["a", "b"], 9, 2, 0, merged_into=0)]))
    assert (event["event"], event["merged_into"], event["time"]) == ("merged", 0, "1970-01-01T00:00:00.000Z")


def test_out_of_range_timestamp_formats_as_iso_8601():
    assert format_times(np.array([2**63 - 1, -1])) == ["9999-12-31T23:59:59.999Z", "1969-12-31T23:59:59.999Z"]
