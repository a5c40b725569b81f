"""How far each column of new rows has moved from what the model learned."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from deciban.columns.batch import Batch
from deciban.columns.dates import PARTS, part_name
from deciban.explain.changes import changed_columns
from deciban.explain.frames import strings
from deciban.explain.marginals import Frequencies, Marginal, marginals
from deciban.model.model import Model
from deciban.runtime.arrays import Array, Floats
from deciban.runtime.errors import DecibanError
from deciban.tallies.token_counts import TokenCounts, groups_of
from deciban.tallies.tokens import TokenTally
from deciban.tallies.vector_sums import VectorSums
from deciban.terms.base import Rows
from deciban.terms.text.base import BagTerm
from deciban.terms.vectors.textbook import Vectors


@dataclass(frozen=True, eq=False)
class WordFrequencies(Frequencies):
    """Of a text's shortest tokens, or of the columns of a matrix of counts."""

    term: BagTerm
    group: int
    keys: Array

    def sums(self, batch: Batch) -> Floats:
        if not any(name in batch for name in self.term.columns):
            return np.append(0.0, self.binned(np.zeros(0, np.int64), np.zeros(0)))
        tally = self.term.count(Rows(batch, np.zeros(batch.n_rows, np.int32), None, 1))
        keys, counts = _of_group(tally.whole, self.group)
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.append(
            tally.documents.sum(), self.binned(np.where(self.keys[places] == keys, places, -1), counts)
        )


def _of_group(counts: TokenCounts, group: int) -> tuple[Array, Floats]:
    kept = groups_of(counts.keys) == group
    return counts.keys[kept], counts.token_totals()[kept]


def _words(model: Model) -> Iterator[WordFrequencies]:
    for key, tally in model.tallies.items():
        if isinstance(term := model.terms[key], BagTerm) and isinstance(tally, TokenTally) and tally.size:
            whole = tally.capped().whole
            keys, counts = _of_group(whole, group := int(groups_of(whole.keys).min()))
            yield WordFrequencies(
                term.name, float(tally.documents.sum()), counts, model.weights.unit, term, group, keys
            )


@dataclass(frozen=True, eq=False)
class MeanVector(Marginal):
    term: Vectors
    mean: Floats
    covariance: Floats

    def sums(self, batch: Batch) -> Floats:
        vectors, filled = self.term.read(batch)
        return np.append(len(filled), (vectors[filled] - self.mean).sum(axis=0))

    def compare(self, sums: Floats) -> tuple[float, float]:
        """Kolmogorov and Smirnov's distance along the shift of the mean, less the shift due to chance."""
        shift, chance = sums[1:] / sums[0], 1 / sums[0] + 1 / self.present
        square = float(shift @ shift)
        variance = max(float(shift @ self.covariance @ shift) / (square or 1.0), 1e-300)
        real = max(square - chance * float(np.trace(self.covariance)), 0.0)
        return math.erf(math.sqrt(real / variance / 8)), math.nan


def _vectors(model: Model) -> Iterator[MeanVector]:
    for key, tally in model.tallies.items():
        if (
            isinstance(term := model.terms[key], Vectors)
            and isinstance(tally, VectorSums)
            and tally.counts.any()
        ):
            mean = tally.sums.sum(axis=0) / (present := float(tally.counts.sum()))
            yield MeanVector(term.name, present, term, mean, tally.products / present - np.outer(mean, mean))


def _by_column(model: Model) -> dict[str, list[Marginal]]:
    """A date has its parts, its trend being the first. Columns that are counted as one bag come last."""
    found = marginals(model) | {each.column: each for each in _vectors(model)}
    words: dict[str, Marginal] = {each.column: each for each in _words(model)}
    columns: dict[str, list[Marginal]] = {}
    for name in model.schema.used:
        names = [part_name(name, part) for part in PARTS] if name in model.schema.dates else [name]
        if own := [words.pop(name)] if name in words else [found[each] for each in names if each in found]:
            columns[name] = own
    return columns | {name: [each] for name, each in words.items() if name not in model.schema.derived}


def drift(model: Model, batches: Iterable[Batch]) -> pl.DataFrame:
    """The batches are prepared for the model. Only sums are kept from one to the next."""
    if not model.class_counts.any():
        raise DecibanError("the model holds no rows; let it learn some first")
    columns, n_rows = _by_column(model), 0
    sums: dict[Marginal, Floats] = {}
    changed: dict[str, str] = {}
    for batch in filter(lambda batch: batch.n_rows, batches):
        n_rows += batch.n_rows
        changed |= changed_columns(model, batch)
        for marginal in (each for own in columns.values() for each in own):
            sums[marginal] = sums.get(marginal, 0.0) + marginal.sums(batch)
    if not n_rows:
        raise DecibanError("the table is empty: it has 0 rows, so there is nothing to compare")

    def figures(own: list[Marginal]) -> tuple[float, float, float]:
        blank_change = own[0].present / model.class_counts.sum() - (present := sums[own[0]][0]) / n_rows
        if not present:
            return math.nan, math.nan, blank_change
        distances, new_shares = zip(*(each.compare(sums[each]) for each in own), strict=True)
        return max(distances), new_shares[0], blank_change

    table = np.array(list(map(figures, columns.values()))).reshape(-1, 3).round(12) + 0.0
    frame = pl.DataFrame(
        {
            "column": strings(list(columns)),
            **dict(zip(("distance", "new_share", "blank_change"), table.T, strict=True)),
            "changed": strings([changed.get(name) for name in columns]),
        }
    ).fill_nan(None)
    worst = pl.max_horizontal("distance", pl.col("blank_change").abs())
    return frame.sort(pl.col("changed").is_not_null(), worst, descending=True, maintain_order=True)
