"""NaiveBayes on numbers and categories, beside scikit-learn's own."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import polars as pl
from harness import Result, race
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB

from deciban import NaiveBayes

# name: (rows, columns, classes, what is done to the float64 or int64 array)
SHAPES = {
    "1M × 50, 10 classes": (1_000_000, 50, 10, np.asarray),
    "2 classes": (1_000_000, 50, 2, np.asarray),
    "200 classes": (100_000, 50, 200, np.asarray),
    "5 columns": (2_000_000, 5, 10, np.asarray),
    "2,000 columns": (25_000, 2000, 10, np.asarray),
    "float32": (1_000_000, 50, 10, lambda X: X.astype(np.float32)),
    "Fortran order": (1_000_000, 50, 10, np.asfortranarray),
    "pandas": (1_000_000, 50, 10, lambda X: pd.DataFrame(X).add_prefix("c")),
    "Polars": (1_000_000, 50, 10, pl.DataFrame),
}
# family: (peer, how to draw its values, target for fit, target for predict_proba)
FAMILIES = {
    "gaussian": (GaussianNB, lambda rng, size: rng.standard_normal(size), 20, 12),
    "categorical": (CategoricalNB, lambda rng, size: rng.integers(20, size=size), 30, 10),
}


def both_calls(work, family, peer, X, y, fit_target, predict_target) -> Iterator[Result]:
    ours, theirs, name = NaiveBayes(family), peer(), peer.__name__
    yield race(f"{work}: fit", lambda: ours.fit(X, y), name, lambda: theirs.fit(X, y), fit_target)
    yield race(
        f"{work}: predict_proba",
        lambda: ours.predict_proba(X),
        name,
        lambda: theirs.predict_proba(X),
        predict_target,
    )


def run() -> Iterator[Result]:
    rng = np.random.default_rng(0)
    for family, (peer, draw, *targets) in FAMILIES.items():
        for shape, (n_rows, width, n_classes, convert) in SHAPES.items():
            X, y = convert(draw(rng, (n_rows, width))), rng.integers(n_classes, size=n_rows)
            yield from both_calls(f"{family}, {shape}", family, peer, X, y, *targets)
        X, y = draw(rng, (5000, 50)), rng.integers(10, size=5000)
        ours, theirs, row = NaiveBayes(family).fit(X, y), peer().fit(X, y), X[:1]
        calls = (lambda model=model, row=row: model.predict_proba(row) for model in (ours, theirs))
        yield race(f"{family}, one row: predict_proba", next(calls), peer.__name__, next(calls), 8)
        yield from both_calls(f"{family}, 150 × 4", family, peer, X[:150, :4], y[:150] % 3, 1, 1)
    flags, y = rng.random((1_000_000, 50)) < 0.3, rng.integers(10, size=1_000_000)
    yield from both_calls("bernoulli, 1M × 50", "bernoulli", BernoulliNB, flags, y, 1, 1)
    counts = rng.poisson(3, (1_000_000, 50))
    yield from both_calls("poisson, 1M × 50", "poisson", GaussianNB, counts, y, 1, 1)
    yield from both_calls(
        "kernel, 1M × 50", "kernel", GaussianNB, rng.standard_normal((1_000_000, 50)), y, 5, 1
    )
