"""On a real cluster of two worker processes."""

import os
import signal
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from commands import run
from numpy.testing import assert_allclose
from support import mixed

from deciban import AutoBayes, DecibanError, DecibanWarning, NaiveBayes, load

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

TABLE = mixed(600).sort("y")


@pytest.fixture(scope="module")
def client():
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


def partitioned(table, cuts=(0, 0, 150, 150, 151, 400, 600, 600), read=lambda part: part):
    """With empty partitions at the start, in the middle and at the end."""
    frame = table.to_pandas().convert_dtypes()
    return dd.from_map(read, [frame[start:stop] for start, stop in pairwise(cuts)], meta=frame[:0])


@pytest.mark.parametrize("estimator", [NaiveBayes, AutoBayes])
def test_equals_one_machine(client, estimator):
    expected, table = estimator().fit(TABLE, "y"), partitioned(TABLE)
    model = estimator().fit(table, "y")
    assert_allclose(model.predict_proba(table).compute(), expected.predict_proba(TABLE), atol=1e-6)
    assert model.predict(table).compute().tolist() == expected.predict(TABLE).tolist()


def test_series_for_labels_and_weights_then_forget(client):
    table = partitioned(TABLE.with_columns(w=pl.int_range(600) % 3))
    X = table.drop(columns=["y", "w"])
    model = NaiveBayes().fit(TABLE, "y").partial_fit(X, table["y"], sample_weight=table["w"])
    assert model.class_count_.sum() == 1200
    model.forget(X, table["y"], table["w"])
    assert_allclose(model.predict_proba(TABLE), NaiveBayes().fit(TABLE, "y").predict_proba(TABLE), atol=1e-9)


def test_problems_reach_the_user(client):
    with pytest.raises(DecibanError, match="no column 'yy'"):
        NaiveBayes().fit(partitioned(TABLE), "yy")
    with pytest.warns(DecibanWarning, match=f"skipped {(TABLE['y'] == 'c').sum()} rows"):
        NaiveBayes().fit(partitioned(TABLE.with_columns(pl.col("y").replace("c", None))), "y")


def test_arrays(client):
    import dask.array as da

    X, y = np.random.default_rng(0).normal(size=(90, 4)), np.arange(90) % 2
    model = NaiveBayes().fit(da.from_array(X, (30, 2)), da.from_array(y, 30))
    assert_allclose(
        model.predict_proba(da.from_array(X, 40)).compute(), NaiveBayes().fit(X, y).predict_proba(X)
    )


def test_command_line(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, part in enumerate(TABLE.iter_slices(200)):
        part.write_csv(f"part{number}.csv")
    assert run(f"train 'part*.csv' -t y --textbook -o there --scheduler {client.scheduler.address}").code == 0
    assert run("train 'part*.csv' -t y --textbook -q -o here").code == 0
    assert_allclose(load("there").predict_proba(TABLE), load("here").predict_proba(TABLE), atol=1e-9)


def test_worker_killed_midway(client, tmp_path):
    def read(part):
        if len(part) == 249 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    model = NaiveBayes().fit(partitioned(TABLE, read=read), "y")
    assert (tmp_path / "killed").exists()
    assert_allclose(model.predict_proba(TABLE), NaiveBayes().fit(TABLE, "y").predict_proba(TABLE), atol=1e-9)
