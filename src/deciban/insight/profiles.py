"""What each term of a model has learned, and how much it matters."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from deciban.families.base import Profile, WeighedTerm
from deciban.insight.evidence import DECIBANS, centred, term_name
from deciban.model.model import Model
from deciban.runtime.arrays import Floats, Ints

BAGS = ("text", "multinomial", "complement", "bernoulli")


def profiles(model: Model, most_words: int | None) -> list[Profile]:
    """Under distinct names: single columns in the table's order, even those with no weight, then groups."""
    place = {name: place for place, name in enumerate(model.schema.names)}
    place |= {part: place[name] for part, (name, _) in model.schema.derived.items()}
    found = sorted(
        _unsorted(model, most_words),
        key=lambda profile: len(place) if is_group(profile) else place.get(profile.columns[0], len(place)),
    )
    times: Counter[str] = Counter()
    named = []
    for profile in found:
        times[name := term_name(profile.term)] += 1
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


def telling_words(profile: Profile, class_counts: Floats, most: int) -> list[Ints]:
    """For each class, the entries that speak for it most. A word must be both strong and well attested."""
    nats = np.maximum(centred(profile.nats, class_counts), 0.0)
    given = np.sqrt(profile.counts) * nats
    return [(order := np.argsort(-own, kind="stable")[:most])[own[order] > 0] for own in given.T]


def importance(profile: Profile, class_counts: Floats) -> float:
    """The decibans that the term gives for the true class of an average row. NaN if that can't be known.

    Values are weighed by their smoothed frequencies, or a column of one-off values would look telling.
    A term that corrects another, with a weight below 0, is ranked by the size of the correction.
    """
    if profile.importance is not None:
        return profile.importance * DECIBANS
    mass = profile.counts if profile.parameters else profile.likelihoods
    rows = mass * (profile.counts.sum(axis=0) / np.maximum(mass.sum(axis=0), 1e-300))
    if profile.family == "group":  # Its frequencies aren't smoothed, so each cell's first row is set aside.
        rows *= 1 - 1 / np.maximum(profile.counts.sum(axis=1, keepdims=True), 1)
    nats = centred(profile.nats, class_counts)
    total = (rows * np.where((rows > 0) & np.isfinite(nats), nats, 0.0)).sum()
    return round(abs(float(total / class_counts.sum())) * DECIBANS, 12)


def ranked(found: list[Profile], class_counts: Floats) -> list[tuple[Profile, float]]:
    """The most important first. Among equals, a column that never varies comes last."""
    scored = [(profile, importance(profile, class_counts)) for profile in found]
    return sorted(scored, key=lambda pair: (-np.nan_to_num(pair[1]), pair[0].counts.any(axis=1).sum() < 2))
