"""Reading files, and streaming one that is larger than the memory used. DECIBAN_ROWS shortens the run."""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from harness import DECIBAN, Result, peak_megabytes, process, race, seconds

from deciban import read_table

ROWS = int(os.environ.get("DECIBAN_ROWS", 20_000_000))  # About 1.2 GB as CSV.

POLARS_STREAM = "import sys, polars; [len(batch) for batch in polars.scan_csv(sys.argv[1]).collect_batches()]"
# As much as `predict` writes: the row, a label, and four numbers of up to 17 digits.
POLARS_REWRITE = """
import sys, polars as pl
chances = {name: pl.col(f"x{i}") / 101.3 for i, name in enumerate(["probability", "p_a", "p_b", "p_c"])}
pl.scan_csv(sys.argv[1]).with_columns(prediction="label", **chances).sink_csv(sys.stdout.buffer)
"""
CHUNKED_SKLEARN = """
import sys, pandas as pd
from sklearn.naive_bayes import CategoricalNB, GaussianNB
numbers, levels, known = GaussianNB(), CategoricalNB(min_categories=12), {}
for chunk in pd.read_csv(sys.argv[1], chunksize=500_000):
    y, words = chunk.pop("label"), chunk.select_dtypes("str")
    for name in words:
        known.setdefault(name, pd.Index(words[name].unique()))
    codes = pd.DataFrame({name: known[name].get_indexer(words[name]) for name in words})
    y = pd.Index(["a", "b", "c"]).get_indexer(y)
    numbers.partial_fit(chunk.select_dtypes("number"), y, classes=[0, 1, 2])
    levels.partial_fit(codes, y, classes=[0, 1, 2])
"""


def mixed_rows(n: int, seed: int = 0) -> pl.DataFrame:
    """Four measurements, two counts, three categories and a label."""
    random = np.random.default_rng(seed)
    y = random.integers(0, 3, n)
    levels = pl.Series([f"level {i}" for i in range(12)])
    return pl.DataFrame(
        {f"x{i}": random.normal(50 + 2 * y, 10).round(3) for i in range(4)}
        | {f"n{i}": random.integers(0, 500 + 100 * y) for i in range(2)}
        | {f"c{i}": levels.gather(random.integers(0, 10, n) + y) for i in range(3)}
        | {"label": pl.Series(["a", "b", "c"]).gather(y)}
    )


def write_large(path: Path, rows: int) -> Path:
    with path.open("wb") as file:
        for start in range(0, rows, 1_000_000):
            mixed_rows(min(rows - start, 1_000_000), start).write_csv(file, include_header=not start)
    return path


def formats(folder: Path) -> Iterator[Result]:
    rows = mixed_rows(min(ROWS, 1_000_000))
    rows.write_parquet(parquet := folder / "rows.parquet")
    rows.write_ndjson(lines := folder / "rows.jsonl")
    rows.write_csv(european := folder / "rows.csv", separator=";", decimal_comma=True)
    rows.head(20_000).write_excel(book := folder / "rows.xlsx")
    yield race(
        "read_table, Parquet",
        lambda: read_table(parquet),
        "Polars",
        lambda: pl.read_parquet(parquet),
        1 / 1.2,
    )
    yield race(
        "read_table, JSON Lines", lambda: read_table(lines), "Polars", lambda: pl.read_ndjson(lines), 1 / 1.5
    )
    yield race("read_table, xlsx", lambda: read_table(book), "pandas", lambda: pd.read_excel(book))
    yield race(
        "read_table, decimal commas",
        lambda: read_table(european),
        "pandas, told the format",
        lambda: pd.read_csv(european, sep=";", decimal=","),
    )


def streaming(folder: Path, large: Path) -> Iterator[Result]:
    model, size = folder / "model.deciban", f"{ROWS:,} rows"
    train = (DECIBAN, "train", "--target", "label", "-o", model, "--force")
    polars = seconds(process(sys.executable, "-c", POLARS_STREAM, large))
    textbook = seconds(process(*train, large, "--textbook"))
    yield Result(f"train --textbook, {size}", textbook, "Polars streaming the file", polars, 1 / 1.5)
    chunked = seconds(process(sys.executable, "-c", CHUNKED_SKLEARN, large), warm=False)
    yield Result(f"train --textbook, {size}", textbook, "chunked pandas + scikit-learn", chunked, 5)
    yield Result(
        f"train, {size}", seconds(process(*train, large)), "Polars streaming the file", polars, 1 / 3
    )
    predict = (DECIBAN, "predict", model)
    rewrite = seconds(process(sys.executable, "-c", POLARS_REWRITE, large))
    peer = "Polars reading it and writing as much"
    yield Result(f"predict, {size}", seconds(process(*predict, large)), peer, rewrite, 1 / 1.5)
    quarter = write_large(folder / "quarter.csv", ROWS // 4)
    pl.scan_csv(large).sink_parquet(parquet := folder / "large.parquet")
    yield Result(
        "train on Parquet, peak memory", peak_megabytes(*train, parquet), "the limit", 1024, unit="MB"
    )
    for name, command in (
        ("train --textbook", (*train, "--textbook")),
        ("train", train),
        ("predict", predict),
    ):
        peak = peak_megabytes(*command, large)
        yield Result(f"{name}, peak memory", peak, "the limit", 1024, unit="MB")
        yield Result(
            f"{name}, peak memory",
            peak,
            "on a quarter of the rows",
            peak_megabytes(*command, quarter),
            0.8,
            "MB",
        )


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from formats(folder)
        large = write_large(folder / "large.csv", ROWS)
        work = f"read_table, {large.stat().st_size / 1e9:.2g} GB of CSV"
        yield race(work, lambda: read_table(large), "Polars", lambda: pl.read_csv(large), 1 / 1.3)
        yield from streaming(folder, large)
