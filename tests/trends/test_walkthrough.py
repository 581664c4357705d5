import itertools

from stream_trtd.decoding.timestamps import parse_time
from stream_trtd.trends.records import BreakingRecord, TopRecord, encode_trend
from tests.support.doc_examples import find_python_example


def test_walkthrough_consumer_prints_documented_output(broker, unique_name, capsys):
    # Imported locally: the import skips the calling test or module if confluent-kafka is not installed.
    from tests.support.deployment.topics import ExternalKafkaClient

    time = parse_time("2024-01-01T09:04:10Z")
    records = [TopRecord(time, []), BreakingRecord(42, "harbour fire", ["harbour", "fire"], 14, 31.0, time)]
    kafka = ExternalKafkaClient(broker.address)
    kafka.create_topic(f"{unique_name}.trends")
    kafka.write_records(f"{unique_name}.trends", [(b"trends", encode_trend(record)) for record in records])

    example = find_python_example("for record in trends:")
    code = example.code.replace("127.0.0.1:9092", broker.address).replace('"stories.', f'"{unique_name}.')
    namespace = {"islice": itertools.islice}
    exec(code.replace("for record in trends:", "for record in islice(trends, 2):"), namespace)
    namespace["trends"].close()
    assert capsys.readouterr().out == example.output
