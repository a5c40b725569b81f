"""Each command as a whole process, beside the start of Python with NumPy, or a script of scikit-learn's."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import DECIBAN, Result, numpy_import, process, seconds
from time_files import mixed_rows

import deciban

PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"

SKLEARN_TRAIN = """
import sys, pickle, pandas as pd
from sklearn.naive_bayes import GaussianNB
X = pd.read_csv(sys.argv[1]); y = X.pop(sys.argv[2]); X = pd.get_dummies(X).fillna(0)
pickle.dump(GaussianNB().fit(X, y), open(sys.argv[3], "wb"))
"""
SKLEARN_PREDICT = """
import sys, pickle, pandas as pd
model, table = pickle.load(open(sys.argv[2], "rb")), pd.read_csv(sys.argv[1])
X = pd.get_dummies(table)[model.feature_names_in_].fillna(0)
table[[f"p_{label}" for label in model.classes_]] = model.predict_proba(X)
table.to_csv(sys.stdout, index=False)
"""


def start_up() -> Iterator[Result]:
    numpy = numpy_import()
    for work, command in (
        ("import deciban", (sys.executable, "-c", "import deciban")),
        ("--help", (DECIBAN, "--help")),
    ):
        yield Result(work, seconds(process(*command)), "import numpy", numpy, 1 / 1.5)


def commands(folder: Path, name: str, data: Path, target: str) -> Iterator[Result]:
    model, other, pickled = folder / "model.deciban", folder / "other.deciban", folder / "model.pickle"
    training = (
        "pandas + scikit-learn fit",
        seconds(process(sys.executable, "-c", SKLEARN_TRAIN, data, target, pickled)),
    )
    scoring = (
        "pandas + scikit-learn predict",
        seconds(process(sys.executable, "-c", SKLEARN_PREDICT, data, pickled)),
    )
    train = ("train", data, "-t", target, "--force", "-o")
    for work, arguments, peer in (
        ("train --textbook", (*train, other, "--textbook"), training),
        ("train", (*train, model), training),
        ("predict", ("predict", model, data), scoring),
        ("explain", ("explain", model, data), scoring),
        ("evaluate", ("evaluate", model, data), scoring),
        ("show", ("show", model), scoring),
        ("report", ("report", model, "-o", folder / "report.html"), scoring),
        ("export", ("export", model, "--sql", "duckdb"), scoring),
    ):
        yield Result(f"{work}, {name}", seconds(process(DECIBAN, *arguments)), *peer)
    learn, forget = process(DECIBAN, "learn", other, data), process(DECIBAN, "forget", other, data)
    yield Result(f"learn, {name}", seconds(learn), *training)
    yield Result(f"learn then forget, each, {name}", seconds(lambda: (learn(), forget())) / 2, *training)
    model.write_bytes(other.read_bytes())
    merge = process(DECIBAN, "merge", model, other, "-o", folder / "merged.deciban", "--force")
    yield Result(f"merge, {name}", seconds(merge), *training)
    label = str(deciban.load(other).classes_[0])
    yield Result(
        f"relabel, {name}", seconds(process(DECIBAN, "relabel", other, f"{label}={label}")), *training
    )


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from start_up()
        yield from commands(folder, "penguins", PENGUINS, "species")
        mixed_rows(500_000).write_csv(folder / "rows.csv")
        yield from commands(folder, "500,000 rows", folder / "rows.csv", "label")
