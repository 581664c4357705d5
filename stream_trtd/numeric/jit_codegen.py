"""A cheaper LLVM pipeline for Numba. It uses Numba's private API, hence Numba's upper version bound.

Numba optimizes every callee, such as `np.zeros` for one dtype, generates its machine code, and does both
again in each caller. Here a callee stays LLVM IR, and each kernel is optimized once, as a whole.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm  # type: ignore[import-untyped]
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

_MANGLED_PREFIX = "_ZN"
_WRAPPER_PREFIX = "_ZN7cpython"
"""Starts the mangled name of the function through which Python calls a kernel."""
_NO_CODEGEN = SimpleNamespace(set_env=lambda name, environment: None)


class KernelDispatcher(CPUDispatcher):  # type: ignore[misc]
    """Compiles with `_WholeProgramLibrary`. Other users of Numba in the process keep its own pipeline."""

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock, _use_library_class(self.targetctx):
            return super().compile(signature)


@contextmanager
def _use_library_class(target_context: Any) -> Iterator[None]:
    rtsys.initialize(target_context)  # The runtime library needs machine code.
    codegen = target_context.codegen()
    previous_class, codegen._library_class = codegen._library_class, _WholeProgramLibrary
    try:
        yield
    finally:
        codegen._library_class = previous_class


class _WholeProgramLibrary(JITCodeLibrary):  # type: ignore[misc]
    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self._own_functions: set[str] = set()

    @property
    def codegen(self) -> Any:
        return _NO_CODEGEN if self._finalized and not self._is_kernel else self._codegen

    @cached_property
    def _is_kernel(self) -> bool:
        is_cached = self._shared_module is not None
        return is_cached or any(name.startswith(_WRAPPER_PREFIX) for name in self._own_functions)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        self._own_functions.update(function.name for function in _list_definitions(module))

    def _optimize_final_module(self) -> None:
        module = self._final_module
        if not self._is_kernel:
            return
        for function in _list_definitions(module):
            if function.name in self._own_functions:
                function.add_function_attribute("noinline")  # Otherwise the wrapper gets a second copy.
            elif function.name.startswith(_MANGLED_PREFIX):
                function.linkage = "internal"  # LLVM inlines an internal function that has one caller.
        builder, manager = self._codegen._pass_builder(opt=2), llvm.create_new_module_pass_manager()
        # Reference counting must be pruned first: its atomic operations prevent vectorization.
        manager.add_sroa_pass()
        manager.add_simplify_cfg_pass()
        manager.add_instruction_combine_pass()
        manager.add_refprune_pass()
        manager.run(module, builder)
        builder = self._codegen._pass_builder(opt=2)
        builder.getModulePassManager().run(module, builder)

    def _finalize_final_module(self) -> None:
        if self._is_kernel:
            super()._finalize_final_module()
        self._finalized = True


def _list_definitions(module: Any) -> list[Any]:
    return [function for function in module.functions if not function.is_declaration]
