"""Fewer rows to fit on: all of each rare class, and a weighted sample of each large one."""

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.data.splits import sizes_of


def sample(truth: Array, most: int, seed: int) -> tuple[Array, Array]:
    """At most `most` places in `truth`, rising, and how many rows of its class each stands for.

    Benign flows are the most varied, so they may take half. The attack classes share the rest evenly.
    """
    if len(truth) <= most:
        return np.arange(len(truth)), np.ones(len(truth), np.int64)
    counts = sizes_of(truth, int(truth.max()) + 1).astype(np.int64)
    benign, attacks = _shared(np.array([counts[0], counts[1:].sum()]), most)
    rng, places, weights = np.random.default_rng(seed), [], []
    for code, quota in enumerate([benign, *_shared(counts[1:], attacks)]):
        # One row is drawn from each of `quota` stretches, so the sample spans the class's files and days.
        edges = np.linspace(0, counts[code], quota + 1).astype(np.int64)
        places.append(np.flatnonzero(truth == code)[rng.integers(edges[:-1], edges[1:])])
        weights.append(np.diff(edges))
    order = np.argsort(np.concatenate(places))
    return np.concatenate(places)[order], np.concatenate(weights)[order]


def _shared(wishes: Array, total: int) -> Array:
    """Equal shares of `total`, where nobody gets more than they wish."""
    shares = np.zeros_like(wishes)
    for waiting, place in zip(range(len(wishes), 0, -1), np.argsort(wishes), strict=True):
        shares[place] = min(wishes[place], total // waiting)
        total -= shares[place]
    return shares
