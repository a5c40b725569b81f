"""Counting several long columns together gives the tallies that each gives alone."""

import numpy as np
import polars as pl
import pytest

from deciban import DecibanWarning, NaiveBayes
from deciban.terms.base import Term
from deciban.terms.textbook.kernel_density import KernelDensity

N = 70_000


def columns():
    rng = np.random.default_rng(0)
    normal = rng.standard_normal(N)
    return {
        "normal": normal,
        "sorted": np.sort(normal),
        "offset": 1e9 + normal,
        "negative": -np.exp(normal),
        "heavy tails": rng.standard_cauchy(N),
        "zeros and blanks": np.where(normal > 1, np.nan, np.where(normal < -1, -0.0, normal)),
        "rounded": normal.round(2),
        "two sizes": np.where(rng.random(N) < 0.5, 1e-30, 1e30) * normal,
        "every size": normal * 10.0 ** rng.uniform(-320, 300, N),
        "largest": np.finfo(float).max * rng.random(N),
        "infinite": np.where(np.arange(N) == N - 2, np.inf, normal),
        "blank at first": np.where(np.arange(N) < N - 10, np.nan, normal),
    }


@pytest.mark.parametrize("form", [np.ascontiguousarray, pl.DataFrame])
@pytest.mark.parametrize("weights", [None, 1 + np.arange(N) % 4 / 4])
def test_the_tallies_are_the_same(kernel_mode, monkeypatch, form, weights):
    kernel_mode("compiled")
    X, y = form(np.column_stack(list(columns().values()))), np.arange(N) % 3
    with pytest.warns(DecibanWarning, match="infinity"):
        together = NaiveBayes("kernel").fit(X, y, weights).model_.tallies
    monkeypatch.setattr(KernelDensity, "count_each", Term.count_each)
    with pytest.warns(DecibanWarning, match="infinity"):
        alone = NaiveBayes("kernel").fit(X, y, weights).model_.tallies
    assert len(alone) == len(columns())
    for key, tally in alone.items():
        np.testing.assert_equal(together[key].state(), tally.state())
