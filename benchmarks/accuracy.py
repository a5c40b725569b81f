"""python benchmarks/accuracy.py [SEEDS]: AutoBayes' log loss and error on the public tables, as Markdown.

Each figure is the mean over that many seeds of the search (five by default), and a ratio to a peer's
recorded result has its standard deviation over them.
"""

import json
import sys
import warnings

import numpy as np
from harness import DATA
from public_tables import read_tables, stratified_folds

from deciban import AutoBayes, DecibanWarning
from deciban.tuning import averaging

PEERS = {"tables": "lightgbm", "measurements": "best_peer"}
SLACK = 0.01  # Added to both sides of a ratio, so that a nearly separable table can't dominate the mean.


def loss_and_error(X, y, seed: int) -> tuple[float, float]:
    averaging.SEED, losses, misses = seed, [], []
    for test in stratified_folds(y):
        model = AutoBayes().fit(X[~test], y[~test])
        shares = model.predict_proba(X[test])
        losses.extend(-np.log(np.maximum((shares * (model.classes_ == y[test, None])).sum(axis=1), 1e-6)))
        misses.extend(model.classes_[shares.argmax(axis=1)] != y[test])
    return float(np.mean(losses)), float(np.mean(misses))


def main(n_seeds: int = 5) -> None:
    warnings.simplefilter("ignore", DecibanWarning)
    for kind, peer in PEERS.items():
        recorded, ratios = json.loads((DATA / kind / "peers.json").read_text("utf-8"))["results"][peer], []
        print(f"\n| Table | Log loss | {peer} | Error | {peer} |\n|---|--:|--:|--:|--:|")
        for name, X, y in read_tables(kind):
            ours = np.array([loss_and_error(X, y, seed) for seed in range(n_seeds)])
            theirs = np.array([recorded[name]["log_loss"], recorded[name]["error"]])
            ratios.append((ours + SLACK) / (theirs + SLACK))
            (loss, error), spread = ours.mean(axis=0), ours[:, 0].std(ddof=1)
            print(f"| {name} | {loss:.4f} ± {spread:.4f} | {theirs[0]:.4f} | {error:.1%} | {theirs[1]:.1%} |")
        print()
        for figure, by_seed in zip(("Log loss", "Error"), np.exp(np.log(ratios).mean(axis=0)).T, strict=True):
            print(f"{figure} over {peer}'s: {by_seed.mean():.3f} ± {by_seed.std(ddof=1):.3f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
