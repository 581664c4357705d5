"""Scheduling of training messages: their order, and their grouping into learning steps."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from stream_trtd.kafka.protocol.training_messages import TrainingMessage
from stream_trtd.pipeline.batching import MAX_BATCH_SPAN_MS, get_max_batch_size
from stream_trtd.settings.clustering import BatchSettings

_MAX_BACKLOG_SKEW_MS = 2000
"""Milliseconds of event time by which one backlog may lead another."""
_MAX_BUSY_STEP_MS = 3000
"""Milliseconds of event time that one step of a busy stream may span."""


class _PartitionWatermark(NamedTuple):
    sender: str
    event_time: int | None
    """The event time up to which the partition's backlog has been sent. None if it has no backlog."""
    last_message_time: float


class BatchScheduler:
    """Orders training messages by event time, so that a story enters the window from all partitions at once.

    A labeller with a backlog waits for those with older backlogs, unless they have sent nothing for
    `timeout_seconds`. A labeller without a backlog never waits.
    """

    def __init__(self, settings: BatchSettings, timeout_seconds: float) -> None:
        self._settings = settings
        self._timeout_seconds = timeout_seconds
        self._queues: dict[str, deque[TrainingMessage]] = {}
        self._watermarks: dict[tuple[str, int], _PartitionWatermark] = {}

    def add_message(self, training_message: TrainingMessage, now: float) -> None:
        sender_info = training_message.origin
        for topic_id, partition_count in sender_info.sources.items():
            for partition in range(partition_count):
                self._watermarks.setdefault((topic_id, partition), _PartitionWatermark("", -(2**63), now))
        event_time = (
            None
            if not training_message.has_lag
            else training_message.end
            if training_message.message_count
            else -(2**63)
        )
        self._watermarks |= dict.fromkeys(
            sender_info.owned, _PartitionWatermark(sender_info.sender, event_time, now)
        )
        # Labellers resend after a timeout. Drop duplicates, or they would accumulate behind a long backlog.
        if training_message.spans and _get_deduplication_key(training_message) not in map(
            _get_deduplication_key, self._queues.get(sender_info.sender, ())
        ):
            self._queues.setdefault(sender_info.sender, deque()).append(training_message)

    def take_next_step(
        self, now: float, uncommitted_messages: Sequence[TrainingMessage] = ()
    ) -> list[TrainingMessage]:
        """Remove and return about one batch of training messages to learn together. Empty if none is ready.

        One model labels these and `uncommitted_messages`, so together they must span less than a story.
        """
        step: list[TrainingMessage] = []
        while (training_message := self._peek_ready_message(now)) and (
            not step or self._fits_in_step(step, training_message)
        ):
            if (earlier_messages := [*uncommitted_messages, *step]) and _compute_time_span(
                [*earlier_messages, training_message]
            ) > MAX_BATCH_SPAN_MS:
                break
            step.append(self._queues[training_message.origin.sender].popleft())
            if not self._queues[training_message.origin.sender]:
                del self._queues[training_message.origin.sender]
        return step

    def _peek_ready_message(self, now: float) -> TrainingMessage | None:
        heads = sorted(
            (queue[0] for queue in self._queues.values()), key=lambda training_message: training_message.start
        )
        blocking_times = [
            event_time
            for sender, event_time, last_message_time in self._watermarks.values()
            if event_time is not None
            and sender not in self._queues
            and now - last_message_time < self._timeout_seconds
        ]
        max_start_time = min(blocking_times, default=2**63) + _MAX_BACKLOG_SKEW_MS
        return next((head for head in heads if not head.has_lag or head.start <= max_start_time), None)

    def _fits_in_step(self, step: list[TrainingMessage], training_message: TrainingMessage) -> bool:
        extended_step = [*step, training_message]
        if 0 < training_message.end - step[0].start <= _MAX_BUSY_STEP_MS:
            # Only sampled messages are expensive to learn, so a faster stream need not take more steps.
            return sum(message.sampled_count for message in extended_step) <= get_max_batch_size(
                self._settings
            )
        return sum(message.message_count for message in extended_step) <= self._settings.batch_size


def _compute_time_span(training_messages: list[TrainingMessage]) -> int:
    timed_messages = [message for message in training_messages if message.message_count]
    return (
        max(message.end for message in timed_messages) - min(message.start for message in timed_messages)
        if timed_messages
        else 0
    )


def _get_deduplication_key(training_message: TrainingMessage) -> object:
    return training_message.start, [
        (len(span.offsets), len(span.deletions), span.last_position) for span in training_message.spans
    ]
