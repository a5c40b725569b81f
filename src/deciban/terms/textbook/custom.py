"""A user's own family of distributions for a numeric column."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from deciban.columns.batch import Batch
from deciban.runtime.arrays import Flags, Floats, Ints, Rng
from deciban.runtime.errors import DecibanError
from deciban.scorecard.axes import Axis
from deciban.scorecard.factor import Adder, Computed, Evidence, NotPortable
from deciban.tallies.base import State, expect
from deciban.tallies.moments import Moments, count_moments
from deciban.terms.base import Context, Rows, Term
from deciban.terms.profile import Profile, WordChoice


class Family(ABC):
    """Subclass this and give `statistics` and `log_likelihood`; `sample` is optional.

    The model does the rest: blanks, weights, classes, forgetting, merging and saving. Settings are the
    instance's attributes. They are saved as JSON, and passed to the constructor on loading.

    Examples
    --------
    >>> from deciban import NaiveBayes
    >>> class Exponential(Family):
    ...     def statistics(self, values):
    ...         return values
    ...     def log_likelihood(self, values, count, sums):
    ...         return np.log(count / sums[0]) - values * count / sums[0]
    >>> model = NaiveBayes(Exponential()).fit({"wait": [1, 2, 30, 50]}, ["short", "short", "long", "long"])
    >>> model.predict([{"wait": 20}]).tolist()
    ['long']
    """

    @abstractmethod
    def statistics(self, values: Floats) -> Floats:
        """(rows, statistics) for a 1-D array of values: quantities whose sums fix the distribution."""

    @abstractmethod
    def log_likelihood(self, values: Floats, count: float, sums: Floats) -> Floats:
        """The log density of each value, in a class of `count` values whose statistics add up to `sums`."""

    def sample(self, n: int, count: float, sums: Floats, rng: Rng) -> Floats:
        raise DecibanError(f"{type(self).__name__} can't be sampled; give it a sample method")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in vars(self).items())})"


def family_spec(family: Family) -> State:
    return {"name": type(family).__name__, "settings": dict(vars(family))}


class Custom(Term):
    family = "custom"
    tally_type = Moments

    def __init__(self, columns: Sequence[str], distribution: Family) -> None:
        super().__init__(columns)
        expect(isinstance(distribution, Family))
        self.distribution = distribution

    def spec(self) -> State:
        return {"columns": list(self.columns), "distribution": family_spec(self.distribution)}

    def count(self, rows: Rows) -> Moments:
        values = rows.batch.column(self.columns[0]).finite_numbers()
        known = ~np.isnan(values)
        given = np.asarray(self.distribution.statistics(values[known]), np.float64)
        given = given[:, None] if given.ndim == 1 else given
        if given.ndim != 2 or len(given) != known.sum() or not given.shape[1] or not np.isfinite(given).all():
            raise DecibanError(
                f"{self.distribution!r}.statistics must be finite for each value of {self.columns[0]!r}"
            )
        statistics = np.full((len(values), given.shape[1]), np.nan)
        statistics[known] = given
        names = tuple(f"{self.columns[0]}[{place}]" for place in range(given.shape[1]))
        return count_moments(names, statistics.__getitem__, *rows[1:])

    def factors(self, tally: Moments, context: Context) -> list[Computed]:
        return [CustomDensity(self.columns[0], self.distribution, *_by_class(tally))]

    def profiles(self, tally: Moments, context: Context, words: WordChoice) -> Iterator[Profile]:
        counts, sums = _by_class(tally)
        means = {f"mean of statistic {i}": own / np.maximum(counts, 1e-300) for i, own in enumerate(sums.T)}
        nothing, family = np.empty((0, len(counts))), type(self.distribution).__name__
        profile = Profile(self.columns[0], family, self.columns, nothing, nothing, nothing, parameters=means)
        yield replace(profile, importance=self._importance(counts, sums))

    def _importance(self, counts: Floats, sums: Floats) -> float:
        """By simulation, since only the family knows where its values lie. Unknown without a sampler."""
        if type(self.distribution).sample is Family.sample or not counts.all():
            return np.nan
        density = CustomDensity(self.columns[0], self.distribution, counts, sums)
        priors, rng, total = counts / counts.sum(), np.random.default_rng(0), 0.0
        for label, prior in enumerate(priors):
            drawn = self.distribution.sample(500, counts[label], sums[label], rng)
            nats = density.log_likelihoods(np.asarray(drawn, float))
            total += prior * (nats[:, label] - np.logaddexp.reduce(nats + np.log(priors), axis=1)).mean()
        return max(float(total), 0.0)

    def sample(self, tally: Moments, context: Context, labels: Ints, rng: Rng) -> dict[str, Any]:
        values = np.full(len(labels), np.nan)
        for label, (count, sums) in enumerate(zip(*_by_class(tally), strict=True)):
            if count and (rows := np.flatnonzero(labels == label)).size:
                values[rows] = self.distribution.sample(len(rows), count, sums, rng)
        return {self.columns[0]: values}


def _by_class(tally: Moments) -> tuple[Floats, Floats]:
    """A class with no values takes the whole column's."""
    counts, sums = tally.totals()
    counts = counts[:, 0]
    return np.where(counts > 0, counts, counts.sum()), np.where(counts[:, None] > 0, sums, sums.sum(axis=0))


class CustomDensity(Computed):
    def __init__(self, column: str, distribution: Family, counts: Floats, sums: Floats) -> None:
        self.name, self.columns, self.n_classes = column, (column,), len(counts)
        self._distribution, self._counts, self._sums = distribution, counts, sums

    def log_likelihoods(self, values: Floats) -> Floats:
        nats, known = np.zeros((len(values), len(self._counts))), ~np.isnan(values)
        for label in np.flatnonzero(self._counts):
            nats[known, label] = self._distribution.log_likelihood(
                values[known], self._counts[label], self._sums[label]
            )
        if not (nats < np.inf).all():
            raise DecibanError(
                f"{self._distribution!r}.log_likelihood gave NaN or infinity for {self.columns[0]!r}"
            )
        return nats

    def bind(self, batch: Batch) -> Adder:
        nats = self.log_likelihoods(batch.column(self.columns[0]).finite_numbers())

        def adder(rows: slice, scores: Floats) -> None:
            scores += nats[rows]

        return adder

    def known(self, batch: Batch) -> Flags:
        return ~np.isnan(batch.column(self.name).finite_numbers())

    def evidence(self, batch: Batch) -> Iterator[Evidence]:
        yield Evidence(self.name, self.nats(batch), self.known(batch), (Axis.of_number(self.name),))

    def portable(self) -> Sequence[Any]:
        raise NotPortable("has a family of your own")
