"""The in-memory cluster: topics, groups and transactions, with admin operations and fault injection."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count

from stream_trtd.kafka.clients.interface import TRANSACTION_TIMEOUT_SECONDS, Partition
from stream_trtd.kafka.clients.partitioner import compute_partitions
from tests.support.deployment.records import StoredRecord
from tests.support.memory.groups import GroupCoordinator
from tests.support.memory.log import PartitionLog
from tests.support.memory.scheduler import Scheduler, SimulatedProcess

DEFAULT_TOPIC_CONFIG = {
    "cleanup.policy": "delete",
    "delete.retention.ms": "86400000",
    "max.message.bytes": "1048588",
    "retention.bytes": "-1",
    "retention.ms": "604800000",
    "segment.ms": "604800000",
}


@dataclass
class StoredTopic:
    id: str
    settings: dict
    logs: list


@dataclass
class OpenTransaction:
    start_time: float
    logs: dict = field(default_factory=dict)
    """The partition logs written to. The dict is used as an ordered set."""
    offsets: dict = field(default_factory=dict)
    """Pending offset commits, keyed by (group, partition)."""


class MemoryCluster:
    def __init__(self, seed=0):
        self.clock = Scheduler(seed)
        self.topics = {}
        self.groups = defaultdict(lambda: GroupCoordinator(self))
        self.transactions = {}
        self.hanging_offsets = defaultdict(dict)
        self.producer_epochs = defaultdict(int)
        self.is_down = False
        self.failure_rate = 0.0
        """The fraction of requests that fail, half of them after taking effect."""
        self.request_count = 0
        self.allows_topic_creation = True
        self.transform_value = lambda topic, value: value
        self._topic_ids = count()
        self._process = SimulatedProcess()
        self.clock.spawn_task(self._enforce_timeouts, self._process)

    def close(self):
        self.clock.kill_process(self._process)

    def get_log(self, partition):
        topic = self.topics.get(partition.topic)
        return topic.logs[partition.number] if topic and partition.number < len(topic.logs) else None

    def create_topic(self, topic, partitions=1, settings=None):
        logs = [PartitionLog() for _ in range(partitions)]
        self.topics.setdefault(
            topic,
            StoredTopic(f"id-{next(self._topic_ids)}", DEFAULT_TOPIC_CONFIG | dict(settings or {}), logs),
        )

    def delete_topic(self, topic):
        del self.topics[topic]
        for group in self.groups.values():
            group.offsets = {
                partition: commit for partition, commit in group.offsets.items() if partition.topic != topic
            }

    def add_partitions(self, topic):
        self.topics[topic].logs.append(PartitionLog())

    def delete_records(self, topic, partition, before):
        self.get_log(Partition(topic, partition)).log_start = before

    def write_records(self, topic, records, *, partition=None, transactional_id=None, timestamp=None):
        """Append `records`, each (key, value) or (key, value, headers), and return the logs written to."""
        logs, records = self.topics[topic].logs, list(records)
        numbers = [partition or 0] * len(records)
        if partition is None and len(logs) > 1:
            numbers = compute_partitions([record[0] for record in records], len(logs))
        for number, (key, value, *headers) in zip(numbers, records, strict=True):
            record_timestamp = timestamp or int(self.clock.time() * 1000)
            logs[number or 0].append(
                record_timestamp,
                key,
                self.transform_value(topic, value),
                *headers,
                transactional_id=transactional_id,
            )
        return [logs[number or 0] for number in dict.fromkeys(numbers)]

    def read_records(self, topic):
        """Return every committed record of `topic`."""
        return [
            StoredRecord(number, offset, entry.timestamp, entry.key, entry.value, entry.headers)
            for number, log in enumerate(self.topics[topic].logs)
            for offset, entry in log.iter_committed()
        ]

    def read_table(self, topic):
        latest = {record.key: record.value for record in self.read_records(topic)}
        return {key: value for key, value in latest.items() if value is not None}

    def drop_markers(self):
        """Discard every open transaction at the coordinator without writing markers, as in KAFKA-20734."""
        for name, transaction in self.transactions.items():
            self.producer_epochs[name] += 1
            self.hanging_offsets[name] |= transaction.offsets
        self.transactions.clear()

    def end_transaction(self, transactional_id, *, commit):
        if transaction := self.transactions.pop(transactional_id, None):
            for log in transaction.logs:
                log.append_marker(transactional_id, commit)
            offsets = (
                transaction.offsets and self.hanging_offsets.pop(transactional_id, {}) | transaction.offsets
            )
            for (group, partition), offset in offsets.items() if commit else ():
                group.offsets[partition] = offset

    def fence_producer(self, transactional_id):
        self.end_transaction(transactional_id, commit=False)
        self.producer_epochs[transactional_id] += 1
        return self.producer_epochs[transactional_id]

    def _enforce_timeouts(self):
        while True:
            self.clock.sleep(0.5)
            if not self.is_down:
                for group in list(self.groups.values()):
                    group.process_heartbeats()
                for name, transaction in list(self.transactions.items()):
                    if self.clock.now() - transaction.start_time > TRANSACTION_TIMEOUT_SECONDS:
                        self.fence_producer(name)
