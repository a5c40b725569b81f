"""AutoBayes beside one default LightGBM fit, and as the rows, columns and classes grow."""

import sys
from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean

import numpy as np
from harness import Result, peak_megabytes, race, seconds
from lightgbm import LGBMClassifier
from public_tables import folds, read_tables
from time_operations import mixed_table

from deciban import AutoBayes

CALLS = {"predict_proba": 5, "predict_proba, 30% of cells blank": 3}  # Each with its target.


def both_calls(name, X, y, asked, target=None) -> list[Result]:
    """Both get the table with its strings as pandas categories, which LightGBM needs."""
    ours, theirs = AutoBayes(), LGBMClassifier(verbose=-1)
    fit = Result(
        f"{name}: fit",
        seconds(lambda: ours.fit(X, y), 0.3),
        "LightGBM",
        seconds(lambda: theirs.fit(X, y), 0.3, False),
        target,
    )
    results, blanked = [fit], asked.mask(np.random.default_rng(0).random(asked.shape) < 0.3)
    for call, rows in zip(CALLS, (asked, blanked), strict=True):
        times = [seconds(partial(model.predict_proba, rows), 0.2) for model in (ours, theirs)]
        results.append(Result(f"{name}: {call}", times[0], "LightGBM", times[1], target and CALLS[call]))
    return results


def categorised(X):
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    return X.set_axis([f"c{place}" for place in range(X.shape[1])], axis=1)


def run() -> Iterator[Result]:
    rows = []
    for name, X, y in read_tables():
        X, test = categorised(X), folds(len(y))[0]
        rows.append(both_calls(name, X[~test], y[~test], X[test]))
        yield rows[-1][0]
    for results, (call, target) in zip(zip(*rows, strict=True), ({"fit": 1} | CALLS).items(), strict=True):
        means = [geometric_mean(getattr(result, side) for result in results) for side in ("ours", "theirs")]
        yield Result(f"geometric mean of {len(rows)} tables: {call}", means[0], "LightGBM", means[1], target)

    table, y = mixed_table(500_000)
    frame = categorised(table.to_pandas())
    yield from both_calls("500,000 mixed rows", frame, y, frame, target=5)
    tenth = seconds(lambda: AutoBayes().fit(table, y))
    table, y = mixed_table(5_000_000)
    yield Result(
        "5M mixed rows: fit", seconds(lambda: AutoBayes().fit(table, y)), "10 fits of a tenth", 10 * tenth
    )
    peaks = [peak_megabytes(sys.executable, __file__, job) for job in ("fit", "none")]
    yield Result("5M mixed rows: memory beyond the input", peaks[0] - peaks[1], "the limit", 1000, unit="MB")

    rng = np.random.default_rng(0)
    for n_rows, width, n_classes in ((5000, 2000, 2), (20_000, 20, 500)):
        y = rng.integers(n_classes, size=n_rows)
        X = rng.standard_normal((n_rows, width)) + rng.standard_normal((n_classes, width))[y] * 2 / width**0.5
        peer = LGBMClassifier(verbose=-1, min_child_weight=0.1)
        yield race(
            f"{width:,} columns, {n_classes} classes: fit",
            lambda X=X, y=y: AutoBayes().fit(X, y),
            "LightGBM",
            lambda X=X, y=y, peer=peer: peer.fit(X, y),
        )


if __name__ == "__main__":
    X = np.empty((5_000_000, 20))
    np.random.default_rng(0).standard_normal(out=X)
    y = X[:, 0] * X[:, 1] + X[:, 2] > 0
    if sys.argv[1] == "fit":
        AutoBayes().fit(X, y)
