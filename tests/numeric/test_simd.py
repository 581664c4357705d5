import numpy as np
import pytest

from stream_trtd.numeric.jit import jit_compile
from stream_trtd.numeric.simd import LANE_COUNT, add_weighted_rows, dot_int8


@jit_compile
def call_dot_int8(left, right):
    return dot_int8(left, right)


@jit_compile
def call_add_weighted_rows(matrix, weights, sums):
    add_weighted_rows(matrix, weights, sums)


@pytest.mark.parametrize("length", [0, 5, LANE_COUNT, 100, 384])
def test_compiled_dot_product_equals_python(length):
    left, right = np.random.default_rng(0).integers(-128, 128, (2, length), np.int8)
    left[:2] = right[:2] = -128
    assert call_dot_int8(left, right) == dot_int8(left, right)


def test_compiled_weighted_rows_equal_python():
    rng = np.random.default_rng(0)
    matrix, weights = rng.random((21, LANE_COUNT), np.float32), rng.random(20, np.float32)
    sums, expected = matrix[-1].copy(), matrix[-1].copy()
    call_add_weighted_rows(matrix, weights, sums)
    add_weighted_rows(matrix, weights, expected)
    assert sums.tolist() == expected.tolist()
