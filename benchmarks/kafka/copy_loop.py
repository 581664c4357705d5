"""The throughput baseline: an exactly-once topic copy with kafka-python and no other processing.

python -m benchmarks.kafka.copy_loop BROKER INPUT OUTPUT

It uses the daemon's client and garbage collector settings, and transactions of the daemon's maximum batch
size.
"""

import gc
import sys

from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata

gc.freeze()
gc.set_threshold(100_000, 50, 100)
broker, input_topic, output_topic = sys.argv[1:]
consumer = KafkaConsumer(
    input_topic,
    bootstrap_servers=broker,
    group_id=output_topic,
    enable_auto_commit=False,
    auto_offset_reset="earliest",
    isolation_level="read_committed",
    metrics_enabled=False,
)
producer = KafkaProducer(
    bootstrap_servers=broker,
    transactional_id=output_topic,
    batch_size=900_000,
    compression_type="lz4",
    linger_ms=1000,
    retry_backoff_ms=5,
    metrics_enabled=False,
)
producer.init_transactions()
while True:
    if records_by_partition := consumer.poll(1000, 20_000):
        producer.begin_transaction()
        for records in records_by_partition.values():
            for record in records:
                producer.send(output_topic, record.value, record.key)
        offsets = {
            partition: OffsetAndMetadata(records[-1].offset + 1)
            for partition, records in records_by_partition.items()
        }
        producer.send_offsets_to_transaction(offsets, consumer.group_metadata())
        producer.flush()
        producer.commit_transaction()
