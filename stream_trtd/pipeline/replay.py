"""Runs the pipeline over a sequential stream: a file or the demo generator."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from stream_trtd.clustering.index.deletion_index import NO_DELETIONS
from stream_trtd.clustering.results import Assignments, UpdateResult
from stream_trtd.decoding.deletion_keys import derive_author_key
from stream_trtd.decoding.messages import Deletion, Messages
from stream_trtd.pipeline.batching import iter_batches
from stream_trtd.pipeline.message_columns import (
    build_row_metadata,
    compute_deletion_keys,
    encode_languages,
    hash_deletions,
)
from stream_trtd.pipeline.pipeline import Pipeline
from stream_trtd.pipeline.worker import can_fork_worker, map_ahead
from stream_trtd.settings.clustering import BatchSettings
from stream_trtd.text.feature_extractor import FeatureExtractor
from stream_trtd.text.features import Features

_MIN_WORKER_BATCH_SIZE = 100
"""For a smaller batch, the round trip to a worker process costs about as much as tokenizing."""


class ReplayStep(NamedTuple):
    """The result of training on and labelling one batch. `messages` is empty for a deletion-only step."""

    messages: Messages
    assignments: Assignments
    update: UpdateResult


_StepInput = tuple[Messages, list[tuple[int, Deletion]]]
"""A batch, and the deletions within it, each with the number of its messages that precede it."""


def replay_stream(
    pipeline: Pipeline, stream: Iterable[Messages], settings: BatchSettings, *, reads_ahead: bool = False
) -> Generator[ReplayStep, None, None]:
    """Yield a step per batch. Deletions between batches get their own step, so a run can stop at either.

    With `reads_ahead`, a worker process may tokenize the next batch while this one is learned. The steps are
    the same, but each is yielded only after the next batch has been read.
    """
    inputs, extractor = _iter_step_inputs(stream, settings), pipeline.extractor
    # An encoder's runtime has threads, which a forked process would lack.
    is_worth_forking = settings.batch_size >= _MIN_WORKER_BATCH_SIZE and not extractor.has_sentence_vectors
    extract = partial(_extract_features, extractor)
    if reads_ahead and is_worth_forking and can_fork_worker():
        pairs = map_ahead(extract, inputs, _get_extractor_arguments)
    else:
        pairs = ((item, extract(*_get_extractor_arguments(item))) for item in inputs)
    with closing(pairs):
        for (batch, deletions), features in pairs:
            yield _process_step(pipeline, batch, deletions, features)


def _iter_step_inputs(stream: Iterable[Messages], settings: BatchSettings) -> Iterator[_StepInput]:
    queue = _DeletionQueue()
    for batch in iter_batches(queue.collect_deletions(stream), settings):
        if deletions := queue.pop_deletions(message_count=0):
            yield batch[:0], deletions
        yield batch, queue.pop_deletions(len(batch))
    if deletions := queue.pop_deletions(message_count=0):
        yield Messages.concatenate([]), deletions


def _get_extractor_arguments(step_input: _StepInput) -> tuple[Any, ...]:
    batch, _ = step_input
    return batch.texts, batch.vectors, encode_languages(batch), batch.links or [()] * len(batch)


def _extract_features(extractor: FeatureExtractor, texts: list[str], *columns: Any) -> Features | None:
    return extractor.extract_features(texts, *columns) if texts else None


def _process_step(
    pipeline: Pipeline, batch: Messages, deletions: list[tuple[int, Deletion]], features: Features | None
) -> ReplayStep:
    learner = pipeline.learner
    if not learner.author_key and (batch.authors or any(deletion.is_account for _, deletion in deletions)):
        # Derived from the first batch that needs it, so that replaying a file saves the same state.
        learner.author_key = derive_author_key([batch.ids, batch.texts, batch.authors, deletions])
    author_key, hashed_deletions = learner.author_key, NO_DELETIONS
    if deletions:
        positions, targets = zip(*deletions, strict=True)
        hashed_deletions = hash_deletions(targets, positions, author_key)
    result = pipeline.process_batch(
        batch.texts,
        batch.times,
        batch.vectors,
        partial(compute_deletion_keys, batch, author_key),
        hashed_deletions,
        build_row_metadata(batch),
        features,
    )
    return ReplayStep(batch, *result)


class _DeletionQueue:
    """Pending deletions, each with the number of stream messages that preceded it."""

    def __init__(self) -> None:
        self._deletions: deque[tuple[int, Deletion]] = deque()
        self._processed_count = 0

    def collect_deletions(self, stream: Iterable[Messages]) -> Iterator[Messages]:
        read_count = 0
        for part in stream:
            self._deletions += ((read_count + position, deletion) for position, deletion in part.deletions)
            read_count += len(part)
            if part:
                yield part

    def pop_deletions(self, message_count: int) -> list[tuple[int, Deletion]]:
        """Advance by `message_count` messages, and return the deletions among them, with their positions.

        If `message_count` is 0, return the deletions before the next message.
        """
        start, deletions = self._processed_count, []
        self._processed_count += message_count
        while self._deletions and self._deletions[0][0] < start + max(message_count, 1):
            position, deletion = self._deletions.popleft()
            deletions.append((position - start, deletion))
        return deletions
