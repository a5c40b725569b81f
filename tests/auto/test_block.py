"""The Gaussian block, against SciPy's densities, scikit-learn's discriminants, and rows really taken out."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal, multivariate_t
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

import deciban
from deciban import AutoBayes, DecibanError, NaiveBayes
from deciban.columns.batch import Batch
from deciban.scorecard.gaussian_block import GaussianBlock, View, column_shares
from deciban.terms.base import Context, Rows
from deciban.tuning.blocks import chosen_blocks

ORACLES = {"lda": lambda: LinearDiscriminantAnalysis(solver="lsqr"), "qda": QuadraticDiscriminantAnalysis}


def sized(n_rows, seed, n_classes=3, width=5, blank=0.0):
    """Measurements that mostly follow overall size. The classes differ in shape."""
    rng, shapes = np.random.default_rng(seed), np.random.default_rng(99).normal(0, 0.15, (n_classes, width))
    y = rng.integers(n_classes, size=n_rows)
    X = (
        rng.normal(10, 2, (n_rows, 1))
        + shapes[y]
        + rng.normal(0, 0.1, (n_rows, width)) * (1 + y[:, None] / 4)
    )
    return pd.DataFrame(np.where(rng.random(X.shape) < blank, np.nan, X)).add_prefix("x"), y


def loss(model, X, y):
    return -np.log(model.predict_proba(X)[np.arange(len(y)), y]).mean()


def as_rows(X, y, counts):
    return Rows(Batch(tuple(X), {}, len(X), True, X.to_numpy()), y.astype(np.int32), counts, 3)


@pytest.mark.parametrize("degrees", [np.inf, 5.0])
@pytest.mark.parametrize("n_covariances", [1, 3])
def test_each_row_gets_the_density_of_the_columns_that_it_has(degrees, n_covariances):
    rng = np.random.default_rng(0)
    means, roots = rng.normal(size=(3, 4)), rng.normal(size=(n_covariances, 4, 6))
    covariances = roots @ roots.swapaxes(1, 2)
    values = np.where(rng.random((4, 40)) < 0.35, np.nan, rng.normal(size=(4, 40)))
    found = GaussianBlock("", tuple("abcd"), means, [View(1.0, covariances, degrees)]).nats_of(values)
    for row, nats in zip(values.T, found.T, strict=True):
        if not (known := np.isfinite(row)).any():
            assert not nats.any()
            continue
        own = [(means[k, known], covariances[k % n_covariances][np.ix_(known, known)]) for k in range(3)]
        densities = [
            multivariate_t(*each, degrees) if degrees < 9 else multivariate_normal(*each) for each in own
        ]
        gaps = nats - [density.logpdf(row[known]) for density in densities]
        assert_allclose(gaps, gaps[0] if degrees < 9 else 0, atol=1e-10)


def test_copies_of_a_column_share_its_evidence_equally():
    shares = column_shares(
        lambda values: np.nan_to_num(np.fmax(values[0], values[2])), np.array([[4.0], [1], [4]])
    )
    assert_allclose(shares.ravel(), [2, 0, 2])


@pytest.mark.parametrize("family", ORACLES)
def test_the_textbook_families_are_discriminant_analysis(family):
    (X, y), (asked, _) = sized(200, 0), sized(30, 1)
    model = NaiveBayes(families=family).fit(X, y)
    for known in (list(X), ["x0", "x3"]):
        expected = ORACLES[family]().fit(X[known], y).predict_proba(asked[known])
        assert_allclose(model.predict_proba(asked[known].reindex(columns=X.columns)), expected, atol=1e-9)


def test_joint_groups_of_a_multivariate_family_are_independent_of_each_other():
    X, y = sized(200, 0)
    groups = [["x0", "x1"], ["x2", "x3"], ["x4"]]
    model = NaiveBayes(families="qda", joint=groups[:2]).fit(X, y)
    parts = [NaiveBayes(families="qda").fit(X[g], y).predict_joint_log_proba(X[g]) for g in groups]
    assert_allclose(model.predict_joint_log_proba(X), sum(parts) - 2 * np.log(np.bincount(y) / len(y)))
    with pytest.raises(DecibanError, match="'qda' for all or none"):
        NaiveBayes(families={"x0": "qda"}, joint=groups[:1]).fit(X, y)


def test_each_covariance_comes_from_the_rows_that_have_its_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        np.where(rng.random((300, 3)) < 0.2, np.nan, rng.normal(size=(300, 3)) + 1e9)
    ).add_prefix("x")
    y = rng.integers(2, size=300)
    (tally,) = NaiveBayes(families="qda").fit(X, y).model_.tallies.values()
    counts, means, scatter = tally.centred()
    assert_allclose(scatter[1] / (counts[1] - 1), (X[y == 1] - 1e9).cov(), rtol=1e-9)
    assert_allclose(means[1] - 1e9, (X[y == 1] - 1e9).mean(), atol=1e-6)


@pytest.mark.parametrize("family", ORACLES)
def test_batches_new_columns_and_a_forgotten_outlier_leave_the_same_model(family, tmp_path):
    X, y = sized(120, 0, blank=0.1)
    X.loc[:59, "x4"] = np.nan
    whole, outlier = NaiveBayes(families=family).fit(X, y), X[60:61] * 1e30
    parts = NaiveBayes(families=family).fit(X[:60].drop(columns="x4"), y[:60]).partial_fit(outlier, y[:1])
    parts.merge(NaiveBayes(families=family).fit(X[60:], y[60:])).forget(outlier, y[:1]).save(tmp_path / "m")
    assert_allclose(deciban.load(tmp_path / "m").predict_proba(X), whole.predict_proba(X), atol=1e-8)
    with pytest.raises(DecibanError, match="can't forget"):
        whole.forget(X[60:61] * 100, y[:1])


@pytest.mark.parametrize("family", ORACLES)
def test_columns_with_no_spread_do_no_harm(family):
    X, y = sized(150, 0)
    odd = X.assign(total=X.x0 + X.x1, constant=7.0)
    model = NaiveBayes(families=family).fit(odd, y)
    assert_allclose(
        model.predict_proba(odd), NaiveBayes(families=family).fit(X, y).predict_proba(X), atol=1e-6
    )
    assert NaiveBayes(families=family).fit(X[:4], list("abbc")).predict(X[:4]).tolist() == list("abbc")


def test_sampled_rows_keep_the_correlations():
    X, y = sized(300, 0)
    drawn = NaiveBayes(families="qda").fit(X, y).sample(20_000, label=1, seed=0).to_pandas()[X.columns]
    assert_allclose(drawn.corr(), X[y == 1].corr(), atol=3e-4)


def test_held_out_evidence_is_that_of_a_tally_without_the_row():
    X, y = sized(50, 0, blank=0.15)
    counts = np.random.default_rng(0).integers(1, 4, len(y)).astype(float)
    rows = as_rows(X, y, counts)
    (block,), context = chosen_blocks(list(X), rows), Context(np.bincount(y, counts))
    found = block.held_out(block.count(rows), context, rows, counts)
    for row in range(0, len(y), 5):
        others = np.arange(len(y)) != row
        tally, alone = (
            block.count(as_rows(X[others], y[others], counts[others])),
            as_rows(X[~others], y, None),
        )
        for view, weights in enumerate(np.eye(block.n_weights)):
            (factor,) = block.factors(tally, context._replace(weights=weights))
            assert_allclose(found[view, :, row], factor.nats(alone.batch)[0], atol=1e-5)


@pytest.mark.parametrize("blank", [0.0, 0.1])
def test_correlated_measurements_come_near_the_model_that_made_them(blank):
    (X, y), (asked, truth) = sized(400, 0, blank=blank), sized(3000, 1)
    best = loss(QuadraticDiscriminantAnalysis().fit(*sized(20_000, 2)), asked, truth)
    assert loss(AutoBayes().fit(X, y), asked, truth) < best + 0.1
    assert loss(AutoBayes(joint=()).fit(X, y), asked, truth) > best + 0.5


def test_a_block_forgets_exactly_and_is_explained_exactly(tmp_path):
    (X, y), (more, labels) = sized(200, 0, blank=0.05), sized(40, 1, blank=0.3)
    model = AutoBayes().fit(X, y)
    (key,) = (key for key in model.model_.terms if key[0] == "block")
    before = model.model_.tallies[key].centred()
    model.partial_fit(more, labels).save(tmp_path / "m")
    model = deciban.load(tmp_path / "m").forget(more, labels)
    for found, expected in zip(model.model_.tallies[key].centred(), before, strict=True):
        assert_allclose(found, expected, rtol=1e-9)
    totals = model.explain(more).to_pandas().pivot_table("decibans", "row", "label", "sum").to_numpy()
    odds = 10 ** (totals / 10)
    assert_allclose(odds / odds.sum(axis=1, keepdims=True), model.predict_proba(more), atol=1e-9)


def test_a_block_of_noise_is_dropped():
    kept = []
    for rng in map(np.random.default_rng, range(6)):
        y = rng.integers(2, size=300)
        X = pd.DataFrame(rng.normal(size=(300, 4))).add_prefix("x").assign(good=np.where(y, "a", "b"))
        model = AutoBayes().fit(X, np.where(rng.random(300) < 0.2, 1 - y, y))
        kept.append(any(key[0] == "block" for key in model.model_.terms))
    assert sum(kept) <= 1


@pytest.mark.parametrize(("width", "n_classes"), [(500, 2), (100, 300)])
def test_blocks_are_bounded_in_wide_tables_and_with_many_classes(width, n_classes):
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.normal(size=(600, width))).add_prefix("x"), np.arange(600) % n_classes
    blocks = chosen_blocks(list(X), as_rows(X, y, np.ones(600))._replace(n_classes=n_classes))
    assert 0 < sum(n_classes * len(block.columns) ** 2 for block in blocks) <= 600_000
    assert max(len(block.columns) for block in blocks) <= 32
