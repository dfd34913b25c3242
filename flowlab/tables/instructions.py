"""Processor instructions that numba has no words for, written in LLVM's. Only kernels can use them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from flowlab.kernels.compiled import Array, inlined

STRIDE = 64


def instruction(emit: Callable[..., Any], takes: str, returns: str) -> Any:
    def signature(*given: Any) -> Any:
        pairs = zip(takes.split(), given, strict=True)
        kinds = (each if name == "any" else getattr(types, name) for name, each in pairs)
        return getattr(types, returns)(*kinds), emit

    if len(takes.split()) == 1:
        return intrinsic(lambda _typing, a: signature(a))
    return intrinsic(lambda _typing, a, b, c: signature(a, b, c))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of an array's element, given as the first two arguments."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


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
