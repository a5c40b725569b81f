"""learn, forget, merge and relabel."""

import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
from commands import TAB, TXT, run, train, write

from deciban import NaiveBayes, load

pytestmark = pytest.mark.usefixtures("scratch")

MORE = "5,green,C\n7,green,C\n2,blue,A\n"


def answers(model="model.deciban"):
    (row,) = run(f"predict {model} size=3.5 colour=blue").rows
    return {name: float(cell) for name, cell in row.items() if name.startswith("p_")}


def counts():
    model = load("model.deciban")
    return dict(zip(model.classes_.tolist(), model.class_count_.tolist(), strict=True))


def test_learning_equals_one_fit_and_forgetting_undoes_it():
    train(TAB + MORE)
    whole = answers()
    train(TAB)
    before = answers()
    write("more.csv", "SIZE,Colour,Y\n" + MORE.replace("A", "a "))
    assert (
        run("learn model.deciban more.csv").out
        == "Learned 3 rows. model.deciban now holds 8 rows in 3 classes.\n"
    )
    assert answers() == pytest.approx(whole)
    assert run("forget model.deciban more.csv").code == 0
    assert answers() == pytest.approx(before)


def test_a_refused_change_leaves_the_file_as_it_was():
    train(TXT)
    before = Path("model.deciban").read_bytes()
    assert run("forget model.deciban --label ham cash").code == 1
    assert run("learn model.deciban -", stdin="message,y\ncash,\n").refused("blank in every row")
    assert run("learn model.deciban -", stdin="message\ncash\n").refused("no column 'y'")
    assert Path("model.deciban").read_bytes() == before


def test_one_text_with_its_label():
    train(TXT)
    assert run("learn model.deciban --label spam 'a voucher'").code == 0
    assert run("predict model.deciban voucher").column("prediction") == ["spam"]


def test_corrected_output_goes_straight_back():
    train("size,day,note,y\n1.5,2024-01-31,=a,A\n2.5,2024-03-31,b,B\n")
    write("new.csv", "size;day;note\n1,234;01/02/2024;=a\n")
    run("predict model.deciban new.csv -o out.csv --decimal , --dates day-first")
    assert Path("out.csv").read_text().splitlines()[1].startswith("1.234,2024-02-01,'=a,A,")
    ran = run("learn model.deciban out.csv")
    assert ("labels were taken from 'prediction'" in ran.err, "warning" in ran.err) == (True, False)
    assert (counts(), sorted(load("model.deciban").levels("note"))) == ({"A": 2, "B": 1}, ["=a", "b"])
    run("predict model.deciban new.csv -o out.xlsx --decimal , --dates day-first")
    book = openpyxl.load_workbook("out.xlsx")
    book.active["D2"] = "B"
    book.save("out.xlsx")
    run("learn model.deciban out.xlsx")
    assert counts() == {"A": 2, "B": 2}


def scored(options="", labels=("A", "B"), output="out.csv"):
    """A model, and its answers for a row of each class that has the right label already."""
    train(TAB.replace("A", labels[0]).replace("B", labels[1]))
    write("new.csv", f"size,colour,y\n1,red,{labels[0]}\n6,blue,{labels[1]}\n")
    assert run(f"predict model.deciban new.csv -o {output} {options}").code == 0


def edit(column, value, separator=","):
    """Change a cell of the first row, and save as a spreadsheet might."""
    rows = [line.split(",") for line in Path("out.csv").read_text().splitlines()]
    rows[1][rows[0].index(column)] = rows[2][rows[0].index(column)] if value is None else value
    text = "".join(separator.join(row) + "\n" for row in rows)
    write("out.csv", text.replace(".", ",") if separator == ";" else text)


@pytest.mark.parametrize(
    ("options", "labels", "correction", "separator"),
    [
        ("", "AB", "B", ","),
        ("", "AB", " b", ";"),
        ("", "AB", "C", ","),
        ("--top 2", "AB", "B", ","),
        ("--fill", "AB", "B", ","),
        ("", "01", "1.0", ","),
        ("", "+-", None, ","),
        ("", ("true", "false"), "FALSE", ","),
    ],
)
def test_a_correction_beside_the_old_label_is_not_passed_over(options, labels, correction, separator):
    scored(options, labels)
    assert run("learn model.deciban out.csv").err == run("forget model.deciban out.csv").err == ""
    edit("prediction", correction, separator)
    before = counts()
    for command in ("learn", "forget"):
        assert run(f"{command} model.deciban out.csv").refused("line 2: 'prediction' was corrected")
    assert counts() == before
    assert run("learn model.deciban out.csv --target prediction").code == 0
    first = next(label for label in before if str(label).lower() == labels[0].lower())
    assert (counts()[first], sum(counts().values())) == (3, 7)


def test_a_correction_in_a_workbook_is_not_passed_over():
    scored(output="out.xlsx")
    book = openpyxl.load_workbook("out.xlsx")
    book.active["D2"] = "B"
    book.save("out.xlsx")
    assert run("learn model.deciban out.xlsx").refused("'prediction' was corrected")
    assert run("learn model.deciban out.xlsx --target y").code == 0


def test_the_model_s_own_mistakes_leave_the_labels_in_charge():
    scored()
    edit("y", "B")
    ran = run("learn model.deciban -", stdin=Path("out.csv").read_text())
    assert "differs from 'prediction' in 1 row" in ran.err
    assert counts() == {"A": 3, "B": 4}
    ran = run("learn model.deciban -", stdin="size,y,prediction\n1,A,B\n1,A,\n1,,B\n")
    assert "differs from 'prediction' in 2 rows" in ran.err


def test_a_prediction_column_without_labels_in_it_is_no_obstacle():
    train(TAB)
    for cell in ("null", '["A"]', '{"a": 1}'):
        write("new.jsonl", f'{{"size": 1, "y": "A", "prediction": {cell}, "probability": {cell}}}\n')
        assert run("learn model.deciban new.jsonl").code == 0
    assert counts() == {"A": 6, "B": 2}


def test_another_label_column_leaves_the_models_own_name():
    train(TAB)
    assert run("learn model.deciban - -t verdict", stdin="size,y,verdict\n1,A,B\n").code == 0
    assert (counts(), load("model.deciban").target_) == ({"A": 3, "B": 3}, "y")


def test_labels_meet_a_python_models_own_type():
    NaiveBayes().fit({"x": [1, 2], "y": [True, False]}, "y").save("model.deciban")
    run("learn model.deciban -", stdin="x,y\n1,TRUE\n")
    assert counts() == {False: 1, True: 2}


def test_learners_at_the_same_time_all_count():
    train(TAB)
    command = [sys.executable, "-m", "deciban", "learn", "model.deciban", "train.csv"]
    children = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [child.wait() for child in children] == [0, 0, 0]
    assert counts() == {"A": 12, "B": 8}


def test_merging_equals_one_fit():
    train(TAB, "-o a")
    train("size,colour,y\n" + MORE, "-o b")
    train(TAB + MORE)
    assert run("merge a b").refused("give --force")
    assert run("merge a ./a -o c").refused("each once")
    assert run("merge a b -o c").code == 0
    assert answers("c") == pytest.approx(answers())


def test_relabelling():
    train(TAB.replace("A", "<=5") + MORE)
    assert run("relabel model.deciban D=E").refused("no label 'D'")
    assert run("relabel model.deciban B=").refused("--drop")
    assert run("relabel model.deciban '<=5=A' B=>=5 --drop C").code == 0
    assert counts() == {"A": 4, ">=5": 2}
