from stream_trtd.kafka.learner.batch_scheduler import BatchScheduler
from stream_trtd.settings.clustering import BatchSettings
from tests.support.training_messages import build_training_message

MINUTE = 60_000


def make_backlog_message(partition, minute):
    return build_training_message(
        partition, range(500), span=(minute * MINUTE, (minute + 1) * MINUTE), behind=True
    )


def make_scheduler(*training_messages):
    scheduler = BatchScheduler(BatchSettings(), timeout_seconds=15)
    for message in training_messages:
        scheduler.add_message(message, now=0)
    return scheduler


def drain_steps(scheduler, now=1):
    return [
        [message.start // MINUTE for message in step]
        for step in iter(lambda: scheduler.take_next_step(now), [])
    ]


def test_backlogs_are_learned_oldest_first_one_batch_at_a_time():
    scheduler = make_scheduler(
        make_backlog_message(0, 0),
        make_backlog_message(0, 2),
        make_backlog_message(0, 9),
        make_backlog_message(1, 1),
        make_backlog_message(1, 3),
    )
    assert drain_steps(scheduler) == [[0], [1], [2], [3]], (
        "minute 9 must wait for partition 1's older backlog"
    )
    scheduler.add_message(build_training_message(1, []), now=1)
    assert drain_steps(scheduler) == [[9]]


def test_drops_duplicates_of_queued_messages():
    scheduler = make_scheduler(*[make_backlog_message(0, 8), make_backlog_message(0, 9)] * 3)
    assert drain_steps(scheduler, now=16) == [[8], [9]]


def test_waits_for_unresponsive_labeller_until_timeout():
    scheduler = make_scheduler(make_backlog_message(0, 9))
    assert drain_steps(scheduler, now=14) == []
    assert drain_steps(scheduler, now=16) == [[9]]


def test_labeller_without_backlog_is_not_delayed():
    scheduler = make_scheduler(
        make_backlog_message(0, 0), build_training_message(1, range(500), span=(99 * MINUTE, 99 * MINUTE))
    )
    assert drain_steps(scheduler) == [[0], [99]]


def test_decreasing_event_times_do_not_deadlock():
    assert drain_steps(
        make_scheduler(make_backlog_message(0, 100), make_backlog_message(0, 5), make_backlog_message(1, 50))
    )[0] == [50]


def test_groups_small_or_same_second_messages_into_one_step():
    assert drain_steps(
        make_scheduler(build_training_message(0, range(5)), build_training_message(1, range(5)))
    ) == [[0, 0]]
    busy_messages = [build_training_message(partition, range(2000), span=(0, 1000)) for partition in (0, 1)]
    assert drain_steps(make_scheduler(*busy_messages)) == [[0, 0]]
