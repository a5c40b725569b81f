"""Telling rows that are like no class."""

import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from commands import run
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score
from support import Exponential

from deciban import AutoBayes, DecibanError, DecibanWarning, NaiveBayes, load
from deciban.estimators.predicting import batch_for
from deciban.model.familiarity.likeness import Counted
from deciban.model.familiarity.rows import familiarity

CENTRES = 2.5 * np.random.default_rng(0).normal(size=(4, 8))


def rows(n, seed, classes=(0, 1, 2)):
    """Class 3 is never learned."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(classes, n)
    vectors, words = CENTRES[labels] + rng.normal(size=(n, 8)), rng.geometric(0.1, (n, 8))
    words += 1000 * (labels[:, None] + 1) * (rng.random((n, 8)) < 0.5)
    return pd.DataFrame(
        {
            **{f"x{i}": np.exp(vectors[:, i] / 2) if i % 2 else vectors[:, i] for i in range(6)},
            "shop": [f"shop {chr(97 + each)}" for each in 4 * labels + rng.integers(5, size=n)],
            "note": [" ".join(f"w{word * 7919 % 9973}" for word in row) for row in words],
            "vector": list(vectors),
            "y": labels,
        }
    )


KINDS = {"numbers": [f"x{i}" for i in range(6)], "category": ["shop"], "text": ["note"], "vector": ["vector"]}
USUAL, STRANGE = rows(1500, 1), rows(200, 2, [3])


@pytest.mark.parametrize("estimator", [AutoBayes, NaiveBayes])
@pytest.mark.parametrize("columns", KINDS.values(), ids=KINDS)
def test_strangers_rank_below(estimator, columns):
    model = estimator().fit(rows(300, 0)[[*columns, "y"]], "y")
    usual, strange = model.familiarity(USUAL), model.familiarity(STRANGE)
    assert roc_auc_score([1] * len(usual) + [0] * len(strange), [*usual, *strange]) > 0.9
    assert abs(np.median(usual)) < 1
    assert_allclose(model.familiarity(USUAL[:1]), usual[:1])
    assert_allclose(model.familiarity(iter([USUAL[:9], USUAL[9:]])), usual)


@pytest.mark.parametrize("family", ["gaussian", "kernel", "poisson", "lda", Exponential()])
def test_a_far_value_is_stranger_the_further_it_is(family):
    model = NaiveBayes(family).fit({"x": [1, 2, 3, 2, 21, 22, 23, 22]}, list("aaaabbbb"))
    found = model.familiarity({"x": [22, 12, 1e3, 1e9, None]})
    assert (np.diff(found) < 0).all()


@pytest.mark.parametrize("columns", [KINDS["category"], KINDS["text"], KINDS["vector"]])
def test_a_held_out_row_is_as_one_never_learned(columns):
    table = rows(400, 0)[[*columns, "y"]]
    model, first = AutoBayes().fit(table, "y"), table[:5]
    counted = Counted(first["y"].to_numpy(), np.ones(5))
    found = familiarity(model.model_, batch_for(model.model_, first), counted)
    for row in range(5):
        smaller = AutoBayes().fit(table.drop(row), "y")
        assert found[row] == pytest.approx(smaller.familiarity(table[row : row + 1])[0], abs=0.06)


def unsure(model, table):
    return np.equal(model.predict(table), None).mean()


@pytest.mark.parametrize("columns", [KINDS["numbers"], KINDS["text"], KINDS["vector"], slice(None)])
def test_false_alarms_keep_to_their_rate_as_the_model_grows(columns, tmp_path):
    table = rows(1600, 0)
    features = table.drop(columns="y")[columns]
    model = AutoBayes(strangers=0.1).fit(features[:400], table["y"][:400])
    assert unsure(model, USUAL) == pytest.approx(0.1, abs=0.04)
    assert unsure(model, STRANGE) > 0.8
    model.partial_fit(features[400:], table["y"][400:]).save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert unsure(model, USUAL) == pytest.approx(0.1, abs=0.03)
    assert unsure(model.set_params(strangers=0.01), USUAL) == pytest.approx(0.01, abs=0.01)
    assert unsure(model.set_params(strangers=None), STRANGE) == 0


def test_a_rate_that_cannot_be_kept():
    table = rows(30, 0)
    with pytest.raises(DecibanError, match="between 0 and 1"):
        AutoBayes(strangers=5).fit(table, "y")
    with pytest.warns(DecibanWarning, match="needs 99 rows"):
        AutoBayes(strangers=0.01).fit(table, "y")
    for model in (AutoBayes().fit(table, "y"), AutoBayes(strangers=0.1).fit(table, "y")):
        with pytest.warns(
            DecibanWarning, match="has no effect yet: it needs 99 rows, learned with strangers"
        ):
            assert unsure(model.set_params(strangers=0.01), STRANGE) == 0


@pytest.mark.filterwarnings("ignore:strangers=0.1 has no effect yet")
def test_one_row_a_class_is_enough_to_predict():
    model = AutoBayes(strangers=0.1).fit({"x": [1.0, 5.0], "c": ["u", "v"]}, ["a", "b"])
    assert model.predict({"x": [1.0], "c": ["u"]}).tolist() == ["a"]


def test_one_class_tells_its_own_rows_from_strangers():
    model = AutoBayes(strangers=0.1).fit(rows(300, 0, [0]), "y")
    assert unsure(model, rows(500, 1, [0])) == pytest.approx(0.1, abs=0.05)
    assert unsure(model, STRANGE) > 0.95


@pytest.mark.parametrize("columns", [KINDS["numbers"], KINDS["text"], KINDS["vector"]])
def test_copies_of_a_few_rows_do_not_vouch_for_each_other(columns):
    table = pd.concat([rows(25, 0)[[*columns, "y"]]] * 7)
    assert unsure(AutoBayes(strangers=0.1).fit(table, "y"), USUAL) < 0.25


def test_ratings_that_repeat_are_honest_repeats():
    ratings = np.random.default_rng(0).integers(1, 4, 600) + 2 * (labels := np.arange(600) % 2)
    model = AutoBayes(strangers=0.05).fit({"rating": ratings}, labels)
    assert model.predict({"rating": [1, 5, 7]}).tolist() == [0, 1, None]


def test_a_usual_row_is_near_zero_however_few_are_learned():
    model = AutoBayes().fit(rows(18, 0)[[*KINDS["numbers"], "y"]], "y")
    assert abs(np.median(model.familiarity(USUAL))) < 1


def test_dask_and_sql():
    columns = [*KINDS["numbers"], "y"]
    model, asked = AutoBayes(strangers=0.1).fit(rows(100, 0)[columns], "y"), USUAL[:60][columns]
    assert model.predict(dd.from_pandas(asked, 2)).tolist() == model.predict(asked).tolist()
    with pytest.warns(DecibanWarning, match="SQL can't tell strangers"):
        model.to_sql("t")


def test_forgetting_much_is_warned_of():
    model = AutoBayes(strangers=0.1).fit(table := rows(90, 0), "y").forget(table[40:], "y")
    with pytest.warns(DecibanWarning, match="lost many rows"):
        model.predict(table)


def test_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in (("d.csv", rows(300, 0)), ("usual.csv", USUAL[:200]), ("strange.csv", STRANGE)):
        table.drop(columns="vector").to_csv(name, index=False)
    assert run("train d.csv -t y -q --strangers 0.05").code == 0
    ran = run("predict model.deciban strange.csv --familiarity")
    assert ran.column("prediction").count("") > 180
    assert np.median(np.array(ran.column("familiarity"), float)) < -3
    assert 70 < run("predict model.deciban usual.csv --strangers 0.5").column("prediction").count("") < 130
    assert run("predict model.deciban usual.csv --strangers 2").refused("between 0 and 1")


@pytest.mark.parametrize("family", ["gaussian", "kernel", "categorical"])
def test_memory_does_not_follow_the_square_of_the_classes(family):
    labels = np.arange(6000) % 2000
    x = np.random.default_rng(0).integers(20, size=6000) + labels % 5
    model = NaiveBayes({"x": family}).fit({"x": x}, labels)
    model.predict_proba({"x": [3]})
    tracemalloc.start()
    usual, strange = model.familiarity({"x": [10, 500]})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert usual > strange
    assert peak < 2000**2 * 8
