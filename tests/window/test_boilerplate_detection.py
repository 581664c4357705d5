import random

import numpy as np
import pytest

from stream_trtd.clustering.hyperparameters import BOILERPLATE
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.text.feature_extractor import FeatureExtractor
from stream_trtd.window.boilerplate_detection import detect_boilerplate
from stream_trtd.window.sliding_window import SlidingWindow
from tests.support.stories import MessageGenerator, build_uniform_weights

STORIES = build_uniform_weights(*(f"story{letter}" for letter in "abcdefghijkl"))


def detect_boilerplate_words(texts):
    window = SlidingWindow(ClusterSettings())
    window.add_messages(
        FeatureExtractor(ClusterSettings(embedding="none")).extract_features(texts),
        np.zeros(len(texts), np.int64),
    )
    was_boilerplate = np.zeros(len(window.counts.term_counts), np.bool_)
    is_boilerplate = detect_boilerplate(
        window.rows, window.vocabulary.name_votes, was_boilerplate, BOILERPLATE
    )
    return {window.vocabulary.words[term] for term in np.flatnonzero(is_boilerplate)}


def apply_template_to_every_third(template, count):
    texts = [text for _, text in MessageGenerator().generate_messages(STORIES, count)]
    return [text if index % 3 else template.format(text) for index, text in enumerate(texts)]


@pytest.mark.parametrize("count", [9, 30, 100, 1000])
def test_detects_footer_from_three_occurrences(count):
    assert detect_boilerplate_words(
        apply_template_to_every_third("{}. Download our free mobile app", count)
    ) == {
        "download",
        "free",
        "mobile",
        "app",
    }


@pytest.mark.parametrize(
    ("template", "words"), [("Exclusive: {}", {"exclusive"}), ("{} | Valley Herald", {"valley", "herald"})]
)
def test_detects_boilerplate_by_cooccurrence(template, words):
    assert detect_boilerplate_words(apply_template_to_every_third(template, 300)) == words


@pytest.mark.parametrize("ending", ["#HarbourFire", "in Port Saint Lucie"])
def test_trailing_name_or_hashtag_is_not_a_footer(ending):
    assert detect_boilerplate_words(apply_template_to_every_third("{} " + ending, 9)) == set()


def test_detects_many_capitalized_suffixes_that_share_words():
    rng = random.Random(0)
    towns, kinds = ["Alder", "Birch", "Cedar", "Elm", "Fir"], ["Bugle", "Courier", "Daily Echo", "Daily Star"]
    texts = [
        f"{text} - The {rng.choice(towns)} {rng.choice(kinds)}"
        for _, text in MessageGenerator().generate_messages(STORIES, 200)
    ]
    assert detect_boilerplate_words(texts) == set(" ".join(towns + kinds).lower().split())


def test_term_of_one_of_several_large_stories_is_not_boilerplate():
    rng = random.Random(0)
    texts = [
        " ".join([f"event{event}x", *(f"word{event}x{rng.randrange(size)}" for _ in range(5))])
        for event, size in [(0, 400), (1, 15), (2, 15)]
        for _ in range(300)
    ]
    assert detect_boilerplate_words(texts) == set()


def test_dominant_story_terms_are_not_boilerplate():
    rng = random.Random(0)
    shares = {"quake": 0.9, "lisbon": 0.7, "rescue": 0.3} | {f"word{number}x": 0.08 for number in range(40)}
    texts = [
        " ".join(word for word, share in shares.items() if rng.random() < share)
        + f" angle{(angle := rng.randrange(60))}x detail{angle}x"
        for _ in range(1000)
    ]
    assert not detect_boilerplate_words(texts) & {"quake", "lisbon", "rescue"}


def test_broad_subject_spanning_small_stories_is_not_boilerplate():
    rng = random.Random(0)
    texts = [
        f"subject{rng.randrange(20)}x {(angle := rng.randrange(60))}angle {angle}detail own{number}x"
        for number in range(3000)
    ]
    assert detect_boilerplate_words(texts) == set()
