"""The client interface on the in-memory cluster. Requests have simulated latency and injected failures."""

from contextlib import contextmanager
from itertools import groupby

from stream_trtd.kafka.clients.interface import (
    CALL_TIMEOUT_SECONDS,
    MAX_POLL_BYTES,
    ClientError,
    ConsumerRecords,
    FencedError,
    OutOfRangeError,
    Partition,
    RefusedError,
    TopicMetadata,
)
from tests.support.memory.cluster import OpenTransaction
from tests.support.memory.scheduler import SimulatedProcess

ALL_PERMISSIONS = {"READ", "WRITE", "DESCRIBE_CONFIGS"}


class MemoryClients:
    def __init__(self, cluster, process=None):
        self.clock, self._client_arguments = cluster.clock, (cluster, process or SimulatedProcess())

    def create_admin(self):
        return MemoryAdmin(*self._client_arguments)

    def create_consumer(self, for_input=False, read_uncommitted=False):
        return MemoryConsumer(*self._client_arguments, read_uncommitted)

    def create_group_consumer(self, topics, group, client_id, session_seconds, coalesce_fetches=False):
        return MemoryGroupConsumer(*self._client_arguments, topics, group, client_id, session_seconds)

    def create_producer(self):
        return MemoryProducer(*self._client_arguments)

    def create_transactional_producer(self, transactional_id, batch_bytes, compress):
        return MemoryTransactionalProducer(*self._client_arguments, transactional_id)


class _MemoryClient:
    def __init__(self, cluster, process):
        self._cluster, self._clock, self.process = cluster, cluster.clock, process

    def close(self):
        pass

    @contextmanager
    def _simulate_request(self, can_respond=lambda: True):
        cluster, rng = self._cluster, self._clock.rng
        self._clock.sleep(rng.uniform(0.001, 0.01))
        is_available = lambda: not cluster.is_down and can_respond()  # noqa: E731
        if not is_available() and not self._clock.wait_until(is_available, CALL_TIMEOUT_SECONDS):
            raise ClientError("the request timed out")
        cluster.request_count += 1
        failure_draw = rng.random()
        if failure_draw < cluster.failure_rate / 2:
            raise ClientError("the request was lost")
        yield
        if failure_draw < cluster.failure_rate:
            raise ClientError("the response was lost")


class MemoryAdmin(_MemoryClient):
    def describe_topic(self, topic):
        with self._simulate_request():
            stored_topic = self._cluster.topics.get(topic)
            return stored_topic and TopicMetadata(stored_topic.id, len(stored_topic.logs))

    def get_topic_config(self, topic):
        with self._simulate_request(lambda: topic in self._cluster.topics):
            return dict(self._cluster.topics[topic].settings)

    def validate_create_topic(self, topic, partition_count, replication_factor, config):
        with self._simulate_request():
            if not self._cluster.allows_topic_creation:
                raise RefusedError(f"cannot create topic {topic}: this user lacks an ACL")
            if (replication_factor or 1) > 1:
                raise RefusedError(f"cannot create topic {topic}: the replication factor is too high")

    def create_topic(self, topic, partition_count, replication_factor, config):
        self.validate_create_topic(topic, partition_count, replication_factor, config)
        self._cluster.create_topic(topic, partition_count, config)

    def get_partition_offsets(self, topic):
        with self._simulate_request(lambda: topic in self._cluster.topics):
            return {
                Partition(topic, n): log.partition_offsets
                for n, log in enumerate(self._cluster.topics[topic].logs)
            }

    def get_offsets_for_timestamp(self, topic, timestamp):
        with self._simulate_request(lambda: topic in self._cluster.topics):
            return {
                Partition(topic, number): offset
                for number, log in enumerate(self._cluster.topics[topic].logs)
                for offset in reversed(range(log.log_start, len(log.entries)))
                if log.entries[offset].timestamp >= timestamp
            }

    def list_group_members(self, group):
        with self._simulate_request():
            return [member.client_id for member in self._cluster.groups[group].members]

    def get_committed_offsets(self, group, partitions):
        with self._simulate_request():
            return {
                partition: commit
                for partition, commit in self._cluster.groups[group].offsets.items()
                if partition in partitions
            }

    def get_topic_permissions(self, topic):
        return ALL_PERMISSIONS

    def get_group_permissions(self, group):
        return ALL_PERMISSIONS


class MemoryConsumer(_MemoryClient):
    """A consumer that does not detect a truncated and refilled log, which the contract does not require."""

    def __init__(self, cluster, process, read_uncommitted=False):
        super().__init__(cluster, process)
        self._read_uncommitted = read_uncommitted
        self._positions, self._paused, self._high_watermarks = {}, set(), {}

    def seek(self, offsets):
        self._positions |= sorted(offsets.items())
        self._paused -= offsets.keys()

    def get_positions(self):
        return dict(self._positions)

    def poll(self, timeout, max_records, max_bytes=MAX_POLL_BYTES):
        if timeout:
            self._clock.wait_until(self._has_pending_events, timeout)
        else:
            self._clock.sleep(0.001)
        batches, fetchable_partitions = [], self._get_fetchable_partitions()
        self._clock.rng.shuffle(fetchable_partitions)
        for partition, log in fetchable_partitions:
            if not log.log_start <= self._positions[partition] <= len(log.entries):
                if batches:
                    break
                raise OutOfRangeError(f"{partition} has no offset {self._positions.pop(partition)}")
            fetched_entries, position = [], self._get_end_offset(log)
            iter_records = log.iter_uncommitted if self._read_uncommitted else log.iter_committed
            for offset, entry in iter_records(self._positions[partition]):
                if max_records <= 0 or max_bytes <= 0:
                    position = offset
                    break
                fetched_entries.append((offset, entry))
                max_records, max_bytes = max_records - 1, max_bytes - len(entry.value or b"")
            self._positions[partition], self._high_watermarks[partition] = position, len(log.entries)
            for epoch, epoch_entries in groupby(fetched_entries, lambda item: item[1].leader_epoch):
                offsets, entries = zip(*epoch_entries, strict=True)
                _, timestamps, keys, values, headers, *_ = map(list, zip(*entries, strict=True))
                batches.append(
                    ConsumerRecords(
                        partition, epoch, list(offsets), timestamps, keys, values, headers.__getitem__
                    )
                )
        return batches

    def _has_pending_events(self):
        return bool(self._get_fetchable_partitions())

    def _get_end_offset(self, log):
        return len(log.entries) if self._read_uncommitted else log.last_stable

    def _get_fetchable_partitions(self):
        cluster = self._cluster
        return [
            (partition, log)
            for partition, position in self._positions.items()
            if (log := cluster.get_log(partition))
            and not self._get_end_offset(log) <= position <= len(log.entries)
            and partition not in self._paused
            and not cluster.is_down
        ]


class MemoryGroupConsumer(MemoryConsumer):
    def __init__(self, cluster, process, topics, group, client_id, session_seconds):
        super().__init__(cluster, process)
        self.topics, self.client_id, self.session_seconds = topics, client_id, session_seconds
        self._group, self._assignment, self.is_closed = cluster.groups[group], None, False

    def get_assignment(self):
        return self._assignment

    def poll(self, timeout, max_records, max_bytes=MAX_POLL_BYTES):
        self._sync_assignment()
        batches = super().poll(timeout, max_records, max_bytes)
        if not batches:
            self._sync_assignment()
        return batches

    def get_committed_offsets(self, partitions):
        def has_no_pending_commits():
            pending = {
                offset_key
                for transaction in self._cluster.transactions.values()
                for offset_key in transaction.offsets
            }
            pending.update(*self._cluster.hanging_offsets.values())
            return not any((self._group, partition) in pending for partition in partitions)

        with self._simulate_request(has_no_pending_commits):
            return {
                topic_partition: self._group.offsets[topic_partition]
                for topic_partition in sorted(partitions)
                if topic_partition in self._group.offsets
            }

    def pause(self, partitions):
        self._paused = set(partitions)

    def get_high_watermarks(self):
        return dict(self._high_watermarks)

    def close(self):
        self.is_closed = True
        if not self.process.is_dead and not self._cluster.is_down:
            self._group.remove_member(self)

    def _has_pending_events(self):
        return self._is_assignment_stale() or super()._has_pending_events()

    def _is_assignment_stale(self):
        group = self._group
        current_assignment = group.assignments.get(self) if group.rejoined_members is None else None
        return not self._cluster.is_down and (
            group.must_join(self) or current_assignment is not self._assignment
        )

    def _sync_assignment(self):
        if self._is_assignment_stale():
            self._assignment, self._positions, self._paused, self._high_watermarks = None, {}, set(), {}
            if self._group.must_join(self):
                self._group.add_member(self)
            if self._group.rejoined_members is None:
                self._assignment = self._group.assignments[self]


class MemoryProducer(_MemoryClient):
    def __init__(self, cluster, process):
        super().__init__(cluster, process)
        self._queued_batches = []

    def send(self, topic, keys, values, headers=None):
        if keys:
            self._queued_batches.append(
                (topic, list(zip(keys, values, headers or [()] * len(keys), strict=True)))
            )

    def flush(self):
        queued_batches, self._queued_batches = self._queued_batches, []
        for topic, records in queued_batches:
            with self._simulate_request(lambda topic=topic: topic in self._cluster.topics):
                max_record_bytes = max(len(key or b"") + len(value or b"") for key, value, _ in records)
                if max_record_bytes > int(
                    self._cluster.topics[topic].settings.get("max.message.bytes", 1 << 20)
                ):
                    raise RefusedError(f"cannot write to {topic}: a record is too large")
                self._append_records(topic, records)

    def _append_records(self, topic, records):
        self._cluster.write_records(topic, records)


class MemoryTransactionalProducer(MemoryProducer):
    def __init__(self, cluster, process, transactional_id):
        super().__init__(cluster, process)
        self._id = transactional_id
        with self._simulate_request():
            self._epoch = cluster.fence_producer(transactional_id)

    def begin(self):
        pass

    def send_offsets(self, offsets, assignment):
        self.flush()
        group, generation, member = assignment.group_metadata
        with self._simulate_request():
            transaction = self._get_transaction()
            if generation != group.generation or member not in group.members:
                raise FencedError(f"group generation {generation} is stale")
            transaction.offsets |= {(group, partition): commit for partition, commit in offsets.items()}

    def commit(self):
        self.flush()
        self._end_transaction(commit=True)

    def abort(self):
        self._queued_batches = []
        self._end_transaction(commit=False)

    def _end_transaction(self, commit):
        with self._simulate_request():
            self._get_transaction()
            self._cluster.end_transaction(self._id, commit=commit)

    def _append_records(self, topic, records):
        transaction = self._get_transaction()
        transaction.logs |= dict.fromkeys(
            self._cluster.write_records(topic, records, transactional_id=self._id)
        )

    def _get_transaction(self):
        if self._cluster.producer_epochs[self._id] != self._epoch:
            raise FencedError(f"another producer holds transactional id {self._id}")
        return self._cluster.transactions.setdefault(self._id, OpenTransaction(self._clock.now()))
