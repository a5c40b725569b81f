"""Explaining beside predicting, and the report's build and size, on the adult census table."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import polars as pl
from harness import DATA, DECIBAN, Result, process, race, seconds

from deciban import AutoBayes, NaiveBayes, read_table

ADULT = DATA / "tables" / "adult.csv.gz"


def run():
    if not ADULT.exists():
        return
    table = read_table(ADULT)
    rows = pl.concat([table] * 3, rechunk=True).head(100_000).drop("income")
    for model in (NaiveBayes().fit(table, "income"), AutoBayes().fit(table, "income")):
        work = f"{type(model).__name__}: explain 100,000 rows of adult"
        yield race(
            work, partial(model.explain, rows), "predict_proba", partial(model.predict_proba, rows), 1 / 20
        )

    importing = seconds(process(sys.executable, "-c", "import sklearn.naive_bayes"))
    with tempfile.TemporaryDirectory() as folder:
        saved, page = Path(folder, "adult.deciban"), Path(folder, "adult.html")
        model.save(saved)
        for work, data in (("report on adult", ()), ("report on adult, scoring all its rows", (ADULT,))):
            ours = seconds(process(DECIBAN, "report", saved, *data, "-o", page))
            yield Result(f"{work}, whole process", ours, "importing scikit-learn twice", 2 * importing)
        yield Result("that report's size", page.stat().st_size / 1e6, "the limit", 3.0, unit="MB")
