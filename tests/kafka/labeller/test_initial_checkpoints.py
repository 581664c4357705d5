from datetime import UTC, datetime

import pytest

from stream_trtd.errors import SettingError
from stream_trtd.settings.daemon import DaemonSettings
from tests.support.deployment.records import encode_keyed_records, generate_messages


def get_labelled_ids(memory):
    return sorted(int(label["id"]) for label in memory.read_labels())


def produce_range(memory, ids, **options):
    messages = [
        message | {"id": str(number)} for number, message in zip(ids, generate_messages(), strict=False)
    ]
    memory.kafka.write_records("in", encode_keyed_records(messages), **options)


def test_latest_applies_once_and_on_every_instance(memory):
    produce_range(memory.create_input(4), range(100))
    instances = [memory.start_instance(start_from="latest") for _ in range(2)]
    memory.clock.sleep(20)
    for instance in instances:
        instance.stop()
    memory.kafka.groups[memory.group].offsets.clear()
    memory.kafka.add_partitions("in")
    produce_range(memory, range(100, 150))
    produce_range(memory, range(150, 160), partition=4)
    memory.run_once(0, start_from="latest")
    assert get_labelled_ids(memory) == list(range(100, 160))


def test_recreated_topic_is_read_from_its_start(memory):
    instance = memory.create_input().start_instance(start_from="latest")
    memory.clock.sleep(10)
    instance.stop()
    memory.kafka.delete_topic("in")
    produce_range(memory.create_input(), range(50))
    memory.run_once(0, start_from="latest")
    assert get_labelled_ids(memory) == list(range(50))


def test_second_output_labels_again_from_a_time(memory):
    produce_range(memory.create_input(2), range(60))
    memory.clock.sleep(10)
    start_time = datetime.fromtimestamp(memory.clock.time() - 5, UTC).isoformat()
    produce_range(memory, range(60, 90), partition=0)
    memory.run_once(0)
    assert get_labelled_ids(memory) == list(range(90))
    memory.output, memory.group = "again", "group-again"
    memory.start_instance(start_from=start_time)
    memory.clock.sleep(20)
    assert get_labelled_ids(memory) == list(range(60, 90))


def test_start_time_defaults_to_utc_and_invalid_value_is_rejected():
    times = ("1970-01-02", "1970-01-02T01:00+01:00", "1960-01-01", "latest")
    assert [DaemonSettings(start_from=time).start_time_ms for time in times] == [86_400_000] * 2 + [0, None]
    with pytest.raises(SettingError, match=r"start_from must be .* not 'yesterday'"):
        DaemonSettings(start_from="yesterday")
