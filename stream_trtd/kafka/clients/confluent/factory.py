"""The client factory for confluent-kafka."""

from collections.abc import Mapping, Sequence
from typing import Any

from confluent_kafka import Consumer, KafkaError, Producer
from confluent_kafka.admin import AdminClient

from stream_trtd.kafka.clients.clock import Clock
from stream_trtd.kafka.clients.confluent.admin import ConfluentAdmin
from stream_trtd.kafka.clients.confluent.configuration import ConfluentConfiguration
from stream_trtd.kafka.clients.confluent.consumer import ConfluentConsumer, ConfluentGroupConsumer
from stream_trtd.kafka.clients.confluent.errors import translate_error
from stream_trtd.kafka.clients.confluent.probe import probe_broker
from stream_trtd.kafka.clients.confluent.producer import ConfluentProducer, ConfluentTransactionalProducer
from stream_trtd.kafka.clients.deadline import DEADLINE_SECONDS, enforce_deadline
from stream_trtd.kafka.clients.interface import (
    CALL_TIMEOUT_SECONDS,
    COALESCED_FETCH_BYTES,
    COALESCED_FETCH_MS,
    HEARTBEAT_INTERVAL_SECONDS,
    MAX_RECORD_BYTES,
    TRANSACTION_TIMEOUT_SECONDS,
)
from stream_trtd.kafka.clients.options import select_assignors
from stream_trtd.settings.connection import ConnectionSettings

_CONSUMER_CONFIG = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    "enable.partition.eof": True,
}
_CONSUMER_TUNING = {
    "heartbeat.interval.ms": int(HEARTBEAT_INTERVAL_SECONDS * 1000),
    "check.crcs": True,
    "queued.max.messages.kbytes": 32 << 10,
    # By default librdkafka stops fetching for one second whenever its fetch queue is full.
    "fetch.queue.backoff.ms": 20,
}
# librdkafka decompresses a whole fetch at once, and zstd can compress near-duplicates 10,000-fold. A broker
# still returns a first batch of any size. librdkafka requires `message.max.bytes` <= `fetch.max.bytes`.
_FETCH_BYTES = 32 << 10
_INPUT_TUNING = {"fetch.max.bytes": _FETCH_BYTES, "message.max.bytes": _FETCH_BYTES}
_COALESCING_TUNING = {"fetch.min.bytes": COALESCED_FETCH_BYTES, "fetch.wait.max.ms": COALESCED_FETCH_MS}
_PRODUCER_CONFIG = {
    "enable.idempotence": True,
    "acks": "all",
    "partitioner": "murmur2_random",
    "message.max.bytes": MAX_RECORD_BYTES + 1024,
    "delivery.report.only.error": True,
}
# The queue is unbounded, because the caller limits how much it sends between flushes.
_PRODUCER_TUNING = {"queue.buffering.max.messages": 0, "queue.buffering.max.kbytes": 2**31 - 1}


class ConfluentClientFactory:
    def __init__(self, settings: ConnectionSettings, default_group: str) -> None:
        self.clock = Clock()
        self._default_group = default_group
        self._configuration = ConfluentConfiguration(settings)

    def probe_broker(self, address: str, timeout: float) -> list[str]:
        return probe_broker(self._configuration, address, timeout)

    def create_admin(self) -> ConfluentAdmin:
        def create_offset_consumer(group: str) -> ConfluentConsumer:
            required = {"group.id": group, "isolation.level": "read_uncommitted"}
            return enforce_deadline(ConfluentConsumer(self._create_raw_consumer({}, required)))

        admin = ConfluentAdmin(self._configuration.create_client(AdminClient, {}, {}), create_offset_consumer)
        # An admin call's last retry may start half of the call timeout after its first attempt.
        return enforce_deadline(admin, CALL_TIMEOUT_SECONDS / 2 + DEADLINE_SECONDS)

    def create_consumer(self, for_input: bool = False, read_uncommitted: bool = False) -> ConfluentConsumer:
        tuning = _INPUT_TUNING if for_input else {}
        required = {"group.id": self._default_group}
        if read_uncommitted:
            required["isolation.level"] = "read_uncommitted"
        return enforce_deadline(ConfluentConsumer(self._create_raw_consumer(tuning, required)))

    def create_group_consumer(
        self,
        topics: Sequence[str],
        group: str,
        client_id: str,
        session_seconds: float,
        coalesce_fetches: bool = False,
    ) -> ConfluentGroupConsumer:
        group_config = {
            "group.id": group,
            "client.id": client_id,
            "session.timeout.ms": int(session_seconds * 1000),
            "group.protocol": "classic",
            "partition.assignment.strategy": ",".join(select_assignors(topics)),
        }
        tuning = _INPUT_TUNING | (_COALESCING_TUNING if coalesce_fetches else {})
        return enforce_deadline(
            ConfluentGroupConsumer(self._create_raw_consumer(tuning, group_config), topics)
        )

    def create_producer(self) -> ConfluentProducer:
        return enforce_deadline(
            ConfluentProducer(*self._create_raw_producer({"linger.ms": 0}, {"batch.size": 16 << 10}))
        )

    def create_transactional_producer(
        self, transactional_id: str, batch_bytes: int, compress: bool
    ) -> ConfluentTransactionalProducer:
        tuning = {
            "transaction.timeout.ms": int(TRANSACTION_TIMEOUT_SECONDS * 1000),
            # librdkafka requires this to be at least 100 ms below `transaction.timeout.ms`.
            "socket.timeout.ms": int(TRANSACTION_TIMEOUT_SECONDS * 1000) - 100,
            "compression.type": "lz4" if compress else "none",
            # Records are invisible until the commit, which flushes, so lingering adds no latency.
            "linger.ms": 1000,
            # A transaction that immediately follows another gets a retriable error, then this backoff.
            "retry.backoff.ms": 5,
        }
        required = {"transactional.id": transactional_id, "batch.size": batch_bytes}
        producer = enforce_deadline(
            ConfluentTransactionalProducer(*self._create_raw_producer(tuning, required))
        )
        try:
            producer.init_transactions(transactional_id)
        except BaseException:
            producer.close()
            raise
        return producer

    def _create_raw_consumer(self, tuning: Mapping[str, object], required: dict[str, Any]) -> Consumer:
        return self._configuration.create_client(
            Consumer, {**_CONSUMER_TUNING, **tuning}, _CONSUMER_CONFIG | required
        )

    def _create_raw_producer(
        self, tuning: Mapping[str, object], required: Mapping[str, object]
    ) -> tuple[Producer, list[Exception]]:
        failures: list[Exception] = []

        def record_failure(error: KafkaError, message: Any) -> None:
            if not failures:
                failures.append(translate_error(f"write to {message.topic()}", error))

        required = {**_PRODUCER_CONFIG, **required, "on_delivery": record_failure}
        return self._configuration.create_client(Producer, {**_PRODUCER_TUNING, **tuning}, required), failures
