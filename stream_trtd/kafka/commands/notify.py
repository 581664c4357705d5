"""The `notify` command: post the trends topic's breaking stories to a webhook, at least once."""

import hashlib
import logging
from contextlib import closing
from typing import NoReturn

from stream_trtd.kafka.clients.interface import (
    Assignment,
    ClientError,
    CommittedOffset,
    GroupConsumer,
    KafkaClients,
    Partition,
    TransactionalProducer,
)
from stream_trtd.kafka.clients.reading import fetch_partition_offsets
from stream_trtd.kafka.topics.specs import TopicNames
from stream_trtd.kafka.transactions.transaction import open_transaction
from stream_trtd.notifications.payload import build_payload, matches_filters
from stream_trtd.notifications.webhook import Webhook
from stream_trtd.settings.daemon import DaemonSettings
from stream_trtd.settings.notify import NotifySettings
from stream_trtd.trends.records import BreakingRecord, parse_trend

log = logging.getLogger(__name__)
_POLL_SECONDS = 0.5
_MIN_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 1.0, 60.0


class _RebalanceError(ClientError):
    """The consumer's assignment has changed, so reading restarts from the committed offsets."""


class Notifier:
    """Commits a consumer group's offset after each delivery. Further members of the group are standbys."""

    def __init__(
        self, clients: KafkaClients, topic_names: TopicNames, settings: NotifySettings, webhook: Webhook
    ) -> None:
        self._clients, self._topic_names, self._settings, self._webhook = (
            clients,
            topic_names,
            settings,
            webhook,
        )
        identity = repr((webhook.url, sorted(settings.match), settings.min_size)).encode()
        self._name = f"notify-{settings.notifier_name or hashlib.sha256(identity).hexdigest()[:12]}"
        self._group = f"{topic_names.group}.{self._name}"
        self._next_post_time = 0.0

    def run(self) -> NoReturn:
        """Deliver alerts until a UserError. After any Kafka error, reconnect."""
        while True:
            try:
                with closing(self._clients.create_admin()) as admin:
                    fetch_partition_offsets(admin, self._topic_names.trends)
                with closing(
                    self._clients.create_group_consumer(
                        [self._topic_names.trends], self._group, self._name, DaemonSettings.session_seconds
                    )
                ) as consumer:
                    self._run_consumer(consumer)
            except ClientError as error:
                log.warning("reconnecting after a Kafka error", extra={"error": str(error)})
                self._clients.clock.sleep(_MIN_BACKOFF_SECONDS)

    def _run_consumer(self, consumer: GroupConsumer) -> NoReturn:
        while True:
            consumer.poll(_POLL_SECONDS, 1)
            if (assignment := consumer.get_assignment()) and assignment.partitions:
                # The id includes the partition, so that members with other partitions are not fenced.
                producer_id = f"{self._topic_names.output}.{self._name}-{min(assignment.partitions).number}"
                with closing(
                    self._clients.create_transactional_producer(producer_id, 1 << 14, compress=False)
                ) as producer:
                    try:
                        self._run_assignment(consumer, producer, assignment)
                    except _RebalanceError:
                        continue

    def _run_assignment(
        self, consumer: GroupConsumer, producer: TransactionalProducer, assignment: Assignment
    ) -> NoReturn:
        topic_id, offsets = self._fetch_start_offsets(consumer, assignment)

        def commit_offsets() -> None:
            with open_transaction(producer):
                producer.send_offsets(
                    {partition: CommittedOffset(offset, topic_id) for partition, offset in offsets.items()},
                    assignment,
                )

        commit_offsets()
        consumer.seek(offsets)
        log.info("waiting for breaking stories", extra={"group": self._group})
        while True:
            batches = consumer.poll(_POLL_SECONDS, 500)
            _check_assignment(consumer, assignment)
            for records in batches:
                for offset, record in zip(records.offsets, map(parse_trend, records.values), strict=True):
                    offsets[records.partition] = offset + 1
                    if isinstance(record, BreakingRecord) and matches_filters(record, self._settings):
                        self._deliver_record(record, consumer, assignment)
                        commit_offsets()
            if batches:
                commit_offsets()

    def _fetch_start_offsets(
        self, consumer: GroupConsumer, assignment: Assignment
    ) -> tuple[str, dict[Partition, int]]:
        """Return the topic's id and each partition's start offset, which is its end at the first start."""
        with closing(self._clients.create_admin()) as admin:
            all_bounds = fetch_partition_offsets(admin, self._topic_names.trends)
            topic = admin.describe_topic(self._topic_names.trends)
        if topic is None or not assignment.partitions <= all_bounds.keys():
            raise ClientError(f"{self._topic_names.trends} was deleted or recreated")
        committed_offsets, offsets = consumer.get_committed_offsets(assignment.partitions), {}
        for partition in assignment.partitions:
            bounds, committed = all_bounds[partition], committed_offsets.get(partition)
            if committed is None:
                offsets[partition] = bounds.last_stable
            elif committed.metadata not in ("", topic.id):  # The topic has been recreated.
                offsets[partition] = bounds.log_start
            else:
                offsets[partition] = min(max(committed.offset, bounds.log_start), bounds.high_watermark)
        return topic.id, offsets

    def _deliver_record(
        self, record: BreakingRecord, consumer: GroupConsumer, assignment: Assignment
    ) -> None:
        clock, backoff_seconds = self._clients.clock, _MIN_BACKOFF_SECONDS
        key = f"{self._topic_names.output}:{record.cluster_id}:{record.time}"
        payload = build_payload(record, key, self._settings.page_url)
        consumer.pause(assignment.partitions)
        while True:
            while (remaining_seconds := self._next_post_time - clock.now()) > 0:
                consumer.poll(min(remaining_seconds, _POLL_SECONDS), 1)  # Keeps the group membership.
                _check_assignment(consumer, assignment)
            if not (failure := self._webhook.post_payload(payload, key, clock.time())):
                break
            delay_seconds = max(backoff_seconds, failure.retry_after_seconds)
            log.warning(
                "retrying after a webhook failure", extra={"error": failure.reason, "seconds": delay_seconds}
            )
            self._next_post_time = clock.now() + delay_seconds
            backoff_seconds = min(2 * backoff_seconds, _MAX_BACKOFF_SECONDS)
        consumer.pause(())
        log.info("posted a breaking story", extra={"key": key})


def _check_assignment(consumer: GroupConsumer, assignment: Assignment) -> None:
    if consumer.get_assignment() is not assignment:
        raise _RebalanceError
