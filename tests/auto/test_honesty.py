"""AutoBayes on made-up tables whose true probabilities are known."""

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from support import TXT, TXT_LABELS, chance, log_loss, mixed, spies

from deciban import AutoBayes, NaiveBayes


@pytest.fixture(params=[0, 1])
def rng(request):
    return np.random.default_rng(request.param)


def test_copied_flag_counts_once(rng):
    y = rng.random(3000) < 0.5
    flag = y == (rng.random(3000) < 0.8)
    model = AutoBayes().fit({f"copy {n}": flag for n in range(10)}, y)
    assert chance(model, {f"copy {n}": True for n in range(10)}, True) == pytest.approx(0.8, abs=0.03)


def test_noise_stays_near_the_prior(rng):
    table = pl.DataFrame(rng.normal(size=(4000, 100))).hstack(
        pl.DataFrame(
            {f"c{n}": rng.choice(list("abcde"), 4000) for n in range(100)} | {"id": rng.permutation(4000)}
        )
    )
    y = rng.random(4000) < 0.3
    chances = AutoBayes().fit(table[:3000], y[:3000]).predict_proba(table[3000:])[:, 1]
    assert np.abs(chances - 0.3).mean() < 0.04


@pytest.mark.parametrize("kind", ["flags", "numbers", "categories"])
def test_exclusive_or_among_noise(rng, kind):
    values = rng.normal(size=(4000, 22))
    y = (values[:, 7] > 0) != (values[:, 15] > 0)
    X = {"flags": values > 0, "numbers": values, "categories": np.where(values > 0, "up", "down")}[kind]
    assert AutoBayes().fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.98


@pytest.mark.parametrize("with_id", [True, False])
def test_copies_of_rows_teach_no_more_than_one(rng, with_id):
    train, test = mixed(800, rng.integers(99)), mixed(2000, 100)
    if with_id:
        train, test = (
            t.with_columns(id=pl.format("k{}", pl.int_range(len(t)) + start))
            for t, start in ((train, 0), (test, 999))
        )
    once, five_times = (
        log_loss(AutoBayes().fit(pl.concat([train] * n), "y"), test, test["y"]) for n in (1, 5)
    )
    assert five_times < 1.1 * once


def test_honest_repeats_are_evidence(rng):
    shops = rng.integers(200, size=1000)
    table = {"shop": [f"s{shop}" for shop in shops], "card": rng.random(1000) < 0.5}
    assert log_loss(AutoBayes().fit(table, shops % 7), table, shops % 7) < 0.15


def calibration_error(model, X, y):
    probabilities = model.predict_proba(X)
    sure, right = probabilities.max(axis=1), model.classes_[probabilities.argmax(axis=1)] == np.asarray(y)
    return np.abs(np.bincount((sure * 9.999).astype(int), sure - right)).sum() / len(sure)


def dependent(rng, n):
    X = rng.normal(size=(n, 3)) @ rng.normal(size=(3, 8)) + rng.normal(size=(n, 8)) / 2
    return X, rng.logistic(size=n) < X[:, 0] * X[:, 1] + X[:, 2]


def test_hidden_cells_stay_harmless(rng):
    X, y = dependent(rng, 10_000)
    model = AutoBayes().fit(X[:6000], y[:6000])
    assert log_loss(model, X[6000:], y[6000:]) < log_loss(
        AutoBayes(joint=()).fit(X[:6000], y[:6000]), X[6000:], y[6000:]
    )
    assert calibration_error(model, np.where(rng.random((4000, 8)) < 0.3, np.nan, X[6000:]), y[6000:]) < 0.05
    assert model.predict_proba(np.full((1, 8), np.nan))[0, 1] == pytest.approx(y[:6000].mean())


@pytest.mark.filterwarnings("ignore:the table lacks")
def test_a_blank_is_evidence_only_where_it_shows_itself(rng):
    y = rng.random(3000) < 0.5
    telling = np.where(rng.random(3000) < np.where(y, 0.6, 0.1), np.nan, rng.normal(size=3000))
    model = AutoBayes().fit(
        {"telling": telling, "other": np.where(rng.random(3000) < 0.3, np.nan, rng.normal(y))}, y
    )
    assert chance(model, {"telling": None, "other": None}, True) == pytest.approx(6 / 7, abs=0.04)
    assert chance(model, {"other": None}, True) == pytest.approx(0.5, abs=0.05)


def test_whole_numbers_that_are_codes(rng):
    codes, risks = rng.choice(10**6, 700, replace=False), rng.beta(0.5, 0.5, 700)
    picks = rng.integers(700, size=9000)
    y = rng.random(9000) < risks[picks]
    losses = [
        log_loss(AutoBayes().fit({"c": c[:6000]}, y[:6000]), {"c": c[6000:]}, y[6000:])
        for c in (codes[picks], codes[picks].astype(str))
    ]
    assert losses[0] < 1.02 * losses[1] < 0.5


def test_heavy_imbalance(rng):
    y = rng.random(40_000) < 0.002
    X = rng.normal(size=(40_000, 5)) + np.outer(y, [3, 2, 0, 0, 0])
    model = AutoBayes().fit(X[:20_000], y[:20_000])
    assert (
        log_loss(model, X[20_000:], y[20_000:])
        < 1.5 * log_loss(NaiveBayes().fit(X[:20_000], y[:20_000]), X[20_000:], y[20_000:]) + 0.001
    )
    assert model.predict_proba(X[20_000:])[:, 1].sum() == pytest.approx(y[:20_000].sum(), rel=0.4)


def test_tiny_tables():
    model = AutoBayes().fit(spies(), "Spy", "Count")
    golfer, other = (chance(model, {"Golfer": value, "Fedora": "T"}, "T") for value in "TF")
    assert 0.05 < other < golfer < 0.5
    lonely = AutoBayes().fit({"x": [1, 2, 3, 2, 11, 12, 13, 12, 30]}, list("aaaabbbbc"))
    assert lonely.predict({"x": [2, 12]}).tolist() == ["a", "b"]
    assert chance(lonely, {"x": 30}, "c") > 2 * chance(lonely, {"x": 2}, "c") > 0
    assert AutoBayes().fit({"x": [1, 5]}, ["A", "B"]).predict({"x": [1, 5]}).tolist() == ["A", "B"]
    assert AutoBayes().fit(TXT, TXT_LABELS).predict(["cash", "lunch"]).tolist() == ["spam", "ham"]
    assert AutoBayes().fit({"x": [1, 2]}, ["A", "A"]).predict_proba({"x": [1]}).tolist() == [[1]]


def logistic(rng, n, shift=0.0):
    X = rng.normal(size=(n, 8))
    return X, rng.logistic(size=n) < X[:, :3].sum(axis=1) * 0.7 + shift


@pytest.mark.parametrize(
    "weigh",
    [
        lambda rng, y: rng.integers(500, 3000, len(y)),
        lambda rng, y: np.where(y, 20, 19),
        lambda rng, y: rng.poisson(20, len(y)),
        lambda rng, y: rng.lognormal(0, 1, len(y)) / 1000,
    ],
)
def test_weights_on_unique_rows_are_not_observations(rng, weigh):
    X, y = logistic(rng, 1500)
    test = logistic(rng, 3000)
    assert log_loss(AutoBayes().fit(X, y, weigh(rng, y)), *test) < 1.07 * log_loss(
        AutoBayes().fit(X, y), *test
    )


def test_balancing_weights_act_as_even_priors(rng):
    (X, y), (asked, truth) = logistic(rng, 2000, -3.3), logistic(rng, 20_000, -3.3)
    even = np.append(np.flatnonzero(truth), np.flatnonzero(~truth)[: truth.sum()])
    expected = log_loss(AutoBayes(priors="uniform").fit(X, y), asked[even], truth[even])
    assert (
        log_loss(AutoBayes().fit(X, y, np.where(y, 1 / y.mean(), 1)), asked[even], truth[even])
        < 1.1 * expected
    )


def test_copies_under_new_ids(rng):
    def with_ids(X):
        return pl.DataFrame(X).with_columns(id=pl.format("k{}", pl.int_range(len(X))))

    (X, y), (asked, truth) = logistic(rng, 800), logistic(rng, 3000)
    copied = AutoBayes().fit(with_ids(np.tile(X, (5, 1))), np.tile(y, 5))
    assert log_loss(copied, with_ids(asked), truth) < 1.05 * log_loss(AutoBayes().fit(X, y), asked, truth)


def test_learning_one_class_after_another(rng):
    (X, y), test = logistic(rng, 2000), logistic(rng, 3000)
    model = AutoBayes().fit(X[:300], y[:300])
    before = log_loss(model, *test)
    for label in (False, True):
        model.partial_fit(X[300:][y[300:] == label], y[300:][y[300:] == label])
    assert log_loss(model, *test) < 1.02 * before
    from_nothing = AutoBayes().partial_fit(X[y], y[y]).partial_fit(X[~y], y[~y])
    assert log_loss(from_nothing, *test) < 0.68


@pytest.mark.parametrize("weight", [None, 0.5])
def test_few_different_rows_still_show_an_interaction(rng, weight):
    X = rng.integers(2, size=(4000, 2))
    y = (X[:, 0] != X[:, 1]) == (rng.random(4000) < 0.9)
    chances = AutoBayes().fit(X, y, weight).predict_proba([[0, 1], [1, 1]])[:, 1]
    assert chances == pytest.approx([0.9, 0.1], abs=0.03)


def test_sparse_measurements_are_not_words(rng):
    X, y = logistic(rng, 600)
    expected = AutoBayes().fit(X + 10, y).predict_proba(X + 10)
    assert AutoBayes().fit(csr_array(X + 10), y).predict_proba(X + 10) == pytest.approx(expected, abs=0.1)


def test_one_much_repeated_row(rng):
    (X, y), test = logistic(rng, 1500), logistic(rng, 3000)
    model = AutoBayes(priors="uniform").fit(X, y, [300, *[1] * 1499])
    assert log_loss(model, *test) < 1.1 * log_loss(AutoBayes().fit(X, y), *test)


def test_tallies_with_equal_counts():
    table, y = {"shop": [f"s{n}" for n in range(300)]}, np.arange(300) % 3
    assert log_loss(AutoBayes().fit(table, y, 40), table, y) < 0.05


def test_small_batches_sorted_by_label(rng):
    (X, y), test = logistic(rng, 600), logistic(rng, 3000)
    model, order = AutoBayes().fit(X[:200], y[:200]), 200 + np.argsort(y[200:])
    before = log_loss(model, *test)
    for rows in order.reshape(-1, 4):
        model.partial_fit(X[rows], y[rows])
    assert log_loss(model, *test) < 1.08 * before
