"""A column that begins with only "none" or "-" ends with the counts that one fit gives it."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from deciban import AutoBayes, NaiveBayes, load

LATER = {
    "category": ["brown", "none", "black", "brown"],
    "number": ["1.5", "none", "2.5", "4"],
    "date": ["2024-01-31", "none", "2024-02-03", "2024-05-06"],
    "text": ["it had brown spots", "none", "the stem was black", "spots on the stem"],
}


def tables(kind):
    early = pl.DataFrame(
        {"a": ["none", "none", "-", "?", "none"], "b": [1, 2, 2, 3, 5], "y": ["x", "x", "z", "x", "z"]}
    )
    return early, pl.DataFrame({"a": LATER[kind], "b": [3, 4, 6, 7], "y": ["w", "w", "x", "x"]})


def counts_of(estimator):
    model = estimator.model_
    own = {key: term for key, term in model.terms.items() if term.is_solo and "a" in term.columns[0]}
    return {key: model.tallies[key].state() for key in own}


def by_learning(estimator, early, later, path):
    estimator().partial_fit(early[:3], "y").partial_fit(early[3:], "y").save(path)
    return load(path).partial_fit(later, "y")


def as_a_stream(estimator, early, later, path):
    return estimator().fit(iter([early[:3], early[3:], later]), "y")


@pytest.mark.parametrize("estimator", [NaiveBayes, AutoBayes])
@pytest.mark.parametrize("route", [by_learning, as_a_stream])
@pytest.mark.parametrize("kind", LATER)
def test_the_counts_are_one_fits(estimator, route, kind, tmp_path):
    early, later = tables(kind)
    model = route(estimator, early, later, tmp_path / "model")
    assert model.model_.schema.columns["a"].kind == kind
    whole = estimator({"a": "text"} if kind == "text" else None).fit(both := pl.concat([early, later]), "y")
    if estimator is NaiveBayes:
        assert_allclose(model.predict_proba(both), whole.predict_proba(both))
    elif kind != "text":
        assert counts_of(whole)
        np.testing.assert_equal(counts_of(model), counts_of(whole))
    assert not model.forget(early, "y").forget(later, "y").class_count_.any()


@pytest.mark.parametrize("estimator", [NaiveBayes, AutoBayes])
def test_each_marker_is_counted_for_its_class(estimator):
    model = estimator().partial_fit({"a": ["none", "none"], "b": [1, 2]}, ["x", "x"])
    model.partial_fit({"a": ["brown", "none"], "b": [3, 4]}, ["y", "y"])
    tallies = model.model_.tallies
    cells = tallies["categorical",].columns["a"] if estimator is NaiveBayes else tallies["category", "a"]
    assert (list(cells.levels[0]), cells.dense(2).tolist()) == (["brown", "none"], [[0, 1], [2, 1]])


@pytest.mark.parametrize("kind", ["category", "number"])
def test_shards_merge_in_either_order(kind):
    parts = tables(kind)
    one, other = (NaiveBayes().fit(part, "y") for part in parts)
    expected = NaiveBayes().fit(both := pl.concat(parts), "y").predict_proba(both)
    for merged in (one.merge(other), other.merge(one)):
        assert_allclose(merged.predict_proba(both), expected)


@pytest.mark.parametrize("estimator", [NaiveBayes, AutoBayes])
def test_until_then_the_column_has_no_effect(estimator, tmp_path):
    early, later = tables("category")
    model = estimator().fit(early, "y")
    expected = estimator().fit(early.with_columns(a=None), "y").predict_proba(later)
    assert_allclose(model.predict_proba(later), expected)
    model.report(tmp_path / "report.html")
    assert "'none'" not in model.to_sql("t")
    assert not model.forget(early, "y").class_count_.any()


def test_a_joint_group_counts_them():
    early, later = tables("category")
    model = NaiveBayes(joint=[("a", "b")]).partial_fit(early, "y").partial_fit(later, "y")
    whole = NaiveBayes(joint=[("a", "b")]).fit(both := pl.concat([early, later]), "y")
    assert_allclose(model.predict_proba(both), whole.predict_proba(both))
