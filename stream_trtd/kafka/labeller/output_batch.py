"""The contents of one labeller transaction: labels, dead letters and the input offsets to commit."""

import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain, compress, repeat
from typing import cast

import numpy as np

from stream_trtd.clustering.results import Assignments
from stream_trtd.decoding.messages import Messages
from stream_trtd.decoding.outcomes import DecodeFailure
from stream_trtd.kafka.clients.interface import Assignment, Partition, TransactionalProducer
from stream_trtd.kafka.context import InstanceContext
from stream_trtd.kafka.labeller.dead_letters import DeadLetter, build_dead_letter
from stream_trtd.kafka.labeller.slices import RecordSlice
from stream_trtd.kafka.store.checkpoints import Checkpoint, open_checkpoint_transaction
from stream_trtd.numeric.arrays import Ints
from stream_trtd.pipeline.output_records import SourcePositions, build_labels, encode_label_values

_TARGET_RECORD_COUNT = 4000


class OutputBatch:
    def __init__(self, context: InstanceContext, topic_ids: Mapping[str, str]) -> None:
        """`topic_ids` maps each input topic's name to its id."""
        self._context, self._topic_names, self._limits, self._topic_ids = (
            context,
            context.topic_names,
            context.limits,
            topic_ids,
        )
        self._keys: list[bytes] = []
        self._labels: list[bytes] = []
        self._dead_letters: list[DeadLetter] = []
        self._checkpoints: dict[Partition, Checkpoint] = {}
        self._reasons: list[Ints] = [np.zeros(0, np.int64)]
        self._timestamps: list[int] = []
        self._skip_counts: Counter[str] = Counter()
        self._failure_counts: Counter[str] = Counter()

    @property
    def is_full(self) -> bool:
        """Whether more records would lengthen the transaction without reducing its cost per record much."""
        return len(self._labels) + len(self._dead_letters) >= _TARGET_RECORD_COUNT

    def add_batch(
        self, slices: list[RecordSlice], messages: Messages, assignments: Assignments | None
    ) -> None:
        """Add a batch's labels, dead letters and checkpoints. `assignments` is None without `messages`."""
        failures = [record_slice.failures for record_slice in slices]
        if assignments is not None:
            self._add_labels(slices, messages, assignments, failures)
        for record_slice, slice_failures in zip(slices, failures, strict=True):
            topic_id = self._topic_ids[record_slice.partition.topic]
            self._checkpoints[record_slice.partition] = Checkpoint(
                self._topic_names.output, topic_id, record_slice.next_offset, record_slice.leader_epoch
            )
            self._skip_counts.update(skip.reason for skip in record_slice.skips)
            self._failure_counts.update(failure.reason for failure in slice_failures)
            self._dead_letters += (
                build_dead_letter(record_slice.chunk.records, row_failure, self._limits.dead_letter_bytes)
                for row_failure in sorted(slice_failures)
            )

    def commit(self, producer: TransactionalProducer, assignment: Assignment) -> None:
        backup_topic = self._context.topic_monitor.get_if_exists(self._topic_names.offsets)
        with open_checkpoint_transaction(
            producer, self._topic_names, self._checkpoints, assignment, backup_topic
        ):
            producer.send(self._topic_names.output, self._keys, self._labels)
            if self._dead_letters:
                producer.send(self._topic_names.dead_letter, *zip(*self._dead_letters, strict=True))
        timestamps = np.array(self._timestamps, np.int64)
        latencies = self._context.clock.time() - timestamps[timestamps >= 0] / 1000
        self._context.metrics.record_committed_batch(
            np.concatenate(self._reasons), self._skip_counts, self._failure_counts, latencies
        )

    def _add_labels(
        self,
        slices: list[RecordSlice],
        messages: Messages,
        assignments: Assignments,
        failures: list[list[DecodeFailure]],
    ) -> None:
        topics = chain.from_iterable(
            repeat(source_slice.partition.topic, len(source_slice)) for source_slice in slices
        )
        partitions = chain.from_iterable(
            repeat(source_slice.partition.number, len(source_slice)) for source_slice in slices
        )
        offsets = chain.from_iterable(
            source_slice.select_message_entries(source_slice.chunk.records.offsets) for source_slice in slices
        )
        values = chain.from_iterable(
            source_slice.select_message_entries(source_slice.chunk.records.values) for source_slice in slices
        )
        checksums = map(zlib.crc32, cast(Iterable[bytes], values))  # A tombstone is never a message.
        positions = SourcePositions(topics, partitions, offsets, checksums)
        labels = encode_label_values(build_labels(messages, assignments, positions))
        input_keys = chain.from_iterable(
            source_slice.select_message_entries(source_slice.chunk.records.keys) for source_slice in slices
        )
        keys = [
            message_id.encode() if key is None else key
            for key, message_id in zip(input_keys, messages.ids, strict=True)
        ]
        reasons = assignments.reasons
        if max(map(len, labels)) + max(map(len, keys)) > self._limits.label_bytes:
            fit_mask = self._reject_oversized_labels(slices, keys, labels, failures)
            keys, labels, reasons = (
                list(compress(keys, fit_mask)),
                list(compress(labels, fit_mask)),
                reasons[fit_mask],
            )
        self._keys += keys
        self._labels += labels
        self._reasons.append(reasons)
        for record_slice in slices:
            self._timestamps += record_slice.select_message_entries(record_slice.chunk.records.timestamps)

    def _reject_oversized_labels(
        self,
        slices: list[RecordSlice],
        keys: list[bytes],
        labels: list[bytes],
        failures: list[list[DecodeFailure]],
    ) -> list[bool]:
        """Add the messages with oversized labels to `failures`. Return a mask of the labels that fit."""
        limit = self._limits.label_bytes
        fit_mask = [len(key) + len(label) <= limit for key, label in zip(keys, labels, strict=True)]
        message_rows = (
            (slice_failures, row)
            for record_slice, slice_failures in zip(slices, failures, strict=True)
            for row in record_slice.chunk.decoded.rows[record_slice.start : record_slice.stop]
        )
        for (slice_failures, row), is_within_limit in zip(message_rows, fit_mask, strict=True):
            if not is_within_limit:
                slice_failures.append(
                    DecodeFailure(row, "too_large", f"its label and key would exceed {limit:,} bytes")
                )
        return fit_mask
