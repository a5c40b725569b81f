"""What numbers and dates look like. Testing a cell here needs no Polars."""

import re

_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|kr|zł|Kč"
CURRENCY = rf"[$€£¥₹₩₽₺₪]|R\$|US\$|\b(?:{_CODES})\b"
# A cheap first test, true of everything that `read_numbers` reads and little else.
_NUMBER = re.compile(
    rf"[-+−–(\s]*(?:{CURRENCY})?[-+−–(\s]*[.,]?\d[\d.,'’．，\s]*+(?:[eE][-+]?\d+)?(?:[-−%)\s]|{CURRENCY})*"
)

MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH = rf"(?:{MONTHS.replace(' ', '|')})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
DATE = re.compile(
    r"(?i)^\s*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?"
    rf"(?P<a>[0-9]{{4}}|[0-9]{{1,2}}|{_MONTH})(?:st|nd|rd|th)?(?P<mark>[-/.年]|\.? )"
    rf"(?P<b>[0-9]{{1,2}}|{_MONTH})(?:st|nd|rd|th)?(?:[-/.月]|[.,]? )(?P<c>[0-9]{{4}}|[0-9]{{1,2}})日?"
    r"(?:(?:T|,?\s+(?:at )?)(?P<hour>[0-9]{1,2})[:.](?P<minute>[0-9]{2})"
    r"(?:[:.](?P<second>[0-9]{2})(?P<part>\.[0-9]+)?)?"
    r"\s?(?P<half>[ap]m)? ?(?:Z|UTC|(?-i:[A-Z]{2,4}T))?(?:[-+][0-9]{1,2}(?::?[0-9]{2})?)?)?\s*$"
)
ISO_DATE = re.compile(
    r"(\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.(?:\d{3}){1,3})?)?)?)(Z| UTC|[-+]\d\d(?::?\d\d)?)?"
)
LONGEST_VALUE = 80


def looks_typed(cell: str) -> bool:
    """Whether a cell is spelled like a number or a date."""
    return len(cell) < LONGEST_VALUE and bool(_NUMBER.fullmatch(cell) or DATE.match(cell))
