import random
from types import SimpleNamespace

from stream_trtd.kafka.protocol.training_messages import TrainingMessageAssembler, send_training_message
from tests.support.training_messages import EXTRACTOR, build_training_message


def serialize_to_records(training_message, epoch="now"):
    sent_records = []
    producer = SimpleNamespace(
        send=lambda _, *columns: sent_records.extend(zip(*columns, strict=True)), flush=list
    )
    send_training_message(producer, "", training_message, epoch, EXTRACTOR)
    return sent_records


def assemble_records(assembler, records):
    keys, values = zip(*records, strict=True)
    return list(assembler.assemble_messages(SimpleNamespace(keys=keys, values=values)))


def make_large_message(partition):
    rng = random.Random(partition)
    return build_training_message(
        partition, range(5, 12_005, 2), texts=[rng.randbytes(100).hex() for _ in range(6000)]
    )


def test_reassembles_messages_from_interleaved_chunks():
    sent_messages = [make_large_message(0), make_large_message(1)]
    first, second = map(serialize_to_records, sent_messages)
    assert len(first) > 1
    interleaved_records = [first[0], *(record for pair in zip(first, second, strict=True) for record in pair)]

    for actual, expected in zip(
        assemble_records(TrainingMessageAssembler("now", EXTRACTOR), interleaved_records),
        sent_messages,
        strict=True,
    ):
        assert actual.origin == expected.origin
        assert actual.spans[0].offsets.tolist() == expected.spans[0].offsets.tolist()
        assert actual.training_batch.texts == expected.training_batch.texts


def test_ignores_malformed_records_and_other_epochs():
    records = [
        *serialize_to_records(build_training_message(0, [1]), "before"),
        (b"now/x", b"junk"),
        (None, b"junk"),
        *serialize_to_records(build_training_message(0, [2])),
    ]
    [actual] = assemble_records(TrainingMessageAssembler("now", EXTRACTOR), records)
    assert actual.spans[0].offsets.tolist() == [2]
