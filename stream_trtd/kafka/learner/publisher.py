"""The learner's commit: state, events and model, in one transaction."""

import logging
import secrets
from collections.abc import Callable, Iterable, Sequence

import msgspec

from stream_trtd.clustering.results import ClusterEvent, UpdateResult
from stream_trtd.decoding.deletion_keys import AUTHOR_KEY_BYTES
from stream_trtd.kafka.clients.interface import ClientError, TransactionalProducer
from stream_trtd.kafka.context import InstanceContext
from stream_trtd.kafka.protocol.edit_messages import EditResponseBatch
from stream_trtd.kafka.protocol.model_updates import (
    OVERVIEW_NAME,
    SUMMARY_KEY,
    ModelSummary,
    ModelUpdate,
)
from stream_trtd.kafka.store.cluster_events import send_events
from stream_trtd.kafka.store.model_topic import ModelTopicReader, ModelTopicWriter
from stream_trtd.kafka.store.state import StoredState
from stream_trtd.kafka.transactions.transaction import open_transaction
from stream_trtd.page.overview import Overview
from stream_trtd.page.recorder import TRACKER_KEY, Recorder
from stream_trtd.serialization.chunking import FORMAT_VERSION
from stream_trtd.trends.records import TrendRecord, encode_trend

log = logging.getLogger(__name__)
_OVERVIEW_SECONDS = 2.0
_OVERVIEW_CPU_FRACTION = 0.01
"""Fraction of a core for overviews. With thousands of clusters, the page is updated less often instead."""
_MAX_PATCHED_MESSAGES = 3000
"""A commit of more messages changes most of each value, so computing patches would only cost CPU time."""
_TRENDS_KEY = b"trends"
"""A single key keeps trend records in order, whatever the topic's partition count."""


class ModelPublisher:
    def __init__(
        self,
        context: InstanceContext,
        producer: TransactionalProducer,
        state: StoredState,
        model_records: dict[bytes, bytes],
        past_events: Callable[[], list[ClusterEvent]],
    ) -> None:
        """`model_records` holds the model topic's latest records, written by the previous learner."""
        self._context, self._producer, self._state = context, producer, state
        state.learner.author_key = state.learner.author_key or secrets.token_bytes(AUTHOR_KEY_BYTES)
        reader = ModelTopicReader(model_records)
        self._writer, values = ModelTopicWriter(context.topic_names.model, reader), reader.get_page_chunks()
        tracker = {TRACKER_KEY: state.tracker} if state.tracker else {}
        self._recorder = Recorder.from_chunks(state.learner, values | tracker, past_events)
        context.page.load_chunks(values)
        self._events: list[ClusterEvent] = []
        self._trends: list[TrendRecord] = []
        self._next_id = state.learner.next_id
        self._message_count = 0
        """The number of messages learned since the last commit."""
        self._last_commit_time = self._next_overview_time = 0.0
        self._is_overview_stale = True
        self._state_has_deleted_data = self._page_has_deleted_data = False
        """Whether the stored state and the stored page may hold data that a deletion has since removed."""
        self.has_followers = True
        """Whether another instance reads the model topic. If none does, the model itself is not written."""

    @property
    def is_commit_due(self) -> bool:
        """Whether an overview or a keepalive commit is due, even if nothing was learned."""
        now = self._context.clock.now()
        return (
            self._is_overview_due(now)
            or now - self._last_commit_time >= self._context.limits.keepalive_interval_seconds
        )

    def record_update(self, update_result: UpdateResult) -> None:
        self._events += update_result.events
        self._trends += self._recorder.record_update(update_result)
        self._is_overview_stale = True
        self._message_count += len(update_result.cluster_ids)
        if update_result.has_matching_deletions:
            self._state_has_deleted_data = self._page_has_deleted_data = True

    def queue_missing_events(self, past_events: Iterable[ClusterEvent]) -> None:
        """Queue an `updated` event for each live cluster that has none in `past_events`."""
        model, published_ids = self._state.learner.model, {event.cluster_id for event in past_events}
        missing_events = [
            ClusterEvent(
                "updated",
                cluster.id,
                cluster.name,
                cluster.terms,
                cluster.size,
                model.version,
                model.stats.time,
                muted=cluster.muted,
                parent_id=cluster.parent_id,
                title=cluster.title,
                pinned=cluster.pinned,
            )
            for cluster in self._state.learner.list_clusters(with_examples=False)
            if cluster.id not in published_ids
        ]
        if missing_events:
            log.warning(
                "republishing events for live clusters that have none",
                extra={"clusters": len(missing_events)},
            )
        self._events += missing_events

    def commit(
        self,
        epoch: str,
        expired_ids: Sequence[bytes | None] = (),
        responses: EditResponseBatch | None = None,
    ) -> None:
        context, model = self._context, self._state.learner.model
        overview, now = self._build_overview_if_due(), context.clock.now()
        page_changes = self._collect_page_changes(overview)
        is_large = self._message_count > _MAX_PATCHED_MESSAGES
        rebase_state, rebase_page = (
            is_large or self._state_has_deleted_data,
            is_large or self._page_has_deleted_data,
        )
        model_values = self._writer.encode_model(
            model if self.has_followers else None, now, rebase_names=rebase_state, rebase_columns=is_large
        )
        model_values |= self._writer.encode_page(page_changes, now, rebase=rebase_page)
        summary = ModelSummary(
            FORMAT_VERSION,
            model.version,
            model.stats,
            epoch,
            self._state.progress,
            self._state.learner.author_key,
            self.has_followers,
        )
        self._record_creation_times()
        changes = self._state.serialize_changes(now, rebase=rebase_state)
        with open_transaction(self._producer):
            self._state.write_changes(self._producer, changes)
            send_events(
                self._producer,
                context.topic_names.clusters,
                self._events,
                self._state.creation_times.get_creation_time,
            )
            if self._trends and (topic := context.topic_monitor.get_if_exists(context.topic_names.trends)):
                self._producer.send(
                    topic, [_TRENDS_KEY] * len(self._trends), list(map(encode_trend, self._trends))
                )
            if responses:
                self._write_responses(responses)
            self._producer.send(context.topic_names.clusters, expired_ids, [None] * len(expired_ids))
            self._writer.write_changes(self._producer, model_values)
            self._producer.send(context.topic_names.model, [SUMMARY_KEY], [msgspec.json.encode(summary)])
        self._last_commit_time = self._context.clock.now()
        context.publish_model_update(ModelUpdate(summary, lambda: model))
        context.metrics.record_published_events(self._events)
        self._events, self._trends, self._message_count, self._state_has_deleted_data = [], [], 0, False
        context.page.load_chunks(page_changes)
        if overview:
            context.publish_overview(overview)
            self._page_has_deleted_data = False

    def _collect_page_changes(self, overview: Overview | None) -> dict[str, bytes | None]:
        changes = self._recorder.collect_changes()
        self._state.tracker = changes.pop(TRACKER_KEY, self._state.tracker)
        if overview:
            changes[OVERVIEW_NAME] = overview.to_bytes()
        return changes

    def _write_responses(self, batch: EditResponseBatch) -> None:
        """Write `batch`, and fail the transaction if an edit has expired since it was applied.

        The check is made in the open transaction, so that the transaction timeout bounds any later pause.
        """
        values = list(map(msgspec.json.encode, batch.responses))
        self._producer.send(self._context.topic_names.edits, batch.keys, values)
        if self._context.clock.time() > batch.expiry_time:
            raise ClientError("an edit request expired before its commit")

    def _record_creation_times(self) -> None:
        learner = self._state.learner
        if learner.next_id > self._next_id:
            ids = [*learner.current_model.ids.tolist(), *(event.cluster_id for event in self._events)]
            self._state.creation_times.record_creation(
                self._next_id, int(1000 * self._context.clock.time()), ids
            )
            self._next_id = learner.next_id

    def _is_overview_due(self, now: float) -> bool:
        return self._is_overview_stale and now >= self._next_overview_time

    def _build_overview_if_due(self) -> Overview | None:
        if not self._is_overview_due(self._context.clock.now()):
            return None
        start_cpu_seconds = self._context.clock.get_cpu_time()
        overview = self._recorder.build_overview()
        interval_seconds = max(
            _OVERVIEW_SECONDS,
            (self._context.clock.get_cpu_time() - start_cpu_seconds) / _OVERVIEW_CPU_FRACTION,
        )
        self._is_overview_stale, self._next_overview_time = (
            False,
            self._context.clock.now() + min(interval_seconds, 5 * _OVERVIEW_SECONDS),
        )
        return overview
