"""Vector kernels beside exact arithmetic and NumPy, in every type and layout."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm

from deciban import NaiveBayes
from deciban.runtime.primitives import exponentiate
from deciban.tallies.moments import count_moments


def moments(X, y, counts=None):
    return count_moments(tuple(map(str, range(X.shape[1]))), X.__getitem__, y.astype(np.int32), counts, 2)


def awkward_columns(n_rows):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, 11))
    X[:, 1] += 1e6
    X[:, 2] *= 1.02 ** np.arange(n_rows) * 1e-9  # It keeps outgrowing the bounds guessed from earlier rows.
    X[:, 3] = 0.1
    X[:, 4] = np.where(np.arange(n_rows) > 700, X[:, 4], 0)
    X[:, 5] = rng.standard_cauchy(n_rows)
    X[::400, 9] = np.nan
    X[900, 10] = 1e20
    return X, rng.integers(2, size=n_rows)


@pytest.mark.parametrize("weighted", [False, True])
def test_moments_are_right_to_28_digits(kernel_mode, weighted):
    kernel_mode("compiled")
    X, y = awkward_columns(1500)
    counts = np.random.default_rng(1).exponential(size=len(y)) if weighted else None
    tally = moments(X, y, counts)
    for column in range(X.shape[1]):
        rows = np.flatnonzero((y == 1) & ~np.isnan(X[:, column]))
        pairs = [(Fraction(counts[row]) if weighted else 1, Fraction(X[row, column])) for row in rows]
        n, total, squares = (sum(count * x**power for count, x in pairs) for power in range(3))
        parts = np.vstack((tally.high[1, column], tally.low[1, column]))
        found = [sum(map(Fraction, each)) for each in parts.T]
        assert abs(found[0] - n) <= n * 1e-28
        assert (found[1] - total) ** 2 <= n * squares * 1e-56
        assert abs(found[2] - squares) <= squares * 1e-28


def test_moments_agree_to_the_bit_interpreted_and_in_any_layout(kernel_mode):
    X, y = awkward_columns(1000)
    kernel_mode("interpreted")
    expected = moments(X, y)
    kernel_mode("compiled")
    for same in (X, np.asfortranarray(X), np.repeat(X[::-1], 2, axis=1)[::-1, ::2]):
        assert np.array_equal(moments(same, y).high, expected.high)
        assert np.array_equal(moments(same, y).low, expected.low)


@pytest.mark.parametrize("n_rows", [50, 300, 1200, 5000, 300_000])
def test_a_constant_has_no_variance(kernel_mode, n_rows):
    kernel_mode("compiled")
    X = np.tile(np.random.default_rng(0).lognormal(0, 4, 24), (n_rows, 1))
    assert not moments(X, np.arange(n_rows) % 2).mean_and_variance()[1].any()


@pytest.mark.parametrize(("dtype", "order"), [("f8", "C"), ("f4", "C"), ("i8", "F")])
def test_scores_with_rows_and_columns_left_over_from_tiles(kernel_mode, dtype, order):
    kernel_mode("compiled")
    X = np.asarray(np.random.default_rng(0).normal(0, 50, (331, 37)), dtype, order)
    y, wide = np.arange(len(X)) % 3, X.astype(float)
    nats = [norm(wide[y == k].mean(0), wide[y == k].std(0)).logpdf(wide).sum(1) for k in range(3)]
    expected = softmax(np.transpose(nats) + np.log(np.bincount(y)), axis=1)
    np.testing.assert_allclose(NaiveBayes("gaussian").fit(X, y).predict_proba(X), expected, rtol=1e-10)


def test_the_exponential_is_numpys_to_the_last_place():
    xs = np.concatenate((-np.geomspace(1e-18, 800, 100_000), [0, -np.inf]))
    exponentiate(found := xs.copy())
    np.testing.assert_array_max_ulp(found, np.exp(xs), 1)
    assert found[-2:].tolist() == [1, 0]


@pytest.mark.parametrize("family", ["gaussian", "qda"])
def test_constant_columns_change_no_answer(kernel_mode, family):
    kernel_mode("compiled")
    X = np.random.default_rng(0).standard_normal((60_000, 2))
    y, wider = np.arange(len(X)) % 4 == 1, np.column_stack((X, np.tile([0.1, 7.3, 1234.56], (len(X), 1))))
    expected, found = (NaiveBayes(family).fit(each, y).predict_proba(each[:100]) for each in (X, wider))
    np.testing.assert_allclose(found, expected, atol=1e-9)
