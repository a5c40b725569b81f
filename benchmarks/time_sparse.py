"""Matrices of counts, beside scikit-learn."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from harness import Result, race
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

from deciban import NaiveBayes

PEERS = {"multinomial": MultinomialNB, "bernoulli": BernoulliNB}


def documents(n_rows: int, width: int, length: int = 60) -> sp.csr_matrix:
    """Words drawn by Zipf's law, in columns of no particular order."""
    rng = np.random.default_rng(0)
    words = rng.permutation(width)[(width ** rng.random(n_rows * length)).astype(int) - 1]
    matrix = sp.csr_matrix((np.ones(len(words)), words, np.arange(n_rows + 1) * length), (n_rows, width))
    matrix.sum_duplicates()
    return matrix


def against_peer(family: str, X: sp.csr_matrix, n_classes: int) -> Iterator[Result]:
    y = np.random.default_rng(0).integers(n_classes, size=X.shape[0])
    ours, theirs, row = NaiveBayes(families=family), PEERS[family](), X[:1]
    work, peer = (
        f"{family}, sparse {X.shape[0]:,} × {X.shape[1]:,}, {n_classes} classes",
        type(theirs).__name__,
    )
    yield race(f"{work}: fit", lambda: ours.fit(X, y), peer, lambda: theirs.fit(X, y), 4)
    yield race(
        f"{work}: predict_proba", lambda: ours.predict_proba(X), peer, lambda: theirs.predict_proba(X), 4
    )
    yield race(
        f"{work}: one row", lambda: ours.predict_proba(row), peer, lambda: theirs.predict_proba(row), 8
    )


def dense_counts() -> Iterator[Result]:
    X, y = np.random.default_rng(0).poisson(1.0, (200_000, 50)).astype(float), np.arange(200_000) % 10
    ours, theirs = NaiveBayes(families="multinomial"), MultinomialNB()
    work, peer = "multinomial, dense 200,000 × 50, 10 classes", "MultinomialNB"
    yield race(f"{work}: fit", lambda: ours.fit(X, y), peer, lambda: theirs.fit(X, y), 4)
    yield race(
        f"{work}: predict_proba", lambda: ours.predict_proba(X), peer, lambda: theirs.predict_proba(X), 4
    )


def run() -> Iterator[Result]:
    X = documents(200_000, 100_000)
    for family in PEERS:
        yield from against_peer(family, X, 20)
    yield from against_peer("multinomial", X, 2)
    yield from against_peer("multinomial", X[:50_000], 200)
    yield from dense_counts()
