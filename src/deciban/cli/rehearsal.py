"""Tiny jobs on made-up data, which call every kernel with the types that usual jobs do.

They run in the interpreter whenever the package is built, so each must stay small.
"""

import io
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from deciban import AutoBayes, NaiveBayes
from deciban.cli.main import main
from deciban.mail.rows import Row
from deciban.mail.spam_filter import SpamFilter
from deciban.sources.formats.scanning import Scan
from deciban.tallies.coding import SAMPLED_ROWS
from deciban.tallies.number_counting import count_measurements


def _table(n_rows: int, n_classes: int) -> pl.DataFrame:
    """Its columns tell most when taken together, so that groups and a Gaussian block are chosen."""
    random = np.random.default_rng(0)
    labels = np.arange(n_rows) % n_classes
    shared, level = random.normal(size=n_rows), random.integers(n_classes, size=n_rows)
    numbers = {f"x{i}": shared + random.normal(labels * i, size=n_rows) / 4 for i in range(3)}
    levels = {"first": level, "second": (level + labels) % n_classes, "label": labels}
    return pl.DataFrame(numbers | {name: [f"v{code}" for code in codes] for name, codes in levels.items()})


def _corpus(n_rows: int, n_classes: int) -> pl.DataFrame:
    labels = np.arange(n_rows) % n_classes
    texts = [f"On {label * 'r'}é {row}" for row, label in enumerate(labels)]
    return pl.DataFrame({"text": texts, "label": labels})


@contextmanager
def _scratch_folder() -> Iterator[None]:
    with TemporaryDirectory() as folder, chdir(folder):
        yield


def _run(*commands: str) -> None:
    for command in commands:
        with redirect_stdout(io.TextIOWrapper(io.BytesIO())), redirect_stderr(io.StringIO()) as said:
            if main(command.split()):
                raise RuntimeError(f"deciban {command}: {said.getvalue()}")


def _train_and_use(rows: pl.DataFrame, options: str = "") -> None:
    with _scratch_folder():
        rows.write_csv("all.csv")
        rows.head(6).with_columns(pl.first().shift()).write_csv("few.csv")
        _run(f"train all.csv --target label --quiet {options}")
        _run(*(f"{command} model.deciban few.csv" for command in ("predict", "explain", "learn", "forget")))


def _tables() -> None:
    _train_and_use(_table(60, 3))
    _train_and_use(_table(200, 2).select("first", "second", "label"))
    _train_and_use(_table(1200, 2), "--textbook")
    _train_and_use(_table(120, 120), "--textbook --joint first,second")  # Too sparse to keep every cell.


def _long_file() -> None:
    """Numbers are parsed in place only once a first block has shown that they are plain."""
    Scan(b"1.5,a\n", 1, ",", 2).numbers(0, ".")


def _texts() -> None:
    _train_and_use(_corpus(24, 2), "--family text")
    _train_and_use(_corpus(24, 3), "--family text")
    _train_and_use(_corpus(12, 2), "--family multinomial --textbook")


def _fit_and_use(model: Any, X: Any) -> None:
    model.fit(X, np.arange(X.shape[0]) % 2).predict_proba(X)


def _arrays() -> None:
    counts = np.arange(24).reshape(8, 3) % 5
    for dtype in (np.float64, np.float32, np.int64):
        _fit_and_use(NaiveBayes(), counts.astype(dtype)[:, :2])  # A piece of a matrix has gaps.
        for X in (counts.astype(dtype), np.asfortranarray(counts, dtype)):
            for family in ("gaussian", "categorical", "kernel", "multinomial"):
                _fit_and_use(NaiveBayes(family), X)
        for model in (NaiveBayes(), NaiveBayes("bernoulli"), AutoBayes("text")):
            _fit_and_use(model, csr_array(counts.astype(dtype)))


def _long_columns() -> None:
    """As a few of an array's columns lie in memory, and as a frame's do."""
    wide = np.zeros((SAMPLED_ROWS + 1, 3))
    wide[:, 0] = np.random.default_rng(0).random(len(wide))
    for values in (wide[:, :2], np.asfortranarray(wide[:, :2])):
        values.flags.writeable = False
        count_measurements(values.__getitem__, np.zeros(len(wide), np.int32), None, 1)


def _single_rows() -> None:
    rows = [{"x": 1.0, "flag": True, "text": "a b"}, {"x": 2.0, "flag": False, "text": "b c"}]
    model = NaiveBayes({"text": "multinomial"}).fit(rows, [0, 1])
    model.partial_fit(rows[:1], [1]).predict_proba(rows[:1])


def _mail() -> None:
    with _scratch_folder():
        for label in ("spam", "ham", "new"):
            Path(label).write_text(f"Subject: {label}\n\nSome {label}.\n")
        _run("mail learn --model m --spam spam --ham ham", "mail classify --model m spam ham")
        _run("mail learn --model m --spam new", "mail explain --model m new", "mail forget --model m new")
        for mapped in (False, True):
            SpamFilter.load("m", mapped).decibans_of(Row(*Row._fields))


def rehearse() -> None:
    _tables()
    _long_file()
    _texts()
    _arrays()
    _long_columns()
    _single_rows()
    _mail()
