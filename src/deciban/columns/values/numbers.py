"""Numbers as people write them: 1,234.5 and 1.234,5, $12, 15%, (3.5) and 3.5-."""

import polars as pl

from deciban.columns.values.patterns import CURRENCY

_BODIES = {
    ".": r"(?:[1-9][0-9]{0,2}(?:(?:,[0-9]{2,3})*,[0-9]{3}|(?:[ '][0-9]{3})+)|[0-9]+)(?:\.[0-9]*)?|\.[0-9]+",
    ",": r"(?:[1-9][0-9]{0,2}(?:[. '][0-9]{3})+|[0-9]+)(?:,[0-9]+)?|,[0-9]+",
}


def read_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Float64, and null where a cell is no number with this decimal mark.

    >>> read_numbers(pl.Series(["1.234,5", "(2,5)", "15 %", "1,2,3"]), ",").to_list()
    [1234.5, -2.5, 0.15, None]
    """
    if decimal == ".":
        numbers = cells.cast(pl.Float64, strict=False)
    else:
        swapped = pl.first().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        pointless = ~pl.first().str.contains(".", literal=True)
        numbers = cells.to_frame().select(pl.when(pointless).then(swapped)).to_series()
    if numbers.null_count() == cells.null_count():
        return numbers
    rest = (numbers.is_null() & cells.is_not_null()).arg_true()
    return numbers.scatter(rest, _read_formatted(cells.gather(rest), decimal))


def _read_formatted(cells: pl.Series, decimal: str) -> pl.Series:
    cell = pl.col("cell")
    bare = cell.str.normalize("NFKC").str.replace_many({"−": "-", "–": "-", "’": "'"})
    bare = bare.str.replace(f"^ *(?:{CURRENCY}) *- *$|^ *- *(?:{CURRENCY}) *$", "0")  # An accountant's zero.
    bare = bare.str.replace(f" ?(?:{CURRENCY}) ?", "").str.strip_chars()
    signed = cell.str.replace(r"^\((.+)\)$", "-$1").str.replace("^(.+)-$", "-$1")
    valid = cell.str.contains(f"^[-+]?(?:{_BODIES[decimal]})(?:[eE][-+]?[0-9]+)?(?: ?%)?$")
    digits = cell.str.replace_all("[, ']" if decimal == "." else "[. ']", "").str.replace(",", ".")
    number = digits.str.replace("%", "e-2").cast(pl.Float64, strict=False)
    frame = cells.to_frame("cell").lazy()
    if cells.str.contains("[^0-9.,-]|-$").any():
        frame = frame.select(bare).select(signed)
    return frame.select(pl.when(valid).then(number)).collect().to_series()
