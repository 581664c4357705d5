"""The follower role: an instance that is not the learner reads models from the model topic."""

import logging
from contextlib import ExitStack, closing, suppress
from functools import cache, partial

import msgspec

from stream_trtd.clustering.snapshot.model_parts import join_model
from stream_trtd.errors import StateError
from stream_trtd.kafka.clients.interface import Partition
from stream_trtd.kafka.context import InstanceContext
from stream_trtd.kafka.protocol.model_updates import (
    OVERVIEW_NAME,
    SUMMARY_KEY,
    IncompatibleLearnerError,
    ModelSummary,
    ModelUpdate,
    parse_summary,
)
from stream_trtd.kafka.store.id_allocation import require_owner
from stream_trtd.kafka.store.model_topic import ModelTopicReader
from stream_trtd.page.overview import Overview
from stream_trtd.serialization.chunking import NewerFormatError

log = logging.getLogger(__name__)


class Follower:
    def __init__(self, context: InstanceContext, cleanup: ExitStack) -> None:
        self._context, self._partition = context, Partition(context.topic_names.model, 0)
        with closing(context.clients.create_admin()) as admin:
            earliest, _, self._initial_end_offset = admin.get_partition_offsets(context.topic_names.model)[
                self._partition
            ]
        self._consumer = cleanup.enter_context(closing(context.clients.create_consumer()))
        self._consumer.seek({self._partition: earliest})
        self._reader = ModelTopicReader({})
        self._summary_record: bytes | None = None
        self._is_live = False
        """Whether `_summary_record` was written after this instance started."""

    def run_step(self) -> None:
        for records in self._consumer.poll(0.5, 64):
            for offset, key, record in zip(records.offsets, records.keys, records.values, strict=True):
                if key == SUMMARY_KEY:
                    self._summary_record, self._is_live = (
                        record,
                        offset >= self._context.topic_monitor.first_live_model_offset,
                    )
                    if offset >= self._initial_end_offset:
                        self._publish_latest_model()
                else:
                    self._reader.apply_record(key or b"", record)
        # Of the summaries present at startup, use only the last: earlier ones may predate a reset.
        if self._consumer.get_positions().get(self._partition, 0) >= self._initial_end_offset:
            self._publish_latest_model()

    def _publish_latest_model(self) -> None:
        record, self._summary_record = self._summary_record, None
        if record is None:
            return
        try:
            summary = parse_summary(record, self._context.fingerprint)
            require_owner(summary.progress.group, self._context.topic_names)
            if summary.has_model:
                self._context.publish_model_update(self._build_model_update(summary))
        except IncompatibleLearnerError:
            if self._is_live:
                raise
            log.info(
                "the latest model has different settings or an earlier format; waiting for the next model"
            )
        except NewerFormatError:
            raise
        except (StateError, msgspec.DecodeError, UnicodeError):
            log.warning("ignored an unreadable model; waiting for the next model")
        page_changes = self._reader.take_page_changes()
        self._context.page.load_chunks(page_changes)
        if serialized_overview := page_changes.get(OVERVIEW_NAME):
            with suppress(StateError):
                self._context.publish_overview(Overview.from_bytes(serialized_overview))

    def _build_model_update(self, summary: ModelSummary) -> ModelUpdate:
        latest_update = self._context.model_updates.latest
        if latest_update and (latest_update.summary.model, latest_update.summary.epoch) == (
            summary.model,
            summary.epoch,
        ):
            return ModelUpdate(summary, latest_update.get_model)
        return ModelUpdate(summary, cache(partial(join_model, self._reader.get_model_parts(summary.model))))
