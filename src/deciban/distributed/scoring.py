"""Scoring a Dask table where it lies."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from deciban.runtime.arrays import Floats
from deciban.runtime.errors import require


def score_partitions(X: Any, score: Callable[[Any], Floats], n_classes: int) -> Floats:
    """A lazy Dask array, (rows, classes), with a block for each partition."""
    meta = np.empty((0, n_classes))
    # As one task, so that the model is sent to each worker once and compiled there once.
    scorer = require("dask", "dask").delayed([score], traverse=False)
    scores: Any
    if hasattr(X, "map_partitions"):
        scores = X.map_partitions(_score, scorer, meta=meta)
    else:
        X = X.rechunk({1: -1})
        scores = X.map_blocks(_score, scorer, chunks=(X.chunks[0], (n_classes,)), meta=meta)
    return cast(Floats, scores)


def _score(part: Any, scorer: list[Callable[[Any], Floats]]) -> Floats:
    return scorer[0](part)
