"""Not times but losses: what AutoBayes promises of itself on the public tables."""

from collections.abc import Iterator

import numpy as np
from harness import Result
from public_tables import folds, read_tables

from deciban import AutoBayes


def log_loss(fit, X, y) -> float:
    chances = []
    for test in folds(len(y)):
        model = fit(X[~test], y[~test])
        chances.extend((model.predict_proba(X[test]) * (model.classes_ == y[test, None])).sum(axis=1))
    return float(-np.log(np.maximum(chances, 1e-6)).mean())


def grown_by(size: int):
    def fit(X, y):
        model = AutoBayes().fit(X[:50], y[:50])
        for start in range(50, len(y), size):
            model.partial_fit(X[start : start + size], y[start : start + size])
        return model

    return fit


def sorted_by_class(X, y):
    model, order = AutoBayes(), np.argsort(y, kind="stable")
    for rows in np.array_split(order, len(y) // 10):
        model.partial_fit(X.iloc[rows], y[rows])
    return model


def with_grown_file(X, y):
    return AutoBayes(joint=()).fit(X[: len(y) * 2 // 3], y[: len(y) * 2 // 3]).partial_fit(X, y)


def mistaught(fit):
    """With one label in a hundred of the second half taken from another class."""

    def fit_to_wrong(X, y):
        labels, places = np.unique(y, return_inverse=True)
        places[len(y) // 2 :: 100] += 1
        return fit(X, labels[places % len(labels)])

    return fit_to_wrong


def second_half_streamed(X, y):
    model = AutoBayes(joint=()).fit(X[: len(y) // 2], y[: len(y) // 2])
    for start in range(len(y) // 2, len(y), 50):
        model.partial_fit(X[start : start + 50], y[start : start + 50])
    return model


def updates(name: str, X, y, plain: float) -> Iterator[Result]:
    for what, fit, limit in (
        ("sorted by class", sorted_by_class, 1.15),
        ("grown file", with_grown_file, 1.1),
    ):
        yield Result(f"{name}, {what}", log_loss(fit, X, y), "joint=()", plain, 1 / limit, "nats")
    streamed, refit = (
        log_loss(mistaught(fit), X, y) for fit in (second_half_streamed, AutoBayes(joint=()).fit)
    )
    yield Result(f"{name}, 1% of a stream wrong", streamed, "a refit", refit, 1 / 1.1, "nats")


def run() -> Iterator[Result]:
    for name, X, y in read_tables():
        full, plain = log_loss(AutoBayes().fit, X, y), log_loss(AutoBayes(joint=()).fit, X, y)
        yield Result(f"{name}: log loss", full, "joint=()", plain, 1 / 1.03, "nats")
        if name in ("telco_churn", "spambase", "satellite"):
            yield from updates(name, X, y, plain)
        if name == "amazon_access":
            as_integers = log_loss(AutoBayes().fit, X.astype(int), y)
            yield Result(f"{name}, codes as integers", as_integers, "as strings", full, 1 / 1.03, "nats")
        if name == "adult":
            for size in (100, 50_000):
                grown = log_loss(grown_by(size), X, y)
                yield Result(
                    f"adult, grown from 50 rows by {size:,}", grown, "joint=()", plain, 1 / 1.1, "nats"
                )
            (test,) = folds(len(y))
            model = AutoBayes().fit(X[~test], y[~test])
            chances = model.predict_proba(X[test].mask(np.random.default_rng(0).random(X[test].shape) < 0.3))[
                :, 1
            ]
            gaps = np.bincount((chances * 9.999).astype(int), chances - (y[test] == model.classes_[1]))
            yield Result(
                "adult, 30% of cells hidden: calibration error",
                np.abs(gaps).sum() / test.sum(),
                "the limit",
                0.05,
                unit="",
            )
