"""Every model of a recipe on every seed, their figures on held-out flows, and the one that is kept."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from flowlab.base.errors import FlowlabError
from flowlab.base.parallel import in_order, job_count
from flowlab.base.progress import log
from flowlab.context.stage import Stage
from flowlab.context.window import has_counts
from flowlab.kernels.compiled import Array
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.intake import within
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.data.meaning import Meaning
from flowlab.learn.data.parts import Parts, SplitPart
from flowlab.learn.data.seen import NO_SKETCHES, Seen, Sketcher, Sketches
from flowlab.learn.models.detector import Detector
from flowlab.learn.models.learners.scikit import OwnModel
from flowlab.learn.models.model import HeldOut, Model, stage_columns
from flowlab.learn.models.scores import Scored, gathered
from flowlab.learn.models.trainer import Trained, Trainer
from flowlab.learn.recipe import Recipe
from flowlab.learn.scoring.assessment import (
    classification,
    describe_tuning,
    detection,
    over_seeds,
    staged_tiers,
)
from flowlab.learn.scoring.drift import profiles
from flowlab.learn.scoring.results import (
    Ablation,
    AblationRow,
    Failure,
    Figures,
    RecipeEntry,
    Run,
    TierScores,
)
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.paper import paper_tables
from flowlab.learn.thresholds.policy import QUIET
from flowlab.sources.counted import with_counts
from flowlab.sources.flow_source import FlowSource


class SplitScorer:
    """Holds the flows to fit on, and scores every held-out flow of their split in batches."""

    def __init__(self, parts: Parts) -> None:
        self.parts, self.to_fit = parts, parts.to_fit()
        self.sketcher = Sketcher.fit(self.to_fit[0].data)
        self.stage = Stage()
        self._signs: Array | None = None  # by row of the source; None without addresses or times
        self._sketches: dict[SplitPart, Array] = {}

    def learn_stage(self, counted: FlowSource, of_benign_traffic: Stage) -> None:
        """Limits from the flows that may tune a model, and the others' signs. `counted` is their source."""
        self.stage = of_benign_traffic
        if not has_counts(counted.column_names):
            return
        parts, columns = self.parts, stage_columns(counted)
        truth = np.full(counted.row_count(), -1, np.int16)
        for part in (parts.train, parts.validation):
            truth[part.rows] = part.truth
        batches = counted.batches(columns, "Learning the usual counts")
        learnt = Stage.learnt((each.table, truth[each.offset :][: len(each)]) for each in batches)
        self.stage, self._signs = learnt.raised_like(of_benign_traffic), np.zeros(len(truth), np.uint8)
        tested = np.union1d(parts.test.rows, parts.attempted.rows)
        for batch in counted.batches(columns, "Looking across flows"):
            places = within(tested, batch.offset, len(batch))
            self._signs[batch.offset + places] = self.stage.signs(batch.table.take(places))

    def validation(self, detector: Detector) -> Scored:
        batches = self.batches(self.parts.validation, detector)
        return Examples.joined(list(batches)) if self._needs_every_row else gathered(batches)

    def scored(self, part: SplitPart, trained: Trained) -> Scored:
        batches = self.batches(part, trained.detector, has_stage=trained.has_stage)
        if self._needs_every_row:
            return Examples.joined(list(batches))
        return gathered(batches, trained.rule.own_outcomes)

    @property
    def _needs_every_row(self) -> bool:
        """As the paper's tables do."""
        return self.parts.recipe.search == "grid"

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

    def _sketches_of(self, part: SplitPart) -> Array:
        if part not in self._sketches:
            noted = Sketches()
            for batch in part.batches():
                noted.add(self.sketcher.sketches(batch.data))
            self._sketches[part] = noted.sorted()
        return self._sketches[part]

    def batches(self, part: SplitPart, detector: Detector, *, has_stage: bool = False) -> Iterator[Scored]:
        """The first reading of a part also takes its sketches."""
        noted, is_new = Sketches(), part not in self._sketches

        def score(batch: Examples[Matrix]) -> tuple[Scored, Array]:
            return detector.scored(batch), self.sketcher.sketches(batch.data) if is_new else NO_SKETCHES

        for flows, sketches in in_order((partial(score, batch) for batch in part.batches()), job_count(None)):
            noted.add(sketches)
            if has_stage and self._signs is not None:
                yield flows.having(flows.data.with_signs(self.stage, self._signs[flows.rows]))
            else:
                yield flows
        self._sketches.setdefault(part, noted.sorted())

    def _tiers(self, trained: Trained, part: SplitPart, flows: Scored) -> dict[str, TierScores]:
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
            stage=scorer.stage if trained.has_stage else None,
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
        scorer = SplitScorer(parts)
        if recipe.stage:
            scorer.learn_stage(self._counted, self.usual)
        traffic = None if self.benign_traffic is None else scorer.apart(self.benign_traffic)
        trainer, models, best = Trainer(*scorer.to_fit, recipe, seed, traffic), self.models, None
        for place, kind in enumerate(models):
            step, steps = recipe.seeds.index(seed) * len(models) + place + 1, len(recipe.seeds) * len(models)
            log.info(f"Training {kind} on {len(scorer.to_fit[0]):,} flows, seed {seed} ({step} of {steps}).")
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
