"""The client factory for kafka-python."""

from collections.abc import Sequence
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.net import KafkaConnectionManager

from stream_trtd.kafka.clients.clock import Clock
from stream_trtd.kafka.clients.interface import (
    COALESCED_FETCH_BYTES,
    COALESCED_FETCH_MS,
    HEARTBEAT_INTERVAL_SECONDS,
    MAX_RECORD_BYTES,
    TRANSACTION_TIMEOUT_SECONDS,
)
from stream_trtd.kafka.clients.kafka_python.admin import KafkaPythonAdmin
from stream_trtd.kafka.clients.kafka_python.configuration import CALL_TIMEOUT_MS, KafkaPythonConfiguration
from stream_trtd.kafka.clients.kafka_python.consumer import KafkaPythonConsumer, KafkaPythonGroupConsumer
from stream_trtd.kafka.clients.kafka_python.network import create_client, probe_broker
from stream_trtd.kafka.clients.kafka_python.patches import apply_patches
from stream_trtd.kafka.clients.kafka_python.producer import (
    KafkaPythonProducer,
    KafkaPythonTransactionalProducer,
)
from stream_trtd.kafka.clients.options import select_assignors
from stream_trtd.settings.connection import ConnectionSettings

_ASSIGNORS = {"range": RangePartitionAssignor, "roundrobin": RoundRobinPartitionAssignor}
_CONSUMER_CONFIG = {
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "isolation_level": "read_committed",
}
_COALESCING_TUNING = {"fetch_min_bytes": COALESCED_FETCH_BYTES, "fetch_max_wait_ms": COALESCED_FETCH_MS}
_PRODUCER_CONFIG = {"enable_idempotence": True, "acks": "all", "max_request_size": MAX_RECORD_BYTES + 1024}


class KafkaPythonClientFactory:
    def __init__(self, settings: ConnectionSettings) -> None:
        self.clock = Clock()
        self._configuration = KafkaPythonConfiguration(settings)
        apply_patches()

    def probe_broker(self, address: str, timeout: float) -> list[str]:
        return probe_broker(self._configuration.build_config(KafkaConnectionManager), address, timeout)

    def create_admin(self) -> KafkaPythonAdmin:
        return KafkaPythonAdmin(
            create_client(KafkaAdminClient, self._configuration.build_config(KafkaAdminClient))
        )

    def create_consumer(self, for_input: bool = False, read_uncommitted: bool = False) -> KafkaPythonConsumer:
        config = self._configuration.build_config(KafkaConsumer) | _CONSUMER_CONFIG
        if read_uncommitted:
            config["isolation_level"] = "read_uncommitted"
        return KafkaPythonConsumer(create_client(KafkaConsumer, config))

    def create_group_consumer(
        self,
        topics: Sequence[str],
        group: str,
        client_id: str,
        session_seconds: float,
        coalesce_fetches: bool = False,
    ) -> KafkaPythonGroupConsumer:
        config = self._configuration.build_config(
            KafkaConsumer,
            heartbeat_interval_ms=int(HEARTBEAT_INTERVAL_SECONDS * 1000),
            **(_COALESCING_TUNING if coalesce_fetches else {}),
        )
        group_config = {
            "group_id": group,
            "client_id": client_id,
            "session_timeout_ms": int(session_seconds * 1000),
            "partition_assignment_strategy": [_ASSIGNORS[name] for name in select_assignors(topics)],
        }
        return KafkaPythonGroupConsumer(
            create_client(KafkaConsumer, config | _CONSUMER_CONFIG | group_config), topics, group
        )

    def create_producer(self) -> KafkaPythonProducer:
        return KafkaPythonProducer(self._create_raw_producer({}))

    def create_transactional_producer(
        self, transactional_id: str, batch_bytes: int, compress: bool
    ) -> KafkaPythonTransactionalProducer:
        raw_producer = self._create_raw_producer(
            {"transactional_id": transactional_id, "batch_size": batch_bytes},
            transaction_timeout_ms=int(TRANSACTION_TIMEOUT_SECONDS * 1000),
            compression_type="lz4" if compress else None,
            # Records are invisible until the commit, which flushes, so lingering adds no latency.
            linger_ms=1000,
            # A transaction that immediately follows another gets a retriable error, then this backoff.
            retry_backoff_ms=5,
        )
        producer = KafkaPythonTransactionalProducer(raw_producer)
        try:
            producer.init_transactions(transactional_id)
        except BaseException:
            producer.close()
            raise
        return producer

    def _create_raw_producer(self, required: dict[str, object], **tuning: object) -> Any:
        config = self._configuration.build_config(KafkaProducer, max_block_ms=CALL_TIMEOUT_MS, **tuning)
        return create_client(KafkaProducer, config | _PRODUCER_CONFIG | required)
