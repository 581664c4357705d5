"""State storage behaviour that needs a real broker: record size limits and compaction."""

import random
from contextlib import closing

import pytest

from stream_trtd.kafka.clients.connect import connect
from stream_trtd.kafka.store.chunked_table import ChunkedTable, ChunkedTableWriter, read_latest_values
from stream_trtd.kafka.transactions.transaction import open_transaction
from stream_trtd.serialization.chunking import CHUNK_BYTES
from stream_trtd.settings.connection import ConnectionSettings
from tests.support.deployment.instance import wait_until


def test_large_value_is_chunked_to_fit_default_record_limit(broker, library, unique_name):
    value, clients = random.Random(0).randbytes(3 << 20), connect(ConnectionSettings(broker.address, library))
    with (
        closing(clients.create_admin()) as admin,
        closing(clients.create_transactional_producer(unique_name, CHUNK_BYTES, False)) as producer,
    ):
        admin.create_topic(unique_name, 1, None, {"cleanup.policy": "compact"})
        with open_transaction(producer):
            ChunkedTableWriter(unique_name, {}).write_changes(producer, {"model": value})
        table = ChunkedTable()
        for key, record in read_latest_values(clients, admin, unique_name).items():
            table.apply_record(key, record)
    assert table.get_value("model") == value


@pytest.mark.long
def test_state_topic_is_compacted_while_input_is_idle(deployment):
    topic = deployment.get_topic_name("state")
    deployment.create_input(1).kafka.create_topic(
        topic, 1, {"cleanup.policy": "compact", "max.compaction.lag.ms": 1000}
    )
    deployment.produce_messages(4000)
    deployment.start_instance("--window-min-messages", "500", "--window-max-messages", "500")
    deployment.wait_until_drained()

    def is_compact():
        records = [
            record for record in deployment.kafka.read_records(topic) if record.key.startswith(b"core/")
        ]
        assert any(record.value is None for record in records), (
            "expected tombstones for expired window chunks"
        )
        return len({record.key for record in records}) == len(records)

    wait_until(is_compact, "compaction")
