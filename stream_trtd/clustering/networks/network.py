"""Networks of one hidden layer. `python -m benchmarks.fitting` fits the weights in weights.json.

A network is one matrix, with a row per feature, a last row of biases and a column per unit. Its log odds are
the value of unit 0, plus the rectified odd units, minus the rectified even units.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_trtd.numeric.jit import jit_compile, register_jit_helper
from stream_trtd.numeric.simd import LANE_COUNT, add_weighted_rows

Floats32 = NDArray[np.float32]

UNIT_COUNT = LANE_COUNT
WEIGHTS_PATH = Path(__file__).with_name("weights.json")


class Networks(NamedTuple):
    match: Floats32
    """Over `MatchFeatures`: whether a message is of a cluster's main story."""
    merge: Floats32
    """Over `PairFeatures`: whether two clusters are one narrow story."""
    parent: Floats32
    """Over `PairFeatures`: whether they are parts of one broad story."""


@cache
def load_networks() -> Networks:
    rows_by_network = msgspec.json.decode(WEIGHTS_PATH.read_bytes())
    return Networks(
        **{name: np.array(list(rows.values()), np.float32) for name, rows in rows_by_network.items()}
    )


@register_jit_helper
def evaluate_network(network: Floats32, features: Floats32, units: Floats32) -> float:
    """Return the log odds for one row of `features`. `units` is a buffer of UNIT_COUNT values."""
    for unit in range(UNIT_COUNT):
        units[unit] = network[len(features), unit]
    add_weighted_rows(network, features, units)
    log_odds = float(units[0])
    for unit in range(1, UNIT_COUNT):
        log_odds += max(units[unit], 0.0) * (2 * (unit % 2) - 1)
    return log_odds


@jit_compile
def compute_log_odds(network: Floats32, features: Floats32) -> NDArray[np.float64]:
    """Return the log odds for each row of `features`."""
    log_odds, units = np.empty(len(features), np.float64), np.empty(UNIT_COUNT, np.float32)
    for row in range(len(features)):
        log_odds[row] = evaluate_network(network, features[row], units)
    return log_odds
