"""The top reasons of a whole table, against `explain`'s lines."""

import numpy as np
import polars as pl
import pytest

from deciban import NaiveBayes
from deciban.columns.intake import as_batch
from deciban.explain.top_reasons import top_reasons
from deciban.explain.values import show_number


@pytest.mark.parametrize("most", [1, 3, 9])
def test_they_are_the_strongest_lines_and_equals_keep_their_order(most, monkeypatch):
    monkeypatch.setattr("deciban.explain.evidence._RUN_VALUES", 200 * most)
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=60)
    x, kind = rng.normal(size=(2, 60)) + y, np.where(rng.random(60) < 0.3 + 0.4 * y, "on", "off")
    rows = pl.DataFrame({"a": x[0], "kind": kind, "copy": kind, "b": x[1]})
    model = NaiveBayes().fit(rows, y)
    texts, decibans = top_reasons(model.model_, model.model_.prepared(as_batch(rows)), y, 1 - y, most)
    lines = model.explain(rows).filter(pl.col("term") != "prior")
    for row, label in enumerate(y):
        own, other = (lines.filter(row=row, label=each) for each in (label, 1 - label))
        leads = zip(own["term"] + ": " + own["value"], own["decibans"] - other["decibans"], strict=True)
        best = sorted((each for each in leads if each[1] >= 0.05), key=lambda each: -each[1])
        best = (best + [(None, np.nan)] * most)[:most]
        assert texts[:, row].tolist() == [text for text, _ in best]
        np.testing.assert_allclose(decibans[:, row], [lead for _, lead in best])


def test_many_numbers_are_written_as_one_is():
    values = [-0.0, 1 / 3, 7.0, 999999.0, 1e6, 1234567.5, -123456789.0, 1e16, 1e-9, None]
    model = NaiveBayes({"x": "gaussian"}).fit(pl.DataFrame({"x": [1.0, 2, 3, 5]}), [0, 0, 1, 1])
    shown = model.explain(pl.DataFrame({"x": values})).filter(term="x", label=0)["value"].to_list()
    assert shown == ["missing" if x is None else show_number(x) for x in values]
