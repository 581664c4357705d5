"""An independent Kafka client for tests. It uses the client libraries directly, and no product code."""

from contextlib import suppress

import pytest
from kafka import KafkaAdminClient
from kafka.errors import KafkaError

from tests.support.deployment.instance import wait_until
from tests.support.deployment.records import StoredRecord

confluent = pytest.importorskip("confluent_kafka", reason="not installed: pip install -e '.[fast]'")
confluent_admin = pytest.importorskip("confluent_kafka.admin")

BASE_OPTIONS = {"log_level": 0, "reconnect.backoff.max.ms": 500}


class ExternalKafkaClient:
    def __init__(self, address):
        self._address = address
        self._options = BASE_OPTIONS | {"bootstrap.servers": address}
        self.admin = confluent_admin.AdminClient(self._options)

    def create_topic(self, topic, partitions=1, settings=None):
        new_topic = confluent_admin.NewTopic(topic, partitions, config=settings or {})
        self.admin.create_topics([new_topic])[topic].result()
        wait_until(lambda: self.count_partitions(topic) == partitions, f"creation of topic {topic}")

    def delete_topic(self, topic):
        self.admin.delete_topics([topic])[topic].result()
        wait_until(lambda: not self.count_partitions(topic), f"deletion of topic {topic}")

    def add_partitions(self, topic, partitions):
        self.admin.create_partitions([confluent_admin.NewPartitions(topic, partitions)])[topic].result()
        wait_until(lambda: self.count_partitions(topic) == partitions, "the new partitions")

    def count_partitions(self, topic):
        return len(self.admin.list_topics(topic, timeout=30).topics[topic].partitions)

    def get_topic_config(self, topic):
        [future] = self.admin.describe_configs([confluent_admin.ConfigResource("topic", topic)]).values()
        return {name: entry.value for name, entry in future.result().items()}

    def create_producer(self, options=None):
        defaults = {
            "enable.idempotence": True,
            "message.max.bytes": 20_000_000,
            "partitioner": "murmur2_random",
        }
        return confluent.Producer(self._options | defaults | (options or {}))

    def write_records(self, topic, records, producer=None, **fields):
        """Write `records`, as (key, value) pairs. `fields`, such as `partition`, apply to every record."""
        if producer is None:
            producer = self.create_producer()
            producer.list_topics(topic, timeout=60)
        failures = []
        for count, (key, value) in enumerate(records, 1):
            producer.produce(
                topic, value, key, on_delivery=lambda error, _: error and failures.append(error), **fields
            )
            if count % 50_000 == 0:
                producer.flush()
        assert producer.flush(60) == 0
        assert not failures

    def create_consumer(self, group="outside", options=None):
        defaults = {"group.id": group, "enable.auto.commit": False, "isolation.level": "read_committed"}
        return confluent.Consumer(self._options | defaults | (options or {}))

    def read_records(self, topic):
        """Return every committed record of `topic`."""
        options = {"enable.partition.eof": True, "fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 10}
        consumer = self.create_consumer(options=options | {"auto.offset.reset": "earliest"})
        # `list_topics` makes this consumer fetch the leaders now, rather than at its next metadata refresh.
        pending_partitions = set(consumer.list_topics(topic, timeout=30).topics[topic].partitions)
        consumer.assign([confluent.TopicPartition(topic, number, 0) for number in pending_partitions])
        records = []
        while pending_partitions:
            for message in consumer.consume(10_000, 0.01):
                if message.error() is None:
                    metadata = (message.partition(), message.offset(), message.timestamp()[1])
                    records.append(StoredRecord(*metadata, message.key(), message.value(), message.headers()))
                elif message.error().code() == confluent.KafkaError._PARTITION_EOF:
                    pending_partitions.discard(message.partition())
        consumer.close()
        return records

    def get_end_offsets(self, topic, isolation=confluent.IsolationLevel.READ_UNCOMMITTED):
        latest = confluent_admin.OffsetSpec.latest()
        request = {
            confluent.TopicPartition(topic, partition): latest
            for partition in range(self.count_partitions(topic))
        }

        def fetch_offsets():
            # The request fails until a restarted broker has loaded the current leader epoch.
            with suppress(confluent.KafkaException):
                futures = self.admin.list_offsets(request, isolation_level=isolation)
                return {key.partition: future.result().offset for key, future in futures.items()}
            return None

        return wait_until(fetch_offsets, f"the end offsets of topic {topic}")

    def has_no_open_transaction(self, topic):
        """Return whether `topic` has no open transaction."""
        return self.get_end_offsets(topic, confluent.IsolationLevel.READ_COMMITTED) == self.get_end_offsets(
            topic
        )

    def read_table(self, topic):
        """Return the latest value of each key of `topic`, omitting tombstones."""
        latest = {record.key: record.value for record in self.read_records(topic)}
        return {key: value for key, value in latest.items() if value is not None}

    def get_committed_offsets(self, group):
        """Return the committed offset of `group` for each partition number."""

        def fetch_offsets():
            # Use kafka-python: librdkafka's call crashes if the group coordinator has moved.
            with (
                suppress(KafkaError),
                KafkaAdminClient(bootstrap_servers=self._address, request_timeout_ms=5000) as admin,
            ):
                return admin.list_group_offsets(group)
            return None

        offsets = wait_until(fetch_offsets, "the group's offsets")[group]
        return {topic_partition.partition: commit.offset for topic_partition, commit in offsets.items()}

    def set_group_offsets(self, group, topic, offsets):
        topic_partitions = [confluent.TopicPartition(topic, *item) for item in offsets.items()]
        request = [confluent.ConsumerGroupTopicPartitions(group, topic_partitions)]
        assert not any(
            result.error
            for result in self.admin.alter_consumer_group_offsets(request)[group].result().topic_partitions
        )

    def delete_records(self, topic, partition, before):
        """Simulate retention by deleting the records below the offset `before`."""
        [future] = self.admin.delete_records([confluent.TopicPartition(topic, partition, before)]).values()
        future.result()
