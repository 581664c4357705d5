"""CPU time of a count prediction, including feature extraction, as a fraction of a model update.

python -m benchmarks.count_speed
"""

import time
from statistics import median
from unittest.mock import patch

import numpy as np

from benchmarks.streams import read_stream
from benchmarks.tables import print_table
from stream_trtd.clustering.learner import Learner
from stream_trtd.clustering.training_batch import TrainingBatch
from stream_trtd.count.predictor import CountPredictor
from stream_trtd.settings.clustering import BatchSettings, ClusterSettings
from stream_trtd.text.feature_extractor import FeatureExtractor

CASES = [("tweets", 2), ("news", 2), ("headlines", 2), ("crisis", 2), ("chinese", 2), ("headlines-long", 100)]
"""Pairs of stream name and messages per second. The last case fills the window to its maximum size."""


def wrap_with_timer(function, durations):
    def call_and_time(*arguments):
        start_time = time.thread_time()
        result = function(*arguments)
        durations.append(time.thread_time() - start_time)
        return result

    return call_and_time


def measure_prediction_time(name, rate):
    """Return the final window size and the median CPU seconds of a prediction and of an update with one."""
    texts = [message["text"] for message in read_stream(name)]
    times, batch_size = np.arange(len(texts)) * 1000 // rate, BatchSettings.batch_size
    extractor, learner = FeatureExtractor(ClusterSettings()), Learner(ClusterSettings())
    prediction_durations, update_durations = [], []
    learn, predicting_update_durations = wrap_with_timer(learner.learn_batch, update_durations), []
    with patch.object(
        CountPredictor, "predict", wrap_with_timer(CountPredictor.predict, prediction_durations)
    ):
        for start in range(0, len(texts), batch_size):
            batch = slice(start, start + batch_size)
            features = extractor.extract_features(texts[batch])
            learn(TrainingBatch.sample_messages(learner.current_model, features, times[batch], texts[batch]))
            if len(prediction_durations) > len(predicting_update_durations):
                predicting_update_durations.append(update_durations[-1])
    return (
        learner.current_model.stats.messages,
        median(prediction_durations),
        median(predicting_update_durations),
    )


def main():
    rows = []
    for name, rate in CASES:
        window_size, prediction_seconds, update_seconds = measure_prediction_time(name, rate)
        milliseconds = (f"{seconds * 1000:.2f}" for seconds in (prediction_seconds, update_seconds))
        rows.append([name, f"{window_size:,}", *milliseconds, f"{prediction_seconds / update_seconds:.1%}"])
    print_table(["stream", "window", "prediction, ms", "refresh, ms", "share"], rows)


if __name__ == "__main__":
    main()
