"""Fit classifiers to one question, such as "attack or not?". Test rows never come here."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from flowlab.base.progress import log, progress
from flowlab.kernels.compiled import Array
from flowlab.learn.data.classes import Tier
from flowlab.learn.data.encoder import Encoder
from flowlab.learn.data.examples import Examples, folds
from flowlab.learn.models.classifier import (
    CONSTANT,
    KINDS,
    MEMBERS,
    STACKER,
    STACKING,
    VOTE,
    Classifier,
    side_by_side,
)
from flowlab.learn.models.learners.scikit import OwnModel
from flowlab.learn.models.learners.task import Settings, Task
from flowlab.learn.models.learners.zoo import smote

_Result = TypeVar("_Result")

_STACKING_FOLDS = 3
_SLOW_ROWS = 100_000  # from here, a log without bars also wants a line for each fit


@dataclass(frozen=True, kw_only=True)
class Question:
    """Remembers what it has fitted, so that the vote costs nothing beyond its members."""

    name: str
    tier: Tier
    encoder: Encoder
    train: Examples[Array]  # as the encoder gives them
    validation: Examples[Array]
    settings: dict[str, Settings]
    seed: int
    class_weights: bool
    smote: bool = False
    _fitted: dict[str | OwnModel, Classifier] = field(default_factory=dict, init=False)

    def fit(self, kind: str | OwnModel) -> Classifier:
        if kind not in self._fitted:
            self._fitted[kind] = self._fit(kind)
        return self._fitted[kind]

    def _fit(self, kind: str | OwnModel) -> Classifier:
        if len(self._targets) == 1:
            return Classifier(CONSTANT, len(self.tier.names), self._targets)
        members = tuple(map(self.fit, MEMBERS)) if kind in (VOTE, STACKING) else ()
        start, learner = time.perf_counter(), None
        if isinstance(kind, OwnModel):
            kind, learner = self._learn(kind.name, {}, kind.fit)
        elif kind == STACKING:
            learner = self._out_of_fold(members).fit(STACKER).learner
        elif kind != VOTE:
            learner = self._learn(kind, self.settings[kind], KINDS[kind].installed_learner().fit)
        seconds = time.perf_counter() - start + sum(member.seconds for member in members)
        return Classifier(kind, len(self.tier.names), self._targets, learner, members, seconds)

    @cached_property
    def _targets(self) -> list[int]:
        return np.flatnonzero(np.bincount(self.tier.of_class[self.train.truth])).tolist()

    def _learn(self, kind: str, settings: Settings, fit: Callable[[Task], _Result]) -> _Result:
        inputs, targets = self._dense(self.train)
        weights = self.train.weights if self.train.is_sample else None
        if self.smote:  # it evens the classes out, as class weights do
            text_inputs = [self.encoder.features.index(name) for name in self.encoder.words]
            (inputs, targets), weights = smote(inputs, targets, text_inputs, self.seed), None
        if self.class_weights:
            weights = (len(targets) / (len(self._targets) * np.bincount(targets)))[targets]
        if len(targets) >= _SLOW_ROWS:
            log.info(f"  Fitting {kind} ({self.name}) on {len(targets):,} flows.")
        rounds = settings["trees"] if "patience" in settings else None
        with progress(f"Fitting {kind} ({self.name})", rounds) as advance:
            task = Task(
                kind=kind,
                settings=settings,
                seed=self.seed,
                width=len(self._targets),
                names=self.encoder.inputs,
                train=(inputs, targets),
                weights=weights,
                validation=self._dense(self.validation),
                advance=advance,
            )
            return fit(task)

    def _dense(self, flows: Examples[Array]) -> tuple[Array, Array]:
        """Inputs and targets. The libraries want targets without gaps."""
        known = flows.only(np.isin(self.tier.of_class[flows.truth], self._targets))
        return known.data, np.searchsorted(self._targets, self.tier.of_class[known.truth])

    def _out_of_fold(self, members: tuple[Classifier, ...]) -> "Question":
        """The same question, asked of what the members say about training rows that they did not see."""
        train, targets = self.train, self.tier.of_class[self.train.truth]
        fold_of, opinions = folds(train.groups, _STACKING_FOLDS, targets), side_by_side(members, train.data)
        for fold in np.unique(fold_of):
            is_learnable_without = np.isin(targets, targets[fold_of != fold])
            if (held := (fold_of == fold) & is_learnable_without).any():
                rest = replace(self, train=train.only(~held))
                opinions[held] = side_by_side(tuple(map(rest.fit, MEMBERS)), train.data[held])
        validation = self.validation.having(side_by_side(members, self.validation.data))
        return replace(self, train=train.having(opinions), validation=validation, smote=False)
