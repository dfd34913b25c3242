"""Columns that give the answer away under a name that no reader could know."""

import ipaddress

import numpy as np

from flowlab.base.compiled import Array
from flowlab.features.catalogue import COLUMN_NAMES
from flowlab.learn.matrix import Matrix

_ENOUGH_ROWS = 50


def giveaways(matrix: Matrix, truth: Array) -> dict[str, str]:
    """Each such column, with the reason."""
    if len(matrix) < _ENOUGH_ROWS:
        return {}
    codes, first_rows, places = np.unique(truth, return_index=True, return_inverse=True)
    found = {}
    for name in matrix.names:
        if name in COLUMN_NAMES:
            continue
        column = matrix.column(name)
        by_class = column[first_rows]
        if len(codes) > 1 and (by_class[1:] != by_class[0]).all() and (column == by_class[places]).all():
            found[name] = "it repeats the label"
        elif _identifies(column, matrix.words.get(name)):
            found[name] = "it is an address, a name, a time or a row number"
    return found


def _identifies(column: Array, words: list[str] | None) -> bool:
    if words is None:
        steps = np.diff(column)
        return bool((steps >= 0).all() and np.count_nonzero(steps) >= _ENOUGH_ROWS / 2)
    return len(words) > len(column) / 2 or 2 * sum(map(_is_address, words[:20])) > len(words[:20])


def _is_address(word: str) -> bool:
    try:
        ipaddress.ip_address(word)
    except ValueError:
        return False
    return True
