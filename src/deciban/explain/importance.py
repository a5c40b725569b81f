"""How much each term, and each column, matters."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from deciban.columns.batch import Names
from deciban.explain.evidence import DECIBANS, centred, term_name
from deciban.model.model import Model
from deciban.runtime.arrays import Floats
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


class ColumnImportance(NamedTuple):
    column: str
    family: str
    decibans: float  # Its part in the model, beside the other columns.
    alone: float  # When no other is known.


def by_column(model: Model, found: list[Profile]) -> list[ColumnImportance]:
    """The most important first, and constant or blank columns last. A date's parts count as the date."""
    parts, margins, pooled = defaultdict[str, float](float), defaultdict[str, float](float), 0.0
    alone: dict[str, float] = {}
    for profile in found:
        gain, n = _gain(profile, model), len(profile.columns)
        if model.scorecard.groups_overlap and profile.table and profile.importance is None:
            pooled += gain
            for name, margin in zip(profile.columns, _margins(profile, model), strict=True):
                margins[name] += margin
            continue
        # What a textbook group has beyond its columns' own information is shared equally.
        own = (
            [_information(profile, axis, model) for axis in range(n)]
            if len(profile.axes) > 1
            else [gain / n] * n
        )
        alone |= dict(zip(profile.columns, own, strict=True))
        for name, nats in zip(profile.columns, own, strict=True):
            parts[name] += nats + (gain - sum(own)) / n
    for name, margin in margins.items():
        parts[name] += pooled * max(margin, 0) / max(sum(max(each, 0) for each in margins.values()), 1e-300)
    if card := model.scorecard.partial:
        alone |= {name: max(gain, 0.0) for name, gain in card.gains.items()}

    read_as = {name: [name] for name in model.schema.names}
    for part, (date, _) in model.schema.derived.items():
        read_as[date].append(part)
    scored = [
        ColumnImportance(
            name,
            model.schema.columns[name].family if name in model.schema.columns else "blank",
            round(max(sum(parts[each] for each in names), 0.0) * DECIBANS, 12),
            round(max(alone.get(each, 0.0) for each in names) * DECIBANS, 12),
        )
        for name, names in read_as.items()
        if name not in model.schema.columns or model.schema.columns[name].family != "ignore"
    ]
    varying = {name for profile in found if profile.counts.any(axis=1).sum() > 1 for name in profile.columns}
    return sorted(
        scored,
        key=lambda entry: (
            -np.nan_to_num(entry.decibans),
            -np.nan_to_num(entry.alone),
            entry.column not in varying,
            entry.family == "blank",
        ),
    )


def _margins(profile: Profile, model: Model) -> Floats:
    """For each column, how far its Shapley value puts the true class ahead, summed over the rows.

    Unlike gains, margins add up over overlapping tables. Of the rules tried, this agreed best with
    permutation importance.
    """
    assert profile.table
    assert profile.expected_counts is not None
    occupied = np.flatnonzero(profile.expected_counts.any(axis=1) * bool(profile.weight))
    counts, priors = profile.expected_counts[occupied], model.class_counts / model.class_counts.sum()
    surplus = counts - counts.sum(axis=1, keepdims=True) * priors
    shares = profile.table.shapley_values(profile.cells[:, occupied])
    return np.asarray(profile.weight * np.einsum("ack,ck->a", shares, surplus))


def _information(profile: Profile, axis: int, model: Model) -> float:
    """The mutual information of the class and one of a group's columns."""
    counts = np.zeros((profile.axes[axis].size, len(model.classes)))
    np.add.at(counts, profile.cells[axis], profile.counts)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1e-300)
    seen = counts > 0
    return float(counts[seen] @ np.log(counts[seen] / expected[seen]) / model.class_counts.sum())


def _gain(profile: Profile, model: Model) -> float:
    """For a textbook term, this is the mutual information of its value and the class."""
    if profile.importance is not None:
        return profile.importance
    rows = profile.counts if profile.expected_counts is None else profile.expected_counts
    nats = centred(profile.nats, model.class_counts)
    return float(
        (rows * np.where((rows > 0) & np.isfinite(nats), nats, 0.0)).sum() / model.class_counts.sum()
    )
