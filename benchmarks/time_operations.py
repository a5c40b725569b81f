"""Everything else that a model does in Python, each beside its fastest peer or one pass over its input."""

import copy
import tempfile
from collections.abc import Iterator
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
from harness import Result, race, seconds
from single_rows import one_row_at_a_time
from sklearn.compose import make_column_transformer
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from deciban import NaiveBayes, load

SIZES = {"usual": 100_000, "tiny": 100, "ten times": 1_000_000}


def mixed_table(n_rows: int, seed: int = 0) -> tuple[pl.DataFrame, np.ndarray]:
    """Five numbers and five categories that bear on three classes, partly in pairs."""
    rng = np.random.default_rng(seed)
    numbers, codes = (
        rng.standard_normal((5, n_rows)),
        rng.integers([[3], [8], [20], [50], [1000]], size=(5, n_rows)),
    )
    score = (
        numbers[0]
        + numbers[1] * numbers[2]
        + (codes[0] == 1) * numbers[3]
        + codes[2] % 3
        + rng.logistic(size=n_rows)
    )
    table = pl.DataFrame(
        {f"x{i}": x.round(3) for i, x in enumerate(numbers)} | {f"c{i}": c for i, c in enumerate(codes)}
    )
    return table.with_columns(("level " + pl.col("^c.$").cast(str)).name.keep()), np.digitize(score, (0, 2))


def encoded_peer(table: pd.DataFrame):
    """The least that scikit-learn needs for such a table."""
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    return make_pipeline(
        make_column_transformer((encoder, list(table.filter(like="c"))), remainder="passthrough"),
        GaussianNB(),
    )


def input_types(size: str, table: pl.DataFrame, y: np.ndarray) -> Iterator[Result]:
    frame = table.to_pandas()
    peer = encoded_peer(frame)
    fit, predict = seconds(lambda: peer.fit(frame, y)), seconds(lambda: peer.predict_proba(frame))
    forms = {"Polars": table, "pandas": frame, "Arrow": table.to_arrow()}
    for form, X in (forms | ({"dicts": table.to_dicts()} if len(y) <= SIZES["usual"] else {})).items():
        model, name = NaiveBayes(), "OrdinalEncoder + GaussianNB"
        framing = (
            seconds(lambda X=X: pd.DataFrame(X), 0.3) if form == "dicts" else 0
        )  # The peer can't take them.
        yield Result(
            f"{size}, {form}: fit", seconds(lambda m=model, X=X: m.fit(X, y), 0.3), name, fit + framing
        )
        yield Result(
            f"{size}, {form}: predict_proba",
            seconds(lambda m=model, X=X: m.predict_proba(X), 0.3),
            name,
            predict + framing,
        )
    joint = NaiveBayes(joint=[("c0", "x3"), ("x1", "x2")])
    yield Result(f"{size}, joint groups: fit", seconds(lambda: joint.fit(table, y), 0.3), name, fit)
    yield Result(
        f"{size}, joint groups: predict_proba",
        seconds(lambda: joint.predict_proba(table), 0.3),
        name,
        predict,
    )
    yield Result(f"{size}: decide", seconds(lambda: model.decide(table, 0.6), 0.3), name, predict)


def updates(size: str, table: pl.DataFrame, y: np.ndarray) -> Iterator[Result]:
    X = table.select("^x.$").to_numpy(order="c")
    model, peer = NaiveBayes().fit(X, y), GaussianNB().fit(X, y)
    theirs = seconds(lambda: peer.partial_fit(X, y), 0.3)
    for name, call in (("partial_fit", NaiveBayes.partial_fit), ("forget", NaiveBayes.forget)):
        ours = seconds(lambda call=call: call(copy.copy(model), X, y), 0.3)
        yield Result(f"{size}: {name}", ours, "GaussianNB.partial_fit", theirs)
    yield Result(f"{size}: merge", seconds(lambda: model.merge(model), 0.3), "GaussianNB.partial_fit", theirs)
    rng = np.random.default_rng(0)
    yield race(
        f"{size}: sample",
        lambda: model.sample(len(y)),
        "drawing as many normals",
        lambda: rng.standard_normal(X.shape),
        None,
    )


def files() -> Iterator[Result]:
    rng = np.random.default_rng(0)
    X, y = rng.integers(20, size=(100_000, 50)), rng.integers(10, size=100_000)
    model, peer = NaiveBayes("categorical").fit(X, y), CategoricalNB().fit(X, y)
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours"), Path(folder, "theirs")
        yield race(
            "save, synced to disk", lambda: model.save(ours), "joblib.dump", lambda: joblib.dump(peer, theirs)
        )
        yield race("load", lambda: load(ours), "joblib.load", lambda: joblib.load(theirs))


def run() -> Iterator[Result]:
    for size, n_rows in SIZES.items():
        table, y = mixed_table(n_rows)
        yield from input_types(size, table, y)
        yield from updates(size, table, y)
    yield from one_row_at_a_time(*mixed_table(5000))
    yield from files()
