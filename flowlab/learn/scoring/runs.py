"""Training on one split, and the figures of each model on its held-out flows."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import in_order, job_count
from flowlab.base.progress import log
from flowlab.kernels.compiled import Array
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.data.parts import Part, Parts
from flowlab.learn.data.seen import NO_SKETCHES, Seen, Sketcher, Sketches
from flowlab.learn.models.detector import Detector
from flowlab.learn.models.scores import Scored, Scores, gathered
from flowlab.learn.models.staging import Staging
from flowlab.learn.models.trainer import Trained
from flowlab.learn.recipe import Recipe
from flowlab.learn.scoring.assessment import classification, describe_tuning, detection, staged_tiers
from flowlab.learn.scoring.results import RecipeEntry, Run, TierScores
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.paper import paper_tables
from flowlab.learn.thresholds.policy import QUIET


class SplitScorer:
    """Holds the flows to fit on, and scores every held-out flow of their split in batches."""

    def __init__(self, parts: Parts, staging: Staging | None = None) -> None:
        self.parts, self.staging, self.to_fit = parts, staging, parts.to_fit()
        self.sketcher = Sketcher.fit(self.to_fit[0].data)
        self._sketches: dict[Part, Array] = {}

    def validation(self, detector: Detector) -> Scored:
        return self._scored(self.parts.validation, detector)

    def scored(self, part: Part, trained: Trained) -> Scored:
        return self._scored(part, trained.detector, trained.rule.own_outcomes, trained.staging)

    def seen(self, *more_fitted: Examples[Matrix]) -> Seen:
        """Once the held-out parts are scored, this reads nothing."""
        fitted = [self.sketcher.sketches(flows.data) for flows in (self.to_fit[0], *more_fitted)]
        held_out = map(self._sketches_of, (self.parts.validation, self.parts.test))
        return Seen(self.sketcher, np.unique(np.concatenate(fitted)), *held_out)

    def apart(self, traffic: Examples[Matrix]) -> Examples[Matrix]:
        """Without the source's rows. A held-out one would teach the fit, and a fitted one pass for new."""
        seen = self.seen()
        is_repeat = self.sketcher.among(traffic.data, [seen.train, seen.validation, seen.test])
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
        parts = self.parts
        on_validation = self._tiers(trained, parts.validation, trained.validation)
        run: Run = {
            "model": kind,
            "seed": parts.seed,
            "seconds": trained.seconds,
            "tuning": describe_tuning(trained.tuning, costs, parts.recipe.search),
            "validation_macro_f1": on_validation["fine"]["macro_f1"],
            "test": {
                "detection": detection(trained.rule.outcomes(test.data) != QUIET, test, costs),
                "tiers": self._tiers(trained, parts.test, test),
            },
            "importance": trained.detector.importance(),
        }
        if parts.recipe.search == "grid":
            run["paper"] = paper_tables(trained.validation, test, costs)
        return run

    def _sketches_of(self, part: Part) -> Array:
        if part not in self._sketches:
            noted = Sketches()
            for batch in part.batches():
                noted.add(self.sketcher.sketches(batch.data))
            self._sketches[part] = noted.sorted()
        return self._sketches[part]

    def _scored(
        self,
        part: Part,
        detector: Detector,
        outcome: Callable[[Scores], Array] | None = None,
        staging: Staging | None = None,
    ) -> Scored:
        batches = self._scored_batches(part, detector)
        if staging:
            batches = map(staging.added_to, batches)
        if self.parts.recipe.search == "grid":  # the paper's tables need every row's own probabilities
            return Examples.joined(list(batches))
        return gathered(batches, outcome)

    def _scored_batches(self, part: Part, detector: Detector) -> Iterator[Scored]:
        """The first reading of a part also takes its sketches."""
        noted, is_new = Sketches(), part not in self._sketches

        def score(batch: Examples[Matrix]) -> tuple[Scored, Array]:
            return detector.scored(batch), self.sketcher.sketches(batch.data) if is_new else NO_SKETCHES

        for flows, sketches in in_order((partial(score, batch) for batch in part.batches()), job_count(None)):
            noted.add(sketches)
            yield flows
        self._sketches.setdefault(part, noted.sorted())

    def _tiers(self, trained: Trained, part: Part, flows: Scored) -> dict[str, TierScores]:
        """With separate tiers, each is scored by its own model's likeliest answer, as the paper does."""
        classes = trained.detector.classes
        if self.parts.recipe.tiers != "separate":
            return staged_tiers(trained.rule.outcomes(flows.data), flows)
        answers: dict[str, list[Array]] = {name: [] for name in trained.tiers}
        for batch in part.batches():
            inputs = trained.detector.encoder.encode(batch.data)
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
