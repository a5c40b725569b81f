"""Telling a row number or other numeric id from a measurement whose values happen to differ.

Evidence alone can't do it: in a table that is sorted by class, the row number predicts the label perfectly.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

from deciban.model.examples import Examples
from deciban.runtime.arrays import Floats, Ints
from deciban.terms.auto.sketch import chi_square
from deciban.tuning.copies import usual_own_count
from deciban.tuning.sample import Hashed

_ID_NAME = re.compile(r"(.* )?(id|uid|key|no|nr)|id .*|row( ?(id|num|number|index))?|index|idx|unnamed \d+")
_SCALE_NAME = re.compile(r"(.* )?(year|month|week|day|hour|minute|second|time|age|rank)s?( .*)?")
_YEARS = 1700, 2100
_LEAST_NAMED, _LEAST_COUNTED, _LEAST_ROWS, _MANY_ROWS = 5, 30, 100, 1000
_DISTINCT_SHARE = 0.95
_MOST_SPAN = 4  # Times the number of rows. A random quarter of a numbered table is still numbered.
_LEAST_MISSING_TIES = 8.0  # A measurement that should have this many ties has none once in 3,000 times.
_CODE_DIGITS, _PHONE_DIGITS = 6, 9


def numeric_ids(examples: Examples, names: Iterable[str], n_rows: int = 0) -> dict[str, str]:
    """Those of these numeric columns that are ids, and why. `examples` may be a sample of `n_rows`."""
    batch = examples.batch
    distinct = [name for name in names if _distinct_and_whole(batch.column(name).finite_numbers())]
    n_copies = cache(lambda: _usual_copies(examples, distinct))
    reasons = {name: _reason(name, examples, n_rows, n_copies) for name in distinct}
    return {name: reason for name, reason in reasons.items() if reason}


def _distinct_and_whole(values: Floats) -> bool:
    for some in (values[:200], values):
        some = some[~np.isnan(some)]
        if (some % 1).any() or len(np.unique(some)) < _DISTINCT_SHARE * len(some):
            return False
    return len(some) >= _LEAST_NAMED


def _usual_copies(examples: Examples, names: list[str]) -> float:
    """How many times a row is there, but for these columns."""
    others = [name for name in examples.batch.names if name not in names]
    if not others:
        return 1.0
    rest = Hashed.of(examples._replace(batch=examples.batch.select(others), counts=None)).folded({})[0]
    return usual_own_count(rest.examples, rest.own_counts)


def _reason(name: str, examples: Examples, n_rows: int, n_copies: Callable[[], float]) -> str | None:
    words = " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)).lower()
    values = examples.batch.column(name).finite_numbers()
    order = np.lexsort((examples.codes, values))[: np.count_nonzero(~np.isnan(values))]
    values, labels, n = values[order], examples.codes[order], len(order)
    # One repeat among a few rows suggests another table's key, such as a manager's, which may come to tell.
    if _ID_NAME.fullmatch(words) and (n >= _MANY_ROWS or np.diff(values).all()):
        return "an id: so named, and its values hardly repeat"
    if (
        n < _LEAST_COUNTED
        or _SCALE_NAME.fullmatch(words)
        or _YEARS[0] <= values[0] <= values[-1] <= _YEARS[1]
    ):
        return None
    span = values[-1] - values[0] + 1
    counts_rows = span <= _MOST_SPAN * max(n, n_rows) and not _has_its_ties(values)
    if counts_rows and (n >= _LEAST_ROWS or 0 <= values[0] <= _MOST_SPAN):
        return "a row number"
    sorted_by_class = np.count_nonzero(np.diff(labels)) < 3 * len(examples.labels) <= n / 10
    if n >= _LEAST_ROWS and sorted_by_class and not _has_its_ties(values):
        return "a row number"
    n_ranges = int(np.clip(n // 20, 2, 10))
    cells = np.arange(n) * n_ranges // n * len(examples.labels) + labels
    statistic, freedom = chi_square(
        np.bincount(cells, None, n_ranges * len(examples.labels)).reshape(n_ranges, -1)
    )
    chance = freedom + 3 * np.sqrt(2 * freedom)
    if statistic > chance and statistic > chance * n_copies():
        return None
    if not _has_its_ties(values) or (n >= _LEAST_ROWS and freedom and (_is_code(values) or n_copies() > 1.5)):
        return "an id: whole numbers that hardly repeat, and say nothing"
    return None


def _has_its_ties(values: Floats) -> bool:
    """Whether these sorted numbers repeat about as often as draws from their own density would."""
    gaps = np.diff(values)
    steps: Ints = np.minimum(gaps[gaps > 0], 2**62).astype(np.int64)
    running, reach = np.cumsum(steps / np.gcd.reduce(steps)), min(10, len(steps) // 2)
    expected = (reach / (running[reach:] - running[:-reach])).mean() * len(steps) / 2
    return bool(expected < _LEAST_MISSING_TIES or len(gaps) - len(steps) > expected / 10)


def _is_code(values: Floats) -> bool:
    """Of one length, and either spread evenly or as long as a phone number."""
    digits = len(f"{values[-1]:.0f}")
    if values[0] < 0 or digits < _CODE_DIGITS:
        return False
    unevenness = np.abs(
        (values - values[0]) / (values[-1] - values[0]) - np.linspace(0, 1, len(values))
    ).max()
    is_even = unevenness * np.sqrt(len(values)) < 1.95  # Kolmogorov's test, at 0.1%.
    return bool(values[0] >= 10.0 ** (digits - 1) and (is_even or digits >= _PHONE_DIGITS))
