from stream_trtd.kafka.learner.session import deduplicate_batches
from stream_trtd.kafka.store.learned_offsets import InputProgress, RecordPosition
from tests.support.training_messages import build_training_message


def get_learned_times(*training_messages):
    progress, new_batches, _ = deduplicate_batches(
        list(training_messages), InputProgress("group", "fingerprint")
    )
    assert progress.learned == sum(map(len, new_batches))
    return [training_batch.times.tolist() for training_batch in new_batches]


def test_drops_learned_offsets_regardless_of_batch_boundaries():
    training_messages = [
        build_training_message(0, [1, 2, 4]),
        build_training_message(0, [1, 2]),
        build_training_message(0, [2, 4, 5, 9]),
        build_training_message(0, [1]),
    ]
    assert get_learned_times(*training_messages) == [[1, 2, 4], [5, 9]]


def test_tracks_offsets_per_partition_and_topic_id():
    training_messages = [
        build_training_message(0, [7]),
        build_training_message(1, [7]),
        build_training_message(0, [7], source="made again"),
        build_training_message(0, [7]),
    ]
    assert get_learned_times(*training_messages) == [[7], [7], [7]]


def test_tracks_offsets_of_many_topics():
    training_messages = [build_training_message(0, [7], source=f"topic {number}") for number in range(12)]
    assert len(get_learned_times(*training_messages, *training_messages)) == 12


def test_skips_message_until_predecessor_is_learned():
    first, second = build_training_message(0, [0, 1]), build_training_message(0, [2, 3])
    third = build_training_message(0, [4, 5])._replace(predecessors=[RecordPosition("topic", 0, 0, 3)])
    assert deduplicate_batches([first, third], InputProgress("group", "fingerprint")).has_gap
    assert get_learned_times(first, third, second, third) == [[0, 1], [2, 3], [4, 5]]


def test_learns_offsets_reused_in_later_leader_epoch():
    truncated_message, replacement_message = (
        build_training_message(0, [7, 8, 9]),
        build_training_message(0, [8], leader_epoch=1),
    )
    assert get_learned_times(
        truncated_message, replacement_message, truncated_message, replacement_message
    ) == [[7, 8, 9], [8]]
