"""Loops for compiled code that LLVM's vectorizer handles poorly, written with its portable vector types.

Each function's Python body defines its result, which the compiled version reproduces exactly.
"""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload
from numpy.typing import NDArray

LANE_COUNT = 16
_INT8_ROW, _FLOAT32_ROW = types.int8[::1], types.float32[::1]


def dot_int8(left: NDArray[np.int8], right: NDArray[np.int8]) -> int:
    """Return the dot product of two contiguous vectors. It must fit in int32."""
    return int(left.astype(np.int32) @ right)


def add_weighted_rows(
    matrix: NDArray[np.float32], weights: NDArray[np.float32], sums: NDArray[np.float32]
) -> None:
    """Add `weights[i] * matrix[i]` to `sums` for each weight in turn. Rows have LANE_COUNT columns."""
    for weight, row in zip(weights, matrix, strict=False):
        sums += weight * row


@overload(dot_int8, jit_options={"_nrt": False})
def _overload_dot_int8(left, right):  # type: ignore[no-untyped-def]
    def compute_dot_product(left, right):  # type: ignore[no-untyped-def]
        total = np.int64(_emit_block_products(left, right))
        for index in range(len(left) & -LANE_COUNT, len(left)):
            total += left[index] * right[index]
        return total

    return compute_dot_product


@overload(add_weighted_rows, jit_options={"_nrt": False})
def _overload_add_weighted_rows(matrix, weights, sums):  # type: ignore[no-untyped-def]
    return lambda matrix, weights, sums: _emit_weighted_rows(matrix, weights, sums)


@intrinsic  # type: ignore[untyped-decorator]
def _emit_block_products(_: Any, left: Any, right: Any) -> Any:
    """Sum the products of all whole blocks. Adding adjacent products maps to one instruction on x86."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arrays = _unpack_arrays(context, builder, signature, values)
        pair_count = LANE_COUNT // 2
        sum_type, product_type = (ir.VectorType(cgutils.int32_t, count) for count in (pair_count, LANE_COUNT))
        sums = cgutils.alloca_once_value(builder, sum_type(None))
        with cgutils.for_range(builder, builder.udiv(arrays[0].nitems, cgutils.intp_t(LANE_COUNT))) as loop:
            blocks = (
                builder.load(_get_block(builder, array, cgutils.int8_t, loop.index), align=1)
                for array in arrays
            )
            products = builder.mul(*(builder.sext(block, product_type) for block in blocks))
            halves = (
                builder.shuffle_vector(products, products, sum_type(list(range(first, LANE_COUNT, 2))))
                for first in (0, 1)
            )
            builder.store(builder.add(builder.load(sums), builder.add(*halves)), sums)
        reduction_type = ir.FunctionType(cgutils.int32_t, [sum_type])
        name = f"llvm.vector.reduce.add.v{pair_count}i32"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, reduction_type, name), [builder.load(sums)]
        )

    return types.int32(_INT8_ROW, _INT8_ROW), generate_code


@intrinsic  # type: ignore[untyped-decorator]
def _emit_weighted_rows(_: Any, matrix: Any, weights: Any, sums: Any) -> Any:
    """Keep the sums in registers, which LLVM cannot do for an array that may overlap the others."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        matrix, weights, sums = _unpack_arrays(context, builder, signature, values)
        output = _get_block(builder, sums, ir.FloatType(), cgutils.intp_t(0))
        totals = cgutils.alloca_once_value(builder, builder.load(output, align=1))
        with cgutils.for_range(builder, weights.nitems) as loop:
            row = builder.load(_get_block(builder, matrix, ir.FloatType(), loop.index), align=1)
            weight = builder.insert_element(
                row, builder.load(builder.gep(weights.data, [loop.index])), cgutils.int32_t(0)
            )
            weight = builder.shuffle_vector(weight, weight, ir.VectorType(cgutils.int32_t, LANE_COUNT)(None))
            builder.store(builder.fadd(builder.load(totals), builder.fmul(weight, row)), totals)
        builder.store(builder.load(totals), output, align=1)

    return types.void(types.float32[:, ::1], _FLOAT32_ROW, _FLOAT32_ROW), generate_code


def _unpack_arrays(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    pairs = zip(signature.args, values, strict=True)
    return [context.make_array(array_type)(context, builder, value) for array_type, value in pairs]


def _get_block(builder: Any, array: Any, element_type: Any, index: Any) -> Any:
    """Return a pointer to block `index` of `array`, which consists of blocks of LANE_COUNT elements."""
    return builder.gep(
        builder.bitcast(array.data, ir.VectorType(element_type, LANE_COUNT).as_pointer()), [index]
    )
