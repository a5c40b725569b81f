"""A frame of strings means what the same cells mean in a file, and a model remembers how it read them."""

import datetime as dt
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from commands import run, train, write
from numpy.testing import assert_allclose

from deciban import AutoBayes, DecibanError, DecibanWarning, NaiveBayes, load, read_table
from deciban.columns.intake import as_batch
from deciban.model.container import read_state
from deciban.model.migration.schema import upgraded_schema
from deciban.model.schema import Schema


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def day(n):
    return dt.datetime(2020, 1, 1) + dt.timedelta(days=n, minutes=7 * n)


def european(n):
    return f"{n * 12.25:,.2f}".translate(str.maketrans(",.", ".,"))


# Each spells a number from 0 to 399.
SPELLINGS = [
    str,
    european,
    lambda n: f"${n * 37.5:,.2f}",
    lambda n: f"({n / 4})" if n % 2 else f" {n / 4} ",
    lambda n: f"{n % 100}%",
    lambda n: f"{n // 50:05}",
    lambda n: ["0", "1", "2", "3+"][n // 100],
    lambda n: f"{day(n):%Y-%m-%d}",
    lambda n: f"{day(n):%d/%m/%Y %H:%M}",
    lambda n: f"{day(n):%m/%d/%y}",
    lambda n: f"{day(n):%b %d, %Y}",
    lambda n: ["TRUE", "false"][n // 200],
    lambda n: ["yes", "no"][n // 200],
    lambda n: ["Yes", "y", "N", "no"][n // 100],
    lambda n: ["DE", "NA", "US", "FR"][n // 100],
    lambda n: ["red", " red", "cafe\u0301", "café", "None"][n // 80],
    lambda n: f"item {n} of batch {n // 7} was {'late' if n > 200 else 'fine'}",
]
FORMS = [dict, pd.DataFrame, pl.DataFrame, lambda columns: pl.DataFrame(columns).to_dicts()]
AMOUNTS = {"amount": ["2.100,50", "2.300,25", "11,25", "14,5"], "day": ["13/01/2024", "14/01/2024"] * 2}
SIZES = ["big", "big", "small", "small"]


def strings(seed):
    """Four columns that bear on the label, with words for missing and the odd stray."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rng.choice([60, 250]))
    columns = {}
    for place in range(4):
        spell = SPELLINGS[(4 * seed + place) % len(SPELLINGS)]
        cells = [spell(n) for n in (rng.integers(300, size=len(y)) + 100 * y).tolist()]
        for row in rng.choice(len(y), 5):
            cells[row] = str(rng.choice(["", "?", "N/A", "NULL"]))
        cells[0] = "oops" if rng.random() < 0.3 else cells[0]
        columns[f"x{place}"] = cells
    return columns, np.array(["a", "b"])[y]


@pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")
@pytest.mark.parametrize(
    ("estimator", "seed"), [*((NaiveBayes, n) for n in range(17)), *((AutoBayes, n) for n in range(5))]
)
def test_a_frame_and_its_file_give_one_model(estimator, seed):
    columns, y = strings(seed)
    pd.DataFrame(columns).to_csv("rows.csv", index=False)
    table, frame = read_table("rows.csv"), FORMS[seed % len(FORMS)](columns)
    from_file, from_frame = estimator().fit(table, y), estimator().fit(frame, y)
    assert from_frame.kinds_ == from_file.kinds_
    expected = from_file.predict_proba(table)
    for model in (from_file, from_frame):
        assert_allclose(model.predict_proba(frame), expected, atol=1e-9)
    for row in range(8):
        alone = {name: cells[row] for name, cells in columns.items()}
        assert_allclose(from_frame.predict_proba(alone)[0], expected[row], atol=1e-9)


@pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")
@pytest.mark.parametrize("seed", range(5))
def test_rows_are_learned_and_forgotten_one_at_a_time(seed):
    columns, y = strings(seed)
    model = NaiveBayes().fit(columns, y)
    expected, rows = model.predict_proba(columns), pl.DataFrame(columns).to_dicts()[:6]
    model.partial_fit(rows, y[:6])
    for row, label in zip(rows, y, strict=False):
        model.forget([row], [label])
    assert_allclose(model.predict_proba(columns), expected, atol=1e-6)


def test_styles_survive_saving_merging_and_blank():
    model = NaiveBayes().fit(AMOUNTS, SIZES)
    model.save("model.deciban")
    typed = {"amount": [2100.5, 2300.25, 11.25, 14.5], "day": [dt.date(2024, 1, d) for d in (13, 14, 13, 14)]}
    others = [load("model.deciban"), NaiveBayes().fit(typed, SIZES).merge(model)]
    for other in (model, *others, model.blank().partial_fit(typed, SIZES)):
        assert_allclose(
            other.predict_joint_log_proba({"amount": "2.250", "day": "12/01/2024"}),
            other.predict_joint_log_proba({"amount": 2250, "day": dt.date(2024, 1, 12)}),
        )


def test_every_partition_is_read_as_the_first():
    dd = pytest.importorskip("dask.dataframe")
    rows = pd.DataFrame({"amount": ["2.100,50", "11,25", "2.250", "13"], "y": ["big", "small"] * 2})
    model = NaiveBayes().fit(dd.from_pandas(rows, npartitions=2), "y")
    expected = NaiveBayes().fit({"amount": [2100.5, 11.25, 2250, 13]}, rows["y"])
    assert_allclose(model.predict_joint_log_proba(rows), expected.predict_joint_log_proba(rows))


def test_a_files_decimal_mark_is_the_models():
    train("amount;y\n2.100,50;big\n2.300,25;big\n11,25;small\n14,5;small\n")
    NaiveBayes().fit({"amount": [2000.0, 12.0]}, ["big", "small"]).save("typed.deciban")
    assert run("merge typed.deciban model.deciban -o both.deciban").code == 0
    assert run("predict both.deciban amount=2.250").column("prediction") == ["big"]
    assert load("both.deciban").predict({"amount": "2.250"})[0] == "big"


def test_models_that_disagree_on_a_style_assume_neither():
    other = NaiveBayes().fit(AMOUNTS | {"day": ["01/13/2024"] * 4}, SIZES)
    with pytest.raises(DecibanError, match="day or the month first"):
        NaiveBayes().fit(AMOUNTS, SIZES).merge(other).predict({"amount": 1, "day": "01/02/2024"})


def test_each_column_keeps_its_own_order_of_dates():
    model = NaiveBayes().fit({"a": AMOUNTS["day"], "b": ["01/13/2024", "01/14/2024"] * 2}, SIZES)
    assert_allclose(
        model.predict_joint_log_proba({"a": "13/01/2024", "b": "01/12/2024"}),
        model.predict_joint_log_proba({"a": "2024-01-13", "b": "2024-01-12"}),
    )


@pytest.mark.parametrize("estimator", [NaiveBayes, AutoBayes])
def test_an_ambiguous_column_names_a_remedy_that_works(estimator):
    rows = {"day": ["01/01/2024", "01/02/2024", "03/02/2024", "04/02/2024"]}
    with pytest.raises(DecibanError, match=r"/02/2024' in column 'day'.*families=\{'day': 'categ"):
        estimator().fit(rows, SIZES)
    assert estimator({"day": "categorical"}).fit(rows, SIZES).levels("day") == rows["day"]
    with pytest.warns(DecibanWarning, match="'[0-9,]+' in column 'n'.*read as thousands"):
        estimator().fit({"n": ["1,234", "2,500", "7", "9"]}, SIZES)


def test_what_the_user_declares_wins():
    digits = ["1", "2", "3", "3"]
    assert NaiveBayes().fit({"x": digits}, SIZES).kinds_ == {"x": "number"}
    assert NaiveBayes("text").fit({"x": digits}, SIZES).kinds_ == {"x": "text"}
    assert NaiveBayes().fit(digits, SIZES).kinds_ == {"text": "text"}
    write("rows.csv", "x\n1\n2\n3\n3\n")
    write("rows.arff", "@relation r\n@attribute x {1,2,3}\n@data\n1\n2\n3\n3\n")
    for declared in (
        pd.DataFrame({"x": digits}, dtype="category"),
        read_table("rows.csv", kinds={"x": "category"}),
        read_table("rows.arff"),
    ):
        assert NaiveBayes().fit(declared, SIZES).levels("x") == ["1", "2", "3"]


def test_a_files_first_rows_dont_retype_its_words(monkeypatch):
    monkeypatch.setattr("deciban.sources.block.BLOCK_BYTES", 1500)
    train("x,y\n" + "1,A\n2,B\n" * 400 + "few,A\nmany,B\n" * 400)
    assert load("model.deciban").levels("x") == ["1", "2", "few", "many"]


def test_numbers_beside_strings_stay_as_they_are():
    model = NaiveBayes().fit(AMOUNTS, SIZES)
    assert model.predict({"amount": [2.125, "2.125"], "day": [None, None]}).tolist() == ["small", "big"]


def test_format_1_keeps_its_styles_and_its_levels():
    NaiveBayes().fit(AMOUNTS | {"colour": list("abcd")}, SIZES).save("model.deciban")
    state = read_state("model.deciban", False)[1]
    state = upgraded_schema(state | {"extra": {"styles": {"separator": ";", "decimal": ","}}})
    schema = Schema.from_state(state["schema"])
    rows = {"amount": ["2.250"], "day": ["2024-01-13"], "colour": [" N/A"]}
    read = schema.aligned(as_batch(rows), "NaiveBayes")
    assert [read.column(name).to_list() for name in rows] == [[2250], ["2024-01-13"], [" N/A"]]


def test_plain_values_need_no_polars():
    program = """
import sys, deciban
rows = {"x": [1.5, 2, 8, 9], "colour": ["red", "?", " blue", "blue"], "sure": ["yes", "no"] * 2}
deciban.NaiveBayes().fit(rows, list("aabb")).predict({"x": "2.5", "colour": "N/A", "sure": "Y"})
deciban.NaiveBayes().fit(["12", "win cash"], list("ab")).predict(["13"])
assert "polars" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
