from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_trtd.decoding.messages import Messages
from stream_trtd.pipeline.batching import compute_batch_length, iter_batches
from stream_trtd.settings.clustering import BatchSettings


def make_timestamps(per_second, count=40_000):
    return np.arange(count) * 1000 // per_second


def compute_batch_lengths(times, split_points=(), **settings):
    ids = list(map(str, range(len(times))))
    stream = Messages(ids, ids, times)
    parts = [stream[start:end] for start, end in pairwise([0, *sorted(split_points), len(times)])]
    actual_batches = list(iter_batches(parts, BatchSettings(**settings)))
    assert Messages.concatenate(actual_batches).ids == ids
    return [len(batch) for batch in actual_batches]


@pytest.mark.parametrize(("rate", "size"), [(2, 500), (200, 500), (500, 500), (4000, 4000), (90_000, 20_000)])
def test_batch_grows_to_one_second_up_to_max_batch_size(rate, size):
    assert set(compute_batch_lengths(make_timestamps(rate))) == {size}


def test_small_batches_never_grow():
    assert set(compute_batch_lengths(make_timestamps(20_000), batch_size=10)) == {10}


def test_batch_size_overrides_smaller_max_batch_size():
    assert compute_batch_lengths(make_timestamps(90_000), batch_size=30_000) == [30_000, 10_000]


@pytest.mark.parametrize("resolution_ms", [60_000, 86_400_000, 10**15])
def test_coarse_or_equal_timestamps_do_not_grow_batches(resolution_ms):
    assert set(compute_batch_lengths(make_timestamps(50) // resolution_ms * resolution_ms)) == {500}


def test_batches_grow_with_second_resolution_timestamps():
    assert set(compute_batch_lengths(make_timestamps(4000) // 1000 * 1000)[:-8]) == {4000}


def test_batches_grow_despite_out_of_order_and_outlier_timestamps():
    times = make_timestamps(10_000) + np.random.default_rng(0).integers(-2000, 2000, 40_000)
    times[::300] = 32_503_680_000_000
    assert min(compute_batch_lengths(times)[:-1]) >= 8000


def test_low_rate_batch_closes_at_batch_size():
    assert compute_batch_length(make_timestamps(2, 499), BatchSettings(), is_stream_open=True) == 0
    assert compute_batch_length(make_timestamps(2, 499), BatchSettings(), is_stream_open=False) == 499
    assert compute_batch_length(make_timestamps(2, 500), BatchSettings(), is_stream_open=True) == 500


@given(
    st.lists(st.tuples(st.sampled_from([0, 0.1, 0.7, 3, 500]), st.integers(1, 3000)), min_size=1, max_size=4),
    st.lists(st.integers(0, 12_000), max_size=12),
)
def test_batches_are_independent_of_input_chunking(segments, split_points):
    times = (
        np.concatenate([np.full(count, interval_ms) for interval_ms, count in segments])
        .cumsum()
        .astype(np.int64)
    )
    split_points = [min(split_point, len(times)) for split_point in split_points]
    assert compute_batch_lengths(times, split_points, max_batch_size=2200) == compute_batch_lengths(
        times, max_batch_size=2200
    )
