"""How far AutoBayes' answers about one row may trail a stream of rows that are asked and learned in turn."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import mixed

from deciban import AutoBayes

TABLE = mixed(300, blanks=0).select("x", "colour", "y")
ROWS, LABELS = TABLE.drop("y").to_dicts(), TABLE["y"].to_list()
PROBE = [{"x": 0.5, "colour": "red"}]


def streamed(stop):
    model = AutoBayes(joint=()).fit(ROWS[:100], LABELS[:100])
    for row, label in zip(ROWS[100:stop], LABELS[100:stop], strict=True):
        model.predict([row])
        model.partial_fit([row], [label])
    return model


def exact(model, X):
    return model.predict_proba(X * 2)[:1]


def test_an_answer_is_that_of_the_model_a_few_rows_ago():
    model, twin = streamed(100), streamed(100)
    past, lags = [exact(twin, PROBE)], []
    for row, label in zip(ROWS[100:200], LABELS[100:200], strict=True):
        past.append(exact(twin.partial_fit([row], [label]), PROBE))
        answer = model.partial_fit([row], [label]).predict_proba(PROBE)
        lags.append(next(lag for lag, each in enumerate(past[::-1]) if np.abs(each - answer).max() < 1e-9))
    assert not any(lags[:8])
    assert max(lags) > 8
    assert all(lag <= (101 + number - lag) / 8 for number, lag in enumerate(lags))
    assert_allclose(exact(model, PROBE), past[-1], atol=1e-9)


@pytest.fixture
def trailing():
    """A model whose answer about PROBE lacks some rows, and that answer."""
    model = streamed(130)
    model.predict(ROWS[:2])
    before = model.predict_proba(PROBE)
    assert_array_equal(model.partial_fit([{"x": 0.4, "colour": "red"}], ["c"]).predict_proba(PROBE), before)
    return model, before


def test_all_answers_about_one_row_agree(trailing):
    model, before = trailing
    assert model.classes_.tolist() == list("abc")
    decibans = (
        model.explain(PROBE)
        .select("label", "decibans")
        .group_by("label")
        .sum()
        .sort("label")["decibans"]
        .to_numpy()
    )
    assert_allclose(10 ** (decibans / 10) / (10 ** (decibans / 10)).sum(), before[0])
    assert_allclose(model.decisions(PROBE)[1], before)


@pytest.mark.parametrize(
    "event",
    [
        lambda model: model.partial_fit(PROBE, ["c"]),
        lambda model: model.partial_fit([ROWS[0]], ["c"], sample_weight=[50]),
        lambda model: model.partial_fit([ROWS[0]], ["new"]),
        lambda model: [model.predict(PROBE) for _ in range(16)],
        lambda model: model.class_count_,
    ],
    ids=["that row is taught", "a heavy row", "a new class", "questions alone", "any other read"],
)
def test_what_ends_the_lag(trailing, event):
    model, _ = trailing
    event(model)
    answer = model.predict_proba(PROBE)
    assert_allclose(answer, exact(copy.copy(model), PROBE), atol=1e-9)
