"""A hint that an array element is about to be used. Large hash tables wait on memory without it."""

from collections.abc import Callable
from typing import Any

from flowlab.base.compiled import Array, lowered

_CACHE_LINE = 64


def _lowering(array_type: Any, _index_type: Any) -> Callable[..., Any]:
    from llvmlite import ir
    from numba.core import cgutils, types
    from numba.extending import intrinsic

    @intrinsic  # type: ignore[untyped-decorator]
    def llvm_prefetch(_typing: Any, array: Any, _index: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            data = context.make_array(array_type)(context, builder, arguments[0]).data
            start = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
            size = context.get_abi_sizeof(context.get_data_type(array_type.dtype))
            kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
            function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
            read, keep_in_all_caches, data_cache = map(cgutils.int32_t, (0, 3, 1))
            for offset in sorted({*range(0, size, _CACHE_LINE), size - 1 if size > 8 else 0}):
                address = builder.gep(start, [cgutils.intp_t(offset)])
                builder.call(function, [address, read, keep_in_all_caches, data_cache])
            return context.get_dummy_value()

        return types.void(array, types.intp), generate

    return lambda array_type, _index_type: llvm_prefetch(array_type, _index_type)


@lowered(_lowering)
def prefetch(array: Array, index: int) -> None:
    """Never faults, whatever the index."""
