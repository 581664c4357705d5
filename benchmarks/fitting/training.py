"""Trains one network by Adam on the logistic loss, with constraints on the direction of some features."""

import numpy as np
from scipy.special import expit

from stream_trtd.clustering.networks.network import UNIT_COUNT

_INCREASING_FEATURES = {"term_evidence", "cosine", "vector_ratio", "name"}
_DECREASING_FEATURES = {
    *("foreign_names", "idle_time", "separation", "time_gap"),
    *("smaller_rival_name", "larger_rival_name", "rival_names"),
}
"""The log odds are monotonic in these, which keeps a network right outside the range of its examples."""
_STEP_COUNT, _BATCH_SIZE, _LEARNING_RATE = 4000, 512, 0.01
_UNIT_SIGNS = np.where(np.arange(UNIT_COUNT) % 2, 1, -1) + 2 * (np.arange(UNIT_COUNT) == 0)


def train_network(examples, feature_names, weight_decay, seed=0):
    """Return the network for `examples`: rows of features, followed by a target and a weight."""
    rng, weights = np.random.default_rng(seed), examples[:, -1].astype(float)
    examples = examples[rng.permutation(np.repeat(
        np.arange(len(examples)), rng.multinomial(_STEP_COUNT * _BATCH_SIZE, weights / weights.sum())
    ))]  # fmt: skip
    means, scales = (
        examples[:, :-2].mean(axis=0, dtype=float),
        examples[:, :-2].std(axis=0, dtype=float) + 1e-3,
    )
    signs = [(name in _INCREASING_FEATURES) - (name in _DECREASING_FEATURES) for name in feature_names]
    signs = np.outer([*signs, 0], _UNIT_SIGNS)
    network = rng.normal(0, 0.05, signs.shape) + 0.02 * signs
    mean_gradient, mean_square = np.zeros((2, *signs.shape))
    for step, batch in enumerate(examples.reshape(_STEP_COUNT, _BATCH_SIZE, -1)):
        inputs = np.column_stack([(batch[:, :-2] - means) / scales, np.ones(_BATCH_SIZE)])
        units = inputs @ network
        slopes = _UNIT_SIGNS * ((units > 0) | (np.arange(UNIT_COUNT) == 0))
        errors = expit((units * slopes).sum(axis=1)) - batch[:, -2]
        gradient = inputs.T @ (errors[:, None] * slopes) / _BATCH_SIZE
        gradient[:-1] += weight_decay * network[:-1]
        mean_gradient += 0.1 * (gradient - mean_gradient)
        mean_square += 0.01 * (gradient**2 - mean_square)
        rate = _LEARNING_RATE * min(1, 2 * (1 - step / _STEP_COUNT))
        network -= rate * mean_gradient / (np.sqrt(mean_square) + 1e-8)
        network[network * signs < 0] = 0
    network[:-1] /= scales[:, None]
    network[-1] -= means @ network[:-1]
    return network.round(4).astype(np.float32)
