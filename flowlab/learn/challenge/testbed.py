"""Flows in memory, and a way to train on some of them and count the alerts on others."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flowlab.kernels.compiled import Array
from flowlab.learn.challenge.results import Rates
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.parts import Parts
from flowlab.learn.data.splits import Split, split_rows
from flowlab.learn.scoring.metrics import share

MOST_FLOWS = 200_000  # a challenge trains some thirty times

Alerts = Callable[[Examples, Array], Array]  # which of these rows alert
Fit = Callable[[Examples, Split], Alerts]  # uses the training and validation rows only


class Outcome(NamedTuple):
    rows: Array
    alerts: Array

    def only(self, keep: Array) -> "Outcome":
        return Outcome(self.rows[keep], self.alerts[keep])


class Testbed:
    """All of a source's labelled flows, or a weighted sample that holds every flow of the rare classes."""

    def __init__(self, parts: Parts) -> None:
        self.parts, self.flows = parts, parts.overview(MOST_FLOWS)
        self.examples, self.index = self.flows.examples(), self.flows.index()
        tier = self.examples.classes.tier("family")
        self.families, self.family_of = tier.names, tier.of_class[self.examples.truth]
        self.usual = self.split("grouped")

    def split(self, method: str, times: Array | None = None) -> Split:
        index, parts = replace(self.index, times=times), self.parts
        return split_rows(index, method, parts.recipe.shares, parts.seed, parts.corpus.truth.spellings)

    def holding_out(self, held: Array) -> Split:
        """The flows of other connections are split as usual, and those that would be tested train."""
        connections, parts = self.index.connections, self.parts
        rest = np.flatnonzero(~np.isin(connections, connections[held]))
        if not len(rest):
            return Split(rest, rest, np.flatnonzero(held))
        inner = split_rows(self.index.only(rest), "grouped", parts.recipe.shares, parts.seed, [])
        train = np.sort(np.concatenate([inner.train, inner.test]))
        return Split(rest[train], rest[inner.validation], np.flatnonzero(held))

    def with_only(self, features: list[str]) -> Examples:
        return replace(self.examples, matrix=self.examples.matrix.select(features))

    def outcome(self, fit: Fit, split: Split, examples: Examples | None = None) -> Outcome:
        examples = examples or self.examples
        return Outcome(split.test, fit(examples, split)(examples, split.test))

    def rates(self, outcome: Outcome) -> Rates:
        family, weights = self.family_of[outcome.rows], self.examples.weights[outcome.rows]
        flows, alerts = (
            np.bincount(family, each, len(self.families)) for each in (weights, weights * outcome.alerts)
        )
        benign, attacks, false_alarms, caught = flows[0], flows[1:].sum(), alerts[0], alerts[1:].sum()
        mistakes, present = false_alarms + attacks - caught, 1 + np.flatnonzero(flows[1:])
        right = np.array([caught, benign - false_alarms])
        return {
            "attacks": int(attacks),
            "benign": int(benign),
            "detection_rate": share(caught, attacks),
            "family_mean": share((alerts[present] / flows[present]).sum(), len(present)),
            "false_alarm_rate": share(false_alarms, benign),
            "macro_f1": float(np.mean(2 * right / (2 * right + mistakes))) if attacks and benign else None,
        }
