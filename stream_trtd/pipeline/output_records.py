"""Construction and JSON encoding of the output records: labels and cluster events."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import repeat
from operator import add
from typing import Any, NamedTuple

import msgspec
import numpy as np

from stream_trtd.clustering.results import REASONS, UNASSIGNED, Assignments, ClusterEvent
from stream_trtd.decoding.messages import Messages
from stream_trtd.decoding.timestamps import MAX_TIME_MS, MIN_TIME_MS, format_time
from stream_trtd.numeric.arrays import Floats, Ints
from stream_trtd.numeric.jit import jit_compile
from stream_trtd.numeric.time_units import MINUTE_MS

_SCORE_STEPS = 1000
# A table lookup is faster than allocating a float per score, and much faster than formatting that float.
_SCORES = np.array([*(step / _SCORE_STEPS for step in range(_SCORE_STEPS + 1)), None], dtype=object)
_REASONS = np.array(REASONS, dtype=object)
_encoder = msgspec.json.Encoder()


class LabelRecord(msgspec.Struct, omit_defaults=True, gc=False):
    """An output label. Fields that are None are omitted from the JSON, except `cluster_id`."""

    id: str
    cluster_id: int | None
    name: str | None = None
    score: float | None = None
    reason: str | None = None
    model: int | None = None
    time: str | None = None
    input: Any = None
    topic: str | None = None
    partition: int | None = None
    offset: int | None = None
    checksum: int | None = None


class SourcePositions(NamedTuple):
    """The Kafka topic, partition and offset of each message, and the CRC-32 of its record's value."""

    topics: Iterable[str]
    partitions: Iterable[int]
    offsets: Iterable[int]
    checksums: Iterable[int]


def build_labels(
    messages: Messages, assignments: Assignments, positions: SourcePositions | None = None
) -> list[LabelRecord]:
    columns = (
        messages.ids,
        *build_label_columns(assignments),
        repeat(assignments.model),
        format_times(messages.times),
        messages.copies or repeat(None),
        *(positions or ()),
    )
    return list(map(LabelRecord, *columns))


def build_label_columns(assignments: Assignments) -> tuple[list[Any], ...]:
    """Return the cluster ids, names, rounded scores and reasons, with None where one does not apply."""
    return (
        [None if cluster_id == UNASSIGNED else cluster_id for cluster_id in assignments.cluster_ids.tolist()],
        assignments.names,
        _SCORES[_compute_score_indices(assignments.scores, assignments.cluster_ids)].tolist(),
        _REASONS[assignments.reasons].tolist(),
    )


def encode_label_values(labels: Sequence[LabelRecord]) -> list[bytes]:
    """Encode each label as a separate JSON value, for use as a Kafka record value."""
    return encode_label_lines(labels).splitlines()


def encode_label_lines(labels: Sequence[LabelRecord]) -> bytes:
    return _encoder.encode_lines(labels)


def encode_events(events: Sequence[ClusterEvent]) -> bytes:
    """Encode `events` as JSON Lines with ISO 8601 times."""
    return _encoder.encode_lines([event.to_dict() | {"time": format_time(event.time)} for event in events])


def format_times(times: Ints) -> list[str]:
    """Apply `format_time` to each of `times`, from cached minute prefixes and second suffixes."""
    # In a busy stream, many consecutive timestamps are equal.
    runs, run_indices = np.empty((2, len(times)), np.int64), np.empty(len(times), np.int64)
    minutes, milliseconds = runs[:, : _find_time_runs(times, runs, run_indices)].tolist()
    texts = list(map(add, map(_format_minute_prefix, minutes), map(_format_seconds_suffix, milliseconds)))
    return texts if len(texts) == len(times) else np.array(texts, object)[run_indices].tolist()


@jit_compile
def _find_time_runs(times: Ints, runs: Ints, run_indices: Ints) -> int:
    """Write the minute and millisecond of each run of equal `times` to `runs`, and return their number."""
    run_count = 0
    for index in range(len(times)):
        if not index or times[index] != times[index - 1]:
            time = min(max(times[index], MIN_TIME_MS), MAX_TIME_MS)
            runs[0, run_count], runs[1, run_count] = time // MINUTE_MS, time % MINUTE_MS
            run_count += 1
        run_indices[index] = run_count - 1
    return run_count


@lru_cache(1024)
def _format_minute_prefix(minute: int) -> str:
    return format_time(minute * MINUTE_MS).removesuffix("00.000Z")


@cache
def _format_seconds_suffix(milliseconds: int) -> str:
    return f"{milliseconds // 1000:02}.{milliseconds % 1000:03}Z"


@jit_compile
def _compute_score_indices(scores: Floats, cluster_ids: Ints) -> Ints:
    """Return each score's index in _SCORES, or -1 (None) for an unassigned message."""
    score_indices = np.empty(len(scores), np.int64)
    for index, score in enumerate(scores):
        step = min(max(int(np.rint(score * _SCORE_STEPS)), 0), _SCORE_STEPS)
        score_indices[index] = -1 if cluster_ids[index] == UNASSIGNED else step
    return score_indices
