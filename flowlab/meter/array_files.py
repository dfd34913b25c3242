"""Saves typed values that hold large arrays: a line of JSON, and then each array's bytes.

Unlike a pickle, it runs no code when loaded. Unlike `numpy.load`, it keeps within `--memory`.
"""

import ast
import json
from functools import cache
from io import BufferedIOBase
from typing import Any, TypeVar, cast

import msgspec
import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.meter.assemble.storage import Storage

T = TypeVar("T")


def save(value: object, file: BufferedIOBase) -> None:
    outline, arrays = _taken_apart(value)
    file.write(json.dumps(outline).encode() + b"\n")
    file.writelines(np.ascontiguousarray(array).view(np.uint8).data for array in arrays)


def load(kind: type[T], file: BufferedIOBase, storage: Storage) -> T:
    """The next value in the file."""

    def read_array(_kind: type, description: tuple[str, int]) -> Array:
        array = storage.lasting(description[1], _dtype_of(description[0]))
        if file.readinto(array.view(np.uint8).data) < array.nbytes:
            raise EOFError("The file was cut short.")
        return array

    return msgspec.convert(json.loads(file.readline()), kind, dec_hook=read_array)


def _taken_apart(value: object) -> tuple[Any, list[Array]]:
    arrays = []

    def describe(array: Array) -> tuple[str, int]:
        arrays.append(array)
        return _text_of(array.dtype), len(array)

    return msgspec.to_builtins(value, enc_hook=describe), arrays


@cache
def _text_of(dtype: np.dtype) -> str:
    """This spelling keeps a record's alignment, which is part of its type for numba."""
    return str(dtype) if dtype.names else repr(dtype.str)


@cache
def _dtype_of(text: str) -> np.dtype:
    return cast(np.dtype, np.dtype(ast.literal_eval(text)))
