"""A hint that an array element is about to be used. Large hash tables wait on memory without it."""

from collections.abc import Callable
from typing import Any

from flowlab.base.compiled import Array, lowered


def _lowering(array_type: Any, _index_type: Any) -> Callable[..., Any]:
    from llvmlite import ir
    from numba.core import cgutils, types
    from numba.extending import intrinsic

    @intrinsic  # type: ignore[untyped-decorator]
    def llvm_prefetch(_typing: Any, array: Any, _index: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            data = context.make_array(array_type)(context, builder, arguments[0]).data
            address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
            kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
            function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
            read, keep_in_all_caches, data_cache = map(cgutils.int32_t, (0, 3, 1))
            builder.call(function, [address, read, keep_in_all_caches, data_cache])
            return context.get_dummy_value()

        return types.void(array, types.intp), generate

    return lambda array_type, _index_type: llvm_prefetch(array_type, _index_type)


@lowered(_lowering)
def prefetch(array: Array, index: int) -> None:
    """Never faults, whatever the index."""
