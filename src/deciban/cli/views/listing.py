"""What a model has learned, written out for a terminal."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from deciban.columns.spelling import Lookup, loose
from deciban.explain.evidence import DECIBANS, centred
from deciban.explain.importance import ColumnImportance, by_column
from deciban.explain.profiles import (
    all_words_that_fit,
    largest_classes,
    posteriors,
    profiles,
    telling_words,
)
from deciban.explain.summary import summarise
from deciban.explain.values import entry_names
from deciban.model.model import Model
from deciban.runtime.arrays import Ints
from deciban.runtime.errors import unknown
from deciban.runtime.wording import clipped, count, grid, percent, signed
from deciban.scorecard.axes import Axis
from deciban.terms.profile import Profile

_WORDS_READ = 2000  # The most telling, among which each class's are found.
_MOST_CLASSES, _MOST_RANKED = 4, 20
_BAR = 20


def listing(
    model: Model, terms: Sequence[str], values: Sequence[str], labels: Sequence[str], most: int | None
) -> list[str]:
    """The whole model, or the tables of `terms`, or their lines for `values`. `most` is lines a table."""
    found = profiles(model, _WORDS_READ if most or values else all_words_that_fit(model), values)

    largest = np.sort(largest_classes(model, _MOST_CLASSES if most else None))
    classes = np.array([model.classes.place(label) for label in labels]) if labels else largest
    sections: list[list[str]] = []
    if terms:
        found = [profile for term in terms for profile in _named(found, term, model)]
    elif not values:
        sections += [
            [str(summarise(model))],
            _priors(model, most),
            _importances(by_column(model, found), most),
        ]
        # AutoBayes' groups run to thousands of lines, so they are shown only by name.
        found = [
            p
            for p in found
            if not most or (p.family not in ("group", "block") and not _is_as_codes(p, model))
        ]
    tables = [_table(model, profile, classes, values, most) for profile in found]
    if values and not any(tables):
        raise unknown(
            "value or word",
            values[0],
            [v for profile in found for v in entry_names(profile, model.schema)[:5000]],
        )
    if len(classes) < len(model.classes) and not labels:
        tables.append([f"These are the {len(classes)} largest classes; --label chooses others."])
    return ["\n".join(lines) for lines in sections + tables if lines]


def _is_as_codes(profile: Profile, model: Model) -> bool:
    info = model.schema.columns.get(profile.columns[0])
    return profile.family == "category" and info is not None and info.kind == "number"


def _named(found: list[Profile], name: str, model: Model) -> list[Profile]:
    """A term by its name, with commas for any ×; or else the terms that a column is in."""
    names = [profile.term for profile in found]
    place = max(map(Lookup(names).find, (name, " × ".join(part.strip() for part in name.split(",")))))
    if place >= 0:
        return [found[place]]
    columns = {name, *(part for part, (date, _) in model.schema.derived.items() if date == name)}
    if holders := [p for p in found if not columns.isdisjoint(p.columns)]:
        return holders
    raise unknown("term", name, names)


def _priors(model: Model, most: int | None) -> list[str]:
    counts, priors = map(model.with_declared, (model.class_counts, model.scorecard.priors))
    order = sorted(np.argsort(-counts, kind="stable")[:most])
    rows = [(model.all_classes.values[c], count(counts[c]), _share(priors[c])) for c in order]
    return [
        "Priors",
        *grid([("class", "rows", "P(class)"), *rows], "<>"),
        *_more(len(counts) - len(rows)),
    ]


def _importances(scored: list[ColumnImportance], most: int | None) -> list[str]:
    shown = [(entry.column, entry.decibans) for entry in scored[: most and max(most, _MOST_RANKED)]]
    top = max((value for _, value in shown if value > 0), default=1.0)
    rows = [
        (term, "-", "") if value != value else (term, f"{value:.2f}", "#" * round(_BAR * value / top))
        for term, value in shown
    ]
    title = "Importance: decibans for the true class of an average row"
    return [title, *grid(rows, "<><", most=60), *_more(len(scored) - len(rows))] if rows else []


def _more(n: int) -> list[str]:
    return [f"  and {n:,} more; --all shows them"] if n > 0 else []


def _share(value: float) -> str:
    return f"{value:.4f}" if value >= 0.001 or not value else f"{value:.1e}"


def _table(
    model: Model, profile: Profile, classes: Ints, values: Sequence[str], most: int | None
) -> list[str]:
    title, labels = (
        f"{clipped(profile.term, 100)} ({profile.family})",
        [model.classes.values[c] for c in classes],
    )
    if profile.parameters:
        rows = [
            [name, *(f"{value:.6g}" for value in fitted[classes])]
            for name, fitted in profile.parameters.items()
        ]
        return [] if values else [title, *grid([["", *labels], *rows], "<>", most=24)]
    if most and not values and profile.family == "number" and len(profile.counts) > most:
        profile = _in_fewer_ranges(profile, most)
        most = len(profile.counts)
    names, counts, likelihoods = entry_names(profile, model.schema), profile.counts, profile.likelihoods
    nats = centred(profile.nats, model.class_counts)
    entries = np.arange(len(names))
    if values:
        wanted = set(map(loose, values))
        entries = np.array([place for place, name in enumerate(names) if loose(name) in wanted], int)
    elif most and profile.words:
        words = telling_words(profile, model.class_counts, -(-most // len(classes)))
        entries = np.array(list(dict.fromkeys(entry for c in classes for entry in words[c])), int)
    elif most and len(names) > most:
        entries = np.argsort(-counts.sum(axis=1), kind="stable")[:most]
    if not len(entries):
        return []
    blocks = {
        "P(value | class)": (likelihoods[entries], _share),
        "P(class | value)": (posteriors(likelihoods[entries], model.scorecard.priors), percent),
    }
    if not model.scorecard.is_plain_product and len(classes) <= 2:  # Else it follows from the others.
        blocks["decibans"] = nats[entries] * DECIBANS, signed
    heads = ["value", "count", *(clipped(label, 12) for _ in blocks for label in labels)]
    rows = [
        [names[entry], count(counts[entry].sum())]
        + [shown(value) for table, shown in blocks.values() for value in table[line, classes].tolist()]
        for line, entry in enumerate(entries.tolist())
    ]
    lines = grid([heads, *rows], "<>", most=40, spans=[("", 2), *((name, len(classes)) for name in blocks)])
    if profile.words and most and not values:
        return [f"{title}: the most telling words; --value WORD finds any other", *lines]
    return [title, *lines, *_more(0 if values else len(names) - len(entries))]


def _in_fewer_ranges(profile: Profile, most: int) -> Profile:
    """Neighbouring ranges, joined until there are about `most`, with the mean of their rows' evidence."""
    (axis,), rows = profile.axes, profile.counts.sum(axis=1)
    shares = (np.cumsum(rows) - rows / 2)[: axis.n_filled] / max(rows[: axis.n_filled].sum(), 1e-300)
    starts = np.flatnonzero(np.diff((shares * most).astype(int), prepend=-1))
    coarse = Axis(axis.column, cuts=np.asarray(axis.cuts)[starts[1:] - 1], has_blank=axis.has_blank)
    starts = np.append(starts, np.arange(axis.n_filled, axis.size))
    counts, likelihoods, sums = (
        np.add.reduceat(a, starts)
        for a in (profile.counts, profile.likelihoods, profile.nats * rows[:, None])
    )
    nats, cells = sums / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300), np.arange(coarse.size)[None]
    return replace(profile, counts=counts, likelihoods=likelihoods, nats=nats, axes=(coarse,), cells=cells)
