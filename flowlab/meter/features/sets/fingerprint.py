"""A hash of all that numba compiles into a function: its code, and the values and functions that it names."""

from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import xxhash


def fingerprint(function: Callable[..., Any]) -> str:
    """The same in every process, wherever the file lies."""
    return xxhash.xxh3_128_hexdigest(ascii(list(_parts(function, (), set()))).encode())


def _parts(value: object, names: tuple[str, ...], seen: set[object]) -> Iterator[object]:
    """`names` are those that the code around the value uses, which may be attributes of a module."""
    value = getattr(value, "py_func", value)
    if isinstance(value, FunctionType | ModuleType):
        yield value.__name__
        if (value, names) not in seen:
            seen.add((value, names))
            yield from _named_by(value, names, seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, list(_parts(value.co_consts, (), seen))
    elif isinstance(value, tuple):
        yield [list(_parts(item, names, seen)) for item in value], getattr(value, "_fields", ())
    elif isinstance(value, np.ndarray):
        yield str(value.dtype), value.shape, xxhash.xxh3_128_hexdigest(value.tobytes())
    elif isinstance(value, frozenset):
        yield sorted(map(repr, value))
    else:
        yield repr(value).partition(" at 0x")[0]


def _named_by(
    owner: FunctionType | ModuleType, names: tuple[str, ...], seen: set[object]
) -> Iterator[object]:
    if isinstance(owner, ModuleType):
        if owner.__name__.partition(".")[0] not in ("numpy", "numba"):
            yield from _parts(tuple(vars(owner).get(name) for name in names), names, seen)
        return
    names = tuple(names_in(owner.__code__))
    cells = tuple(cell.cell_contents for cell in owner.__closure__ or ())
    used = tuple(owner.__globals__.get(name) for name in names)
    yield from _parts((owner.__code__, owner.__defaults__, cells, used), names, seen)


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)
