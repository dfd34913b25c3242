"""The parts of a split: what `flowlab.split` returns, and what `train` works from."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from flowlab.kernels.compiled import Array
from flowlab.learn.data.encoder import Encoder
from flowlab.learn.data.examples import Data, Examples, fair_quotas, sample, sizes_of
from flowlab.learn.data.intake import Intake, table_of
from flowlab.learn.data.matrix import Matrix, is_text
from flowlab.learn.data.splits import PARTS, FlowIndex, numbers_of, unfairness
from flowlab.learn.recipe import Recipe
from flowlab.learn.scoring.results import Census
from flowlab.sources.flow_source import FlowSource

_USUAL_WIDTH = 100  # with more features than this, fewer rows are fitted on
_SAMPLED_COUNTS = (
    "Counts across flows are inputs. If the source's rows were sampled or balanced before they were counted, "
    "these scores flatter the model, and it will raise far more false alarms on whole traffic."
)


class SplitPart:
    """Some labelled flows, in the source's order. Every attribute has a row for each."""

    def __init__(self, parts: "Parts", index: FlowIndex, flows: Array, weights: Array | None = None) -> None:
        self._parts, self._index, self._flows, self._weights = parts, index, flows, weights
        self._intake, self._classes = parts.intake, parts.intake.classes

    def __len__(self) -> int:
        return len(self._flows)

    def __repr__(self) -> str:
        return f"<{len(self):,} flows of {self.source.name}, {self.is_attack.sum():,} of them attacks>"

    @cached_property
    def X(self) -> pd.DataFrame:
        """The inputs, as float32. Text is coded by the training part's words, and any other word is -1."""
        inputs = self._parts.encoder.encode(self._intake.matrix(self.rows))
        return pd.DataFrame(inputs, columns=self._parts.features, copy=False)

    @property
    def is_attack(self) -> "pd.Series[bool]":
        return pd.Series(self.truth > 0, name="is_attack")

    @property
    def label(self) -> "pd.Series[str]":
        return pd.Series(np.array(self._classes.names, object)[self.truth], name="label")

    @property
    def family(self) -> "pd.Series[str]":
        return pd.Series(np.array(self._classes.families, object)[self.truth], name="family")

    @property
    def weight(self) -> Array:
        """How many flows each stands for: 1, except in a sample."""
        return np.ones(len(self), np.int64) if self._weights is None else self._weights

    @cached_property
    def flows(self) -> pd.DataFrame:
        """Every column of the source, inputs or not."""
        frame: pd.DataFrame = self.table(None).to_pandas()
        return frame

    @property
    def source(self) -> FlowSource:
        return self._intake.source

    @property
    def rows(self) -> Array:
        """Their places in the source, from 0."""
        rows: Array = self._index.rows[self._flows]
        return rows

    @property
    def truth(self) -> Array:
        """Their classes, as codes; 0 is benign."""
        truth: Array = self._index.truth[self._flows]
        return truth

    @property
    def groups(self) -> Array:
        """Flows that share a number are not independent."""
        return self._index.groups(self._flows)

    def table(self, columns: list[str] | None) -> pa.Table:
        return table_of(self.source, self.rows, columns)

    def files(self) -> Array:
        """Each flow's place in `source.files`."""
        return np.searchsorted(
            np.cumsum([each.row_count for each in self.source.members]), self.rows, "right"
        )

    def index(self) -> FlowIndex:
        return self._index.only(self._flows)

    def examples(self) -> Examples[Matrix]:
        return self.having(self._intake.matrix(self.rows))

    def batches(self) -> Iterator[Examples[Matrix]]:
        start = 0
        for matrix in self._intake.matrices(self.rows, "Scoring flows"):
            yield self.having(matrix, slice(start, start + len(matrix)))
            start += len(matrix)

    def having(self, data: Data, place: slice = slice(None)) -> Examples[Data]:
        flows, index = self._flows[place], self._index
        return Examples(
            data=data,
            truth=index.truth[flows].astype(np.intp),
            classes=self._classes,
            groups=index.groups(flows).astype(np.intp),
            weights=np.ones(len(flows), np.int64) if self._weights is None else self._weights[place],
            rows=index.rows[flows].astype(np.intp),
        )


class Parts:
    """A source's labelled flows as `train`, `validation` and `test`, by a recipe and a seed."""

    def __init__(self, intake: Intake, recipe: Recipe, seed: int) -> None:
        self.intake, self.recipe, self.seed = intake, recipe, seed
        self._split = split = intake.split(intake.index, recipe.split, recipe.shares, seed)
        most = recipe.fit_rows * _USUAL_WIDTH // max(len(self.features), _USUAL_WIDTH)
        # In the order in which the split drew them, which the papers' forests depend on.
        self._samples = self._drawn(split.train, most), self._drawn(split.validation, most // 3)
        for flows in split:
            flows.sort()
        self.train, self.validation, self.test = (SplitPart(self, intake.index, flows) for flows in split)
        self.attempted = SplitPart(self, intake.attempted, np.arange(len(intake.attempted)))

    def __iter__(self) -> Iterator[SplitPart]:
        return iter((self.train, self.validation, self.test))

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(part):,} {name}" for name, part in zip(PARTS, self, strict=True))
        return f"<Split of {self.intake.source.name}: {sizes}; {len(self.features)} inputs>"

    def _repr_html_(self) -> str:
        return str(pd.DataFrame(self.census["classes"]).T.to_html())

    @property
    def features(self) -> list[str]:
        return self.intake.features

    @property
    def classes(self) -> list[str]:
        """The training part's labels, sorted as scikit-learn sorts the columns of `predict_proba`."""
        return sorted(name for name, count in self.census["classes"].items() if count["train"])

    @property
    def columns(self) -> pd.DataFrame:
        """Every column of the source, with its role and the reason."""
        return pd.DataFrame(self.census["columns"]).T

    @cached_property
    def sample(self) -> SplitPart:
        """The training flows that `train` fits on: all, unless they are more than the recipe's `fit_rows`."""
        flows, weights = self._samples[0]
        order = np.argsort(flows)
        return SplitPart(self, self.intake.index, flows[order], weights[order])

    @cached_property
    def encoder(self) -> Encoder:
        if not any(map(is_text, self.intake.source.schema(self.features).types)):
            return Encoder(self.features, {})
        return Encoder.fit(self.intake.matrix(self.sample.rows))

    def to_fit(self) -> tuple[Examples[Matrix], Examples[Matrix]]:
        """The samples of the training and validation parts, from one reading of the source."""
        flows, weights = map(np.concatenate, zip(*self._samples, strict=True))
        both, border = SplitPart(self, self.intake.index, flows, weights).examples(), len(self._samples[0][0])
        return both.only(slice(border)), both.only(slice(border, None))

    def overview(self, most: int, among: Array | None = None) -> SplitPart:
        """A sample of all the labelled flows, or of those that a mask chooses, whatever their part."""
        flows = numbers_of(np.ones(len(self.intake.index), np.bool_) if among is None else among)
        return SplitPart(self, self.intake.index, *self._drawn(flows, most))

    def _drawn(self, flows: Array, most: int) -> tuple[Array, Array]:
        truth = self.intake.index.truth[flows]
        places, weights = sample(truth, fair_quotas(truth, most), self.seed)
        return flows[places], weights

    @cached_property
    def census(self) -> Census:
        """What became of the source's columns, labels and flows."""
        intake, split, recipe = self.intake, self._split, self.recipe
        classes, source = intake.classes, intake.source
        train, validation, test, fitted = (
            sizes_of(part.truth, len(classes)).tolist() for part in (*self, self.sample)
        )
        unfair = unfairness(intake.index, split, classes, recipe.split, recipe.shares)
        if recipe.keeps_counts:
            unfair.append(_SAMPLED_COUNTS)
        return {
            "sources": [path.name for path in source.paths] or list(source.files),
            "features": self.features,
            "screened_columns": intake.leaks,
            "parts": {part: len(flows) for part, flows in split._asdict().items()},
            "left_out": {
                "unlabelled": source.row_count() - len(intake.index) - len(intake.attempted),
                "attempted": len(intake.attempted),
                "repeats of another part": len(intake.index) - sum(map(len, split)),
            },
            "classes": {
                name: {
                    "family": family,
                    "train": train[code],
                    "validation": validation[code],
                    "test": test[code],
                }
                for code, (name, family) in enumerate(zip(classes.names, classes.families, strict=True))
            },
            "columns": {
                name: {"role": role.kind, "reason": role.reason} for name, role in intake.roles.items()
            },
            "labels": {
                name: labels
                for name, labels in zip(classes.names, intake.spellings, strict=True)
                if labels.keys() - {name, ""}
            },
            "sampled": {
                name: fitted[code] for code, name in enumerate(classes.names) if fitted[code] < train[code]
            },
            "unfair": unfair,
        }
