"""A file of many blocks reads as it would in one, and a clean one is read once."""

import datetime as dt

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from deciban import DecibanError, DecibanWarning, read_table
from deciban.sources.formats import delimited
from deciban.sources.options import Expected, ReadOptions
from deciban.sources.sample import RowSample
from deciban.sources.stream import TableStream

N = 600


def table(cells):
    return "x;y\n" + "".join(f"{cell};{'ab'[row % 2]}\n" for row, cell in enumerate(cells))


@pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")
@pytest.mark.parametrize(
    ("cells", "first", "last"),
    [
        ([*range(N), 0.5], 0.0, 0.5),
        ([*range(N), "0,5"], 0.0, 0.5),
        ([*["0,5"] * N, "1.234"], 0.5, 1234.0),
        ([*["0,5"] * N, "1,234"], 0.5, 1.234),
        ([*["0.5"] * N, *["7"] * N, "1,234"], 0.5, 1234.0),
        ([*range(N), "oops"], 0, None),
        ([*range(N), "NA"], 0, None),
        ([*(n / 4 for n in range(N)), "NaN"], 0.0, None),
        ([*range(N), *(f"w{n}" for n in range(N))], "0", f"w{N - 1}"),
        ([*range(10000, 10000 + N), "00501"], "10000", "00501"),
        ([*range(N), *(f"{n:05}" for n in range(N))], "0", f"{N - 1:05}"),
        ([*range(900, 900 + N), "02134"], "900", "02134"),
        ([*range(10000, 10000 + N), 7, *range(10000, 10000 + N), "0123"], 10000, 123),
        ([*(f"2024-01-{n % 28 + 1:02}" for n in range(400)), *range(N)], "2024-01-01", str(N - 1)),
        ([*(f"word {n}" for n in range(400)), *range(N)], "word 0", str(N - 1)),
        ([*[""] * N, 7], None, 7),
        ([*["NA"] * N, "DE", "FR"], "NA", "FR"),
        ([*["1.234"] * N, "1.234,5"], 1234.0, 1234.5),
        ([*["01/02/2024"] * N, "01/13/2024"], dt.date(2024, 1, 2), dt.date(2024, 1, 13)),
        ([*["2024-01-02"] * N, "2024-01-02 03:04"], dt.datetime(2024, 1, 2), dt.datetime(2024, 1, 2, 3, 4)),
        ([*["true", "false"] * N, *["maybe"] * 50], "true", "maybe"),
        ([*["red"] * N, " blue "], "red", "blue"),
        ([*["red"] * N, "?"], "red", None),
    ],
)
def test_the_last_rows_count_too(saved, request, cells, first, last):
    path = saved(table(cells))
    whole = read_table(path)
    assert [(value, type(value)) for value in whole["x"][[0, -1]]] == [
        (first, type(first)),
        (last, type(last)),
    ]
    request.getfixturevalue("small_blocks")
    assert_frame_equal(read_table(path), whole)


def test_a_clean_file_is_read_once(saved, small_blocks, monkeypatch):
    passes, read = [], delimited.read_delimited
    monkeypatch.setattr(delimited, "read_delimited", lambda *given: passes.append(1) or read(*given))
    stream = TableStream(
        [str(saved(table([*[""] * N, *range(N), 0.5])))], ReadOptions(), Expected(target="y")
    )
    frames = stream.run(list)
    assert (len(frames) > 5, sum(map(len, frames)), len(passes)) == (True, 2 * N + 1, 1)


def test_lines_are_counted_across_blocks(saved, small_blocks):
    cells = [*range(N), '"tall\nish"', *range(N), "1;2"]
    with pytest.raises(DecibanError, match=f"line {2 * N + 4} has 3 cells"):
        read_table(saved(table(cells)))
    with pytest.warns(DecibanWarning, match=f"line {N + 2}: 'tall"):
        read_table(saved(table(cells[:-1])))


def test_parquet_comes_in_slices(tmp_path, monkeypatch):
    monkeypatch.setattr("deciban.sources.formats.columnar._SLICE_CELLS", 1000)
    frame = pl.DataFrame({"a": range(2500), "b": "01"})
    frame.write_parquet(tmp_path / "a.parquet")
    frames = list(TableStream([str(tmp_path / "a.parquet")], ReadOptions(), Expected()))
    assert len(frames) == 5
    assert_frame_equal(pl.concat(frames), frame)


def test_a_sample_is_bounded_and_spread(saved, small_blocks):
    stream = TableStream([str(saved(table(range(4000))))], ReadOptions(), Expected())
    sample = RowSample(400, stream)
    for _ in range(2):
        list(stream)
    rows = sample.frame()["x"]
    assert 300 < len(rows) == rows.n_unique() < 500
    assert 1700 < rows.mean() < 2300


@pytest.mark.parametrize("ending", ["\n", "// exported today\n"])
def test_json_lines_may_end_in_a_block_with_no_rows(saved, small_blocks, ending):
    row = '{"x": 1, "note": "' + "n" * 480 + '"}\n'
    for n_rows in range(2, 8):  # For some of these, a block ends with the last row.
        assert read_table(saved(row * n_rows + ending, "data.jsonl")).shape == (n_rows, 2)


def test_a_look_at_the_first_rows_is_not_read_again(saved, small_blocks, monkeypatch):
    passes, read = [], delimited.read_delimited
    monkeypatch.setattr(delimited, "read_delimited", lambda *given: passes.append(1) or read(*given))
    stream = TableStream([str(saved(table(range(N))))], ReadOptions(), Expected(target="y"))
    assert (stream.target, next(iter(stream))["x"][0]) == ("y", 0)
    for expected_passes in (1, 2):
        assert (pl.concat(stream)["x"].to_list(), len(passes)) == (list(range(N)), expected_passes)


@pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")
@pytest.mark.parametrize("late", ["7", "0.5", "null", '"NA"', '"oops"', '"007"', "true"])
def test_json_numbers_that_are_parsed_early_read_alike(saved, monkeypatch, late):
    cells = [*range(100, 4100), late, *range(2100)]
    path = saved("".join(f'{{"n":{cell},"x":{row / 4}}}\n' for row, cell in enumerate(cells)), "a.jsonl")
    whole = read_table(path)
    monkeypatch.setattr("deciban.sources.block.BLOCK_BYTES", 25_000)
    assert_frame_equal(read_table(path), whole, check_exact=True)


def test_a_json_key_that_stands_in_for_another_is_kept(saved):
    lines = ['{"a":1,"long name":null}\n'] * 1500 + ['{"a":1,"long game":2}\n']
    assert read_table(saved("".join(lines), "a.jsonl")).row(-1) == (1, None, 2)


def test_a_survey_begins_again_when_a_parsed_column_has_strays(saved, small_blocks):
    # Only the many values in the middle make these a measurement's typing errors, and not a scale's levels.
    path = saved(table([*[1] * 3 * N, *range(100), *[1] * 3 * N, *(f"w{n}x" for n in range(150))]))
    assert TableStream([str(path)], ReadOptions(), Expected()).settle()["x"].kind == "number"


def test_an_unnamed_column_is_kept_though_it_starts_empty(saved, monkeypatch):
    monkeypatch.setattr("deciban.sources.block.BLOCK_BYTES", 30_000)
    path = saved("a,b,\n" + "".join(f"{row},0.5,{'note' * (row >= 400)}\n" for row in range(4000)))
    assert read_table(path)[:, 2].count() == 3600


@pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")
@pytest.mark.parametrize("scans", [False, True])
def test_a_header_that_comes_again_over_row_numbers_is_no_row(saved, small_blocks, monkeypatch, scans):
    monkeypatch.setattr("deciban.sources.formats.scanning.is_worthwhile", lambda: scans)
    text = ",x,y\n" + "".join(f"{row},u,{'ab'[row % 2]}\n" for row in range(N))
    assert read_table(saved(text + text))["y"].to_list() == ["a", "b"] * N


@pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")
@pytest.mark.parametrize("scans", [False, True])
def test_a_row_of_sums_is_found_under_a_column_with_na(saved, monkeypatch, scans):
    monkeypatch.setattr("deciban.sources.formats.scanning.is_worthwhile", lambda: scans)
    text = "n,x,y\n" + "".join(f"{row},{'NA' if row % 3 else 0.5},a\n" for row in range(30))
    paths = [saved(text), saved(f"{text}{sum(range(30))},,a\n", "more.csv")]
    assert read_table(paths)["n"].to_list() == [*range(30)] * 2
