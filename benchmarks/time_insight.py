"""Explaining and evaluating beside predicting; and the sizes of the report, the SQL and the model file."""

import sqlite3
import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
from harness import DATA, DECIBAN, Result, process, race, seconds
from sklearn import metrics
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB

from deciban import AutoBayes, NaiveBayes, read_table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from postgres_server import postgres_server, postgres_tools

ADULT, LETTER, TITANIC = (DATA / "tables" / f"{name}.csv.gz" for name in ("adult", "letter", "titanic"))
NEWSGROUPS = DATA / "text" / "20newsgroups.parquet"


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from wide()
        for data, rows in ((ADULT, adult), (LETTER, letter), (TITANIC, titanic), (NEWSGROUPS, newsgroups)):
            if data.exists():
                yield from rows(folder)


def size(work, path, limit):
    return Result(work, path.stat().st_size / 1e6, "the limit", limit, unit="MB")


def beside_predicting(name, model, rows, calls):
    predicting = seconds(partial(model.predict_proba, rows), 0.3)
    for work, call in calls.items():
        yield Result(f"{name}: {work}", seconds(call, 0.3), "predict_proba", predicting, None)


def wide():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=2000)
    rows = pl.DataFrame(rng.normal(size=(2000, 1000)) + rng.normal(0, 0.2, (3, 1000))[labels])
    model = NaiveBayes().fit(rows, labels)
    calls = {
        "explain": partial(model.explain, rows),
        "importances": model.importances,
        "next_questions, two known": partial(model.next_questions, rows[:1, :2]),
        "drift": partial(model.drift, rows),
        "to_sql": partial(model.to_sql, "rows"),
    }
    yield from beside_predicting("2,000 rows of 1,000 columns", model, rows, calls)


def adult(folder):
    table = read_table(ADULT)
    labelled = pl.concat([table] * 3, rechunk=True).head(100_000)
    rows = labelled.drop("income")
    for model in (NaiveBayes().fit(table, "income"), AutoBayes().fit(table, "income")):
        work = f"{type(model).__name__}: explain 100,000 rows of adult"
        yield race(
            work, partial(model.explain, rows), "predict_proba", partial(model.predict_proba, rows), 1 / 20
        )
    calls = {
        "explain by term": partial(model.explain, rows, by="term"),
        "importances": model.importances,
        "tables": model.tables,
        "next_questions, two known": partial(model.next_questions, rows[:1, :2]),
        "drift": partial(model.drift, rows),
        "familiarity": partial(model.familiarity, rows),
        "evaluate": partial(model.evaluate, labelled, "income"),
        "evaluate by occupation": partial(model.evaluate, labelled, "income", by="occupation"),
        "relabel": partial(model.relabel, {label: label for label in model.classes_}),
    }
    yield from beside_predicting("AutoBayes, 100,000 rows of adult", model, rows, calls)

    importing = seconds(process(sys.executable, "-c", "import sklearn.naive_bayes"))
    saved, page = folder / "adult.deciban", folder / "adult.html"
    model.save(saved)
    for work, data in (("report on adult", ()), ("report on adult, scoring all its rows", (ADULT,))):
        ours = seconds(process(DECIBAN, "report", saved, *data, "-o", page))
        yield Result(f"{work}, whole process", ours, "importing scikit-learn twice", 2 * importing)
    yield size("that report's size", page, 3.0)
    predicting = seconds(process(DECIBAN, "predict", saved, ADULT))
    for work, *words in (
        ("predict --reasons 3", "predict", saved, ADULT, "--reasons", 3),
        ("drift", "drift", saved, ADULT),
    ):
        ours = seconds(process(DECIBAN, *words))
        yield Result(f"{work} on adult, whole process", ours, "deciban predict", predicting, None)


def letter(folder):
    table = read_table(LETTER)
    X, y = table.drop("class").to_numpy().astype(float), table["class"].to_numpy().astype(str)

    def theirs():
        chances = cross_val_predict(GaussianNB(), X, y, method="predict_proba")
        return metrics.log_loss(y, chances), metrics.roc_auc_score(y, chances, multi_class="ovr")

    ours = partial(NaiveBayes("gaussian").cross_validate, X, y)
    yield race("cross_validate on letter", ours, "cross_val_predict, log loss and AUC", theirs)

    model, page = AutoBayes().fit(table, "class"), folder / "letter.html"
    model.report(page)
    yield size("report for letter's 26 classes", page, 5.0)
    definition = "CREATE TABLE letters ({})".format(", ".join(f'"{name}" INT' for name in model.kinds_))

    def planning(name, dialect, connection, target):
        """Each query differs by a space, so that none is found in a cache."""
        connection.execute(definition)
        query, times = model.to_sql("letters", dialect), []
        for spaces in range(3):
            start = time.perf_counter()
            connection.execute(query + " " * spaces).fetchall()
            times.append(time.perf_counter() - start)
        work = f"{name} runs that model's query, of {len(query) / 1e6:.0f} MB, on an empty table"
        return Result(work, min(times), "one second", 1.0, target)

    yield planning("SQLite", "sqlite", sqlite3.connect(":memory:"), 1.0)
    if find_spec("duckdb"):
        import duckdb

        yield planning("DuckDB", "duckdb", duckdb.connect(), None)
    if find_spec("psycopg") and (tools := postgres_tools()):
        with postgres_server(tools) as connection:
            yield planning("PostgreSQL", "postgres", connection, 1.0)


def titanic(folder):
    AutoBayes().fit(read_table(TITANIC), "survived").save(saved := folder / "titanic.deciban")
    yield size("model file for titanic", saved, 1 / 3)


def newsgroups(folder):
    posts = pl.read_parquet(NEWSGROUPS)
    model = AutoBayes().fit(posts.filter(split="train").select("text", "label"), "label")
    model.save(saved := folder / "newsgroups.deciban")
    yield size("model file for 20 Newsgroups", saved, 86 / 3)
    rows = posts.filter(split="test").select("text").head(500)
    calls = {"explain": partial(model.explain, rows), "familiarity": partial(model.familiarity, rows)}
    yield from beside_predicting("AutoBayes, 500 posts", model, rows, calls)
