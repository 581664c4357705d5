"""The recent activity of each cluster: the part of a match that does not depend on the message."""

import math

import numpy as np

from stream_trtd.clustering.hyperparameters import (
    MIN_CLUSTER_SIZE,
    MIN_STEADY_SIZE,
    PRIOR_HALF_LIFE,
    PRIOR_POWER,
)
from stream_trtd.numeric.arrays import Floats, Ints
from stream_trtd.numeric.jit import jit_compile
from stream_trtd.numeric.time_units import DAY_MS

_STEP_COUNT = 16
"""Logarithms are rounded to 1 / _STEP_COUNT, so that few entries differ between two models."""


def select_active_slots(priors: Floats, max_count: int) -> Ints:
    """Return up to `max_count` of the slots that can match, preferring the highest `priors`."""
    slots: Ints = priors.nonzero()[0]
    if len(slots) > max_count:
        slots = np.sort(slots[(-priors[slots]).argsort(kind="stable")[:max_count]])
    return slots


@jit_compile
def compute_activity(slots: Ints, times: Ints, sizes: Ints) -> tuple[Floats, Floats]:
    """Return the `priors` and `idle_times` of `MatchWeights`, from the `slots` and `times` of the rows."""
    shares, last_rows = np.zeros(len(sizes) + 1), np.zeros(len(sizes) + 1, np.int32)
    first_rows = np.zeros(len(sizes) + 1, np.int32)
    for row, slot in enumerate(slots):
        last_rows[np.uint32(slot + 1)] = row
        first_rows[np.uint32(slots[len(slots) - 1 - row] + 1)] = len(slots) - 1 - row
    decay, row_weight, total_weight = 0.5 ** (1 / PRIOR_HALF_LIFE), 1.0, 0.0
    for row in range(len(slots) - 1, max(-1, len(slots) - 12 * PRIOR_HALF_LIFE), -1):
        shares[slots[row] + 1] += row_weight
        total_weight, row_weight = total_weight + row_weight, row_weight * decay
    priors, idle_times = np.zeros(len(sizes)), np.zeros(len(sizes))
    for slot, size in enumerate(sizes):
        if size >= MIN_CLUSTER_SIZE:
            # Smoothing: each cluster has a small share by its size.
            share = shares[slot + 1] / total_weight + (size / len(slots) + 0.002) / (2 * PRIOR_HALF_LIFE)
            priors[slot] = math.exp(round(_STEP_COUNT * PRIOR_POWER * math.log(share)) / _STEP_COUNT)
            last_time = times[last_rows[slot + 1]]
            span = abs(last_time - times[first_rows[slot + 1]]) * (size >= MIN_STEADY_SIZE)
            idle_days = max(abs(times[-1] - last_time) - span, 0) / DAY_MS
            idle_times[slot] = round(_STEP_COUNT * math.log1p(idle_days)) / _STEP_COUNT
    return priors, idle_times
