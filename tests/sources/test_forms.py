"""One table, saved in the ways people save it, always reads the same."""

import bz2
import csv
import datetime as dt
import gzip
import io
import json
import lzma
import unicodedata
import zipfile

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from deciban import DecibanWarning, read_table

pytestmark = pytest.mark.filterwarnings("ignore::deciban.DecibanWarning")

N = 24
TABLE = pl.DataFrame(
    {
        "age": [20 + 2 * i for i in range(N)],
        "balance": [None if i == 5 else (i - 8) * 310.25 for i in range(N)],
        "city": ["Zürich", "São Paulo", "Orléans"] * (N // 3),
        "postcode": ["01234", "90210", "00501", "10001"] * (N // 4),
        "member": [i % 3 == 0 for i in range(N)],
        "joined": [dt.date(2023, 1, 3) + dt.timedelta(17 * i) for i in range(N)],
        "note": [f'Très déçu; the "crème" was cold, visit {i}' for i in range(N)],
        "churn": ["yes", "no"] * (N // 2),
    }
)


def grid(number=str, date=str, truth=lambda flag: str(flag).lower(), blank=""):
    spell = {float: number, dt.date: date, bool: truth, type(None): lambda _: blank}
    return [TABLE.columns] + [[spell.get(type(value), str)(value) for value in row] for row in TABLE.rows()]


def text(rows=None, **style):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | style).writerows(rows or grid())
    return out.getvalue()


def quoted(cell):
    return '"' + cell.replace('"', '""') + '"'


def zipped(content):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("data.csv", content)
        archive.writestr("__MACOSX/._data.csv", "")
    return out.getvalue()


def european(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


CLEAN, ROWS = text(), grid()
TEXT_FORMS = {
    "clean": CLEAN,
    "crlf": text(lineterminator="\r\n"),
    "cr": text(lineterminator="\r"),
    "doubled cr": text(lineterminator="\r\r\n"),
    "no last line end": CLEAN[:-1],
    "tabs": text(delimiter="\t"),
    "semicolons": text(delimiter=";"),
    "bars": text(delimiter="|"),
    "sep line": "sep=;\n" + text(delimiter=";"),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "space after separator": "".join(", ".join(map(quoted, row)) + "\n" for row in ROWS),
    "space around quotes": "".join(" , ".join(map(quoted, row)) + "\n" for row in ROWS),
    "backslash escapes": text(quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\"),
    "padded": text([[f" {cell}\t" for cell in row] for row in ROWS]),
    "whole lines quoted": "".join(quoted(line) + "\n" for line in CLEAN.splitlines()),
    "trailing separator": text([[*row, ""] for row in ROWS]),
    "trailing separator on rows only": text([ROWS[0]] + [[*row, ""] for row in ROWS[1:]]),
    "title": "Customers, 2023\n\n" + CLEAN,
    "padded title": text([["Customers"] + [""] * 7, [""] * 8, *ROWS]),
    "export details": "Exported,2024-01-31\nRows,24\n# a comment\n" + CLEAN,
    "groups above": text([["who"] * 4 + ["what"] * 4, *ROWS]),
    "units below": text([ROWS[0], ["years", "(EUR)", "", "", "", "", "", ""], *ROWS[1:]]),
    "blank lines": "\n\n" + CLEAN.replace("yes\n", "yes\n\n  \n") + "\n\n",
    "bare separators below": CLEAN + ",,,,,,,\n" * 3,
    "footer": CLEAN + "\nSource: the shop\n",
    "fenced": f"```csv\n{CLEAN}```\n",
    "files joined": text(ROWS[:9]) + "\ufeff" + text([ROWS[0], *ROWS[9:]]),
    "second title": text(ROWS[:9]) + "\nThe north\n" + text([ROWS[0], *ROWS[9:]]),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "decimal comma": text(grid(lambda n: str(n).replace(".", ",")), delimiter=";"),
    "thousands commas": text(grid("{:,}".format)),
    "thousands points": text(grid(european), delimiter=";"),
    "thousands spaces": text(grid(lambda n: european(n).replace(".", "\u202f"))),
    "thousands apostrophes": text(grid(lambda n: f"{n:,}".replace(",", "’"))),
    "money": text(grid(lambda n: f"${n:,.2f}" if n >= 0 else f"(${-n:,.2f})")),
    "euros": text(grid(lambda n: european(n).replace("-", "−") + " €")),
    "trailing minus": text(grid(lambda n: f"{abs(n)}{'-' * (n < 0)}")),
    "percent": text(grid(lambda n: f"{n * 100:.0f}%")),
    "exponent": text(grid("{:.8E}".format)),
    **{
        f"blank as {mark}": text(grid(blank=mark)) for mark in ("?", "NA", "#DIV/0!", "NaN", "None", "-", " ")
    },
    **{
        f"dates as {layout}": text(grid(date=lambda day, layout=layout: day.strftime(layout)))
        for layout in (
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%Y/%m/%d",
            "%d-%b-%y",
            "%a, %B %d, %Y",
            "%F 00:00:00",
        )
    },
    "capital truths": text(grid(truth=lambda flag: str(flag).upper())),
    "German truths": text(grid(truth=lambda flag: "WAHR" if flag else "FALSCH")),
}
BYTE_FORMS = {
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")},
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip of utf-16": gzip.compress(CLEAN.encode("utf-16")),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
}
RECORDS = json.loads(TABLE.write_json())
JSON_FORMS = {
    "lines": TABLE.write_ndjson(),
    "lines with gaps": "// rows\n"
    + TABLE.write_ndjson().replace("\n", "\r\n\r\n").replace('"balance":null,', ""),
    "array": json.dumps(RECORDS, indent=2),
    "objects end to end": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "envelope": json.dumps({"count": N, "data": RECORDS}),
    "columns": json.dumps({name: [record[name] for record in RECORDS] for name in TABLE.columns}),
    "pandas columns": pl.DataFrame(RECORDS).to_pandas().to_json(),
    "pandas split": pl.DataFrame(RECORDS).to_pandas().to_json(orient="split"),
    "pandas index": pl.DataFrame(RECORDS).to_pandas().to_json(orient="index"),
    "all strings": json.dumps([dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]),
    "rows as lists": json.dumps(ROWS),
}


@pytest.mark.parametrize("form", [*TEXT_FORMS, *BYTE_FORMS])
def test_a_delimited_file(saved, form):
    assert_frame_equal(read_table(saved((TEXT_FORMS | BYTE_FORMS)[form])), TABLE)


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_a_delimited_file_in_many_blocks(saved, monkeypatch, form):
    monkeypatch.setattr("deciban.sources.block.BLOCK_BYTES", 400)
    assert_frame_equal(read_table(saved(TEXT_FORMS[form]), encoding="utf-8"), TABLE)


@pytest.mark.parametrize("form", JSON_FORMS)
def test_json(saved, form):
    assert_frame_equal(read_table(saved(JSON_FORMS[form], "data.json")), TABLE)


@pytest.mark.parametrize("method", ["write_parquet", "write_ipc", "write_excel", "write_ndjson", "write_csv"])
def test_the_format_goes_by_content_not_name(tmp_path, method):
    getattr(TABLE, method)(tmp_path / "data [1].xls")
    assert_frame_equal(read_table(tmp_path / "data [1].xls"), TABLE)


def test_zstandard(tmp_path):
    TABLE.write_csv(tmp_path / "data.csv.zst", compression="zstd")
    assert_frame_equal(read_table(tmp_path / "data.csv.zst"), TABLE)


def test_a_workbook_with_a_cover_sheet_a_title_and_errors(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in [["Customers"], [], TABLE.columns, *TABLE.rows()[:9], [], *TABLE.rows()[9:]]:
        sheet.append([None, *("#DIV/0!" if value is None else value for value in row)])
    book.save(tmp_path / "data.xlsx")
    with pytest.warns(DecibanWarning, match="read sheet 'Data'"):
        assert_frame_equal(read_table(tmp_path / "data.xlsx"), TABLE)


def test_a_workbook_keeps_every_digit(tmp_path):
    small = pl.DataFrame({"p": [1e-12, 1.23456789012e-7, 0.5], "y": ["a", "b", "a"]})
    small.write_excel(tmp_path / "data.xlsx")
    assert_frame_equal(read_table(tmp_path / "data.xlsx"), small, check_exact=True)


def test_no_header(saved):
    with pytest.warns(DecibanWarning, match="no header"):
        frame = read_table(saved(text(ROWS[1:])))
    assert frame.columns == [f"column_{place}" for place in range(1, 9)]
    assert frame.rows() == TABLE.rows()


def test_several_files_in_other_formats_orders_and_cases(saved, tmp_path):
    saved(text(ROWS[:9]), "part 1.csv")
    saved(
        text([[name.upper() for name in ROWS[0][::-1]]] + [row[::-1] for row in ROWS[9:17]], delimiter=";"),
        "part 2.csv",
    )
    TABLE[16:].write_parquet(tmp_path / "part 3.parquet")
    assert_frame_equal(read_table(tmp_path / "part*"), TABLE)
    assert_frame_equal(read_table(tmp_path), TABLE)


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    assert_frame_equal(read_table("-"), TABLE)


def test_an_encoding_other_than_utf8_is_named(saved):
    with pytest.warns(DecibanWarning, match="was read as utf-16"):
        read_table(saved(CLEAN.encode("utf-16")))


def test_arff_uses_its_declared_types(saved):
    content = """% A comment
        @RELATION shop
        @attribute 'shoe size' NUMERIC
        @attribute doors {2, 4}
        @attribute note string
        @attribute day date "yyyy-MM-dd"
        @attribute class{'not sold',sold}
        @data
        41.5, 4, 'it\\'s red, I think', 2024-01-31, sold
        ?,2,"?",?,'not sold'
        {1 4, 2 'a b', 3 2024-02-01}
    """
    assert read_table(saved(content, "data.arff")).to_dict(as_series=False) == {
        "shoe size": [41.5, None, 0.0],
        "doors": ["4", "2", "4"],
        "note": ["it's red, I think", "?", "a b"],
        "day": [dt.date(2024, 1, 31), None, dt.date(2024, 2, 1)],
        "class": ["sold", "not sold", "not sold"],
    }


def test_nested_json_is_flattened_and_lists_are_tokens(saved):
    frame = read_table(
        saved('{"user": {"age": 3}, "tags": ["a", "b"]}\n{"tags": [], "new": "\\ud800"}\n', "a.jsonl")
    )
    assert frame.to_dicts() == [
        {"user.age": 3, "tags": ["a", "b"], "new": None},
        {"user.age": None, "tags": [], "new": "\ufffd"},
    ]


def test_long_json_lines_keep_spellings_and_late_keys(saved):
    rows = [
        {"id": f"{i:05}", "x": i / 4, "flag": i % 2 == 0, "word": None if i % 7 else "a"} for i in range(1500)
    ]
    assert read_table(saved("\n".join(map(json.dumps, rows)), "a.jsonl")).to_dicts() == rows
    rows[-1] = {"id": "01499", "x": 1.0, "flag": True, "late": "b"}
    assert read_table(saved("\n".join(map(json.dumps, rows)), "a.jsonl"))["late"][-1] == "b"


def test_a_folder_of_documents(saved, tmp_path):
    saved("Cheap pills", "mail/spam/1.txt")
    saved("Réunion à midi".encode("utf-16"), "mail/ham/2024/2")
    saved(b"\0\xff", "mail/ham/.DS_Store")
    assert read_table(tmp_path / "mail").rows() == [("Réunion à midi", "ham"), ("Cheap pills", "spam")]
