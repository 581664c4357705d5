"""Serialization of the model updates that the page journals between two checkpoints."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from stream_trtd.clustering.results import ClusterEvent, UpdateResult, WindowStats
from stream_trtd.numeric.arrays import Ints
from stream_trtd.page.time_series import MIN_STEP_MS
from stream_trtd.serialization.codec import deserialize, pack_ints, serialize, unpack_ints
from stream_trtd.trends.records import TrendRecord


class JournalEntry(NamedTuple):
    result: UpdateResult
    trends: list[TrendRecord]


def compute_chart_times(result: UpdateResult) -> Ints:
    """Return each message's own time. A time after the watermark is an outlier, and is clamped to it."""
    if result.record_times is None:
        return result.times
    return np.minimum(result.record_times, np.maximum(result.times, result.stats.time))


class _StoredJournalEntry(msgspec.Struct):
    version: int
    stats: WindowStats
    events: list[ClusterEvent]
    arrivals: tuple[bytes, bytes, bytes]
    """Message counts by cluster and time step, so that the size grows little with throughput."""
    deleted: int
    forgotten: list[int]
    reworded: list[int]
    erased: list[int]
    trends: list[TrendRecord]


def serialize_journal(entries: Sequence[JournalEntry]) -> bytes:
    return serialize([_encode_entry(*entry) for entry in entries])


def deserialize_journal(data: bytes) -> list[JournalEntry]:
    return [_decode_entry(stored) for stored in deserialize(data, list[_StoredJournalEntry])]


def _encode_entry(result: UpdateResult, trends: list[TrendRecord]) -> _StoredJournalEntry:
    cluster_ids, cluster_indices = np.unique(result.cluster_ids, return_inverse=True)
    width = max(len(cluster_ids), 1)
    cells, counts = np.unique(
        compute_chart_times(result) // MIN_STEP_MS * width + cluster_indices, return_counts=True
    )
    arrivals = pack_ints(cluster_ids[cells % width]), pack_ints(cells // width), pack_ints(counts)
    deletions = len(result.deleted_keys), result.affected_ids, result.reworded_ids, result.erased_ids
    return _StoredJournalEntry(result.version, result.stats, result.events, arrivals, *deletions, trends)


def _decode_entry(stored: _StoredJournalEntry) -> JournalEntry:
    cluster_ids, steps, counts = map(unpack_ints, stored.arrivals)
    result = UpdateResult(
        stored.version,
        stored.stats,
        stored.events,
        np.repeat(cluster_ids, counts),
        np.repeat(steps * MIN_STEP_MS, counts),
        deleted_keys=[0]
        * stored.deleted,  # Only the count is needed: the recorder stores no examples to match.
        affected_ids=stored.forgotten,
        reworded_ids=stored.reworded,
        erased_ids=stored.erased,
    )
    return JournalEntry(result, stored.trends)
