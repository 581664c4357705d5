"""CPU utilization of the learner as the message rate and the number of labellers increase.

python -m benchmarks.learner_load [--rates 20000 100000 ...] [--seconds 12]

The firehose goes through the daemon's steps without a broker: labellers sample it using the latest model,
and once a second the learner decodes their training batches, learns them, and encodes its state and model.
Only the learner is timed, over the second half of each run, when the window is full.
"""

import argparse
import itertools
import time

import numpy as np

from benchmarks.firehose import generate_firehose
from benchmarks.tables import print_table
from stream_trtd.clustering.learner import Learner
from stream_trtd.clustering.snapshot.model_columns import ModelColumnsCodec
from stream_trtd.clustering.snapshot.model_parts import split_model
from stream_trtd.clustering.training_batch import TrainingBatch
from stream_trtd.decoding.decoder import Decoder
from stream_trtd.kafka.learner.batch_scheduler import BatchScheduler
from stream_trtd.kafka.protocol.training_messages import OffsetSpan, SenderInfo, TrainingMessage
from stream_trtd.kafka.runtime.warm_up import warm_up_jit
from stream_trtd.settings.clustering import BatchSettings, ClusterSettings
from stream_trtd.settings.input import InputSettings
from stream_trtd.text.feature_extractor import FeatureExtractor

ORIGIN = SenderInfo("labellers", {"firehose": 1}, frozenset([("firehose", 0)]), "json")


def serialize_training_batches(lines, extractor, model):
    decoder = Decoder(InputSettings())
    while batch := list(itertools.islice(lines, BatchSettings.max_batch_size)):
        messages = decoder.decode(batch).messages
        features = extractor.extract_features(messages.texts)
        yield TrainingBatch.sample_messages(model, features, messages.times, messages.texts).to_bytes()


def learn_batches(learner, serialized_batches):
    """Learn the serialized training batches, and return the byte counts of state changes and of models."""
    schedule, byte_counts = BatchScheduler(BatchSettings(), timeout_seconds=0), np.zeros(2)
    for serialized_batch in serialized_batches:
        batch = TrainingBatch.from_bytes(serialized_batch, learner.extractor)
        span = int(batch.times[0]), int(batch.times[-1])
        schedule.add_message(
            TrainingMessage(
                ORIGIN, False, *span, [OffsetSpan("firehose", 0, 0, np.arange(len(batch)))], batch
            ),
            now=0,
        )
    while step := schedule.take_next_step(now=0):
        learner.learn_batch(TrainingBatch.concatenate([message.training_batch for message in step]))
        columns, header = split_model(learner.model)
        byte_counts += (
            sum(map(len, filter(None, learner.collect_changes().values()))),
            len(header) + len(ModelColumnsCodec().encode_value(columns)),
        )
    return byte_counts


def measure_load(rate, seconds):
    learner, extractor, costs = Learner(ClusterSettings()), FeatureExtractor(ClusterSettings()), []
    lines = itertools.chain.from_iterable(generate_firehose(rate * seconds, rate))
    for _ in range(seconds):
        serialized_batches = list(
            serialize_training_batches(itertools.islice(lines, rate), extractor, learner.model)
        )
        start_time = time.process_time()
        byte_counts = learn_batches(learner, serialized_batches)
        costs.append([time.process_time() - start_time, sum(map(len, serialized_batches)), *byte_counts])
    cpu, *sizes = np.mean(costs[seconds // 2 :], axis=0)
    sampled_share = learner.model.stats.sampled_share
    return [f"{rate:,}", f"{sampled_share:.1%}", f"{cpu:.0%}", *(f"{size / 1e6:.1f}" for size in sizes)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rates", type=int, nargs="+", default=[20_000, 200_000, 1_000_000])
    parser.add_argument("--seconds", type=int, default=12, help="seconds of event time at each rate")
    arguments = parser.parse_args()
    warm_up_jit(ClusterSettings())
    header = ["messages a second", "sampled", "learner's core", "evidence MB/s", "state MB/s", "model MB/s"]
    print_table(header, (measure_load(rate, arguments.seconds) for rate in arguments.rates))
