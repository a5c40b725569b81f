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
