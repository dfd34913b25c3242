"""The figures of one model on one seed, and which of several is best."""

from collections.abc import Callable, Iterator
from functools import partial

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
from flowlab.learn.models.seen import NO_SKETCHES, Sketcher, Sketches
from flowlab.learn.models.trainer import Trained
from flowlab.learn.papers.grid import paper_tables
from flowlab.learn.recipe import Recipe
from flowlab.learn.scoring.assessment import describe_tuning, staged_tiers
from flowlab.learn.scoring.metrics import classification, detection
from flowlab.learn.scoring.results import RecipeEntry, Run, TierScores
from flowlab.learn.thresholds.costs import Costs


class SplitScorer:
    """Holds the flows to fit on, and scores every held-out flow of their split in batches."""

    def __init__(self, parts: Parts) -> None:
        self.parts, self.examples, self.split = parts, *parts.to_fit()
        self.sketcher = Sketcher.fit(self.examples.matrix)
        self._sketches: dict[Part, Array] = {}

    def validation(self, detector: Detector) -> Scored:
        return self._scored(self.parts.validation, detector)

    def test(self, trained: Trained) -> Scored:
        return self._scored(self.parts.test, trained.detector, trained.rule.outcomes)

    def attempted(self, trained: Trained) -> Scored:
        return self._scored(self.parts.attempted, trained.detector, trained.rule.outcomes)

    def sketches(self, part: Part) -> Array:
        """Sorted. Once the part is scored, this reads nothing."""
        if part not in self._sketches:
            noted = Sketches()
            for batch in part.batches():
                noted.add(self.sketcher.sketches(batch.matrix))
            self._sketches[part] = noted.sorted()
        return self._sketches[part]

    def apart(self, traffic: BenignTraffic) -> BenignTraffic:
        """Without the source's rows. A held-out one would teach the fit, and a fitted one pass for new."""
        fitted = np.unique(self.sketcher.sketches(self.examples.matrix))
        known = [fitted, self.sketches(self.parts.validation), self.sketches(self.parts.test)]
        is_repeat = self.sketcher.among(traffic.matrix, known)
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
        batches = self._scored_batches(part, detector)
        if self.parts.recipe.search == "grid":  # the paper's tables need every row's own probabilities
            return Scored.joined(list(batches))
        return gathered(batches, outcome)

    def _scored_batches(self, part: Part, detector: Detector) -> Iterator[Scored]:
        """The first reading of a part also takes its sketches."""
        noted, is_new = Sketches(), part not in self._sketches

        def score(batch: Examples) -> tuple[Scored, Array]:
            return batch.scored(detector), self.sketcher.sketches(batch.matrix) if is_new else NO_SKETCHES

        for flows, sketches in in_order((partial(score, batch) for batch in part.batches()), job_count(None)):
            noted.add(sketches)
            yield flows
        self._sketches.setdefault(part, noted.sorted())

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
