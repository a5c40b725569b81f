"""Tables as they come: with row numbers, copies under new ids, and survey weights."""

import numpy as np
import polars as pl
import pytest
from support import log_loss

from deciban import AutoBayes


def noisy(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    return pl.DataFrame(X).with_columns(y=rng.logistic(size=n) < X[:, :2].sum(axis=1))


IDS = {
    "consecutive": lambda rng, n: np.arange(n) + 5000,
    "gappy": lambda rng, n: np.cumsum(rng.integers(1, 20, n)),
    "in tens": lambda rng, n: np.arange(n) * 10.0,
    "shuffled": lambda rng, n: rng.permutation(n),
    "random": lambda rng, n: rng.integers(10**7, 10**8, n),
}


@pytest.mark.parametrize("kind", IDS)
def test_an_id_is_left_out_though_the_table_is_sorted_by_class(kind):
    table = noisy(400).sort("y").with_columns(n=IDS[kind](np.random.default_rng(0), 400))
    model = AutoBayes(joint=()).fit(table, "y")
    assert model.summary()["n"].note.startswith(("left out: a row number", "left out: an id"))
    expected = AutoBayes(joint=()).fit(table.drop("n"), "y").predict_proba(table)
    assert model.predict_proba(table) == pytest.approx(expected)


@pytest.mark.parametrize("kind", IDS)
def test_copies_under_numeric_ids_count_once(kind):
    table, test = noisy(300), noisy(2000, 1).with_columns(n=7)
    copies = table[np.repeat(np.arange(300), 3)].with_columns(n=IDS[kind](np.random.default_rng(0), 900))
    once, thrice = (log_loss(AutoBayes().fit(rows, "y"), test, test["y"]) for rows in (table, copies))
    assert thrice < 1.03 * once


def test_copies_under_ids_stay_in_one_fold():
    table = noisy(200)
    copies = pl.concat([table] * 4).with_row_index("n")
    once, copied = (AutoBayes(joint=()).cross_validate(rows, "y").log_loss for rows in (table, copies))
    assert copied == pytest.approx(once, rel=0.05)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", np.arange(1850, 2020)),
        ("day", np.arange(1, 366)),
        ("x", np.arange(20, 70)),
        ("x", np.random.default_rng(0).choice(np.arange(100_000, 900_000), 300, replace=False)),
        ("x", np.unique(np.random.default_rng(0).lognormal(9, 1, 300).round())),
    ],
    ids=["years", "days", "ages", "prices", "counts"],
)
def test_a_measurement_whose_values_differ_stays(name, values):
    rng = np.random.default_rng(0)
    y = (values > np.median(values)) ^ (rng.random(len(values)) < 0.1)
    assert AutoBayes(joint=()).fit({name: values, "z": rng.normal(size=len(y))}, y).summary()[name].used


def test_the_users_family_wins():
    table = noisy(200).sort("y").with_row_index("id")
    assert AutoBayes(families={"id": "kernel"}, joint=()).fit(table, "y").summary()["id"].used


def answers(n, n_columns, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(3, size=(n, n_columns))
    return X.astype(str), rng.logistic(size=n) < X[:, :3].sum(axis=1) - 3


@pytest.mark.parametrize("n_columns", [5, 12])
@pytest.mark.parametrize("scale", [1, 1 / 7, 1e-5])
def test_survey_weights_on_answers_that_may_agree(n_columns, scale):
    (X, y), test = answers(800, n_columns, 0), answers(3000, n_columns, 1)
    weights = np.random.default_rng(0).integers(500, 3000, 800) * scale
    assert log_loss(AutoBayes().fit(X, y, weights), *test) < 1.05 * log_loss(AutoBayes().fit(X, y), *test)


def test_survey_weights_in_small_batches_and_in_folds():
    (X, y), test = answers(600, 5, 0), answers(3000, 5, 1)
    weights = np.random.default_rng(0).integers(500, 3000, 600)
    model = AutoBayes(joint=()).fit(X[:200], y[:200], weights[:200])
    for rows in np.arange(200, 600).reshape(-1, 25):
        model.partial_fit(X[rows], y[rows], sample_weight=weights[rows])
    expected = log_loss(AutoBayes(joint=()).fit(X, y), *test)
    assert log_loss(model, *test) < 1.05 * expected
    assert AutoBayes().cross_validate(X, y, weights).log_loss == pytest.approx(expected, rel=0.08)


def test_large_tallies_are_still_rows():
    (X, y), test = answers(100_000, 4, 0), answers(3000, 4, 1)
    tallies = pl.DataFrame(X).with_columns(y=y).group_by(pl.all()).len()
    model = AutoBayes(joint=()).fit(tallies, "y", "len")
    assert model.predict_proba(test[0]) == pytest.approx(
        AutoBayes(joint=()).fit(X, y).predict_proba(test[0]), abs=0.01
    )


def test_survey_weights_on_part_of_a_grid():
    rng = np.random.default_rng(0)
    X = rng.permutation(np.indices([3] * 6).reshape(6, -1).T)
    y, weights = X.sum(axis=1) > 6, rng.integers(500, 3000, 550)
    assert log_loss(AutoBayes().fit(X[:550], y[:550], weights), X[550:], y[550:]) < 0.15
