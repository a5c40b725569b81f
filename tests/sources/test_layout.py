"""Headers, separators, quotes and ragged lines."""

import csv
import io
import random

import pytest

from deciban import DecibanError, DecibanWarning, read_table

pytestmark = pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")


@pytest.mark.parametrize(
    ("content", "columns", "n_rows"),
    [
        ("colour,shape\nred,round\nblue,flat\n", ["colour", "shape"], 2),
        ("p,x,x,x,s\ne,b,y,w,s\np,x,x,x,n\ne,k,y,x,s\n", [f"column_{i}" for i in range(1, 6)], 4),
        ("name,2019,2020,2021\na,5,7,1\nb,3,4,1\n", ["name", "2019", "2020", "2021"], 2),
        ("0,1,2,y\n5.5,7,1,a\n3.5,4,1,b\n", ["0", "1", "2", "y"], 2),
        (",a,a,\n0,1,2,3\n1,4,5,6\n", ["column_1", "a", "a_2", "column_4"], 2),
        ("a,a,b\nx,y,z\nu,v,w\n", ["a", "a_2", "b"], 2),
        ("a b\nr1 1 2\nr2 3 4\nr3 5 6\n", ["column_1", "a", "b"], 3),
        ("  x    y\n 1.5   2 \n10.5   3 \n", ["x", "y"], 2),
        ("| a | b |\n|---|---|\n| 1 | x |\n| 2 | y |\n", ["a", "b"], 2),
        ("1,5;2,5;a\n3,5;4,5;b\n", ["column_1", "column_2", "column_3"], 2),
        ("price\n1,5\n2,25\n3,5\n", ["price"], 3),
        ("text\nHello, you\nBye\n\nSo long\n", ["text"], 4),
        ("a,b,c\n1,2,3\n,,\n4,5,6\n,,\n", ["a", "b", "c"], 4),
        ("a,b,c\n1,,\n,,3\n7,,\n", ["a", "b", "c"], 3),
        ("a,b,c\n?,?,x\n1,2,y\n3,4,z\n5,6,z\n", ["a", "b", "c"], 4),
        ("a,b\nx^,1\n(z,2\n", ["a", "b"], 2),
        ('"long\nname",b\n1,2\n', ["long name", "b"], 1),
        ("*,^a$\n1,x\n", ["*_", "^a$_"], 1),
        ("a,b\n", ["a", "b"], 0),
    ],
)
def test_the_shape_that_is_found(saved, content, columns, n_rows):
    frame = read_table(saved(content))
    assert (frame.columns, len(frame)) == (columns, n_rows)


def test_options_settle_the_header(saved):
    path = saved("x,y\nred,round\nblue,flat\n")
    assert len(read_table(path, header=False)) == 3
    assert read_table(path, skip=1, header=True).columns == ["red", "round"]
    assert read_table(saved("3,7\n1,2\n"), target="7").columns == ["3", "7"]


def test_a_stray_quote_swallows_no_rows(saved):
    texts = ['"Hi, she said', 'a 5" nail', 'and "so" on', '"Quoted" at first', "plain"]
    assert (
        read_table(saved("y\ttext\n" + "".join(f"a\t{text}\n" for text in texts)))["text"].to_list() == texts
    )


@pytest.mark.parametrize(
    ("line", "kept"), [("4,5", (4, 5, None)), ("4,5,y,z", (4, 5, "y,z")), ("4", (4, None, None))]
)
def test_a_ragged_line_is_named_with_its_remedy(saved, line, kept):
    path = saved(f"a,b,c\n1,2,x\n{line}\n7,8,x\n9,9,x\n")
    with pytest.raises(DecibanError, match=r"line 3 has \d cells.*3 columns.*ragged='keep'"):
        read_table(path)
    assert read_table(path, ragged="keep").row(1) == kept
    with pytest.warns(DecibanWarning, match="line 3.*left out"):
        assert read_table(path, ragged="skip")["a"].to_list() == [1, 7, 9]


def test_a_quote_that_never_closes_in_a_long_file(saved, small_blocks):
    assert read_table(saved('a,b\n1,x\n2,"x\n' + "3,x\n" * 2000))["b"].to_list() == ["x", '"x'] + ["x"] * 2000


def test_long_documents_of_many_lines(saved):
    documents = [f'Dear {n}, "hello";\n' * 9000 + "end" for n in range(3)]
    out = io.StringIO()
    csv.writer(out).writerows([("text", "y"), *zip(documents, "aba", strict=True)])
    assert read_table(saved(out.getvalue()))["text"].to_list() == documents


@pytest.mark.parametrize("seed", range(12))
def test_whatever_the_csv_module_writes_comes_back(saved, small_blocks, seed):
    chance = random.Random(seed)
    pieces = ["a", "b", "é", ",", ";", "\t", '"', '""', "\n", " ", "\\", "#", "x^", "\x0c", "\u2028"]
    rows = [
        (
            n,
            *(
                chance.choice([None, "w" + "".join(chance.choices(pieces, k=chance.randrange(9))) + "w"])
                for _ in "ab"
            ),
        )
        for n in range(400)
    ]
    out = io.StringIO()
    style = {
        "delimiter": chance.choice(",;\t|"),
        "quoting": chance.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    }
    csv.writer(out, lineterminator=chance.choice(["\n", "\r\n"]), **style).writerows([("n", "a", "b"), *rows])
    assert read_table(saved(out.getvalue())).rows() == rows
