"""Small tables whose answers can be worked by hand."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx  # noqa: PT013
from support import TAB, TAB_LABELS, TXT, TXT_LABELS, Exponential, chance, spies

from deciban import AutoBayes, DecibanError, DecibanWarning, NaiveBayes

GROUP = [("Golfer", "Fedora")]


def spy_model(**options):
    return NaiveBayes(alpha=0, **options).fit(spies(), "Spy", "Count")


def test_spy_naive():
    model, row = spy_model(), {"Golfer": "T", "Fedora": "F"}
    assert np.exp(model.predict_joint_log_proba([row])[0]) == approx([7 / 60, 3 / 25])
    assert chance(model, row, "T") == approx(36 / 71)


def test_spy_joint():
    model, row = spy_model(joint=GROUP), {"Golfer": "T", "Fedora": "F"}
    assert np.exp(model.predict_joint_log_proba([row])[0]) / [3 / 4, 1 / 4] == approx([1 / 5, 3 / 5])
    assert chance(model, row, "T") == approx(1 / 2)
    assert model.predict_proba([{"Golfer": "F", "Fedora": "F"}]).tolist() == [[1, 0]]


@pytest.mark.parametrize("joint", [(), GROUP])
def test_spy_with_fedora_missing_absent_or_new(joint):
    model = spy_model(joint=joint)
    assert chance(model, {"Golfer": "T", "Fedora": None}, "T") == approx(4 / 11)
    assert chance(model, {"Golfer": "T", "Fedora": "bowler"}, "T") == approx(4 / 11)
    with pytest.warns(DecibanWarning, match="lacks column 'Fedora'") as warnings:
        assert chance(model, {"Golfer": "T"}, "T") == approx(4 / 11)
    assert len(warnings) == 1


def test_spy_as_twenty_rows():
    rows = spies()[np.repeat(np.arange(8), spies()["Count"])].drop("Count")
    assert len(rows) == 20
    assert NaiveBayes(alpha=0).fit(rows, "Spy").predict_proba(rows) == approx(spy_model().predict_proba(rows))


def test_partly_blank_row_counts_for_the_rest_of_its_group():
    rows = {"a": ["x", "x", "y", "x", "y"], "b": ["p", None, "q", "q", None]}
    joint, single = (NaiveBayes(joint=groups).fit(rows, TAB_LABELS) for groups in ([("a", "b")], ()))
    assert chance(joint, {"a": "x", "b": None}, "A") == approx(chance(single, {"a": "x", "b": None}, "A"))


def test_row_that_every_class_rules_out_gets_the_priors():
    model = NaiveBayes(alpha=0).fit({"a": ["x", "x", "y"], "b": ["p", "p", "q"]}, list("AAB"))
    assert model.predict_proba([{"a": "x", "b": "q"}])[0] == approx([2 / 3, 1 / 3])
    assert np.exp(model.predict_log_proba([{"a": "x", "b": "q"}])[0]) == approx([2 / 3, 1 / 3])


def test_three_thousand_columns():
    model = NaiveBayes().fit(np.repeat(np.array(TAB["size"])[:, None], 3000, axis=1), TAB_LABELS)
    assert model.predict_proba(np.full((1, 3000), 2))[0] == approx([1, 0])


@pytest.mark.parametrize(
    ("colour", "expected"), [("blue", 0.3583), ("green", 0.5114), (None, 0.5114), (" BLUE", 0.3583)]
)
def test_mixed_table(colour, expected):
    assert chance(NaiveBayes().fit(TAB, TAB_LABELS), {"size": 3.5, "colour": colour}, "A") == approx(
        expected, abs=1e-4
    )


def test_blank_flag_is_left_out():
    model = NaiveBayes("bernoulli").fit({"flag": [1, None, 1, 0, 0]}, TAB_LABELS)
    assert model.predict_proba({"flag": [1, None]})[:, 0] == approx([9 / 11, 0.6])


def test_one_columns_scale_never_touches_another():
    X = {"x": [0.10, 0.11, 0.12, 0.20, 0.21, 0.22], "noise": [0, 1e6, 2e6] * 2}
    assert chance(NaiveBayes().fit(X, list("AAABBB")), {"x": 0.11, "noise": 1e6}, "A") > 0.99


@pytest.mark.parametrize("family", ["gaussian", "kernel"])
def test_class_with_no_spread(family):
    model = NaiveBayes(family).fit({"x": [1, 1, 1, 2, 3, 4]}, list("AAABBB"))
    assert model.predict({"x": [1, 1.001, 3]}).tolist() == ["A", "A", "B"]


@pytest.mark.parametrize("family", ["gaussian", "categorical", "kernel"])
@pytest.mark.parametrize("value", [7, None])
def test_constant_or_blank_column_has_no_effect(family, value):
    model = NaiveBayes({"dull": family}).fit(TAB | {"dull": [value] * 5}, TAB_LABELS)
    for asked in (7, 8):
        assert chance(model, {"size": 3.5, "colour": "blue", "dull": asked}, "A") == approx(0.3583, abs=1e-4)
    assert model.importances()["term"][-1] == "dull"


@pytest.mark.parametrize("estimator", [NaiveBayes, AutoBayes])
def test_dates_in_any_form(estimator):
    days = [dt.date(2024, 1, 1) + dt.timedelta(day) for day in range(0, 400, 3)]
    y = [day.weekday() >= 5 for day in days]
    forms = [
        pd.DataFrame({"day": np.array(days, "datetime64[ns]")}),
        pd.DataFrame({"day": days}),
        pd.DataFrame({"day": pd.to_datetime(days).tz_localize("Asia/Tokyo")}),
        pa.table({"day": days}),
        pl.DataFrame({"day": [day.isoformat() for day in days]}),
        [{"day": f"{day}T00:00:00+02:00"} for day in days],
    ]
    expected = estimator().fit(forms[0], y).predict_proba(forms[0])
    assert (expected.argmax(axis=1) == y).all()
    for form in forms[1:]:
        assert estimator().fit(form, y).predict_proba(form) == approx(expected)


@pytest.mark.parametrize(
    "family",
    ["categorical", "bernoulli", "gaussian", "kernel", "poisson", "multinomial", "complement", Exponential()],
)
def test_priors_take_effect(family):
    X = np.array([[1, 2], [2, 1], [3, 3], [4, 1], [6, 2]])
    even, tilted = (
        NaiveBayes(family, priors=p).fit(X, TAB_LABELS) for p in ("uniform", {"A": 0.2, "B": 0.8})
    )
    odds = [np.diff(model.predict_log_proba(X)) for model in (even, tilted)]
    assert odds[1] - odds[0] == approx(np.log(4))
    assert even.predict_proba(X, priors={"A": 1, "B": 4}) == approx(tilted.predict_proba(X))


def test_one_row_a_call():
    model = NaiveBayes().partial_fit([{"x": 1}], ["A"]).partial_fit([{"x": 5}], ["B"])
    assert model.predict([{"x": 5}]).tolist() == ["B"]


def test_forget_and_learn_under_another_label():
    moved = (
        NaiveBayes().fit(TXT, TXT_LABELS).partial_fit(["free cash"], ["ham"]).forget(["free cash"], ["ham"])
    )
    direct = NaiveBayes().fit([*TXT, "free cash"], [*TXT_LABELS, "spam"])
    assert moved.partial_fit(["free cash"], ["spam"]).predict_proba(TXT) == approx(direct.predict_proba(TXT))


@pytest.mark.parametrize("outlier", [1e7 + 0.1, 1e9, 1e15, -1e25, 1e100])
def test_forgetting_a_huge_outlier(outlier):
    values, y = [0.1, 0.2, 0.4, 1.0, 1.0, 1.0], list("AAABBB")
    model = NaiveBayes().fit({"x": [*values, outlier, outlier]}, [*y, "A", "B"])
    model.forget({"x": [outlier]}, ["A"]).forget({"x": [outlier]}, ["B"])
    expected = NaiveBayes().fit({"x": values}, y).predict_joint_log_proba({"x": values})
    assert model.predict_joint_log_proba({"x": values}) == approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("row", "label", "message"),
    [
        ({"size": 4, "colour": "red"}, "B", "'red' of 'colour'.*wasn't learned as 'B'"),
        ({"size": 100, "colour": "red"}, "A", "values of 'size'"),
        ({"size": 1, "colour": "red"}, "C", "no rows labelled 'C'"),
    ],
)
def test_forgetting_what_was_never_learned(row, label, message):
    model = NaiveBayes().fit(TAB, TAB_LABELS)
    before = model.predict_proba(TAB)
    with pytest.raises(DecibanError, match=message):
        model.forget([row], [label])
    assert (model.predict_proba(TAB) == before).all()


def test_relabel():
    X, y = {"size": [1, 2, 3, 4, 6, 8, 9], "colour": list("rrbbbgg")}, list("AAABBCC")
    fitted = lambda X, y: NaiveBayes().fit(X, y)  # noqa: E731
    renamed = fitted(X, y).relabel({"A": "Z"})
    assert renamed.classes_.tolist() == ["B", "C", "Z"]
    assert renamed.predict_proba(X) == approx(fitted(X, y).predict_proba(X)[:, [1, 2, 0]])
    assert fitted(X, y).relabel({"C": "B"}).predict_proba(X) == approx(
        fitted(X, list("AAABBBB")).predict_proba(X)
    )
    without = fitted({name: values[:5] for name, values in X.items()}, y[:5])
    assert fitted(X, y).relabel({"C": None}).predict_proba(X) == approx(without.predict_proba(X))


@pytest.mark.parametrize("estimator", [NaiveBayes, AutoBayes])
def test_unsure(estimator):
    assert estimator().fit(TXT, TXT_LABELS).decide(["zzqx", "", "cash prize"]).tolist() == [
        None,
        None,
        "spam",
    ]
    model = estimator().fit(["megamart"] * 10 + ["citygas"] * 5, ["food"] * 5 + ["home"] * 5 + ["fuel"] * 5)
    assert model.decide(["megamart", "citygas"], min_probability=0.7).tolist() == [None, "fuel"]
    choices, probabilities = model.decisions(["citygas"], allowed=["food", "home"])
    assert model.classes_[choices[0]] != "fuel"
    assert probabilities[0] == approx([0.5, 0, 0.5], abs=0.01)


def test_costs():
    model, row = NaiveBayes().fit(TAB, TAB_LABELS), [{"size": 3.5, "colour": "blue"}]  # P(A) = 0.358
    assert model.decide(row, costs={("A", "B"): 1.7})[0] == "B"
    for costs in ({("A", "B"): 1.9}, {"A": 1.9}, {"A": {"B": 1.9}}, [[0, 1.9], [1, 0]]):
        assert model.decide(row, costs=costs)[0] == "A"
    assert [model.decide(row, costs={None: cost})[0] for cost in (0.35, 0.37)] == [None, "B"]


@pytest.mark.parametrize("n_rows", [128, 400])
def test_constant_columns_have_no_effect_under_weights_that_sum_to_one(n_rows):
    rng, y = np.random.default_rng(0), np.arange(n_rows) % 2
    X = np.column_stack([rng.normal(2.0 * y), np.tile(rng.normal(0, 100, 100), (n_rows, 1))])
    weights = np.where(y, 1.0, 0.7) / (0.85 * n_rows)
    alone = NaiveBayes().fit(X[:, :1], y, weights).predict_proba(X[:, :1])
    assert np.allclose(NaiveBayes().fit(X, y, weights).predict_proba(X), alone)
