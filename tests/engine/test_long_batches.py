"""What is done otherwise for many rows gives the same values."""

import numpy as np
import pytest

from deciban.columns.batch import Batch
from deciban.columns.column import ArrayColumn
from deciban.columns.dates import MONTHS, date_parts
from deciban.scorecard.gaussian_block import transformed
from deciban.tallies.cross_products import count_cross_products

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("n_knots", [2, 9])
def test_a_transform_interpolates_as_numpy_does(kernel_mode, n_knots):
    kernel_mode("compiled")
    knots, scores = transform = np.sort(RANDOM.normal(size=(2, n_knots)))
    values = np.concatenate((RANDOM.normal(0, 2, 1500), knots, [np.nan]))
    found = transformed(Batch.of([ArrayColumn("x", values)]), ("x",), [transform])
    np.testing.assert_allclose(found[0], np.interp(values, knots, scores), rtol=0, atol=1e-15)


@pytest.mark.parametrize("width", [3, 7, 8, 12])
def test_cross_products_are_summed_over_several_runs(kernel_mode, width):
    kernel_mode("compiled")
    values, labels = RANDOM.integers(-9, 9, (20_000, width)).astype(float), RANDOM.integers(2, size=20_000)
    values[-1, 0] = np.nan
    tally = count_cross_products(tuple(map(str, range(width))), values, labels, None, 2)
    rows = np.column_stack((np.ones(len(values)), np.nan_to_num(values), np.isnan(values)))
    for label in range(2):
        own = rows[labels == label]
        np.testing.assert_array_equal(tally.high[label, 0], np.tril(own.T @ own))


def test_the_months_of_days_that_repeat():
    days = np.datetime64("1969-03-01") + RANDOM.integers(700, size=2000)
    months = date_parts("day", ArrayColumn("day", days))["day (month)"].to_list()
    assert months == [MONTHS[day.month - 1] for day in days.tolist()]
