"""Predicting and learning one row at a time gives what whole tables give."""

import datetime as dt
import io
import pickle
import sys
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.naive_bayes import GaussianNB
from support import mixed

from deciban import AutoBayes, DecibanError, DecibanWarning, NaiveBayes, Text
from deciban.model.model import Model

FAMILIES = {"visits": "poisson", "clicks": "categorical", "note": "multinomial", "colour": "categorical"}


def awkward(n, seed=0):
    """Blanks, a column that is constant at first, huge numbers, and levels and a class that come late."""
    rng, table = np.random.default_rng(seed), mixed(n, seed)
    rows, labels = table.drop("y", "when").to_dicts(), table["y"].to_list()
    for number, row in enumerate(rows):
        row["late"] = 0.1 if number < n // 2 else float(rng.integers(2))
        row["stamp"] = 1.7e9 + 1e3 * rng.random()
        if number > 12 and rng.random() < 0.3:
            row["colour"] = str(rng.choice(["teal", "Teal", " red", "RED", "N/A", "7.0", "7", f"c{number}"]))
            row["note"] = f"word{number % 7} Cash cash word{number}"
    labels[n // 3] = labels[-5] = "ab"
    return rows, labels


@pytest.fixture
def countings(monkeypatch):
    """A list that grows whenever rows are counted the usual way."""
    calls, counted = [], Model.counted
    monkeypatch.setattr(Model, "counted", lambda *given: calls.append(1) or counted(*given))
    return calls


@pytest.mark.parametrize(
    ("mode", "settings"),
    [("compiled", {}), ("compiled", {"alpha": 0.0}), ("interpreted", {"alpha": 0.3, "priors": "uniform"})],
)
def test_each_answer_is_that_of_a_fit_on_the_rows_before(mode, settings, kernel_mode, countings):
    kernel_mode(mode)
    rows, labels = awkward(60)
    weights = np.random.default_rng(1).choice([1, 1, 0.25, 3], len(rows)).tolist()
    model, answers = NaiveBayes(FAMILIES, **settings).fit(rows[:12], labels[:12], weights[:12]), {}
    for n in range(12, len(rows)):
        answers[n] = model.predict_joint_log_proba([rows[n]]), model.predict_proba([rows[n]])
        assert model.predict([rows[n]]) == model.classes_[answers[n][1].argmax()]
        model.partial_fit([rows[n]], [labels[n]], sample_weight=[weights[n]])
    assert len(countings) <= 4
    for n in [*range(13, len(rows), 3), len(rows) - 1]:
        fitted = NaiveBayes(FAMILIES, **settings).fit(rows[:n], labels[:n], weights[:n])
        assert_allclose(answers[n][0], fitted.predict_joint_log_proba([rows[n]]), rtol=1e-12)
        assert_allclose(answers[n][1], fitted.predict_proba([rows[n]]), rtol=1e-9)


def test_a_stream_of_arrays_against_scikit_learn(monkeypatch):
    monkeypatch.setattr("deciban.estimators.waiting.MOST_WAITING", 16)
    rng = np.random.default_rng(0)
    y = np.arange(70) % 3
    X = rng.normal(y[:, None], 1, (70, 4))
    model, peer = NaiveBayes().fit(X[:9], y[:9]), GaussianNB(var_smoothing=0).fit(X[:9], y[:9])
    row = np.empty((1, 4))  # The caller may reuse it.
    for n in range(9, 70):
        row[:] = X[n]
        assert_allclose(model.predict_log_proba(row), peer.predict_log_proba(row), atol=1e-11)
        model.partial_fit(row, y[n : n + 1], classes=[0, 1, 2])
        peer.partial_fit(row, y[n : n + 1])


FORMS = {
    "bare dict": lambda row, label: (row, (label,)),
    "list": lambda row, label: ([list(row.values())], np.array([label])),
    "object array": lambda row, label: (np.array([list(row.values())], object), [np.str_(label)]),
    "pandas": lambda row, label: (pd.DataFrame([row]), pd.Series([label], name="label")),
    "Polars": lambda row, label: (pl.DataFrame([row]), pl.Series("y", [label])),
    "strings": lambda row, label: ([{k: "" if v is None else str(v) for k, v in row.items()}], [label]),
    "label inside": lambda row, label: ([row | {"y": label}], "y"),
    "label in a frame": lambda row, label: (pl.DataFrame([row | {"y": label}]), "y"),
    "unnamed frame": lambda row, label: (pd.DataFrame([list(row.values())]), [label]),
    "keys left out": lambda row, label: ([{k: v for k, v in row.items() if v is not None}], [label]),
    "NaN": lambda row, label: ([{k: np.nan if v is None else v for k, v in row.items()}], [label]),
}


@pytest.mark.filterwarnings("ignore:the table lacks")
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_row_waits_and_means_the_same(form, countings):
    table = mixed(50).drop("when").with_columns(pl.col("x", "wait").round(4))
    model = NaiveBayes(FAMILIES).fit(table[:20], "y")
    for row in table[20:].to_dicts():
        X, y = FORMS[form](row, row.pop("y"))
        model.partial_fit(X, y)
        latest = model.predict_proba(X)
    assert len(countings) == 1
    expected = NaiveBayes(FAMILIES).fit(table, "y").predict_proba(table)
    assert_allclose(latest, expected[-1:], rtol=1e-9)
    assert_allclose(model.predict_proba(table), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("change", "label", "weight", "message"),
    [
        ({"x": 1e200}, "a", None, "limit is 1e140"),
        ({"x": 1e200, "wait": -1e200}, "a", None, "limit is 1e140"),
        ({"visits": -1}, "a", None, "Negative"),
        ({}, 0.5, None, "continuous"),
        ({}, "a", [-1], "weights are counts"),
        ({}, "a", [np.nan], "weights are counts"),
        ({}, "a", [1, 1], "must be the same"),
    ],
)
def test_a_bad_row_fails_in_its_own_call_and_loses_nothing(change, label, weight, message):
    rows, labels = awkward(24)
    model = NaiveBayes(FAMILIES).fit(rows[:20], labels[:20])
    for row, good in zip(rows[20:], labels[20:], strict=True):
        model.partial_fit([row], [good]).predict([row])
        with pytest.raises(DecibanError, match=message):
            model.partial_fit([row | change], [label], sample_weight=weight)
    assert_allclose(model.predict_proba(rows), NaiveBayes(FAMILIES).fit(rows, labels).predict_proba(rows))


@pytest.mark.parametrize(
    ("row", "message"),
    [({"x": np.inf, "z": 1}, "infinity"), ({"x": "many", "z": 1}, "counted as missing"), ({"z": 1}, "lacks")],
)
def test_a_doubtful_row_warns_once_in_its_own_call(row, message):
    model = NaiveBayes().fit({"x": [1, 2, 5, 7], "z": [0, 1, 3, 2]}, list("aabb"))
    for call in (model.predict, lambda X: model.partial_fit(X, ["a"])):
        model.partial_fit([{"x": 3, "z": 2}], ["b"])
        with pytest.warns(DecibanWarning, match=message) as caught:
            call([row])
        assert len(caught) == 1
    with warnings.catch_warnings(action="error"):
        assert model.class_count_.tolist() == [3, 4]


def test_values_that_python_calls_equal_stay_apart():
    model = NaiveBayes("categorical").fit([{"v": "u"}, {"v": "w"}], [1, "true"])
    for value, label in [(1, 1), (True, True), (1.0, 1.0), (1, True), (np.float32(0.1), 1), (0.1, 1)]:
        model.partial_fit([{"v": value}], [label])
    assert model.class_count_.tolist() == [5, 3]
    assert {"1", "true", "0.1"} <= set(model.levels("v"))


def test_terms_that_take_a_new_scorecard_still_see_every_row():
    table = mixed(40)
    rows, labels = table.drop("y").to_dicts(), table["y"].to_list()
    assert isinstance(rows[0]["when"], dt.datetime)
    settings = {"families": {"x": "kernel", "note": "complement"}, "joint": [("flag", "colour")]}
    model = NaiveBayes(**settings).fit(rows[:30], labels[:30])
    for n in range(30, 40):
        answer = model.partial_fit([rows[n]], [labels[n]]).predict_proba([rows[0]])
    assert_allclose(answer, NaiveBayes(**settings).fit(rows, labels).predict_proba([rows[0]]))


def test_a_vocabulary_that_reaches_its_cap():
    model = NaiveBayes(Text("multinomial", max_vocabulary=10)).fit(["win cash", "team lunch"], ["s", "h"])
    for number in range(12):
        model.partial_fit([f"cash word{number}"], ["s"])
        alone = model.predict_proba(["cash word1 word2 team"])
    assert_allclose(alone[0], model.predict_proba(["cash word1 word2 team"] * 2)[0])


@pytest.mark.parametrize("kind", [NaiveBayes, AutoBayes])
@pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")
def test_a_row_alone_scores_as_it_does_in_a_table(kind):
    table = mixed(150).select("x", "wait", "visits", "colour", "flag", "y")
    model = kind({"x": "kernel", "visits": "categorical"}).fit(table, "y")
    cuts = next(axis.cuts for axis in model.model_.scorecard._sum.tables.axes if axis.column == "x")
    odd = [{"x": x} for x in (float(cuts[3]), np.inf, np.nan, 2, True, np.float32(0.1), -1e300)]
    odd += [{"colour": " RED"}, {"colour": "mauve"}, {"colour": ""}, {"visits": 2.0}, {"visits": "2"}]
    for row in table[:8].drop("y").to_dicts():
        for each in [row, row | odd.pop(), row | odd.pop()] if odd else [row]:
            in_table = model.predict_proba([each, each])[:1]
            assert_allclose(model.predict_proba([each]), in_table, rtol=1e-12)
            assert_allclose(model.predict_proba(pd.DataFrame([each])), in_table, rtol=1e-12)


def test_autobayes_answers_from_every_row_whatever_was_asked_before():
    table = mixed(190).select("x", "colour", "y")
    rows, labels = table.drop("y").to_dicts(), table["y"].to_list()
    asked, unasked = (AutoBayes().fit(rows[:50], labels[:50]) for _ in range(2))
    for n in range(50, 189):
        asked.partial_fit([rows[n]], [labels[n]])
        unasked.partial_fit([rows[n]], [labels[n]])
        if n > 160:
            answer = asked.predict_proba([rows[n + 1]])
    assert_allclose(answer, unasked.predict_proba(rows[-2:])[1:], atol=1e-9)


def test_threads_that_learn_while_others_read_lose_no_rows(monkeypatch):
    monkeypatch.setattr("deciban.estimators.waiting.MOST_WAITING", 7)
    model = NaiveBayes().fit([{"x": 0.0}, {"x": 1.0}], [0, 1])

    def work(label):
        for number in range(150):
            model.partial_fit([{"x": float(number)}], [label % 2])
            model.predict_proba([{"x": 1.0}] * (1 + (number % 10 == 0)))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert model.class_count_.tolist() == [301, 301]


def test_a_huge_value_in_an_array_is_refused():
    model = NaiveBayes().fit(np.eye(2), [0, 1]).partial_fit(np.ones((1, 2)), [0])
    with pytest.raises(DecibanError, match="limit is 1e140"):
        model.partial_fit(np.array([[1e200, 1.0]]), [0])
    assert model.class_count_.tolist() == [2, 1]


@pytest.mark.parametrize(("n_texts", "n_words"), [(40, 100), (1, 4000)])
def test_texts_of_many_classes_are_followed_in_little_memory(n_texts, n_words, monkeypatch, kernel_mode):
    kernel_mode("compiled")
    monkeypatch.setattr("deciban.terms.running.counts._MOST_COUNTS", 100_000)
    texts = [f"all word{label}" for label in range(500)]
    more = [" ".join(f"new{text}x{word}" for word in range(n_words)) for text in range(n_texts)]

    def follow():
        model = NaiveBayes("multinomial").fit(texts, range(500))
        for label, text in enumerate(more):
            answer = model.partial_fit([text], [label]).predict_joint_log_proba([text])
        return answer

    expected = NaiveBayes("multinomial").fit(texts + more, [*range(500), *range(n_texts)])
    assert_allclose(follow(), expected.predict_joint_log_proba(more[-1:]))
    tracemalloc.start()
    try:
        follow()
        assert tracemalloc.get_traced_memory()[1] < 8e6  # A count for each word and class would take 16e6.
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("unit", ["m", "ns"])
def test_numpy_durations_in_rows_are_seconds_and_nat_is_blank(unit):
    minutes, labels = [1, 2, 8, 9, 3, None, 7, 4], list("aabbaabb")
    waits = np.array(minutes, "m8[m]").astype(f"m8[{unit}]")
    rows = [{"wait": wait} for wait in waits]
    seconds = {"wait": [each and 60.0 * each for each in minutes]}
    expected = NaiveBayes().fit(seconds, labels).predict_proba(seconds)
    assert_allclose(NaiveBayes().fit(rows, labels).predict_proba(rows), expected)
    model = NaiveBayes().fit(rows[:4], labels[:4])
    for row, label in zip(rows[4:], labels[4:], strict=True):
        latest = model.partial_fit([row], [label]).predict_proba([row])
    assert_allclose(latest, expected[-1:])
    assert_allclose(model.predict_proba({"wait": waits}), expected)


@pytest.mark.filterwarnings("ignore:skipped")
def test_skipped_is_that_of_the_latest_call_that_succeeded():
    model = NaiveBayes().fit({"x": [1, 2, 5, 7, 3]}, [*"aabb", None])
    with pytest.raises(DecibanError):
        model.partial_fit([{"x": 1e200}], ["a"])
    assert model.skipped_ == 1
    assert model.partial_fit([{"x": 3}], ["a"]).skipped_ == 0


@pytest.mark.parametrize("kind", [NaiveBayes, AutoBayes])
def test_a_model_pickles_while_its_cached_properties_are_filled_in(kind):
    met, table = [], mixed(60).select("x", "colour", "note", "y")

    class Interrupted(pickle.Pickler):
        """As by another thread, after each object is begun."""

        def reducer_override(self, value):
            for earlier in met:
                vars(earlier)[f"cached_{len(vars(earlier))}"] = None
            if any(isinstance(each, cached_property) for each in vars(type(value)).values()):
                met.append(value)
            return NotImplemented

    model = kind().fit(table, "y")
    expected = model.predict_proba(table)
    Interrupted(file := io.BytesIO()).dump(model)
    assert met
    assert_allclose(pickle.loads(file.getvalue()).predict_proba(table), expected)
