"""The parts of a split: what `flowlab.split` returns, and what `train` works from."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from flowlab.kernels.compiled import Array
from flowlab.learn.data.census import Census, census
from flowlab.learn.data.corpus import Corpus, within
from flowlab.learn.data.encoder import Encoder
from flowlab.learn.data.examples import Examples
from flowlab.learn.data.matrix import Matrix
from flowlab.learn.data.sampling import sample
from flowlab.learn.data.splits import PARTS, FlowIndex, Split, split_rows
from flowlab.learn.recipe import Recipe
from flowlab.sources.flow_source import FlowSource

_USUAL_WIDTH = 100  # with more features than this, fewer rows are fitted on


class Part:
    """Some labelled flows, in the source's order. Every attribute has a row for each."""

    def __init__(self, parts: "Parts", index: FlowIndex, flows: Array, weights: Array | None = None) -> None:
        self._parts, self._index, self._flows, self._weights = parts, index, flows, weights
        self._features, self._classes = parts.corpus.features, parts.corpus.classes

    def __len__(self) -> int:
        return len(self._flows)

    def __repr__(self) -> str:
        return f"<{len(self):,} flows of {self.source.name}, {self.is_attack.sum():,} of them attacks>"

    @cached_property
    def X(self) -> pd.DataFrame:
        """The inputs, as float32. Text is coded by the training part's words, and any other word is -1."""
        return input_frame(self._parts.encoder, self._features.matrix(self.rows), np.arange(len(self)))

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
        return self._features.source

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
        rows, batches = self.rows, self.source.batches(columns)
        tables = [batch.table.take(within(rows, batch.offset, len(batch))) for batch in batches]
        return pa.concat_tables(tables, promote_options="permissive")

    def files(self) -> Array:
        """Each flow's place in `source.files`."""
        return np.searchsorted(self._features.file_starts, self.rows, side="right") - 1

    def index(self) -> FlowIndex:
        return self._index.only(self._flows)

    def examples(self) -> Examples:
        return self._examples(self._features.matrix(self.rows), 0)

    def batches(self) -> Iterator[Examples]:
        start = 0
        for matrix in self._features.matrices(self.rows, "Scoring flows"):
            yield self._examples(matrix, start)
            start += len(matrix)

    def _examples(self, matrix: Matrix, start: int) -> Examples:
        place, index = slice(start, start + len(matrix)), self._index
        flows = self._flows[place]
        return Examples(
            matrix=matrix,
            truth=index.truth[flows].astype(np.intp),
            classes=self._classes,
            rows=index.rows[flows].astype(np.intp),
            groups=index.groups(flows).astype(np.intp),
            weights=np.ones(len(flows), np.int64) if self._weights is None else self._weights[place],
        )


@dataclass(frozen=True)
class _Sample:
    flows: Array  # in the order in which the split drew them, which the papers' forests depend on
    weights: Array


class Parts:
    """A source's labelled flows as `train`, `validation` and `test`, by a recipe and a seed."""

    def __init__(self, corpus: Corpus, recipe: Recipe, seed: int) -> None:
        self.corpus, self.recipe, self.seed = corpus, recipe, seed
        index = corpus.index
        split = split_rows(index, recipe.split, recipe.shares, seed, corpus.truth.spellings)
        most = recipe.fit_rows * _USUAL_WIDTH // max(len(self.features), _USUAL_WIDTH)
        self._samples = [self._sample(split.train, most), self._sample(split.validation, most // 3)]
        for flows in split:
            flows.sort()
        self._split = split
        self.train, self.validation, self.test = (Part(self, index, flows) for flows in split)
        self.attempted = Part(self, corpus.attempted, np.arange(len(corpus.attempted)))

    def __iter__(self) -> Iterator[Part]:
        return iter((self.train, self.validation, self.test))

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(part):,} {name}" for name, part in zip(PARTS, self, strict=True))
        return f"<Split of {self.corpus.source.name}: {sizes}; {len(self.features)} inputs>"

    def _repr_html_(self) -> str:
        return str(pd.DataFrame(self.census["classes"]).T.to_html())

    @property
    def features(self) -> list[str]:
        return self.corpus.features.names

    @property
    def classes(self) -> list[str]:
        """The training part's labels, sorted as scikit-learn sorts the columns of `predict_proba`."""
        return sorted(name for name, count in self.census["classes"].items() if count["train"])

    @property
    def columns(self) -> pd.DataFrame:
        """Every column of the source, with its role and the reason."""
        return pd.DataFrame(self.census["columns"]).T

    @cached_property
    def sample(self) -> Part:
        """The training flows that `train` fits on: all, unless they are more than the recipe's `fit_rows`."""
        return self._part_of(self._samples[:1])

    @cached_property
    def census(self) -> Census:
        return census(self.corpus, self._split, self.sample.truth, self.recipe)

    @cached_property
    def encoder(self) -> Encoder:
        if not self.corpus.features.has_text:
            return Encoder(self.features, {})
        return Encoder.fit(self.corpus.features.matrix(self.sample.rows), np.arange(len(self.sample)))

    def to_fit(self) -> tuple[Examples, Split]:
        """The samples of the training and validation parts, and their rows among those. No test flow."""
        both = np.sort(np.concatenate([each.flows for each in self._samples]))
        train, validation = (np.searchsorted(both, each.flows) for each in self._samples)
        return self._part_of(self._samples).examples(), Split(train, validation, train[:0])

    def overview(self, most: int) -> Part:
        """A sample of all the labelled flows, whatever their part."""
        return self._part_of([self._sample(np.arange(len(self.corpus.index), dtype=np.uint32), most)])

    def _sample(self, flows: Array, most: int) -> _Sample:
        places, weights = sample(self.corpus.index.truth[flows], most, self.seed)
        return _Sample(flows[places], weights)

    def _part_of(self, samples: list[_Sample]) -> Part:
        flows = np.concatenate([each.flows for each in samples])
        order = np.argsort(flows)
        weights = np.concatenate([each.weights for each in samples])
        return Part(self, self.corpus.index, flows[order], weights[order])


def input_frame(encoder: Encoder, matrix: Matrix, rows: Array) -> pd.DataFrame:
    return pd.DataFrame(encoder.encode(matrix, rows), columns=encoder.inputs, copy=False)
