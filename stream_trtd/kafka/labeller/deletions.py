"""Extraction of a batch's deletions and tombstones, and of the keys that later deletions are matched to."""

from bisect import bisect
from itertools import chain

import numpy as np

from stream_trtd.clustering.index.deletion_index import (
    KEYS_PER_MESSAGE,
    NO_DELETIONS,
    RECORD_KEY_COLUMN,
    Deletions,
)
from stream_trtd.decoding.deletion_keys import hash_record_keys
from stream_trtd.decoding.messages import Messages
from stream_trtd.kafka.labeller.slices import RecordSlice
from stream_trtd.numeric.arrays import Ints
from stream_trtd.pipeline.message_columns import compute_deletion_keys, hash_deletions


def extract_deletions(record_slice: RecordSlice, author_key: bytes) -> tuple[Ints, Deletions]:
    """Return the offsets of the deletions and tombstones in `record_slice`, and their `Deletions`."""
    records, decoded, topic = (
        record_slice.chunk.records,
        record_slice.chunk.decoded,
        record_slice.partition.topic,
    )
    deletion_records = record_slice.deletions
    tombstone_rows = [
        row for row, reason in record_slice.skips if reason == "tombstone" and records.keys[row]
    ]
    if not (rows := [*tombstone_rows, *(record.row for record in deletion_records)]):
        return np.zeros(0, np.int64), NO_DELETIONS
    positions = [bisect(decoded.rows, row) - record_slice.start for row in rows]
    deletions = Deletions(
        hash_record_keys([records.keys[row] for row in tombstone_rows], topic),
        np.array(positions[: len(tombstone_rows)], np.int64),
    )
    if deletion_records:
        deletions_by_id = hash_deletions(
            [record.deletion for record in deletion_records],
            positions[len(tombstone_rows) :],
            author_key,
            _get_id_namespace(decoded.messages, topic),
        )
        deletions = Deletions.concatenate([deletions, deletions_by_id], [0, 0])
    offsets, order = (
        np.array([records.offsets[row] for row in rows], np.int64),
        np.argsort(rows, kind="stable"),
    )
    return offsets[order], Deletions(deletions.keys[order], deletions.positions[order])


def compute_sample_deletion_keys(
    slices: list[RecordSlice], messages: Messages, author_key: bytes, sample_indices: Ints
) -> Ints:
    """Return the deletion keys of the messages at `sample_indices`, which index the concatenated `slices`."""
    keys, topics = (
        np.zeros((len(sample_indices), KEYS_PER_MESSAGE), np.int64),
        [record_slice.partition.topic for record_slice in slices],
    )
    input_keys = list(
        chain.from_iterable(
            record_slice.select_message_entries(record_slice.chunk.records.keys) for record_slice in slices
        )
    )
    topic_indices = np.repeat([topics.index(topic) for topic in topics], list(map(len, slices)))[
        sample_indices
    ]
    for topic in set(topics):
        indices = sample_indices[is_in_topic := topic_indices == topics.index(topic)]
        keys[is_in_topic] = compute_deletion_keys(
            messages, author_key, indices, _get_id_namespace(messages, topic)
        )
        keys[is_in_topic, RECORD_KEY_COLUMN] = hash_record_keys(
            list(map(input_keys.__getitem__, indices.tolist())), topic
        )
    return keys


def _get_id_namespace(messages: Messages, topic: str) -> str:
    """Return the namespace of message ids: global ("") or, if the ids are server-local, `topic`."""
    return "" if messages.local_ids is None else topic
