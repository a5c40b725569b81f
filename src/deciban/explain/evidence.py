"""Evidence in the form that readers see it: named, centred and in decibans."""

import math
import re
from collections.abc import Iterable
from functools import reduce

import numpy as np

from deciban.runtime.arrays import Floats
from deciban.scorecard.factor import Evidence

DECIBANS = 10 / math.log(10)  # In one nat.
PRIOR = "prior"

_LIKE_THE_PRIOR = re.compile(r"prior( \(column\))*")


def term_name(term: str) -> str:
    """A name that can't be taken for the prior's.

    >>> term_name("age"), term_name("prior")
    ('age', 'prior (column)')
    """
    return f"{term} (column)" if _LIKE_THE_PRIOR.fullmatch(term) else term


def by_term(parts: Iterable[Evidence]) -> list[Evidence]:
    """With like-named terms as one, which knows a value if any does.

    A number may count as a code too, and in a partial row a column counts both alone and in the full model.
    """
    alike: dict[object, list[Evidence]] = {}
    for part in parts:
        alike.setdefault((part.term, part.basis, part.rows is None or part.rows.tobytes()), []).append(part)
    return [same[0] if len(same) == 1 else _summed(same) for same in alike.values()]


def _summed(parts: list[Evidence]) -> Evidence:
    best = max(parts, key=lambda part: part.known.sum())
    known = reduce(np.logical_or, (part.known for part in parts))
    return best._replace(nats=reduce(np.add, (part.nats for part in parts)), known=known)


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
