"""CPU prefetch hints for compiled code that randomly accesses arrays larger than the CPU cache."""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core.cgutils import get_or_insert_function, int32_t, voidptr_t
from numba.extending import intrinsic, overload, register_jitable
from numpy.typing import NDArray

_CACHE_LINE_BYTES = 64


def prefetch(array: NDArray[Any], index: int) -> None:
    """Prefetch `array[index]` of a 1-D array into the CPU cache. A no-op outside compiled code."""


@register_jitable(_nrt=False)  # type: ignore[untyped-decorator]
def prefetch_array(array: NDArray[Any]) -> None:
    for index in range(0, len(array), _CACHE_LINE_BYTES // array.itemsize):
        prefetch(array, index)


@overload(prefetch, jit_options={"_nrt": False})
def _overload_prefetch(array, index):  # type: ignore[no-untyped-def]
    return lambda array, index: _emit_prefetch(array, index)


@intrinsic  # type: ignore[untyped-decorator]
def _emit_prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate_code(context: Any, builder: Any, _: Any, values: Any) -> None:
        element = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        function_type = ir.FunctionType(ir.VoidType(), [voidptr_t, int32_t, int32_t, int32_t])
        read_access, max_locality, data_cache = int32_t(0), int32_t(3), int32_t(1)
        arguments = builder.bitcast(element, voidptr_t), read_access, max_locality, data_cache
        builder.call(get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0"), arguments)

    return types.void(array, types.intp), generate_code
