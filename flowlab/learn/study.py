"""Every model of a recipe on every seed, and the one that is kept."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.kernels.compiled import Array
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.splits import Split, split_rows
from flowlab.learn.models.scores import Scored
from flowlab.learn.models.trainer import Trained, Trainer
from flowlab.learn.papers.grid import paper_tables
from flowlab.learn.recipe import Recipe
from flowlab.learn.scoring.assessment import describe_tuning, staged_tiers
from flowlab.learn.scoring.metrics import classification, detection, over_seeds
from flowlab.learn.thresholds.costs import Costs

Run = dict[str, Any]


class Kept(NamedTuple):
    run: Run
    trained: Trained
    split: Split
    test: Scored


@dataclass
class Study:
    examples: Examples
    recipe: Recipe
    costs: Costs
    runs: list[Run] = field(default_factory=list)
    failures: list[dict[str, Any]] = field(default_factory=list)

    def conduct(self) -> Kept:
        """The first seed's validation rows pick the model: another seed's would overlap its test rows."""
        first, *others = self.recipe.seeds
        kept = self._run_seed(first)
        if kept is None:
            reasons = " ".join(f"{failure['model']}: {failure['reason']}" for failure in self.failures)
            raise FlowlabError(f"No model could be trained. {reasons}")
        for seed in others:
            try:
                self._run_seed(seed)
            except FlowlabError as error:  # its split is unfit, which must not cost the other seeds' work
                log.warning(f"Seed {seed} is left out. {error}")
                self.failures += [
                    {"model": kind, "seed": seed, "reason": str(error)} for kind in self.recipe.models
                ]
        return kept

    def summary(self) -> dict[str, Any]:
        """Each model's test figures over the seeds."""
        by_model: dict[str, list[Run]] = {}
        for run in self.runs:
            figures: Run = {key: run[key] for key in ("seconds", "test", "paper") if key in run}
            by_model.setdefault(run["model"], []).append(figures)
        return {model: {"seeds": len(runs), **over_seeds(runs)} for model, runs in by_model.items()}

    def ablation(self, split: Split) -> dict[str, Any] | None:
        """Train again without the least important features, for the best model that can rank them."""
        seed, features = self.recipe.seeds[0], self.examples.matrix.names
        ranking = [run for run in self.runs if run["seed"] == seed and "namer" in run["importance"]]
        counts = [count for count in self.recipe.ablation if count < len(features)]
        if not (ranking and counts):
            return None
        best = min(ranking, key=self._demerit)
        shares = best["importance"]["namer"]
        least_first = sorted(features, key=shares.__getitem__)
        rows = [{"dropped": [], "seconds": best["seconds"], "test": best["test"]}]
        for dropped in (least_first[:count] for count in counts):
            log.info(f"Training {best['model']} without the {len(dropped)} least important features.")
            fewer = replace(self.examples, matrix=self.examples.matrix.without(dropped))
            trainer = Trainer(fewer, split, self.recipe, seed)
            if result := self._attempt(trainer, best["model"], split, seed):
                rows.append(
                    {"dropped": dropped, "seconds": result.run["seconds"], "test": result.run["test"]}
                )
        return {"model": best["model"], "rows": rows}

    def _run_seed(self, seed: int) -> Kept | None:
        recipe = self.recipe
        split = split_rows(self.examples, recipe.split, recipe.shares, seed)
        trainer = Trainer(self.examples, split, recipe, seed)
        best = None
        for place, kind in enumerate(recipe.models, recipe.seeds.index(seed) * len(recipe.models) + 1):
            count = f"{place} of {len(recipe.seeds) * len(recipe.models)}"
            log.info(f"Training {kind} on {len(split.train):,} flows, seed {seed} ({count}).")
            if result := self._attempt(trainer, kind, split, seed):
                self.runs.append(result.run)
                if best is None or self._demerit(result.run) < self._demerit(best.run):
                    best = result
        return best

    def _attempt(self, trainer: Trainer, kind: str, split: Split, seed: int) -> Kept | None:
        try:
            trained = trainer.train(kind, self.costs)
            test = self.examples.scored(trained.detector, split.test)
            return Kept(
                {"model": kind, "seed": seed, **self._figures(trained, split, test)}, trained, split, test
            )
        except Exception as error:  # each library has its own; none may cost the other models' work
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            log.warning(f"{kind} is left out. {reason}")
            self.failures.append({"model": kind, "seed": seed, "reason": reason})
            return None

    def _figures(self, trained: Trained, split: Split, test: Scored) -> Run:
        classes, costs, policy = self.examples.classes, self.costs, trained.tuning.policy
        validation_tiers = self._tiers(trained, split.validation, trained.validation)
        figures = {
            "seconds": trained.seconds,
            "tuning": describe_tuning(trained.tuning, trained.validation, classes, costs),
            "validation_macro_f1": validation_tiers["fine"]["macro_f1"],
            "test": {
                "detection": detection(policy.alerts(test.scores), test.truth, classes, costs),
                "tiers": self._tiers(trained, split.test, test),
            },
            "importance": trained.detector.importance(),
        }
        if self.recipe.search == "grid":
            figures["paper"] = paper_tables(trained.validation, test, classes, costs)
        return figures

    def _tiers(self, trained: Trained, rows: Array, flows: Scored) -> dict[str, Any]:
        """With separate tiers, each is scored by its own model's likeliest answer, as the paper does."""
        classes = self.examples.classes
        if self.recipe.tiers != "separate":
            predicted = flows.scores.route * trained.tuning.policy.alerts(flows.scores)
            return staged_tiers(predicted, flows.truth, classes)
        inputs, scores = trained.detector.encoder.encode(self.examples.matrix, rows), {}
        for name, classifier in trained.tiers.items():
            tier = classes.tier(name)
            answers = np.argmax(classifier.probabilities(inputs), axis=1)
            scores[name] = classification(answers, tier.of_class[flows.truth], tier.names)
        return scores

    def _demerit(self, run: Run) -> float:
        if self.recipe.choose_by == "macro-f1":
            return float(-run["validation_macro_f1"])
        trial = run["tuning"]["trials"][run["tuning"]["policy"]]
        return float(trial["cost" if self.costs.max_false_alarms is None else "missed_cost"])
