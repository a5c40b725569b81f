"""Words that mean something particular in a cell."""

import re

import polars as pl

from deciban.columns import column

_SPREADSHEET_ERRORS = "#N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #SPILL! #CALC! #ERROR! #NV #WERT! #N/D"
# Missing in any column. "NA" is, too, unless it stands among codes like itself.
MISSING = [
    "",
    "?",
    "N/A",
    "n/a",
    "NaN",
    "nan",
    "NULL",
    "null",
    "<NA>",
    "NaT",
    "\\N",
    *_SPREADSHEET_ERRORS.split(),
]
# In a column of numbers, dates or truths these are missing as well, in any letter case.
NO_VALUE = sorted(
    {word.lower() for word in MISSING}
    | {"na", "n.a.", "none", "nil", "missing", "-", "--", "–", "—", ".", ".."}
    | {"0000-00-00", "0000-00-00 00:00:00"}  # MySQL's dates.
)
# As programs write truths; spreadsheets do it in the user's language.
PLAIN_TRUTHS = dict.fromkeys(["true", "wahr", "vrai", "verdadero", "verdadeiro"], True)
PLAIN_TRUTHS |= dict.fromkeys(["false", "falsch", "faux", "falso"], False)
TRUTHS = PLAIN_TRUTHS | {word: bool(truth) for word, truth in column.TRUTHS.items()}
TRUTHS |= {"1": True, "1.0": True, "0": False, "0.0": False}

CODE = re.compile("[A-Z]{2,5}")
# Those that NA stands among, as Namibia or North America. Beside LOW and HIGH it is a blank.
PLACE_CODE = re.compile("[A-Z]{2}|EMEA|APAC|APJ|LATAM|ANZ|MENA|ASIA|EUR|ROW")
# What a spreadsheet would take for a formula. Output marks such a cell with a leading apostrophe.
FORMULA_START = r"\s*[-+=@]"


def tidy(cells: pl.Series) -> pl.Series:
    """Without padding or what makes a spreadsheet keep a cell as text, and with accents composed."""
    if len(cells) < 1000:
        return _tidied(cells)
    # In the order of bytes, spaces and the apostrophe come before the bracket.
    cell = pl.first()
    odd = (cell < "(") | cell.str.starts_with("=") | cell.str.contains(r"\s$")
    odd |= cell.str.len_bytes() != cell.str.len_chars()
    rows = cells.to_frame().select(odd).to_series().arg_true()
    return cells.clone().scatter(rows, _tidied(cells.gather(rows))) if len(rows) else cells


def _tidied(cells: pl.Series) -> pl.Series:
    cell = pl.first().str.strip_chars().str.replace(f"^'({FORMULA_START}|0[0-9]+$)", "$1")
    cell = cell.str.replace('^="([0-9]+)"$', "$1")
    cell = cell.str.replace_all("\xa0", " ", literal=True).str.normalize("NFC")
    return cells.to_frame().select(cell).to_series()
