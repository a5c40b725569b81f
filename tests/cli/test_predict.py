import datetime as dt
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from commands import TAB, TXT, run, train, write

from deciban import NaiveBayes, read_table

pytestmark = pytest.mark.usefixtures("scratch")


def predict(content, options=""):
    return run(f"predict model.deciban - {options}", stdin=content)


def chances(ran, label="A"):
    return pytest.approx([float(cell) for cell in ran.column(f"p_{label}")], abs=1e-4)


def test_the_input_comes_back_as_it_was_beside_the_answers():
    train(TAB)
    ran = predict("id,Colour,size\n007,blue,3.50\n008,green,3.5\n009,,\n")
    assert ran.out.startswith("id,Colour,size,prediction,probability,p_A,p_B\n007,blue,3.50,B,0.64")
    assert chances(ran) == [0.3583, 0.5114, 0.6]
    assert ran.column("prediction") == ["B", "A", ""]
    assert "unsure of 1 of 3 rows" in ran.err


@pytest.mark.parametrize(
    "content",
    [
        'size;colour\n3,5;" BLUE "\n',
        "3.5,blue\n",
        "3.5,blue,B\n",
        "Title\ncolour\tsize\nblue\t3.5",
        '{"size": "3.5", "colour": "blue"}',
    ],
)
def test_one_row_in_any_form(content):
    train(TAB)
    assert chances(predict(content)) == [0.3583]


def test_headless_rows_may_lack_a_label_that_came_first():
    train("A,1,red\nA,2,red\nA,3,blue\nB,4,blue\nB,6,blue\n", target="column_1")
    for content in ("3.5,blue\n", "B,3.5,blue\n"):
        assert chances(predict(content)) == [0.3583]
    assert predict("1,2,3,4\n").refused("can't be matched")


def test_the_models_kinds_rule_one_row():
    train("grade,country,member,zip,y\n1,NA,yes,01234,A\nx,DE,no,90210,B\n")
    for cell in ("grade\n1.0", 'grade\n"1"', "country\nNA", "member\nTRUE", "zip\n1234"):
        assert chances(predict(cell)) == [2 / 3], cell


def test_absent_columns_get_one_warning_and_no_shared_one_an_error(monkeypatch):
    monkeypatch.setattr("deciban.sources.block.BLOCK_BYTES", 100)
    train(TAB)
    ran = predict("size\n" + "3.5\n" * 100)
    assert (len(ran.rows), ran.err.count("lacks column 'colour'")) == (100, 1)
    assert predict("a,b\n1,2\n").refused("shares no column")


def test_a_column_that_one_file_lacks_is_absent_not_blank():
    write(
        "train.csv", "size,note,y\n" + "".join(f"{n % 7},{'x' * (n % 2)},{'AB'[n % 2]}\n" for n in range(200))
    )
    run("train train.csv -t y -q")
    write("a.csv", "size,note\n1,\n")
    write("b.csv", "size\n1\n")
    assert chances(run("predict model.deciban a.csv b.csv"), "A").expected == pytest.approx([1, 0.5], abs=0.1)


def test_a_header_alone_gives_a_header():
    train(TAB)
    assert predict("size,colour\n").out == "size,colour,prediction,probability,p_A,p_B\n"


def test_a_key_that_comes_late_has_its_column(monkeypatch):
    monkeypatch.setattr("deciban.sources.block.BLOCK_BYTES", 100)
    train(TAB)
    ran = predict('{"size": 3.5}\n' * 30 + '{"size": 3.5, "colour": "blue"}\n')
    assert ran.column("colour")[-2:] == ["", "blue"]
    assert chances(ran) == [0.5114] * 30 + [0.3583]


@pytest.mark.parametrize(
    ("options", "predictions"),
    [
        ("", ["B", "A"]),
        ("--min-probability 0.7", ["", "A"]),
        ("--cost A:B=5", ["A", "A"]),
        ("--cost A=5", ["A", "A"]),
        ("--cost unsure=0.2", ["", "A"]),
        ("--allow B", ["B", "B"]),
        ("--priors A=0.9,B=0.1", ["A", "A"]),
    ],
)
def test_deciding(options, predictions):
    train(TAB)
    assert predict("size,colour\n3.5,blue\n1,red\n", options).column("prediction") == predictions


def test_labels_with_marks_in_them_can_be_named():
    train(TAB.replace("A", "<=50K").replace("B", '"a,b:c"'))
    for options in ("--allow '<=50K'", "--priors '<=50K=9,a,b:c=1'", "--cost '<=50K:a,b:c=9'"):
        assert predict("size,colour\n3.5,blue\n", options).column("prediction") == ["<=50K"]
    assert predict("size\n1\n", "--allow C").refused("no label 'C'")


def test_runners_up():
    train("c,y\n" + "x,A\n" * 3 + "x,B\n" * 2 + "x,C\nz,C\nz,D\n")
    (row,) = predict("c\nx\n", "--top 3").rows
    assert [row[name] for name in ("prediction", "prediction_2", "prediction_3")] == ["A", "B", "C"]
    assert float(row["probability"]) > float(row["probability_2"]) > float(row["probability_3"])
    assert "p_A" not in row


def test_fill_keeps_the_users_labels_and_marks_its_own():
    train(TAB)
    ran = predict("size,colour,y\n1,red,B\n1,red,\n3.5,blue,\n1,red,?\n", "--fill")
    assert ran.column("y") == ["B", "A", "", "A"]
    assert ran.column("filled") == ["false", "true", "false", "true"]
    assert predict("size,colour\n3.5,blue\n", "--fill --min-probability 0.6").column("y") == ["B"]
    assert predict('{"size": 1, "y": ["A"]}', "--fill").refused("holds lists")


def test_answers_replace_earlier_answers_but_not_the_users_columns():
    train(TAB)
    once = predict("size,colour\n1,red\n").out
    assert predict(once).out == once
    assert predict("size,probability\n1,high\n").out.startswith(
        "size,probability,prediction,deciban_probability,"
    )


def test_a_text_model_takes_strings_lines_and_documents():
    train(TXT)
    write("a.txt", "cash\nprize\n")
    write("b", "lunch\n")
    assert chances(run("predict model.deciban cash"), "spam") == [16 / 23]
    assert run("predict model.deciban 'cash, 2+2=4' lunch").column("prediction") == ["spam", "ham"]
    assert run("predict model.deciban", stdin='cash, "now\n\nlunch\n').column("prediction") == [
        "spam",
        "",
        "ham",
    ]
    assert predict("id,message\n1,cash\n").column("id") == ["1"]
    assert run("predict model.deciban a.txt b").column("file") == ["a.txt", "b"]
    assert run("predict model.deciban a.txt --lines").column("message") == ["cash", "prize"]
    assert run("predict model.deciban c.txt").refused("No such file")


def test_a_model_from_python():
    NaiveBayes().fit(pl.DataFrame({"x": [1, 2, 8, 9]}).to_numpy(), [0, 0, 1, 1]).save("model.deciban")
    assert predict("size\n1\n9\n").column("prediction") == ["0", "1"]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "parquet", "jsonl", "json", "xlsx"])
def test_each_output_format_reads_back(suffix):
    train(TAB)
    content = "size,colour,zip,day,note\n1,red,01234,2024-01-31,=1+1\n3.5,blue,90210,2024-02-01,{=2}\n"
    assert predict(content, f"-o out.{suffix}").code == 0
    frame = read_table(f"out.{suffix}")
    assert frame.row(0)[:6] == (1, "red", "01234", dt.date(2024, 1, 31), "=1+1", "A")
    assert frame["p_A"][1] == pytest.approx(0.3583, abs=1e-4)


def test_text_stays_text_in_a_spreadsheet():
    train(TAB.replace("A", "=A1"))
    content = "size,=note\n-1,=1+1\n1,@SUM(A1)\n1,-2+3\n1,+\n1,{=2}\n1,http://example.com\n"
    ran = predict(content)
    assert ran.column("'=note") == ["'=1+1", "'@SUM(A1)", "'-2+3", "+", "{=2}", "http://example.com"]
    assert (ran.rows[0]["size"], ran.rows[1]["prediction"]) == ("-1", "'=A1")
    predict(content, "-o out.xlsx")
    cells = [cell for row in openpyxl.load_workbook("out.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert not any(cell.hyperlink for cell in cells)


def test_typed_output_loses_no_stray_value():
    train(TAB)
    predict("size\n1\n2\n3\nbig\n", "-o out.parquet")
    assert pl.read_parquet("out.parquet")["size"].to_list() == ["1", "2", "3", "big"]


def test_output_is_never_an_input_nor_half_written(monkeypatch):
    monkeypatch.setattr("deciban.sources.block.BLOCK_BYTES", 100)
    train(TAB)
    Path("link.csv").symlink_to("train.csv")
    assert run("predict model.deciban train.csv -o link.csv").refused("is also an input")
    assert run("predict model.deciban train.csv -o out.doc").refused("what format")
    write("out.csv", "before")
    assert predict("size,colour\n" + "1,red\n" * 300 + "1,red,extra\n", "-o out.csv").refused("line 302")
    assert Path("out.csv").read_text() == "before"
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("output", ["", "-o out.tsv", "-o out.jsonl"])
@pytest.mark.parametrize("late", ['+3,"=1+1"', '"3,5",blue', 'oops,"a,b"'])
def test_lines_that_are_copied_match_cells_that_are_written(monkeypatch, kernel_mode, output, late):
    monkeypatch.setattr("deciban.sources.block.BLOCK_BYTES", 400)
    monkeypatch.setattr("deciban.sources.stream._KEPT_BYTES", 0)
    kernel_mode("interpreted")
    train(TAB)
    rows = [f"""{row / 4:g},{["red", '"blue"', '""', ""][row % 4 * (row > 60)]}\r\n""" for row in range(100)]
    write("new.csv", "size,colour\r\n" + "".join([*rows, f"{late}\r\n", *rows]))

    def written():
        ran = run(f"predict model.deciban new.csv {output}")
        return Path(output[3:]).read_text() if output else ran.out, ran.err

    expected = written()
    monkeypatch.setattr("deciban.sources.formats.scanning.is_worthwhile", lambda: True)
    assert written() == expected
    assert expected[0].count("\n") >= 201
