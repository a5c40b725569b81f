"""What each term of a model has learned, and how much it matters."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from deciban.columns.batch import Names
from deciban.families.base import Profile, WeighedTerm
from deciban.insight.evidence import DECIBANS, centred, term_name
from deciban.model.model import Model
from deciban.runtime.arrays import Floats

_LATER = {"category": 1, "group": 2}  # A column's other terms come after its plainest.
BAGS = ("text", "multinomial", "complement", "bernoulli")


def profiles(model: Model, most_words: int | None) -> list[Profile]:
    """Under distinct names: single columns in the table's order, even those with no weight, then groups."""
    place = {name: place for place, name in enumerate(model.schema.names)}
    place |= {part: place[name] for part, (name, _) in model.schema.derived.items()}
    found = sorted(
        _unsorted(model, most_words),
        key=lambda p: (
            (len(place), 0) if is_group(p) else (place.get(p.columns[0], 0), _LATER.get(p.family, 0))
        ),
    )
    times: Counter[str] = Counter()
    named = []
    for profile in found:
        name = term_name(profile.term)
        times[name := f"{name} (as codes)" if times[name] and profile.family == "category" else name] += 1
        named.append(replace(profile, term=name if times[name] == 1 else f"{name} ({times[name]})"))
    return named


def _unsorted(model: Model, most_words: int | None) -> Iterator[Profile]:
    model.scorecard  # noqa: B018  It refuses a model with no rows.
    active = model.active_terms()
    for term, tally, setting in active:
        yield from term.profiles(tally, setting, most_words)
    described = {term.columns for term, _, _ in active}
    for key, term in model.terms.items():
        idle = isinstance(term, WeighedTerm) and len(term.columns) == 1 and term.columns not in described
        if idle and key in model.tallies:
            assert isinstance(term, WeighedTerm)
            described.add(term.columns)
            setting = model.setting(key)._replace(weights=np.zeros(term.n_weights))
            yield from term.profiles(model.tallies[key], setting, most_words)


def is_group(profile: Profile) -> bool:
    return len(profile.values) > 1


def is_bag(profile: Profile) -> bool:
    return profile.importance is not None and profile.family in BAGS


def value_names(profile: Profile) -> list[str]:
    return list(map(", ".join, zip(*profile.values, strict=True)))


def posteriors(likelihoods: Floats, priors: Floats) -> Floats:
    """P(class | value), from this term's frequencies alone. A value that no class has leaves the priors."""
    joint = likelihoods * priors
    total = joint.sum(axis=1, keepdims=True)
    return np.where(total > 0, joint / np.where(total > 0, total, 1.0), priors)


def telling_words(profile: Profile, class_counts: Floats, most: int) -> list[list[int]]:
    """For each class, the entries that speak for it most. A word must be both strong and well attested.

    Punctuation is passed over, and so is a phrase that holds a word already chosen.
    """
    words, nats = profile.values[0], np.maximum(centred(profile.nats, class_counts), 0.0)
    readable = np.array([bool(word) and not any(map(_is_punctuation, word[0] + word[-1])) for word in words])
    found = []
    for given in (np.sqrt(profile.counts) * np.where(profile.counts > 0, nats, 0.0)).T * readable:
        chosen: dict[str, int] = {}
        for entry in np.argsort(-given, kind="stable")[: min(np.count_nonzero(given), 10 * most)].tolist():
            if len(chosen) < most and chosen.keys().isdisjoint(words[entry].split()):
                chosen[words[entry]] = entry
        found.append(list(chosen.values()))
    return found


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character)[0] == "P"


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


def by_column(scored: list[Importance]) -> dict[str, float]:
    """The most important first, each group's importance being shared equally among its columns."""
    totals: dict[str, float] = {}
    for entry in scored:
        for name in entry.columns:
            totals[name] = totals.get(name, 0.0) + float(np.nan_to_num(entry.decibans)) / len(entry.columns)
    return dict(sorted(totals.items(), key=lambda item: -item[1]))


def _gain(profile: Profile, model: Model) -> float:
    """For a textbook term, this is the mutual information of its value and the class."""
    if profile.importance is not None:
        return profile.importance if profile.nats.any() or not is_bag(profile) else 0.0
    rows, class_counts = profile.counts, model.class_counts
    if not profile.parameters and not model.options.weighed:
        rows = profile.likelihoods * rows.sum(axis=0)
    nats = centred(profile.nats, class_counts)
    gain = float((rows * np.where((rows > 0) & np.isfinite(nats), nats, 0.0)).sum() / class_counts.sum())
    if model.options.weighed and not profile.parameters:
        return gain * _beyond_chance(rows / model.weights.unit, class_counts / class_counts.sum())
    return gain


def _beyond_chance(counts: Floats, shares: Floats) -> float:
    """How much of the agreement among the rows of a cell is left once no row may agree with itself.

    Without this, a column of one-off values would look the most telling of all.
    """
    rows = counts.sum(axis=1, keepdims=True)
    with_itself = (counts * (counts / np.maximum(rows, 1e-300) - shares)).sum()
    without = (counts * ((counts - 1) / np.maximum(rows - 1, 1) - shares) * (rows > 1)).sum()
    return float(np.clip(without / with_itself, 0, 1)) if with_itself > 0 else 0.0
