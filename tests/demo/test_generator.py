import itertools
from collections import defaultdict

import pytest

from stream_trtd.demo import pacing
from stream_trtd.demo.generator import START_TIME_MS, generate_stream


def generate_messages(count, **options):
    return list(itertools.islice(generate_stream(**options), count))


def test_seed_determines_stream():
    assert generate_messages(500, seed=4) == generate_messages(500, seed=4) != generate_messages(500, seed=5)


def test_stories_overlap_peak_early_and_mix_with_chatter():
    messages = generate_messages(30_000)
    times = defaultdict(list)
    for message in messages:
        times[message.label].append(message.time)
    assert 0.1 < len(times.pop(None)) / len(messages) < 0.3
    middle_time = messages[15_000].time
    assert sum(story_times[0] < middle_time < story_times[-1] for story_times in times.values()) >= 5
    complete_stories = [
        story_times
        for story_times in times.values()
        if story_times[0] > messages[500].time and story_times[-1] < messages[-3000].time
    ]
    assert len(complete_stories) >= 10
    assert all(
        story_times[len(story_times) // 2] < (story_times[0] + story_times[-1]) / 2
        for story_times in complete_stories
    )
    assert [message.time for message in messages] == sorted(message.time for message in messages)
    assert len({message.id for message in messages}) == len(messages)
    assert not any(character in message.text for message in messages for character in "[]{}|")


@pytest.mark.parametrize("rate", [0.1, 3])
def test_message_rate_approximates_rate_argument(rate):
    seconds = (generate_messages(20_000, rate=rate)[-1].time - START_TIME_MS) / 1000
    assert 20_000 / seconds == pytest.approx(rate, rel=0.3)


def test_throttling_follows_event_time_without_catch_up_after_stall(monkeypatch):
    class StubTimeModule:
        now = 100.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    clock, messages = StubTimeModule(), generate_messages(1000)
    monkeypatch.setattr(pacing, "time", clock)
    for message in pacing.throttle_stream(messages, speed=10):
        clock.sleep(30 * (message.id == "1"))
    assert clock.now == pytest.approx(130 + (messages[-1].time - messages[1].time) / 10_000, abs=0.01)
