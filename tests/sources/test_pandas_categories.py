"""A pandas Categorical gives the model that the same values give in any other column."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from deciban import AutoBayes, NaiveBayes
from deciban.columns.intake import as_column


@pytest.mark.parametrize("values", [["b", "a", "c"], ["c", "c", "a"], ["c", None, "b"], [None], []])
def test_only_the_categories_that_rows_have_are_levels(values):
    codes, levels = as_column("x", pd.Series(pd.Categorical(values, ["a", "b", "c"]))).distinct()
    assert [levels[code] for code in codes] == values
    assert len(levels) == len(set(values))


@pytest.mark.parametrize("estimator", [NaiveBayes, AutoBayes])
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M"])
def test_dates_are_dates_and_digits_are_codes(estimator, form):
    times = pd.date_range("2021-03-01", periods=300, freq="31h")
    table = pd.DataFrame({"when": [None, *times.strftime(form)[1:]], "code": ["10", "20", "35"] * 100})
    y, coded = np.asarray(times.day_of_week > 4), table.astype("category")
    model = estimator().fit(coded, y)
    assert [info.kind for info in model.model_.schema.columns.values()] == ["date", "category"]
    expected = estimator().fit(table.astype({"code": "category"}), y).predict_proba(table)
    assert_allclose(model.predict_proba(coded), expected)
