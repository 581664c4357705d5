"""Delivery of training messages within one process, for a learner that is the deployment's only instance."""

import threading
from collections import deque

from stream_trtd.kafka.clients.clock import Clock
from stream_trtd.kafka.protocol.training_messages import TrainingMessage


class LocalTrainingQueue:
    """A queue from the labeller thread to the learner thread. Like the evidence topic, it serves one epoch.

    The labeller's limit on pending batches bounds its length.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._epoch: str | None = None
        self._messages: deque[tuple[str, TrainingMessage]] = deque()
        self._message_available = threading.Event()

    def set_epoch(self, epoch: str | None) -> None:
        """Accept only the messages for `epoch`, or none if it is None."""
        self._epoch = epoch
        self._messages.clear()

    def offer_message(self, training_message: TrainingMessage, epoch: str) -> bool:
        """Queue `training_message` if this instance's learner accepts `epoch`, and return whether it does."""
        if epoch != self._epoch:
            return False
        self._messages.append((epoch, training_message))
        self._message_available.set()
        return True

    def take_messages(self, timeout: float) -> list[TrainingMessage]:
        """Return the messages since the last call, oldest first. Wait up to `timeout` seconds for one."""
        if timeout:
            self._clock.wait(self._message_available, timeout)
        self._message_available.clear()
        entries = [self._messages.popleft() for _ in range(len(self._messages))]
        return [training_message for epoch, training_message in entries if epoch == self._epoch]
