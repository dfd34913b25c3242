"""The one processor instruction that kernels need and numba has no word for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from flowlab.kernels.compiled import Array

_CACHE_LINE = 64


def prefetch(array: Array, index: int) -> None:
    """A hint that an array's element is about to be used. Never faults, whatever the index."""


@overload(prefetch, strict=False, jit_options={"_nrt": False, "forceinline": True})  # type: ignore[untyped-decorator]
def _compiled_prefetch(*_types: Any) -> Any:
    return lambda array, index: _instruction(array, index)


@intrinsic  # type: ignore[untyped-decorator]
def _instruction(_typing: Any, array: Any, _index: Any) -> Any:
    return types.none(array, types.intp), _emit


def _emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    start = builder.bitcast(builder.gep(array.data, [arguments[1]]), cgutils.voidptr_t)
    size = context.get_abi_sizeof(context.get_data_type(signature.args[0].dtype))
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
    read, keep_in_all_caches, data_cache = map(cgutils.int32_t, (0, 3, 1))
    for offset in sorted({*range(0, size, _CACHE_LINE), size - 1 if size > 8 else 0}):
        address = builder.gep(start, [cgutils.intp_t(offset)])
        builder.call(function, [address, read, keep_in_all_caches, data_cache])
    return context.get_dummy_value()
