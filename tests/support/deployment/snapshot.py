"""Snapshots of a deployment's state topics, saved as fixture files for backward compatibility tests.

`python -m tests.support.deployment.snapshot` writes the current format's file from generated messages. Run it
once for a new format, and never again for a released one.
"""

import tempfile
from pathlib import Path

import msgspec

from stream_trtd.serialization.chunking import FORMAT_VERSION
from tests.support.broker.node import Broker

GROUP_IDS = {1: "snapshot", 2: "snapshot-2", 3: "snapshot-3"}
"""Group id per format version. They differ because a group id cannot be reused for a second output topic."""
MESSAGE_COUNT = 1200


def get_snapshot_path(version):
    return Path(__file__).parents[2] / "kafka" / "formats" / f"format-{version}.msgpack"


def load_snapshot(version):
    """Return the snapshot of format `version`, as a key-value dict per topic suffix."""
    return msgspec.msgpack.decode(get_snapshot_path(version).read_bytes())


def restore_snapshot(deployment, records_by_suffix):
    for suffix, records in records_by_suffix.items():
        deployment.kafka.create_topic(deployment.get_topic_name(suffix), 1, {"cleanup.policy": "compact"})
        deployment.kafka.write_records(deployment.get_topic_name(suffix), records.items())


def create_snapshot():
    # Imported lazily, because the import raises a pytest skip if confluent-kafka is missing.
    from tests.support.deployment.deployment import Deployment

    with (
        Broker() as broker,
        tempfile.TemporaryDirectory() as log_directory,
        Deployment(broker, GROUP_IDS[FORMAT_VERSION], Path(log_directory)) as deployment,
    ):
        deployment.group = GROUP_IDS[FORMAT_VERSION]
        deployment.create_input(1).produce_messages(MESSAGE_COUNT)
        instance = deployment.start_instance()
        deployment.wait_until_drained()
        instance.stop()
        records_by_suffix = {
            suffix: deployment.kafka.read_table(deployment.get_topic_name(suffix))
            for suffix in ("state", "ids", "clusters", "model")
        }
    get_snapshot_path(FORMAT_VERSION).parent.mkdir(exist_ok=True)
    get_snapshot_path(FORMAT_VERSION).write_bytes(msgspec.msgpack.encode(records_by_suffix))


if __name__ == "__main__":
    create_snapshot()
