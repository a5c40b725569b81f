"""Two single-threaded Dask workers beside one, on Parquet files that they read for themselves."""

import tempfile
from collections.abc import Iterator

import dask.dataframe as dd
from distributed import Client, LocalCluster
from harness import Result, seconds
from time_operations import mixed_table

from deciban import AutoBayes, NaiveBayes


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(16):
            table, y = mixed_table(1_000_000, number)
            table.with_columns(y=y).write_parquet(f"{folder}/{number}.parquet")
        times = {}
        for n_workers in (1, 2):
            one_thread = dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "DECIBAN_THREADS"), "1")
            cluster = LocalCluster(
                n_workers=n_workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                env=one_thread,
            )
            with cluster, Client(cluster):
                rows = dd.read_parquet(folder)
                for estimator in (NaiveBayes, AutoBayes):
                    times[estimator, n_workers] = seconds(lambda e=estimator, rows=rows: e().fit(rows, "y"))
    for estimator in (NaiveBayes, AutoBayes):
        yield Result(
            f"{estimator.__name__}, 16M rows, two workers",
            times[estimator, 2],
            "one worker",
            times[estimator, 1],
            1.6,
        )
