"""Delivery of committed models from the learner or follower thread to this instance's labeller."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from stream_trtd.clustering.model import Model
from stream_trtd.clustering.results import WindowStats
from stream_trtd.errors import UserError
from stream_trtd.kafka.clients.clock import Clock
from stream_trtd.kafka.store.learned_offsets import InputProgress
from stream_trtd.serialization.chunking import FORMAT_VERSION, NewerFormatError

SUMMARY_KEY = b"summary"
OVERVIEW_NAME = "overview"
_MAX_QUEUED_UPDATES = 16


class ModelSummary(msgspec.Struct, frozen=True):
    """The JSON record that ends each of the learner's commits to the model topic."""

    format: int
    model: int
    window: WindowStats
    epoch: str
    """Changes when a learner starts or misses a training batch. Messages for other epochs are ignored."""
    progress: InputProgress
    author_key: bytes = b""
    """The key with which labellers hash authors. It is stored with the state, and changes if that is lost."""
    has_model: bool = True
    """False while the learner is the only instance, and so writes no model to the topic."""


class _FormatHeader(msgspec.Struct):
    format: int


class IncompatibleLearnerError(UserError):
    """The learner's state format or feature fingerprint differs from this instance's."""


def parse_summary(record: bytes, fingerprint: str) -> ModelSummary:
    """Parse `record`. Raise if its format is not this release's, or its fingerprint is not `fingerprint`."""
    if (format_version := msgspec.json.decode(record, type=_FormatHeader).format) > FORMAT_VERSION:
        raise NewerFormatError(format_version)
    if format_version < FORMAT_VERSION:
        raise IncompatibleLearnerError(
            f"the running learner is of an earlier release, with format {format_version}: "
            "stop every instance, and then start this release, which keeps the clusters"
        )
    summary = msgspec.json.decode(record, type=ModelSummary)
    if summary.progress.fingerprint != fingerprint:
        raise IncompatibleLearnerError(
            "the running learner has different stop_words, keep_words, embedding or vector_field, or a "
            "different tokenizer: use its settings and release, or stop every instance and restart them all "
            "with the new settings, which keeps the clusters"
        )
    return summary


@dataclass(frozen=True)
class ModelUpdate:
    summary: ModelSummary
    get_model: Callable[[], Model]
    """Deserializes on the first call, since most models trained for other instances are not used here."""


class ModelUpdateQueue:
    """A bounded queue of model updates, for one producer thread and one consumer thread."""

    def __init__(self, clock: Clock) -> None:
        self.latest: ModelUpdate | None = None
        self._clock = clock
        self._unread_updates: deque[ModelUpdate] = deque(maxlen=_MAX_QUEUED_UPDATES)
        self._update_available = threading.Event()

    def publish_update(self, model_update: ModelUpdate) -> None:
        self.latest = model_update
        self._unread_updates.append(model_update)
        self._update_available.set()

    def take_updates(self, timeout: float) -> list[ModelUpdate]:
        """Return the updates since the last call, oldest first. Wait up to `timeout` seconds for one."""
        if timeout:
            self._clock.wait(self._update_available, timeout)
        self._update_available.clear()
        return [self._unread_updates.popleft() for _ in range(len(self._unread_updates))]
