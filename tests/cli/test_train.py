import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from commands import EXAMPLES, TAB, run, train, write

from deciban import AutoBayes, NaiveBayes, load

pytestmark = pytest.mark.usefixtures("scratch")


def test_the_spies():
    assert run(f"train '{EXAMPLES}/spies.csv' --target Spy --weight Count --textbook --alpha 0").code == 0
    (row,) = run("predict model.deciban Golfer=T Fedora=F").rows
    assert (float(row["p_T"]), float(row["p_F"])) == pytest.approx((36 / 71, 35 / 71))
    run(f"train '{EXAMPLES}/spies.csv' -t spy --weight count --textbook --alpha 0 --joint Golfer,Fedora -f")
    assert float(run("predict model.deciban Golfer=T Fedora=F").column("p_T")[0]) == pytest.approx(0.5)


def test_the_default_model_is_tuned_and_described():
    ran = run(f"train '{EXAMPLES}/penguins.csv' --target species")
    assert isinstance(load("model.deciban"), AutoBayes)
    assert "flipper_length_mm" in ran.out


def test_a_model_is_replaced_only_by_force_and_data_never():
    train(TAB)
    assert run("train train.csv -t y").refused("give --force")
    assert run("train train.csv -t y -o ./train.csv --force").refused("is also an input")
    assert Path("train.csv").read_text() == TAB


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (TAB, "", "give --target"),
        (TAB, "-t color", "did you mean 'colour'?"),
        (TAB, "-t y --weight n", "no column 'n'"),
        (TAB, "-t column_3", "give --no-header"),
        (TAB, "-t y --alpha 2", "--alpha is for --textbook"),
        (TAB, "-t y --family size=normal", "'normal'"),
        (TAB, "-t y -o absent/model", "doesn't exist"),
        (TAB.replace(",", ":"), "-t y", "only one column was found"),
        ("size,y\n", "-t y", "empty"),
        ("size,y\n1,0.5\n2,1.5\n", "-t y", "continuous"),
        ("day,y\n01/02/2024,a\n", "-t y", "--dates day-first or --dates month-first"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(content, options, message):
    write("a.csv", content)
    assert run(f"train a.csv {options}").refused(message)
    assert [path.name for path in Path().iterdir()] == ["a.csv"]


def test_a_target_that_is_nearly_unique_gets_a_warning():
    assert "is it the right column?" in train("x,y\n" + "".join(f"{n % 3},id{n}\n" for n in range(30))).err


def test_a_family_says_how_its_column_is_read():
    train("code,day,y\n1.10,01/02/2024,a\n1.1,03/04/2024,b\n", "--family code=categorical --ignore day")
    assert sorted(load("model.deciban").levels("code")) == ["1.1", "1.10"]


def test_a_folder_of_documents():
    for name, text in {
        "spam/1": "cash",
        "spam/2": "cash",
        "ham/1.txt": "lunch",
        "ham/2.txt": "lunch",
    }.items():
        write(f"mail/{name}", text)
    assert run("train mail --textbook -q").code == 0
    assert run("predict model.deciban 'Free cash!'").column("prediction") == ["spam"]
    assert [(row["label"], row["prediction"]) for row in run("predict model.deciban mail").rows[1:3]] == [
        ("ham", "ham"),
        ("spam", "spam"),
    ]
    assert "Learned 4 rows" in run("learn model.deciban mail").out


@pytest.mark.parametrize("last_code", ["7", "x"])
def test_streaming_equals_one_fit(monkeypatch, last_code):
    """Sorted by class, with a level that comes only at the end, and a column that may stop being numbers."""
    monkeypatch.setattr("deciban.sources.block.BLOCK_BYTES", 2000)
    chance = random.Random(0)
    rows = [
        (
            chance.gauss(n // 200, 1),
            "red" if n < 590 else "new",
            str(n % 5) if n < 500 else last_code,
            "abc"[n // 200],
        )
        for n in range(600)
    ]
    frame = pl.DataFrame(rows, ["x", "colour", "code", "y"], orient="row")
    train(frame.write_csv())
    frame = frame if last_code == "x" else frame.cast({"code": pl.Int64})
    expected = NaiveBayes().fit(frame, "y").predict_proba(frame)[:, 1]
    np.testing.assert_allclose(
        np.array(run("predict model.deciban train.csv").column("p_b"), float), expected, atol=1e-9
    )
