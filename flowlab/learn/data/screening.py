"""Columns that give the answer away under a name that no reader could know."""

import ipaddress
from dataclasses import replace

import numpy as np

from flowlab.base.progress import log
from flowlab.kernels.compiled import Array
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.leakage_groups import twins
from flowlab.learn.data.splits import split_rows
from flowlab.learn.recipe import Recipe
from flowlab.schema.columns import COLUMN_NAMES

_ENOUGH_ROWS = 50


def screened(examples: Examples, recipe: Recipe) -> Examples:
    """Look before the split, as such columns hide repeated rows from it.

    Then look at the training rows alone, so that no held-out row can save a column.
    """
    if not recipe.screen_columns or COLUMN_NAMES.issuperset(examples.matrix.names):
        return examples
    examples = _without_giveaways(examples, np.arange(len(examples.truth)))
    split = split_rows(examples, recipe.split, recipe.shares, recipe.seeds[0])
    return _without_giveaways(examples, np.sort(split.train))


def _without_giveaways(examples: Examples, rows: Array) -> Examples:
    if not (found := _giveaways(examples, rows)):
        return examples
    for name, reason in found.items():
        log.warning(f"Column {name!r} is left out, as {reason}.")
    matrix = examples.matrix.without(found)
    return replace(examples, matrix=matrix, twins=twins(matrix), screened=examples.screened | found)


def _giveaways(examples: Examples, rows: Array) -> dict[str, str]:
    """Each such column, with the reason."""
    if len(rows) < _ENOUGH_ROWS:
        return {}
    codes, first_rows, places = np.unique(examples.truth[rows], return_index=True, return_inverse=True)
    matrix, found = examples.matrix, {}
    for name in matrix.names:
        if name in COLUMN_NAMES:
            continue
        column = matrix.column(name)[rows]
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
    used = np.unique(column).astype(np.intp)
    sample = [words[code] for code in used[:20]]
    return len(used) > len(column) / 2 or 2 * sum(map(_is_address, sample)) > len(sample)


def _is_address(word: str) -> bool:
    try:
        ipaddress.ip_address(word)
    except ValueError:
        return False
    return True
