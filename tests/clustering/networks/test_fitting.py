"""The stored weights, and the collection of examples and the training that produce them."""

import json

import numpy as np

from benchmarks.fitting.examples import collect_examples
from benchmarks.fitting.generated_streams import generate_stream
from benchmarks.fitting.training import train_network
from stream_trtd.clustering.networks.features import MatchFeatures, PairFeatures
from stream_trtd.clustering.networks.network import WEIGHTS_PATH, compute_log_odds


def test_weight_rows_are_in_the_order_of_the_features():
    row_names = {name: list(rows) for name, rows in json.loads(WEIGHTS_PATH.read_text()).items()}
    match_names, pair_names = [*MatchFeatures._fields, "bias"], [*PairFeatures._fields, "bias"]
    assert row_names == {"match": match_names, "merge": pair_names, "parent": pair_names}


def test_trained_network_predicts_its_examples_and_is_monotonic_in_the_cosine():
    stream = generate_stream(np.random.default_rng(1), has_parts=False)
    examples = collect_examples(stream, batch_size=100, embedding="none")["match"]
    features, is_positive = np.ascontiguousarray(examples[:, :-2]), examples[:, -2] > 0.5
    network = train_network(examples, MatchFeatures._fields, weight_decay=1e-4)
    log_odds = compute_log_odds(network, features)
    assert np.mean(log_odds[is_positive] > 0) > 0.9
    assert np.mean(log_odds[~is_positive] < 0) > 0.9
    features[:, MatchFeatures._fields.index("cosine")] += 0.2
    assert (compute_log_odds(network, features) >= log_odds - 1e-3).all()
