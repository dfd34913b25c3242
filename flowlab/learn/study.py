"""Every model of a recipe on every seed, and the one that is kept."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.learn.data.parts import Part, Parts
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
    test: Scored


@dataclass
class Study:
    parts: Parts  # of the first seed
    costs: Costs
    runs: list[Run] = field(default_factory=list)
    failures: list[dict[str, Any]] = field(default_factory=list)

    @property
    def recipe(self) -> Recipe:
        return self.parts.recipe

    def conduct(self) -> Kept:
        """The first seed's validation rows pick the model: another seed's would overlap its test rows."""
        kept = self._run_seed(self.parts)
        if kept is None:
            reasons = " ".join(f"{failure['model']}: {failure['reason']}" for failure in self.failures)
            raise FlowlabError(f"No model could be trained. {reasons}")
        for seed in self.recipe.seeds[1:]:
            try:
                self._run_seed(Parts(self.parts.corpus, self.recipe, seed))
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

    def ablation(self) -> dict[str, Any] | None:
        """Train again without the least important features, for the best model that can rank them."""
        seed, features = self.parts.seed, self.parts.features
        ranking = [run for run in self.runs if run["seed"] == seed and "namer" in run["importance"]]
        counts = [count for count in self.recipe.ablation if count < len(features)]
        if not (ranking and counts):
            return None
        best = min(ranking, key=self._demerit)
        shares = best["importance"]["namer"]
        least_first = sorted(features, key=shares.__getitem__)
        rows = [{"dropped": [], "seconds": best["seconds"], "test": best["test"]}]
        examples, split = self.parts.to_fit()
        for dropped in (least_first[:count] for count in counts):
            log.info(f"Training {best['model']} without the {len(dropped)} least important features.")
            fewer = replace(examples, matrix=examples.matrix.without(dropped))
            trainer = Trainer(fewer, split, self.recipe, seed)
            if result := self._attempt(trainer, best["model"], self.parts):
                rows.append(
                    {"dropped": dropped, "seconds": result.run["seconds"], "test": result.run["test"]}
                )
        return {"model": best["model"], "rows": rows}

    def _run_seed(self, parts: Parts) -> Kept | None:
        recipe, seed = self.recipe, parts.seed
        examples, split = parts.to_fit()
        trainer = Trainer(examples, split, recipe, seed)
        best = None
        for place, kind in enumerate(recipe.models, recipe.seeds.index(seed) * len(recipe.models) + 1):
            count = f"{place} of {len(recipe.seeds) * len(recipe.models)}"
            log.info(f"Training {kind} on {len(split.train):,} flows, seed {seed} ({count}).")
            if result := self._attempt(trainer, kind, parts):
                self.runs.append(result.run)
                if best is None or self._demerit(result.run) < self._demerit(best.run):
                    best = result
        return best

    def _attempt(self, trainer: Trainer, kind: str, parts: Parts) -> Kept | None:
        seed = parts.seed
        try:
            trained = trainer.train(kind, self.costs)
            test = parts.test.examples().scored(trained.detector)
            return Kept({"model": kind, "seed": seed, **self._figures(trained, parts, test)}, trained, test)
        except Exception as error:  # each library has its own; none may cost the other models' work
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            log.warning(f"{kind} is left out. {reason}")
            self.failures.append({"model": kind, "seed": seed, "reason": reason})
            return None

    def _figures(self, trained: Trained, parts: Parts, test: Scored) -> Run:
        classes, costs, policy = self.parts.corpus.classes, self.costs, trained.tuning.policy
        validation_tiers = self._tiers(trained, parts.validation, trained.validation)
        figures = {
            "seconds": trained.seconds,
            "tuning": describe_tuning(trained.tuning, trained.validation, classes, costs),
            "validation_macro_f1": validation_tiers["fine"]["macro_f1"],
            "test": {
                "detection": detection(policy.alerts(test.scores), test.truth, classes, costs),
                "tiers": self._tiers(trained, parts.test, test),
            },
            "importance": trained.detector.importance(),
        }
        if self.recipe.search == "grid":
            figures["paper"] = paper_tables(trained.validation, test, classes, costs)
        return figures

    def _tiers(self, trained: Trained, part: Part, flows: Scored) -> dict[str, Any]:
        """With separate tiers, each is scored by its own model's likeliest answer, as the paper does."""
        classes = self.parts.corpus.classes
        if self.recipe.tiers != "separate":
            predicted = flows.scores.route * trained.tuning.policy.alerts(flows.scores)
            return staged_tiers(predicted, flows.truth, classes)
        inputs, scores = trained.detector.encoder.encode(part.examples().matrix, np.arange(len(part))), {}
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
