"""Processor instructions that numba has no words for, written in LLVM's. Only kernels can use them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from flowlab.base.compiled import Array, inlined, instruction

STRIDE = 64
_CACHE_LINE = 64


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of an array's element, given as the first two arguments."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    from llvmlite import ir
    from numba.core import cgutils

    start = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
    size = context.get_abi_sizeof(context.get_data_type(signature.args[0].dtype))
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    read, keep_in_all_caches, data_cache = map(cgutils.int32_t, (0, 3, 1))
    for offset in sorted({*range(0, size, _CACHE_LINE), size - 1 if size > 8 else 0}):
        address = builder.gep(start, [cgutils.intp_t(offset)])
        builder.call(function, [address, read, keep_in_all_caches, data_cache])
    return context.get_dummy_value()


def _compare(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    from llvmlite import ir

    vector, lanes = ir.VectorType(ir.IntType(8), STRIDE), ir.VectorType(ir.IntType(32), STRIDE)
    address = builder.bitcast(_address(context, builder, signature, arguments), vector.as_pointer())
    first = builder.insert_element(vector(None), arguments[2], ir.IntType(32)(0))
    everywhere = builder.shuffle_vector(first, first, lanes(None))
    equal = builder.icmp_unsigned("==", builder.load(address, align=1), everywhere)
    return builder.bitcast(equal, ir.IntType(STRIDE))


def _trailing_zeros(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    from numba.core import cgutils

    return builder.cttz(arguments[0], cgutils.false_bit)


def _fused(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    return builder.fma(*arguments)


# A hint that an array's element is about to be used. Never faults, whatever the index.
prefetch: Callable[[Array, int], None] = instruction(_prefetch, "any intp", "none")
# The place of the lowest set bit, or 64 if there is none.
lowest_bit: Callable[[int], int] = instruction(_trailing_zeros, "int64", "int64")
# a * b + c, rounded only once.
fused_multiply_add: Callable[[float, float, float], float] = instruction(
    _fused, "float64 float64 float64", "float64"
)
_unchecked_places: Callable[[Array, int, int], int] = instruction(_compare, "any intp uint8", "int64")


@inlined
def places_of(text: Array, at: int, byte: int) -> int:
    """Bit n is set if `text[at + n]` is this byte. All 64 must exist."""
    text[np.uint64(at + STRIDE - 1)]  # costs nothing unless bounds are checked
    return _unchecked_places(text, at, byte)
