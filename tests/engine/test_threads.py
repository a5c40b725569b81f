import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import mixed

from deciban import AutoBayes, DecibanError, NaiveBayes, set_threads
from deciban.runtime.threads import in_threads, thread_count


@pytest.fixture(autouse=True)
def several_threads():
    set_threads(3)
    yield
    set_threads(None)


@pytest.fixture(scope="module")
def table():
    return mixed(40_000).drop("note")


@pytest.mark.parametrize("estimator", [NaiveBayes, AutoBayes])
def test_any_number_of_threads_gives_one_model(estimator, table):
    expected = estimator().fit(table, "y").predict_proba(table)
    set_threads(1)
    assert np.abs(estimator().fit(table, "y").predict_proba(table) - expected).max() < 1e-12


def test_concurrent_callers(table):
    expected, model = NaiveBayes().fit(table, "y").predict_proba(table), NaiveBayes().fit(table, "y")
    with ThreadPoolExecutor(6) as pool:
        assert all((result == expected).all() for result in pool.map(model.predict_proba, [table] * 12))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    "convert", [lambda table: table, lambda table: table.to_pandas()], ids=["Polars", "pandas"]
)
def test_after_a_fork(table, convert):
    model, X = NaiveBayes().fit(table, "y"), convert(table)
    expected = model.predict_proba(X)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_equal(model.predict_proba(X), expected)
    )
    child.start()
    child.join(20)
    child.kill()
    assert child.exitcode == 0


def test_an_error_in_any_thread_reaches_the_caller():
    assert in_threads(lambda n: 12 // n, [1, 2, 3, 4]) == [12, 6, 4, 3]
    with pytest.raises(ZeroDivisionError):
        in_threads(lambda n: 12 // n, [1, 2, 3, 0])


def test_setting_the_number():
    assert thread_count() == 3
    with pytest.raises(DecibanError, match="number of threads"):
        set_threads(0)
