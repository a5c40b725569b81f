"""CSV that is read in place gives what Python's own parsers give."""

import csv
import io
import random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from deciban import read_table
from deciban.cli.output.splicing import spliced
from deciban.sources.formats import scanning
from deciban.sources.formats.scanning import Scan

WORDS = ["a", "", "two words", 'a "quote"', "a,b", "two\nlines", "é" * 9, "12345678", "12345679", '"', " x "]


@pytest.fixture(params=["compiled", "interpreted"])
def mode(request, kernel_mode):
    kernel_mode(request.param)
    return request.param


def scanned(text, width=2, separator=","):
    return Scan(text.encode(), text.count("\n") + 1, separator, width)


def as_csv(rows, **style):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | style).writerows(rows)
    return text.getvalue()


def test_numbers_are_rounded_as_float_rounds_them(mode):
    draw, n = random.Random(0), 20_000 if mode == "compiled" else 200
    values = [draw.choice([-1, 1]) * 10 ** draw.uniform(-4, 14) for _ in range(n)]
    cells = [form % value for value in values for form in ("%r", "%.3f", "%.6E", "%.18g")]
    cells += ["0", "-0.0", "5.", ".5", "1e22", "1e-22", "007", "0.000123456789012345678", "9007199254740992"]
    for separator, decimal in (",.", ";,"):
        text = "".join(f"x{separator}{cell.replace('.', decimal)}\r\n" for cell in cells)
        found = scanned(text, separator=separator).numbers(1, decimal)
        assert list(map(repr, found)) == [repr(float(cell)) for cell in cells]


@pytest.mark.parametrize(
    ("cell", "decimal"),
    [
        (cell, ".")
        for cell in [
            "x",
            "1x",
            "1.2.3",
            "1e",
            "1e+",
            "e5",
            "1e5x",
            "--1",
            "+1",
            "1e23",
            "inf",
            "9007199254740993",
            "1e1000",
        ]
    ]
    + [("1" * 19, "."), (" 1", "."), ("1.5", ","), ("1.0", None), ("01", None), ("1" * 16, None)],
)
def test_other_cells_are_left_to_polars(mode, cell, decimal):
    assert scanned(f"1,a\n{cell},b\n").numbers(0, decimal) is None


def test_blanks_and_quotes_among_numbers(mode):
    found = scanned('1,"-2"\n,NA\n"",-\nnan,0').numbers
    assert found(0, ".").to_list() == [1.0, None, None, None]
    assert found(1, None).to_list() == [-2, None, None, 0]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_words_are_split_and_written_back(mode, ending, quoting):
    draw = random.Random(1)
    rows = [[draw.choice(WORDS[2:]), draw.choice(WORDS), draw.choice(WORDS[2:])] for _ in range(300)]
    scan = scanned(as_csv(rows, lineterminator=ending, quoting=quoting), 3)
    columns = [found.spread(found.distinct).fill_null("") for found in map(scan.repeats, range(3))]
    assert list(map(list, zip(*columns, strict=True))) == rows
    full = [[cell or "x" for cell in row] for row in rows]
    lines = scanned(as_csv(full, lineterminator=ending, quoting=quoting), 3).lines().part(100, 150)
    added = as_csv(others := [["é" * (row % 19), "a,b"] for row in range(150)]).encode()
    expected = as_csv(own + other for own, other in zip(full[100:250], others, strict=True))
    assert bytes(spliced(lines, added, ",")).decode() == expected


@pytest.mark.parametrize(
    "text",
    [
        "a\nb,c,d\n",
        "a,b\n\nc,d\n",
        "a,b,c\n",
        'a,5" nail\n',
        'a,"b"c\n',
        'a, "b"\n',
        'a,"b\n',
        "a\r,b\n",
        "a,b\nc",
    ],
)
def test_irregular_lines_are_not_scanned(mode, text):
    assert not scanned(text).n_rows


@pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")
@pytest.mark.parametrize("late", ["7", "NA", "oops", "0123", "0.5", "1e-30", "+5", '"1,5"'])
def test_a_file_reads_alike_with_and_without_scanning(saved, small_blocks, kernel_mode, monkeypatch, late):
    draw = random.Random(2)
    rows = [
        f"{row + 100},{draw.choice(['NA', draw.random()])},id{row},{draw.choice('ab')}" for row in range(300)
    ]
    path = saved("\n".join(["n,x,id,y", *rows, f"{late},{late},{late},{late}", *rows[:50]]))
    kernel_mode("interpreted")
    expected, parsed, numbers = read_table(path), [], Scan.numbers
    monkeypatch.setattr(scanning, "is_worthwhile", lambda: True)
    monkeypatch.setattr(Scan, "numbers", lambda self, *given: parsed.append(given) or numbers(self, *given))
    assert_frame_equal(read_table(path), expected, check_exact=True)
    assert set(parsed) >= {(0, None), (1, ".")}


@pytest.mark.parametrize(
    "cells", [["2024-01-31", "NA", "2023-12-01"], ["31/01/2024", " 2/3/2024"], ["true", "False", "?"]]
)
def test_cells_that_repeat_are_read_once_each(saved, kernel_mode, monkeypatch, cells):
    path = saved("x,y\n" + "".join(f'{cell},a\n"{cell}", b\n' for cell in cells * 20))
    kernel_mode("interpreted")
    expected = read_table(path)
    monkeypatch.setattr(scanning, "is_worthwhile", lambda: True)
    assert_frame_equal(read_table(path), expected)
    assert expected["x"].dtype in (pl.Date, pl.Boolean)
