"""Every model of a recipe on every seed, and the one that is kept."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from flowlab.base.errors import FlowlabError
from flowlab.base.progress import log
from flowlab.context.stage import Stage
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.data.meaning import Meaning
from flowlab.learn.data.parts import Parts
from flowlab.learn.models.learners.scikit import OwnModel
from flowlab.learn.models.model import HeldOut, Model
from flowlab.learn.models.scores import Scored
from flowlab.learn.models.staging import Staging
from flowlab.learn.models.trainer import Trained, Trainer
from flowlab.learn.recipe import Recipe
from flowlab.learn.scoring.assessment import over_seeds
from flowlab.learn.scoring.drift import profiles
from flowlab.learn.scoring.results import Ablation, AblationRow, Failure, Figures, Run
from flowlab.learn.scoring.runs import SplitScorer
from flowlab.learn.thresholds.costs import Costs
from flowlab.sources.counted import with_counts
from flowlab.sources.flow_source import FlowSource


class Kept(NamedTuple):
    run: Run
    trained: Trained
    test: Scored
    scorer: SplitScorer


@dataclass
class Study:
    parts: Parts  # of the first seed
    costs: Costs
    benign_traffic: Examples[Matrix] | None = None
    own_models: Sequence[OwnModel] = ()
    prefers_own: bool = False  # the recipe's models are only there to compare with
    usual: Stage = field(default_factory=Stage)  # with the limits that the benign traffic needs
    runs: list[Run] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)

    @property
    def recipe(self) -> Recipe:
        return self.parts.recipe

    @property
    def models(self) -> list[str | OwnModel]:
        return [*self.recipe.models, *self.own_models]

    @cached_property
    def _counted(self) -> FlowSource:
        return with_counts(self.parts.intake.source)

    def conduct(self) -> Kept:
        """The first seed's validation rows pick the model: another seed's would overlap its test rows."""
        kept = self._run_seed(self.parts)
        if kept is None:
            reasons = " ".join(f"{failure['model']}: {failure['reason']}" for failure in self.failures)
            raise FlowlabError(f"No model could be trained. {reasons}")
        for seed in self.recipe.seeds[1:]:
            try:
                self._run_seed(Parts(self.parts.intake, self.recipe, seed))
            except FlowlabError as error:  # its split is unfit, which must not cost the other seeds' work
                log.warning(f"Seed {seed} is left out. {error}")
                self.failures += [
                    {"model": str(kind), "seed": seed, "reason": str(error)} for kind in self.models
                ]
        return kept

    def to_save(self, kept: Kept, meaning: Meaning) -> tuple[Model, HeldOut]:
        trained, scorer = kept.trained, kept.scorer
        traffic = [] if self.benign_traffic is None else [self.benign_traffic]
        usual = profiles(scorer.to_fit[0])
        if traffic:
            usual["benign"] = profiles(traffic[0])["benign"]
        model = Model(
            detector=trained.detector,
            policy=trained.rule.policy,
            costs=self.costs,
            min_confidence=self.recipe.min_confidence,
            meaning=meaning,
            benign=self.recipe.benign,
            label_map=self.recipe.label_map,
            attempted_apart=self.recipe.attempted == "apart",
            profiles=usual,
            stage=trained.staging.stage if trained.staging else None,
        )
        attempted = scorer.scored(self.parts.attempted, trained)
        return model, HeldOut(trained.validation, kept.test, attempted, scorer.seen(*traffic), trained.own)

    def summary(self) -> dict[str, Figures]:
        """Each model's test figures over the seeds."""
        by_model: dict[str, list[Figures]] = {}
        for run in self.runs:
            figures = {key: value for key, value in run.items() if key in ("seconds", "test", "paper")}
            by_model.setdefault(run["model"], []).append(figures)
        return {model: {"seeds": len(runs), **over_seeds(runs)} for model, runs in by_model.items()}

    def ablation(self, scorer: SplitScorer) -> Ablation | None:
        """Train again without the least important features, for the best model that can rank them."""
        seed, features = self.parts.seed, self.parts.features
        ranking = [run for run in self.runs if run["seed"] == seed and "namer" in run["importance"]]
        ranking = [run for run in ranking if run["model"] in self.recipe.models]
        counts = [count for count in self.recipe.ablation if count < len(features)]
        if not (ranking and counts):
            return None
        best = min(ranking, key=self._demerit)
        shares = best["importance"]["namer"]
        least_first = sorted(features, key=shares.__getitem__)
        rows: list[AblationRow] = [{"dropped": [], "seconds": best["seconds"], "test": best["test"]}]
        for dropped in (least_first[:count] for count in counts):
            log.info(f"Training {best['model']} without the {len(dropped)} least important features.")
            kept = [name for name in features if name not in dropped]
            train, validation = (flows.having(flows.data.select(kept)) for flows in scorer.to_fit)
            trainer = Trainer(train, validation, self.recipe, seed)
            if result := self._attempt(trainer, best["model"], scorer):
                rows.append(
                    {"dropped": dropped, "seconds": result.run["seconds"], "test": result.run["test"]}
                )
        return {"model": best["model"], "rows": rows}

    def _run_seed(self, parts: Parts) -> Kept | None:
        recipe, seed = self.recipe, parts.seed
        scorer = SplitScorer(parts, Staging.of(parts, self._counted, self.usual) if recipe.stage else None)
        traffic = None if self.benign_traffic is None else scorer.apart(self.benign_traffic)
        trainer, models, best = Trainer(*scorer.to_fit, recipe, seed, traffic), self.models, None
        for place, kind in enumerate(models):
            count = (
                f"{recipe.seeds.index(seed) * len(models) + place + 1} of {len(recipe.seeds) * len(models)}"
            )
            log.info(f"Training {kind} on {len(scorer.to_fit[0]):,} flows, seed {seed} ({count}).")
            if place == len(recipe.models):
                trainer = Trainer(*scorer.to_fit, recipe.plain, seed, traffic)
            if not (result := self._attempt(trainer, kind, scorer)):
                continue
            self.runs.append(result.run)
            if parts is self.parts and not result.trained.detector.namer.can_be_saved:
                log.warning(f"{kind} is compared but not saved, as it could not be loaded without pickle.")
            elif best is None or self._preference(kind, result) < best[0]:
                best = self._preference(kind, result), result
        return best[1] if best else None

    def _attempt(self, trainer: Trainer, kind: str | OwnModel, scorer: SplitScorer) -> Kept | None:
        try:
            trained = trainer.train(kind, self.costs, scorer.validation)
            if isinstance(kind, str):  # a user's estimator gets none of our additions
                trained = trained._replace(staging=scorer.staging)
            test = scorer.scored(scorer.parts.test, trained)
            return Kept(scorer.run(str(kind), trained, test, self.costs), trained, test, scorer)
        except Exception as error:  # each library has its own; none may cost the other models' work
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            log.warning(f"{kind} is left out. {reason}")
            self.failures.append({"model": str(kind), "seed": scorer.parts.seed, "reason": reason})
            return None

    def _preference(self, kind: str | OwnModel, result: Kept) -> tuple[bool, float]:
        """Less is better."""
        return self.prefers_own and isinstance(kind, str), self._demerit(result.run)

    def _demerit(self, run: Run) -> float:
        """Less is better. Test rows play no part."""
        if self.recipe.choose_by == "macro-f1":
            return -(run["validation_macro_f1"] or 0)
        trial = run["tuning"]["trials"][run["tuning"]["policy"]]
        return trial["cost"] if self.costs.max_false_alarms is None else trial["missed_cost"]
