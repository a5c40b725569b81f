"""Evidence in the form that readers see it: named, centred and in decibans."""

import math
import re
from collections.abc import Iterable

import numpy as np

from deciban.runtime.arrays import Floats
from deciban.scorecard.scorer import Scorecard
from deciban.terms.base import Evidence
from deciban.terms.textbook.laplace import log

DECIBANS = 10 / math.log(10)  # In one nat.
PRIOR = "prior"

_LIKE_THE_PRIOR = re.compile(r"prior( \(column\))*")


def term_name(term: str) -> str:
    """A name that can't be taken for the prior's.

    >>> term_name("age"), term_name("prior")
    ('age', 'prior (column)')
    """
    return f"{term} (column)" if _LIKE_THE_PRIOR.fullmatch(term) else term


def offsets_by_row(scorecard: Scorecard, evidence: Iterable[Evidence], n_rows: int) -> Floats:
    """(rows, classes). The offsets correct the evidence, so a row with none doesn't get them."""
    moved = np.zeros(n_rows, bool)
    for each in evidence if scorecard.offsets.any() else ():
        adds = np.array(each.nats.T != 0, order="C").any(axis=0)
        moved[adds if each.rows is None else each.rows[adds]] = True
        if moved.all():
            break
    return np.outer(scorecard.offsets, moved).T


def log_priors(scorecard: Scorecard, priors: Floats | None) -> Floats:
    return log(scorecard.priors if priors is None else priors)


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
