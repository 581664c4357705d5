"""Expiry of merged and retired cluster ids that no retained label can still reference."""

from stream_trtd.kafka.clients.interface import Admin, Consumer, KafkaClients, Partition
from stream_trtd.kafka.store.cluster_events import is_terminal_event, parse_event
from stream_trtd.kafka.topics.provisioning import compute_label_lifetime_ms
from stream_trtd.kafka.topics.specs import TopicNames

_SCAN_INTERVAL_SECONDS = 300.0


class ExpiredIdScanner:
    """Scans the oldest records of the clusters topic incrementally, so the state needs no list of ids.

    A merged id ends before its merge target does, so it never expires later than that target.
    """

    def __init__(self, clients: KafkaClients, admin: Admin, topic_names: TopicNames) -> None:
        self._clients, self._admin, self._topic_names = clients, admin, topic_names
        self._consumer: Consumer | None = None
        self._next_scan_time = 0.0
        self._scanned_offsets: dict[Partition, int] = {}
        self._end_offsets: dict[Partition, int] = {}
        self._cutoff_ms = 0

    def poll_expired_keys(self) -> list[bytes | None]:
        if self._consumer is None and self._clients.clock.now() >= self._next_scan_time:
            self._start_scan()
        if self._consumer is None:
            return []
        keys = []
        for records in self._consumer.poll(0, 5000):
            for offset, timestamp, key, value in zip(
                records.offsets, records.timestamps, records.keys, records.values, strict=True
            ):
                if records.partition not in self._end_offsets or timestamp > self._cutoff_ms:
                    self._end_offsets.pop(records.partition, None)
                    break
                self._scanned_offsets[records.partition] = offset + 1
                if (event := parse_event(value)) and is_terminal_event(event):
                    keys.append(key)
        positions = self._consumer.get_positions()
        if all(positions.get(partition, 0) >= end for partition, end in self._end_offsets.items()):
            self.close()
        return keys

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()
            self._consumer = None

    def _start_scan(self) -> None:
        self._next_scan_time = self._clients.clock.now() + _SCAN_INTERVAL_SECONDS
        lifetime = compute_label_lifetime_ms(self._admin.get_topic_config(self._topic_names.output))
        if lifetime is None:
            return
        self._cutoff_ms = int(self._clients.clock.time() * 1000) - lifetime
        bounds = self._admin.get_partition_offsets(self._topic_names.clusters)
        starts = {
            topic_partition: max(
                bounds[topic_partition].log_start, self._scanned_offsets.get(topic_partition, 0)
            )
            for topic_partition in bounds
        }
        self._end_offsets = {
            topic_partition: bounds[topic_partition].high_watermark
            for topic_partition, start in starts.items()
            if start < bounds[topic_partition].high_watermark
        }
        if self._end_offsets:
            self._consumer = self._clients.create_consumer()
            self._consumer.seek({partition: starts[partition] for partition in self._end_offsets})
