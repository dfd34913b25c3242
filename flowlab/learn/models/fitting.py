"""Fit classifiers to one question, such as "attack or not?". Test rows never come here."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from flowlab.base.progress import log, progress
from flowlab.kernels.compiled import Array
from flowlab.learn.models.classifier import CONSTANT, STACKER, Classifier, side_by_side
from flowlab.learn.models.learners.estimator import Fitted, OwnModel
from flowlab.learn.models.learners.kinds import KINDS, MEMBERS, STACKING, VOTE
from flowlab.learn.models.learners.task import Learner, Rows, Settings, Task
from flowlab.learn.models.learners.zoo import smote

_Result = TypeVar("_Result")

_STACKING_FOLDS = 3
_SLOW_ROWS = 100_000  # from here, a log without bars also wants a line for each fit


@dataclass(frozen=True, kw_only=True)
class Question:
    """Remembers what it has fitted, so that the vote costs nothing beyond its members."""

    name: str
    width: int
    train: Rows
    groups: Array  # of the training rows
    weights: Array | None = None  # how many flows each of them stands for, if they are a sample
    validation: Rows
    settings: dict[str, Settings]
    seed: int
    class_weights: bool
    smote: bool = False
    text_inputs: list[int] = field(default_factory=list)
    _fitted: dict[str | OwnModel, Classifier] = field(default_factory=dict, init=False)

    def fit(self, kind: str | OwnModel) -> Classifier:
        if kind not in self._fitted:
            self._fitted[kind] = self._fit(kind)
        return self._fitted[kind]

    def _fit(self, kind: str | OwnModel) -> Classifier:
        if len(self._targets) == 1:
            return Classifier(CONSTANT, self.width, self._targets)
        members = tuple(map(self.fit, MEMBERS)) if kind in (VOTE, STACKING) else ()
        start = time.perf_counter()
        learner: Learner | Fitted | None = None
        if isinstance(kind, OwnModel):
            kind, learner = self._learn(kind.name, {}, kind.fit)
        elif kind == STACKING:
            learner = self._out_of_fold(members).fit(STACKER).learner
        elif kind != VOTE:
            learner = self._learn(kind, self.settings[kind], KINDS[kind].installed_learner().fit)
        seconds = time.perf_counter() - start + sum(member.seconds for member in members)
        return Classifier(kind, self.width, self._targets, learner, members, seconds)

    @cached_property
    def _targets(self) -> list[int]:
        return np.flatnonzero(np.bincount(self.train.targets)).tolist()

    def _learn(self, kind: str, settings: Settings, fit: Callable[[Task], _Result]) -> _Result:
        train = self._dense(self.train)
        sample_weights = self.weights
        if self.smote:  # it evens the classes out, as class weights do
            train, sample_weights = Rows(*smote(*train, self.text_inputs, self.seed)), None
        balanced = len(train.targets) / (len(self._targets) * np.bincount(train.targets))
        if len(train.targets) >= _SLOW_ROWS:
            log.info(f"  Fitting {kind} ({self.name}) on {len(train.targets):,} flows.")
        rounds = settings["trees"] if "patience" in settings else None
        with progress(f"Fitting {kind} ({self.name})", rounds) as advance:
            task = Task(
                kind=kind,
                settings=settings,
                seed=self.seed,
                width=len(self._targets),
                train=train,
                weights=balanced[train.targets] if self.class_weights else sample_weights,
                validation=self._dense(self.validation),
                advance=advance,
            )
            return fit(task)

    def _dense(self, rows: Rows) -> Rows:
        """The libraries want targets without gaps."""
        known = rows.only(np.isin(rows.targets, self._targets))
        return Rows(known.inputs, np.searchsorted(self._targets, known.targets))

    def _out_of_fold(self, members: tuple[Classifier, ...]) -> "Question":
        """The same question, asked of what the members say about training rows that they did not see."""
        folds = _folds(self.groups, self.train.targets)
        opinions = side_by_side(members, self.train.inputs)
        for fold in np.unique(folds[folds >= 0]):
            held = folds == fold
            weights = None if self.weights is None else self.weights[~held]
            rest = replace(self, train=self.train.only(~held), groups=self.groups[~held], weights=weights)
            opinions[held] = side_by_side(tuple(map(rest.fit, MEMBERS)), self.train.inputs[held])
        validation = Rows(side_by_side(members, self.validation.inputs), self.validation.targets)
        train = Rows(opinions, self.train.targets)
        return replace(self, train=train, validation=validation, smote=False)


def _folds(groups: Array, targets: Array) -> Array:
    """Groups take turns within each target. A target's only group is never held out, and gets -1."""
    _, first_rows, group = np.unique(groups, return_index=True, return_inverse=True)
    target = targets[first_rows]
    turn = np.argsort(np.argsort(target, kind="stable")) % _STACKING_FOLDS
    folds: Array = np.where(np.bincount(target)[target] > 1, turn, -1)[group]
    return folds
