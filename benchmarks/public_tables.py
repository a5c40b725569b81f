"""The public tables, typed and split as docs/benchmarks.md describes."""

import json
from collections.abc import Iterator

import numpy as np
import pandas as pd
from harness import DATA


def read_tables(kind: str = "tables") -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    manifest = DATA / kind / "manifest.json"
    for entry in json.loads(manifest.read_text("utf-8")) if manifest.exists() else ():
        X = pd.read_csv(
            manifest.with_name(entry["file"]), keep_default_na=False, na_values=[""], low_memory=False
        )
        y = X.pop(entry["target"]).astype(str).to_numpy(dtype=object)
        yield (
            entry["name"],
            X.astype(dict.fromkeys(entry["integer_coded_categories"], "str")).dropna(axis=1, how="all"),
            y,
        )


def stratified_folds(y: np.ndarray) -> list[np.ndarray]:
    """Masks of test rows, as the peers' recorded results had them."""
    order = np.random.RandomState(0).permutation(len(y))
    third = np.empty(len(y), int)
    third[order[np.argsort(y[order], kind="stable")]] = np.arange(len(y)) % 3
    return [third == number for number in range(1 if len(y) > 10_000 else 3)]


def folds(n_rows: int) -> list[np.ndarray]:
    """Masks of test rows: three random thirds, or one of them for a large table."""
    third = np.random.default_rng(0).permutation(n_rows) % 3
    return [third == number for number in range(1 if n_rows > 10_000 else 3)]
