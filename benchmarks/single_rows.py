"""Learning and predicting one row a call, beside river. It is part of time_operations."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from harness import Result, race
from river import naive_bayes as river
from river.feature_extraction import BagOfWords

from deciban import AutoBayes, NaiveBayes

FIRST_ROWS = 50  # They are fitted together, to settle the columns' kinds.


def ours(estimator, rows, labels, predict):
    model = estimator().fit(rows[:FIRST_ROWS], labels[:FIRST_ROWS])
    for row, label in zip(rows[FIRST_ROWS:], labels[FIRST_ROWS:], strict=False):
        if predict:
            model.predict_proba([row])
        model.partial_fit([row], [label])
    model.predict_proba(rows[:2])


def in_batches(rows, labels, size):
    model = AutoBayes().fit(rows[:FIRST_ROWS], labels[:FIRST_ROWS])
    for start in range(FIRST_ROWS, len(rows), size):
        model.predict_proba(batch := rows[start : start + size])
        model.partial_fit(batch, labels[start : start + size])


def theirs(parts, rows, labels, predict):
    """river has no model of mixed columns, so those take two, and only one pays for normalising."""
    (model, prepare), *others = [(kind(), prepare) for kind, prepare in parts]
    for row, label in zip(rows, labels, strict=False):
        features = prepare(row)
        if predict:
            model.predict_proba_one(features)
        model.learn_one(features, label)
        for other, prepare_other in others:
            features = prepare_other(row)
            if predict:
                other.joint_log_likelihood(features)
            other.learn_one(features, label)
    return model


def levels_of(row):
    return {(name, value): 1 for name, value in row.items() if type(value) is str}


def numbers_of(row):
    return {name: value for name, value in row.items() if type(value) is float}


NUMBERS, LEVELS = [(river.GaussianNB, dict)], [(river.MultinomialNB, levels_of)]
WORDS = [(river.MultinomialNB, BagOfWords().transform_one)]


def one_row_at_a_time(table: pl.DataFrame, y: np.ndarray) -> Iterator[Result]:
    rng, labels, numbers = np.random.default_rng(0), y.tolist(), table.select("^x.$").to_dicts()
    blanked = table.with_columns(
        column.set(pl.Series(rng.random(len(table)) < 0.05), None) for column in table
    )
    texts = table.select(pl.concat_str("^c.$", separator=" ")).to_series().to_list()
    streams = {
        "5 numbers": (numbers, labels, NUMBERS),
        "5 numbers, 26 classes": (numbers, rng.integers(26, size=5000).tolist(), NUMBERS),
        "100 numbers": (pl.DataFrame(rng.normal(size=(5000, 100))).to_dicts(), labels, NUMBERS),
        "5 strings": (table.select("^c.$").to_dicts(), labels, LEVELS),
        "10 mixed, with blanks": (
            blanked.to_dicts(),
            labels,
            [*LEVELS, (river.GaussianNB, numbers_of)],
        ),
        "a text": (texts, labels, WORDS),
    }

    def timed(estimator, stream, n_rows, predict, target):
        rows, labels, parts = streams[stream]
        work = "each predicted and then learned" if predict else "learned one a call"
        return race(
            f"{estimator.__name__}, {n_rows:,} rows of {stream}, {work}",
            partial(ours, estimator, rows[:n_rows], labels, predict),
            "river",
            partial(theirs, parts, rows[:n_rows], labels, predict),
            target,
        )

    for stream in streams:
        yield timed(NaiveBayes, stream, 1000, predict=True, target=2)
        yield timed(NaiveBayes, stream, 5000, predict=False, target=2)
    yield timed(AutoBayes, "5 numbers", 1000, predict=True, target=1)
    yield timed(AutoBayes, "5 numbers", 5000, predict=False, target=None)
    yield race(
        "AutoBayes, 5,000 rows of 5 numbers, predicted and then learned 100 a call",
        partial(in_batches, numbers, labels, 100),
        "river, one a call",
        partial(theirs, NUMBERS, numbers, labels, predict=True),
        None,
    )
    model, peer = NaiveBayes().fit(numbers, labels), theirs(NUMBERS, numbers, labels, predict=False)
    yield race(
        "one dict: predict_proba",
        lambda: model.predict_proba(numbers[:1]),
        "river",
        lambda: peer.predict_proba_one(numbers[0]),
    )
