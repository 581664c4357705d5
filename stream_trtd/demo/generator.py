"""A seeded, infinite stream of synthetic stories that overlap in time, mixed with chatter."""

import itertools
import random
import re
import tomllib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any, NamedTuple

from stream_trtd.numeric.time_units import MINUTE_MS

START_TIME_MS = 1_704_099_600_000
"""2024-01-01T09:00:00Z."""
DEFAULT_RATE = 3.0
DEMO_CHATTER_SHARE = 0.75

_MEAN_STORY_WEIGHT = 3.6
"""The mean total weight of all active stories."""
_CHOICE = re.compile(r"\[([^]]*)\]")


class GeneratedMessage(NamedTuple):
    id: str
    text: str
    time: int
    """Epoch milliseconds."""
    label: str | None
    """The true story, or None for chatter."""


@dataclass
class _SyntheticStory:
    label: str
    phrases: dict[str, Any]
    location: str
    entity: str
    start: float
    duration_ms: float
    peak_weight: float
    recent_texts: deque[str] = field(default_factory=lambda: deque(maxlen=5))

    def compute_age(self, time: float) -> float:
        """Return the elapsed fraction of the story at `time`: 0 at its start and 1 at its end."""
        return (time - self.start) / self.duration_ms

    def compute_weight(self, time: float) -> float:
        age = self.compute_age(time)
        # A fast rise to `peak_weight`, then a long tail.
        return self.peak_weight * (age / 0.2) * ((1 - age) / 0.8) ** 4


def generate_stream(
    seed: int = 0, rate: float = DEFAULT_RATE, start: int = START_TIME_MS, chatter_share: float = 0.2
) -> Iterator[GeneratedMessage]:
    """Yield about `rate` messages per second of event time, indefinitely. The output is deterministic.

    About `chatter_share` of the messages belong to no story.
    """
    mean_total_weight = _MEAN_STORY_WEIGHT / (1 - chatter_share)
    chatter_weight = chatter_share * mean_total_weight
    generator = _TextGenerator(seed)
    rng = generator.rng
    time = float(start)
    stories: list[_SyntheticStory] = []
    next_story_time = time - 20 * MINUTE_MS  # Some stories are already active at `start`.
    for number in itertools.count(1):
        while next_story_time <= time:
            stories.append(generator.create_story(next_story_time))
            next_story_time += rng.uniform(2, 9) * MINUTE_MS
        stories = [story for story in stories if story.compute_age(time) < 1]
        weights = [chatter_weight, *(story.compute_weight(time) for story in stories)]
        [story] = rng.choices([None, *stories], weights)
        text = generator.generate_story_text(story, time) if story else generator.generate_chatter_text()
        yield GeneratedMessage(str(number), text, int(time), story.label if story else None)
        time += 1000 * rng.expovariate(rate * sum(weights) / mean_total_weight)


class _TextGenerator:
    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self._phrases = tomllib.loads((files("stream_trtd.demo") / "phrases.toml").read_text("utf-8"))
        self._chatter_words = {part: words.split() for part, words in self._phrases["chatter"].items()}
        self._locations = self._generate_names("place")
        self._entities = self._generate_names("thing")
        templates = self._phrases["stories"]
        self._story_templates = itertools.cycle(self.rng.sample(templates, len(templates)))
        self._story_numbers = itertools.count(1)

    def create_story(self, start: float) -> _SyntheticStory:
        phrases = next(self._story_templates)
        label = f"{phrases['kind']}-{next(self._story_numbers)}"
        duration_ms = self.rng.uniform(30, 80) * MINUTE_MS
        peak_weight = min(self.rng.lognormvariate(-0.4, 0.7), 3)
        return _SyntheticStory(
            label, phrases, next(self._locations), next(self._entities), start, duration_ms, peak_weight
        )

    def generate_story_text(self, story: _SyntheticStory, time: float) -> str:
        rng = self.rng
        if story.recent_texts and rng.random() < 0.15:
            return f"RT @{rng.choice(self._phrases['outlets'])}: {rng.choice(story.recent_texts)}"
        subject = rng.choice(story.phrases["subjects"])
        detail = rng.choice(
            story.phrases["late" if rng.random() < 2 * story.compute_age(time) - 0.2 else "early"]
        )
        text = _CHOICE.sub(lambda choice: rng.choice(choice[1].split("|")), f"{subject}[:| -|,] {detail}")
        text = text.format(place=story.location, thing=story.entity, n=rng.randrange(12, 96))
        text = _join_non_empty(
            self._choose_with_probability(self._phrases["openers"], 0.15),
            text if text.endswith("!") else text + ".",
            self._choose_with_probability(self._phrases["closers"], 0.15),
            self._choose_with_probability(
                [f"#{story.location if story.location in text else story.entity}"], 0.2
            ),
            self._choose_with_probability([f"https://news.example/{rng.randrange(16**6):06x}"], 0.25),
        )
        story.recent_texts.append(text)
        return text

    def generate_chatter_text(self) -> str:
        words = self._chatter_words
        return _join_non_empty(
            self._choose_with_probability(words["openers"], 0.4),
            self.rng.choice(words["verbs"]),
            self.rng.choice(["my", "the", "our", "that"]),
            self._choose_with_probability(words["adjectives"], 0.6),
            self.rng.choice(words["things"]),
            self._choose_with_probability(words["closers"], 0.5),
        )

    def _generate_names(self, kind: str) -> Iterator[str]:
        parts = itertools.product(self._phrases[f"{kind}_starts"], self._phrases[f"{kind}_ends"])
        names = [first + last for first, last in parts]
        return itertools.cycle(self.rng.sample(names, len(names)))

    def _choose_with_probability(self, choices: list[str], probability: float) -> str:
        return self.rng.choice(choices) if self.rng.random() < probability else ""


def _join_non_empty(*parts: str) -> str:
    return " ".join(part for part in parts if part)
