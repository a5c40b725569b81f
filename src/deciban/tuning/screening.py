"""Keeping out of a model the strings that say nothing: addresses, names, phone numbers, reference codes.

A few rows can't show that a column never will tell. So its values are only withheld: its term stays, empty,
beside a `Sketch`, and keeps what it counts from the time that the sketch shows evidence.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.column import Column, ListColumn
from deciban.columns.values.contacts import look_like_contacts
from deciban.model.examples import Examples
from deciban.model.model import Model
from deciban.runtime.arrays import Flags, Floats
from deciban.tallies.cells import CellCounts
from deciban.tallies.tokens import TokenTally
from deciban.terms.auto.shrinkage import best_strength
from deciban.terms.auto.single import SmoothedCategory
from deciban.terms.auto.sketch import Sketch, chi_square
from deciban.terms.base import Context, Rows, Term
from deciban.terms.text.featured import FeaturedText
from deciban.tuning.weights import Labels, combine, contrasts, fit_at, fit_weights, ridge

WITHHELD = "values not kept: they seldom repeat, and say nothing so far"

_LEAST_LEVELS = 20  # Fewer may be a tiny table's categories.
_SURE_ROWS = 100  # From here on, values that nearly all differ are suspect whatever the labels.
# Distinct values as a share of the rows. Above the first a column must beat chance. Above the second it must
# do more, since a few people who come twice with the same label don't justify listing everybody.
_MANY_SHARE, _ONE_OFF_SHARE = 0.25, 0.8
_CHANCE_NATS, _ONE_OFF_NATS = 1.0, 10.0
_LEAST_GAIN, _AMPLE_GAIN = 0.01, 0.15  # As shares of the labels' entropy.
_LONGEST_NAME = 40  # In characters. Anything longer is prose.
_TEXT_ROWS, _TEXT_PENALTY, _TEXT_OPTIMISM = (500, 10_000), 4.0, 3.0


def unchosen_columns(model: Model) -> set[str]:
    """The columns in use whose treatment the user has left to the model."""
    names, options = model.schema.names, model.options
    chosen = set(options.family_of(names, strict=False)).union(*options.groups_in(names, strict=False))
    return set(model.schema.used) - chosen


def _string_terms(model: Model) -> Iterator[Term]:
    terms = [term for term in model.terms.values() if isinstance(term, SmoothedCategory | FeaturedText)]
    free, columns = unchosen_columns(model) if terms else set(), model.schema.columns
    for term in terms:
        if (name := term.columns[0]) in free and columns[name].kind in ("category", "text"):
            yield term


def idle_terms(model: Model, examples: Examples, sampled_share: float) -> list[Term]:
    """Those whose values aren't worth keeping. Each count of `examples` is a number of observations."""
    counts, n_labels, suspects = np.asarray(examples.counts), len(examples.labels), {}
    for term in _string_terms(model):
        if (column := examples.batch.column(term.columns[0])).storage == "string":
            codes, names = column.levels()
            levels = list(filter(None, names))
            n_filled = np.bincount(codes, counts, len(names))[list(map(bool, names))].sum()
            if _is_suspect(levels, n_filled, may_judge=n_labels > 1):
                filled = np.bincount(examples.codes, counts * _is_filled(column))
                if not _blanks_tell(levels, filled, np.bincount(examples.codes, counts)):
                    suspects[term] = len(levels) / n_filled
    if not suspects:
        return []
    counted = replace(model, terms={term.key: term for term in suspects}).counted(examples)
    context, rows, idle = Context(counted.class_counts), counted.rows(examples), []
    for term, distinct_share in suspects.items():
        tally = counted.tallies[term.key]
        if isinstance(tally, CellCounts):
            tells = _levels_tell(tally, context, distinct_share, sampled_share)
        else:
            tells = any(_words_tell(term, counted, rows, n_rows) for n_rows in _TEXT_ROWS)
        idle += [] if tells else [term]
    return idle


def _is_filled(column: Column) -> Flags:
    codes, names = column.levels()
    return np.array(list(map(bool, names))).take(codes)


def _blanks_tell(levels: list[str], filled: Floats, class_counts: Floats) -> bool:
    """Whether a column is worth keeping for where it is blank. Contacts never are."""
    statistic, freedom = chi_square(np.array([filled, np.maximum(class_counts - filled, 0).round(6)]))
    return bool(statistic > freedom + 6 * np.sqrt(2 * freedom)) and not look_like_contacts(levels)


def _is_suspect(levels: list[str], n_filled: float, may_judge: bool) -> bool:
    """Without `may_judge`, only values that leave little doubt are."""
    if len(levels) <= _MANY_SHARE * n_filled or sum(map(len, levels)) > _LONGEST_NAME * len(levels):
        return False
    if len(levels) > _ONE_OFF_SHARE * n_filled and (n_filled >= _SURE_ROWS or look_like_contacts(levels)):
        return True
    return may_judge and len(levels) >= _LEAST_LEVELS


def _needed_nats(class_counts: Floats, sampled_share: float) -> float:
    """Of values that nearly all differ. They repeat less in a sample than in the whole table."""
    counts = class_counts[class_counts > 0]
    entropy = float(-counts @ np.log(counts / counts.sum()))
    return (
        min(max(_ONE_OFF_NATS, _LEAST_GAIN * entropy * sampled_share), _AMPLE_GAIN * entropy) + _CHANCE_NATS
    )


def _levels_tell(
    tally: CellCounts, context: Context, distinct_share: float, sampled_share: float = 1.0
) -> bool:
    counts = tally.dense(len(context.class_counts)).T
    if np.count_nonzero(class_counts := counts.sum(axis=1)) < 2:
        return False
    among_filled = context._replace(class_counts=class_counts + 1e-9 * context.unit)
    needed = _needed_nats(class_counts / context.unit, sampled_share)
    return best_strength(counts, counts, among_filled)[1] > (
        needed if distinct_share > _ONE_OFF_SHARE else _CHANCE_NATS
    )


def _words_tell(term: Term, model: Model, rows: Rows, n_rows: int) -> bool:
    """Judged on the first rows that have a text, each left out in turn."""
    some = np.flatnonzero(_is_filled(rows.batch.column(term.columns[0])))[:n_rows]
    class_counts = np.bincount(rows.labels[some], minlength=rows.n_classes) + 1e-6
    if np.count_nonzero(class_counts > 1) < 2:
        return False
    scored, ones = Rows(rows.batch.take(some), rows.labels[some], None, rows.n_classes), np.ones(len(some))
    features = contrasts(term.held_out(model.tallies[term.key], model.context(term), scored, ones))
    labels, zeros = Labels(scored.labels, ones, np.log(class_counts)), np.zeros(len(features))
    start = fit_at(zeros, np.zeros(rows.n_classes - 1), combine(zeros, features), labels)
    penalty = ridge(zeros, zeros + _TEXT_PENALTY, zeros, rows.n_classes)
    gain = (start.losses - fit_weights(features, labels, penalty, start, 6, 0.002).losses).sum()
    # Words may tell though the texts never repeat, so beating chance is enough.
    return bool(gain > min(_needed_nats(class_counts, 1.0), _TEXT_OPTIMISM + _CHANCE_NATS))


def sketch_for(term: Term) -> Sketch:
    return Sketch(term.columns, words=isinstance(term, FeaturedText))


def screened(model: Model) -> Model:
    """After learning more rows: without the values that are still withheld, or that now prove idle."""
    context = model.context()
    for term in list(_string_terms(model)):
        sketch, tally = sketch_for(term), model.tallies.get(term.key)
        if sketch.key in model.tallies:
            tells = sketch.values_tell(model.tallies[sketch.key], context)  # type: ignore[arg-type]
            model = _noted(model, term, "") if tells else withheld(model, term)
        elif isinstance(tally, CellCounts) and _proves_idle(model, term, tally):
            model = withheld(model, term)
    return model


def _proves_idle(model: Model, term: Term, tally: CellCounts) -> bool:
    levels, unit = tally.levels[0], model.weights.unit
    n_filled = tally.counts.sum() / unit
    return (
        model.weights.adapts  # A shard sees too few of the rows to judge.
        and len(model.schema.used) > 1
        and len(levels) > _ONE_OFF_SHARE * n_filled
        and _is_suspect(list(levels), n_filled, may_judge=False)
        and not any(term.columns[0] in other.listed_levels() for other in model.terms.values())
        and not _blanks_tell(
            list(levels),
            np.bincount(tally.classes, tally.counts, len(model.classes)) / unit,
            model.class_counts / unit,
        )
        and not _levels_tell(tally, model.context(), len(levels) / n_filled)
    )


def withheld(model: Model, term: Term) -> Model:
    """With this term empty, and a sketch beside it."""
    sketch, blank = sketch_for(term), Batch.of([ListColumn(term.columns[0], [None])])
    nothing = Rows(blank, np.zeros(1, np.int32), np.zeros(1), len(model.classes))
    empty = term.count(nothing)
    assert isinstance(empty, CellCounts | TokenTally)
    empty = replace(empty, lenient=True) if isinstance(empty, CellCounts) else replace(empty, pruned=True)
    tallies = {sketch.key: sketch.count(nothing)} | model.tallies | {term.key: empty}
    terms = model.terms | {sketch.key: sketch, term.key: term}
    return _noted(replace(model, terms=terms, tallies=tallies), term, WITHHELD)


def _noted(model: Model, term: Term, note: str) -> Model:
    name, columns = term.columns[0], model.schema.columns
    if columns[name].note == note:
        return model
    return replace(
        model, schema=replace(model.schema, columns=columns | {name: columns[name]._replace(note=note)})
    )
