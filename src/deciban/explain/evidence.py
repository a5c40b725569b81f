"""Evidence in the form that readers see it: named, centred and in decibans."""

import math
import re
from collections.abc import Sized

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.dates import part_name
from deciban.model.model import Model
from deciban.runtime.arrays import Floats
from deciban.runtime.errors import DecibanError
from deciban.scorecard.axes import Axis
from deciban.scorecard.factor import Evidence

DECIBANS = 10 / math.log(10)  # In one nat.
PRIOR = "prior"

_RUN_VALUES, _SAMPLED_ROWS, _CHARACTERS_AN_ENTRY = 1 << 22, 100, 4
_LIKE_THE_PRIOR = re.compile(r"prior( \(column\))*")


def term_name(term: str) -> str:
    """A name that can't be taken for the prior's.

    >>> term_name("age"), term_name("prior")
    ('age', 'prior (column)')
    """
    return f"{term} (column)" if _LIKE_THE_PRIOR.fullmatch(term) else term


def is_by_column(by: object) -> bool:
    if by not in ("column", "term"):
        raise DecibanError(f'by must be "column" or "term", not {by!r}')
    return by == "column"


def rows_at_once(model: Model, batch: Batch) -> int:
    """How many rows like these to take apart at a time. Each class has a number for each column and word."""
    sample, entries = batch.take(slice(0, None, batch.n_rows // _SAMPLED_ROWS + 1)), len(model.schema.used)
    for name in model.schema.used:
        if model.schema.columns[name].kind == "text":
            texts = sample.column(name).to_list()
            length = sum(len(text) for text in texts if isinstance(text, Sized)) // (len(texts) or 1)
            entries += length // _CHARACTERS_AN_ENTRY
    return max(_RUN_VALUES // max(entries * len(model.classes), 1), 1)


def gathered(model: Model, batch: Batch, by_column: bool) -> tuple[Floats, list[Evidence]]:
    """Each row's offsets, and the evidence of each column, or of each term.

    Like-named parts are added: a number may count as a code too, and in a partial row a column counts both
    alone and in the full model.
    """
    offsets, parts = model.scorecard.breakdown(batch, by_column)
    found: dict[object, Evidence] = {}
    for part in parts:
        if by_column and part.term in model.schema.derived:
            source, _ = model.schema.derived[part.term]
            part = part._replace(
                term=source, axes=part.axes and (Axis.of_number(part_name(source, "trend")),)
            )
        key = part.term, part.basis, part.rows is None or part.rows.tobytes()
        found[key] = _summed(found[key], part) if key in found else part
    if not by_column:
        return offsets, [_as_term(part) for part in found.values()]
    order = {name: index for index, name in enumerate(model.schema.names)}
    return offsets, sorted(found.values(), key=lambda part: order.get(part.term, 0))


def _summed(first: Evidence, second: Evidence) -> Evidence:
    """Its values are shown as by whichever knows more of them."""
    best = second if np.count_nonzero(second.known) > np.count_nonzero(first.known) else first
    return best._replace(nats=first.nats + second.nats, known=first.known | second.known)


def _as_term(part: Evidence) -> Evidence:
    if part.basis in ("length", "baseline"):
        return part._replace(term=f"{part.term} ({part.basis})")
    return part


def centred(nats: Floats, shares: Floats) -> Floats:
    """(values, classes): log P(value | class) / P(value), so that above 0 is for the class.

    This adds one constant to each value's line, which changes no probability.
    """
    by_class = np.array(nats.T, order="C")  # Sums over a short last axis are slow.
    best = by_class.max(axis=0, initial=-np.inf)
    by_class -= np.where(best > -np.inf, best, 0.0)
    mixed = np.einsum("c,cv->v", shares / shares.sum(), np.exp(by_class))  # BLAS' threads would spin.
    by_class -= np.log(np.where(by_class.min(axis=0, initial=0) < 0, np.maximum(mixed, 1e-300), 1.0))
    return by_class.T
