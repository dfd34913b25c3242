"""The figures of one model on one seed, and which of several is best."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import in_order, job_count
from flowlab.base.progress import log
from flowlab.kernels.compiled import Array
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.parts import Part, Parts
from flowlab.learn.models.benign_traffic import BenignTraffic
from flowlab.learn.models.detector import Detector
from flowlab.learn.models.scores import Scored, Scores, gathered
from flowlab.learn.models.seen import Fingerprints, among
from flowlab.learn.models.trainer import Trained
from flowlab.learn.papers.grid import paper_tables
from flowlab.learn.recipe import Recipe
from flowlab.learn.scoring.assessment import describe_tuning, staged_tiers
from flowlab.learn.scoring.metrics import classification, detection
from flowlab.learn.scoring.results import RecipeEntry, Run, TierScores
from flowlab.learn.thresholds.costs import Costs


class Judge:
    """Scores every held-out flow of a split, in batches."""

    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        self._fingerprints: dict[Part, Array] = {}

    def validation(self, detector: Detector) -> Scored:
        return self._scored(self.parts.validation, detector)

    def test(self, trained: Trained) -> Scored:
        return self._scored(self.parts.test, trained.detector, trained.rule.outcomes)

    def attempted(self, trained: Trained) -> Scored:
        return self._scored(self.parts.attempted, trained.detector, trained.rule.outcomes)

    @cached_property
    def fingerprints(self) -> tuple[Array, Array]:
        """Of the validation and test flows, sorted. Once those are scored, this reads nothing."""
        parts = self.parts.validation, self.parts.test
        for part in set(parts) - self._fingerprints.keys():
            for _ in self._batches(part):
                pass
        return self._fingerprints[parts[0]], self._fingerprints[parts[1]]

    def apart(self, traffic: BenignTraffic, fitted_on: Examples) -> BenignTraffic:
        """Without the source's rows. A held-out one would teach the fit, and a fitted one pass for new."""
        is_repeat = among(traffic.fingerprints, [np.sort(fitted_on.fingerprints), *self.fingerprints])
        if (~is_repeat).sum() < 2:
            raise FlowlabError(
                f"--benign-traffic {traffic.name} needs two flows or more that the source lacks."
            )
        if is_repeat.any():
            log.info(
                f"{is_repeat.sum():,} flows of {traffic.name} are in the source too, and count only there."
            )
        return traffic.only(~is_repeat)

    def run(self, kind: str, trained: Trained, test: Scored, costs: Costs) -> Run:
        parts, classes = self.parts, trained.detector.classes
        run: Run = {
            "model": kind,
            "seed": parts.seed,
            "seconds": trained.seconds,
            "tuning": describe_tuning(trained.tuned, costs, parts.recipe.search),
            "validation_macro_f1": self._tiers(trained, parts.validation, trained.validation)["fine"][
                "macro_f1"
            ],
            "test": {
                "detection": detection(trained.rule.policy.alerts(test.scores), test, classes, costs),
                "tiers": self._tiers(trained, parts.test, test),
            },
            "importance": trained.detector.importance(),
        }
        if parts.recipe.search == "grid":
            run["paper"] = paper_tables(trained.validation, test, classes, costs)
        return run

    def _scored(
        self, part: Part, detector: Detector, outcome: Callable[[Scores], Array] | None = None
    ) -> Scored:
        batches = in_order(
            (partial(batch.scored, detector) for batch in self._batches(part)), job_count(None)
        )
        if self.parts.recipe.search == "grid":  # the paper's tables need every row's own probabilities
            return Scored.joined(list(batches))
        return gathered(batches, outcome)

    def _batches(self, part: Part) -> Iterator[Examples]:
        noted = Fingerprints()
        for batch in part.batches():
            noted.add(batch.fingerprints)
            yield batch
        self._fingerprints.setdefault(part, noted.sorted())

    def _tiers(self, trained: Trained, part: Part, flows: Scored) -> dict[str, TierScores]:
        """With separate tiers, each is scored by its own model's likeliest answer, as the paper does."""
        classes = trained.detector.classes
        if self.parts.recipe.tiers != "separate":
            return staged_tiers(trained.rule.outcomes(flows.scores), flows, classes)
        answers: dict[str, list[Array]] = {name: [] for name in trained.tiers}
        for batch in part.batches():
            inputs = trained.detector.encoder.encode(batch.matrix, np.arange(len(batch)))
            for name, classifier in trained.tiers.items():
                answers[name].append(classifier.probabilities(inputs).argmax(axis=1))
        tiers = {name: classes.tier(name) for name in answers}
        return {
            name: classification(np.concatenate(answers[name]), tier.of_class[part.truth], tier.names)
            for name, tier in tiers.items()
        }


def recipe_entry(recipe: Recipe) -> RecipeEntry:
    return {
        "extends": recipe.extends,
        "tiers": recipe.tiers,
        "split": recipe.split,
        "shares": list(recipe.shares),
        "seeds": list(recipe.seeds),
    }


def demerit(run: Run, recipe: Recipe, costs: Costs) -> float:
    """Less is better. Test rows play no part."""
    if recipe.choose_by == "macro-f1":
        return -(run["validation_macro_f1"] or 0)
    trial = run["tuning"]["trials"][run["tuning"]["policy"]]
    return trial["cost"] if costs.max_false_alarms is None else trial["missed_cost"]
