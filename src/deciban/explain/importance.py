"""How much each term, and each column, matters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deciban.columns.batch import Names
from deciban.explain.evidence import DECIBANS, centred, term_name
from deciban.model.model import Model
from deciban.terms.profile import Profile


class Importance(NamedTuple):
    term: str
    family: str
    columns: Names
    decibans: float  # For the true class of an average row. NaN if that can't be known.


def ranked(model: Model, found: list[Profile]) -> list[Importance]:
    """The most important first, and constant or blank columns last. Terms of the same columns are one."""
    alike: dict[frozenset[str], list[Profile]] = {}
    for profile in found:
        alike.setdefault(frozenset(profile.columns), []).append(profile)
    scored: list[tuple[float, bool, int, Importance]] = []
    for first, *others in alike.values():
        # A term with a weight below 0 corrects others, and is ranked by the size of the correction.
        nats = abs(sum(_gain(profile, model) for profile in (first, *others)))
        entry = Importance(first.term, first.family, first.columns, round(nats * DECIBANS, 12))
        scored.append(
            (-np.nan_to_num(entry.decibans), first.counts.any(axis=1).sum() < 2, len(scored), entry)
        )
    blank = [name for name in model.schema.names if name not in model.schema.columns]
    return [entry for *_, entry in sorted(scored)] + [
        Importance(term_name(n), "blank", (n,), 0.0) for n in blank
    ]


def by_column(scored: Sequence[Importance]) -> dict[str, float]:
    """The most important first, each group's importance being shared equally among its columns."""
    totals: dict[str, float] = {}
    for entry in scored:
        for name in entry.columns:
            totals[name] = totals.get(name, 0.0) + float(np.nan_to_num(entry.decibans)) / len(entry.columns)
    return dict(sorted(totals.items(), key=lambda item: -item[1]))


def _gain(profile: Profile, model: Model) -> float:
    """For a textbook term, this is the mutual information of its value and the class."""
    if profile.importance is not None:
        return profile.importance
    rows = profile.counts if profile.expected_counts is None else profile.expected_counts
    nats = centred(profile.nats, model.class_counts)
    return float(
        (rows * np.where((rows > 0) & np.isfinite(nats), nats, 0.0)).sum() / model.class_counts.sum()
    )
