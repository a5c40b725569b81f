"""Each job's first run after installing, beside its later ones. It builds the package first."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import polars as pl
from harness import DATA, DECIBAN, Result, process, seconds
from time_files import mixed_rows

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
PANDAS_FIT = """
import sys, pandas, deciban
rows = pandas.read_csv(sys.argv[1]); y = rows.pop("label")
deciban.AutoBayes().fit(rows, y).predict_proba(rows)
deciban.NaiveBayes().fit(numbers := rows.select_dtypes("float"), y).predict_proba(numbers)
"""


def once(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def jobs(folder: Path) -> Iterator[tuple[str, Callable[[], None]]]:
    model, rows, texts, mailbox = (folder / name for name in ("m.deciban", "rows.csv", "texts.csv", "mbox"))
    mixed_rows(99_000).write_csv(rows)
    messages = pl.read_csv(EXAMPLES / "transactions.csv").sample(99_000, with_replacement=True, seed=0)
    messages.select(pl.col("description") + pl.int_range(pl.len()).cast(str), "category").write_csv(texts)
    mailbox.write_bytes(500 * (EXAMPLES / "mail" / "spam.mbox").read_bytes())

    def train(data: Path, target: str, *options: str) -> Callable[[], None]:
        return process(DECIBAN, "train", data, "-t", target, "-o", model, "--force", *options)

    if (titanic := DATA / "tables" / "titanic.csv.gz").exists():
        yield "train on titanic", train(titanic, "survived")
    yield "train on the penguins", train(EXAMPLES / "penguins.csv", "species")
    yield "train --textbook, 99,000 rows", train(rows, "label", "--textbook")
    yield "train, 99,000 rows", train(rows, "label")
    yield "predict --reasons, 99,000 rows", process(DECIBAN, "predict", model, rows, "--reasons", "2")
    yield "train, 99,000 texts", train(texts, "category")
    yield "both models from pandas, 99,000 rows", process(sys.executable, "-c", PANDAS_FIT, rows)
    taught = ("--spam", mailbox, "--ham", EXAMPLES / "mail" / "ham.mbox")
    yield "mail evaluate", process(DECIBAN, "mail", "evaluate", *taught)


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clone, site, built = folder / "clone", folder / "site", folder / "built"
        shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".*", "compiled", "benchmarks"))
        install = process(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, clone)
        yield Result("pip install, without the dependencies", once(install), "a minute", 60, None)
        compiled = site / "deciban" / "compiled"
        compiled.rename(built)
        with mock.patch.dict(os.environ, PYTHONPATH=str(site), NUMBA_CACHE_DIR=""):
            for number, (work, job) in enumerate(jobs(folder)):
                if not number:
                    yield Result(f"{work}, with no compiled code", once(job), "later", seconds(job), None)
                shutil.rmtree(compiled, ignore_errors=True)
                shutil.copytree(built, compiled)
                first, later = once(job), seconds(job)
                # At most three times as long, and at most three seconds more.
                yield Result(f"{work}: first run", first, "later", later, max(1 / 3, later / (later + 3)))
