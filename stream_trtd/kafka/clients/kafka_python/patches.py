"""Monkey patches for kafka-python. Each docstring describes the bug that its patch works around."""

import socket
import time
from collections.abc import Iterator
from typing import Any

from kafka import TopicPartition, errors
from kafka.consumer.fetcher import Fetcher
from kafka.net.inet import KafkaNetSocket
from kafka.net.manager import KafkaConnectionManager
from kafka.record import memory_records
from kafka.record.default_records import DefaultRecordBatch

_Record = tuple[bytes | None, bytes | None]
_RECORDS_PER_CHUNK = 16
_BOOTSTRAP_BACKOFF_SECONDS = 60.0
_backoff_deadlines: dict[tuple[str, int], float] = {}
"""Deadline per failed bootstrap address. Shared by all clients, since a session opens several in sequence."""
_sock_connect = KafkaNetSocket.sock_connect
_get_connection = KafkaConnectionManager.get_connection


def apply_patches() -> None:
    memory_records.DefaultRecordBatch = _LenientBatch
    Fetcher.PartitionRecords._contains_abort_marker = _contains_abort_marker
    KafkaNetSocket.sock_connect = _connect_or_close
    KafkaConnectionManager.get_connection = _get_connection_with_timeout


class ByteLimit:
    """A byte limit per poll. kafka-python limits only the record count, so a backlog could exhaust memory."""

    def __init__(self, fetcher: Any) -> None:
        self.remaining_bytes = 0
        self._append = fetcher._append
        fetcher._append = self._append_within_limit

    def _append_within_limit(
        self, drained: Any, partition_records: Any, max_records: int, update_offsets: bool
    ) -> int:
        """Return the record count, or `max_records` to end the poll once the byte limit is reached."""
        previous_bytes_read = partition_records.bytes_read
        record_count: int = self._append(
            drained, partition_records, min(max_records, _RECORDS_PER_CHUNK), update_offsets
        )
        self.remaining_bytes -= partition_records.bytes_read - previous_bytes_read
        return record_count if self.remaining_bytes > 0 else max_records


def fill_open_batch(
    producer: Any, topic_partition: TopicPartition, records: Iterator[_Record]
) -> _Record | None:
    """Append `records` to the partition's open batch, and return the first record that does not fit.

    `send` spends most of its time on validation and a future per record. These records have no future, so
    this is safe only in a transaction, which cannot commit after any batch has failed.
    """
    accumulator, now = producer._accumulator, int(time.time() * 1000)
    with accumulator._tp_lock(topic_partition):
        if not (batches := accumulator._batches[topic_partition]):
            return next(records, None)
        append = batches[-1].records.append
        for key, value in records:
            if append(now, key, value) is None:
                return key, value
    return None


def patch_bootstrap_selection(manager: Any) -> None:
    """Prefer the addresses with the fewest failures. kafka-python picks at random, even after a timeout."""
    brokers = manager.cluster.bootstrap_brokers()

    def select_bootstrap_brokers() -> list[Any]:
        now, ranks = time.monotonic(), []
        for broker in brokers:
            if failure_count := manager._backoff.get(broker.node_id, (0,))[0]:
                _backoff_deadlines[broker.host, broker.port] = now + _BOOTSTRAP_BACKOFF_SECONDS
            ranks.append((failure_count, _backoff_deadlines.get((broker.host, broker.port), now) > now))
        return [broker for broker, rank in zip(brokers, ranks, strict=True) if rank == min(ranks)]

    manager.cluster.bootstrap_brokers = select_bootstrap_brokers


def patch_readiness_check(network_client: Any) -> None:
    """Make a producer's `await_ready` return False for an unreachable broker, instead of raising.

    After an exception the sender finds the new coordinator, but drops the request, so the call times out.
    """
    await_ready = network_client.await_ready

    def check_readiness(node_id: object, timeout_ms: float) -> bool:
        try:
            return bool(await_ready(node_id, timeout_ms))
        except (errors.KafkaConnectionError, errors.UnknownBrokerIdError):
            return False

    network_client.await_ready = check_readiness


def _get_connection_with_timeout(
    self: Any, node_id: object, timeout_ms: float | None = None, **options: Any
) -> Any:
    """Cap `timeout_ms` per address, or one unresponsive broker would use up the whole bootstrap timeout."""
    if timeout_ms is not None:
        timeout_ms = min(timeout_ms, self.socket_connection_setup_timeout_ms(node_id))
    try:
        return _get_connection(self, node_id, timeout_ms, **options)
    except errors.UnknownBrokerIdError:
        # An admin client learns a restarted leader's id, but not its address until a metadata refresh.
        self.cluster.request_update()
        raise


class _LenientSlice(bytes):
    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _LenientBuffer(bytearray):
    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return _LenientSlice(item) if isinstance(index, slice) else item


class _LenientBatch(DefaultRecordBatch):  # type: ignore[misc]
    """A batch that decodes non-UTF-8 header names, which brokers accept but block kafka-python as corrupt."""

    _buffer: bytearray

    def _read_msg(self) -> Any:
        try:
            return DefaultRecordBatch._read_msg(self)
        except UnicodeDecodeError:
            self._buffer = _LenientBuffer(self._buffer)
            return DefaultRecordBatch._read_msg(self)


def _contains_abort_marker(_: object, batch: Any) -> bool:
    """Handle a control batch that compaction has emptied, on which kafka-python raises at every poll."""
    return batch.is_control_batch and (marker := next(batch, None)) is not None and bool(marker.abort)


async def _connect_or_close(self: Any, net: Any, sock: socket.socket, *address: Any, **deadline: Any) -> Any:
    """Close `sock` on failure. kafka-python leaves it to the GC, so an outage exhausts file descriptors."""
    try:
        return await _sock_connect(self, net, sock, *address, **deadline)
    except errors.KafkaError:
        sock.close()
        raise
