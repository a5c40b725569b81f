"""Each family beside scikit-learn or SciPy, with kernels interpreted and compiled."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB
from support import Exponential, mixed

from deciban import NaiveBayes

pytestmark = pytest.mark.usefixtures("either_mode")
rng = np.random.default_rng(0)
Y = rng.integers(4, size=150)
WEIGHTS = rng.random(150) * 3
PRIORS = np.log(np.bincount(Y) / 150)


@pytest.fixture(params=["interpreted", "compiled"])
def either_mode(request, kernel_mode):
    kernel_mode(request.param)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("family", "oracle", "X"),
    [
        ("gaussian", GaussianNB(var_smoothing=0), rng.normal(Y[:, None], 2, (150, 70))),
        ("gaussian", GaussianNB(var_smoothing=0), rng.normal(1e9 + Y[:, None], 3, (150, 3))),
        ("categorical", CategoricalNB(alpha=0.5), (rng.integers(12, size=(150, 6)) + Y[:, None]) % 12 * 1.0),
        ("bernoulli", BernoulliNB(alpha=0.5), rng.normal(Y[:, None] - 1.5, 2, (150, 5))),
    ],
)
def test_scikit_learn(family, oracle, X, order, weights):
    X = np.asarray(X, order=order)
    model, oracle = NaiveBayes(family, alpha=0.5).fit(X, Y, weights), oracle.fit(X, Y, weights)
    assert_allclose(model.predict_joint_log_proba(X), oracle.predict_joint_log_proba(X), atol=1e-6)
    assert_allclose(model.predict_proba(X), oracle.predict_proba(X), atol=1e-6)
    assert_allclose(model.predict_log_proba(X), oracle.predict_log_proba(X), atol=1e-6)


def by_class(log_density, values):
    return PRIORS + np.column_stack([log_density(values[label == Y]) for label in range(4)])


def test_poisson():
    x = rng.poisson(2 + 200 * Y).astype(float)
    expected = by_class(lambda own: stats.poisson.logpmf(x, own.mean()), x)
    assert_allclose(
        NaiveBayes("poisson").fit({"x": x}, Y).predict_joint_log_proba({"x": x}), expected, atol=1e-6
    )


def test_own_family():
    x = rng.exponential(1 + Y)
    expected = by_class(lambda own: stats.expon.logpdf(x, scale=own.mean()), x)
    assert_allclose(NaiveBayes(Exponential()).fit({"x": x}, Y).predict_joint_log_proba({"x": x}), expected)


def test_kernel_density():
    x = rng.normal(Y % 2 * rng.choice([-2, 2], 150), 1)

    def density(own):
        return stats.gaussian_kde(own, own.std() / own.std(ddof=1) * len(own) ** -0.2).logpdf(x)

    actual = NaiveBayes("kernel").fit({"x": x}, Y).predict_joint_log_proba({"x": x})
    assert_allclose(np.exp(actual), np.exp(by_class(density, x)), atol=1e-3)


@pytest.mark.parametrize("width", [3, 8])  # One table, and a table for each pattern of blanks.
def test_full_bayes_by_brute_force(width):
    X = np.where(rng.random((150, width)) < 0.1, np.nan, rng.integers(2, size=(150, width)))
    model = NaiveBayes("categorical", joint=[range(width)], alpha=0.3).fit(X, Y)
    for row, actual in zip(X[:20], model.predict_joint_log_proba(X[:20]), strict=True):
        known = ~np.isnan(row)
        same, whole = (X[:, known] == row[known]).all(axis=1), ~np.isnan(X[:, known]).any(axis=1)
        likelihood = (np.bincount(Y, same) + 0.3) / (np.bincount(Y, whole) + 0.3 * 2 ** known.sum())
        assert_allclose(actual, PRIORS + np.log(likelihood))


def test_numbers_in_a_group_are_binned():
    X = rng.normal(size=(600, 2))
    y = X[:, 0] * X[:, 1] > 0
    assert NaiveBayes(joint=[(0, 1)]).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.85


def test_drawn_rows_follow_the_model(kernel_mode):
    kernel_mode("compiled")
    families = {
        "wait": Exponential(),
        "visits": "poisson",
        "clicks": "kernel",
        "when": "date",
        "note": "ignore",
    }
    table = mixed(3000, blanks=0)
    model = NaiveBayes(families, joint=[("colour", "x")]).fit(table, "y")
    drawn = model.sample(6000, seed=1)
    assert drawn.equals(model.sample(6000, seed=1))
    assert model.sample(5, label="b")["y"].to_list() == ["b"] * 5
    means = pl.col("x", "wait", "visits", "clicks", "flag").mean(), (pl.col("colour") == "red").mean()
    seen, made = (
        rows.group_by("y").agg(*means, pl.col("when").dt.epoch("d").mean() / 100).sort("y")
        for rows in (table, drawn)
    )
    assert_allclose(made.drop("y"), seen.drop("y"), atol=0.15)
