"""The background model's counts, through deletions, expiry, decay and a restore."""

import numpy as np
import pytest

from stream_trtd.numeric.time_units import DAY_MS
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.text.feature_extractor import FeatureExtractor
from stream_trtd.window import background as background_module
from stream_trtd.window.background import BackgroundModel
from stream_trtd.window.sliding_window import SlidingWindow

SETTINGS = ClusterSettings(embedding="none")


def add_texts(window, background, texts, time=0):
    window.add_messages(FeatureExtractor(SETTINGS).extract_features(texts), np.full(len(texts), time))
    background.add_pending_rows()


def get_rate(window, background, term):
    return background.rates[window.vocabulary.get_term_ids([term])[0]]


@pytest.fixture
def window():
    return SlidingWindow(SETTINGS)


@pytest.fixture
def background(window):
    model = BackgroundModel(window, smoothing=0, prior_messages=0)
    add_texts(window, model, [f"{'storm' if number % 4 else 'fog'} item{number}x" for number in range(80)])
    return model


def test_rate_is_relative_to_the_language_of_the_term(window, background):
    add_texts(
        window, background, [f"{'порт' if number % 2 else 'мост'} слово{number}" for number in range(10)]
    )
    assert (get_rate(window, background, "fog"), get_rate(window, background, "порт")) == (0.25, 0.5)


def test_expired_rows_still_count_and_a_restored_model_is_equal(window, background):
    background.prepare_expiry(60)
    window.drop_oldest_rows(60)
    add_texts(window, background, [f"fog late{number}x" for number in range(21)])
    background.remove_rows(deleted_rows := np.array([30]))
    window.clear_rows(deleted_rows)
    background.update_rates(0)
    restored = BackgroundModel(window, smoothing=0, prior_messages=0)
    restored.restore(background.checkpoint, background.position)
    assert get_rate(window, background, "fog") == pytest.approx(0.4)
    assert np.array_equal(restored.sketch, background.sketch)


def test_counts_halve_after_a_week(window, background, monkeypatch):
    monkeypatch.setattr(background_module, "_HALF_LIFE_MESSAGES", 100)
    background.prepare_expiry(80)
    window.drop_oldest_rows(80)
    add_texts(window, background, [f"rain item{number}x" for number in range(20)], 8 * DAY_MS)
    background.prepare_expiry(1)
    assert background.message_count == 50
