"""Values and bins as a reader would write them. Nothing reads this text back."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.factorize import factorize
from deciban.model.schema import Schema
from deciban.runtime.arrays import Floats, Ints
from deciban.scorecard.axes import Axis
from deciban.scorecard.factor import Evidence
from deciban.tallies.cells import cell_keys
from deciban.terms.profile import Profile

MISSING = "missing"


class Values(NamedTuple):
    codes: Ints  # For each entry.
    texts: Sequence[str]  # For each code, as "green", "green (new)" or "missing".
    plain: Sequence[str | None]  # The same with no mark, and None for a blank.


def is_date(schema: Schema, column: str) -> bool:
    """Whether a numeric column holds seconds since 1970."""
    return column in schema.derived and schema.derived[column][1] == "trend"


def show_number(value: float, as_date: bool = False) -> str:
    """
    >>> show_number(3.0), show_number(1 / 3), show_number(86400.0, as_date=True)
    ('3', '0.333333', '1970-01-02')
    """
    if as_date and abs(value) < 2e11:
        return str(np.datetime64(int(value), "s"))[:16].removesuffix("T00:00").replace("T", " ")
    return str(int(value)) if abs(value) < 1e16 and value == int(value) else f"{value:.6g}"


def _show_numbers(values: Floats, as_date: bool) -> list[str]:
    """As `show_number`. One format serves all but dates, long whole numbers and -0, in half the time."""
    texts = ("%.6g " * len(values) % tuple(values.tolist())).split()
    apart = as_date | (values == 0) | ((np.abs(values) >= 1e6) & (values % 1 == 0))
    for place in np.flatnonzero(apart).tolist():
        texts[place] = show_number(float(values[place]), as_date)
    return texts


def bin_labels(axis: Axis, schema: Schema) -> list[str]:
    """What each bin holds."""
    if axis.cuts is not None:
        cuts = [show_number(cut, is_date(schema, axis.column)) for cut in axis.cuts.tolist()]
        between = [f"{low} to {high}" for low, high in pairwise(cuts)]
        labels = [f"under {cuts[0]}", *between, f"{cuts[-1]} or more"] if cuts else ["any"]
    elif axis.level_bins is None:
        labels = list(axis.levels or ())
    else:
        members: list[list[str]] = [[] for _ in range(axis.n_filled)]
        for level, index in zip(axis.levels or (), axis.level_bins.tolist(), strict=True):
            members[index].append(level)
        labels = [" | ".join(some[:3]) + f" | {len(some) - 3} more" * (len(some) > 3) for some in members]
    return labels + ["any other"] * (axis.n_filled - len(labels)) + [MISSING] * axis.has_blank


def entry_names(profile: Profile, schema: Schema) -> list[str]:
    if profile.points is not None:
        return [show_number(x, is_date(schema, profile.columns[0])) for x in profile.points.tolist()]
    cells = zip(profile.axes, profile.cells, strict=True)
    labels = [np.array(bin_labels(axis, schema), object)[bins].tolist() for axis, bins in cells]
    return profile.words or list(map(", ".join, zip(*labels, strict=True)))


def values_of(evidence: Evidence, batch: Batch, schema: Schema) -> Values:
    """The rows' own values that the evidence is about."""
    if evidence.words:
        codes, words = evidence.words()
        if evidence.basis in ("length", "baseline") and evidence.term in schema.columns:
            words = [f"({word})" for word in words]  # Among the column's own words, these need a mark.
        used, codes = np.unique(2 * codes + evidence.known, return_inverse=True)
        return _marked(codes, [words[code // 2] for code in used.tolist()], (used % 2 == 1).tolist())
    each = [_of_column(axis, batch, schema) for axis in evidence.axes]
    if len(each) == 1:
        return each[0]
    codes, rows = factorize(cell_keys([own.codes for own in each]))
    texts = zip(*(np.array(own.texts, object)[own.codes[rows]].tolist() for own in each), strict=True)
    blank = np.all(
        [np.equal(np.array(own.plain, object), np.array(None))[own.codes[rows]] for own in each], axis=0
    )
    joined = list(map(", ".join, texts))
    return Values(
        codes, joined, [None if is_blank else text for text, is_blank in zip(joined, blank, strict=True)]
    )


def _of_column(axis: Axis, batch: Batch, schema: Schema) -> Values:
    column = batch.column(axis.column)

    def numbers() -> Values:
        values, codes = np.unique(column.finite_numbers(), return_inverse=True)
        shown = _show_numbers(filled := values[values == values], is_date(schema, axis.column))
        n_blank = len(values) - len(filled)  # NaN sorts last.
        return Values(codes, [*shown, *[MISSING] * n_blank], [*shown, *[None] * n_blank])

    if axis.cuts is not None:
        return _marked(*column.levels()) if column.storage == "boolean" else column.memo("shown", numbers)
    codes, names = column.levels()
    return _marked(codes, names, (axis.bins_of_levels(names) < axis.n_filled).tolist())


def _marked(codes: Ints, plain: Sequence[str | None], known: Sequence[bool] | None = None) -> Values:
    pairs = zip(plain, known or [True] * len(plain), strict=True)
    return Values(
        codes, [MISSING if text is None else text if old else f"{text} (new)" for text, old in pairs], plain
    )
