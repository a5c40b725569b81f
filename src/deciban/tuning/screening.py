"""Keeping out of a model the strings that say nothing: addresses, names, phone numbers, reference codes.

A few rows can't show that a column never will tell. So its values are only withheld: its term stays, empty,
beside a `Sketch`, and keeps what it counts once the sketch shows that its values tell or recur.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.column import Column, ListColumn
from deciban.columns.values.contacts import look_like_contacts
from deciban.model.examples import Examples
from deciban.model.model import Model
from deciban.runtime.arrays import Flags, Floats
from deciban.tallies.base import Tally
from deciban.tallies.cells import CellCounts
from deciban.tallies.tokens import TokenTally
from deciban.terms.auto.shrinkage import best_strength
from deciban.terms.auto.single import SmoothedCategory
from deciban.terms.auto.sketch import LenientCounts, Sketch, chi_square
from deciban.terms.base import Context, Rows, Term
from deciban.terms.text.featured import FeaturedText
from deciban.tuning.weights import Labels, combine, contrasts, fit_at, fit_weights, ridge

WITHHELD = "values not kept: they seldom repeat, and say nothing so far"

_LEAST_LEVELS, _LEAST_TEXTS = 20, 50  # Fewer may be a tiny table's categories.
_SURE_ROWS = 100  # From here on, values that nearly all differ are suspect whatever the labels.
_ROWS_TO_JUDGE = 2000  # Values that do repeat need about this many to show that they say nothing.
# Distinct values as a share of the rows. Above the first a column must beat chance. Above the second it must
# do more, since a few people who come twice with the same label don't justify listing everybody.
_MANY_SHARE, _ONE_OFF_SHARE = 0.25, 0.8
_CHANCE_NATS, _ONE_OFF_NATS = 3.0, 11.0
_LEAST_GAIN, _AMPLE_GAIN = 0.01, 0.15  # As shares of the labels' entropy.
_LONGEST_NAME = 40  # In characters. Anything longer is prose.
_EARLY_ROWS, _EARLY_NATS = 1000, 3 * _ONE_OFF_NATS  # So much that the extra test lets no more noise through.
_TEXT_ROWS, _TEXT_PENALTY = (500, 10_000), 4.0  # Most texts show their worth in the first few rows.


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


class _Values(NamedTuple):
    """What a column's strings are like, whatever the labels."""

    levels: list[str]
    n_filled: float  # In rows.
    distinct_share: float  # Of those rows, leaving out the commonest value, which may be a placeholder.

    @classmethod
    def of(cls, levels: list[str], counts: Floats) -> "_Values":
        return cls(levels, counts.sum(), len(levels) / (counts.sum() - counts.max(initial=0) + 1))

    @classmethod
    def in_tally(cls, tally: CellCounts, unit: float) -> "_Values":
        return cls.of(list(tally.levels[0]), tally.totals(0) / unit)

    @property
    def are_one_offs(self) -> bool:
        return self.distinct_share > _ONE_OFF_SHARE

    @property
    def may_be_names(self) -> bool:
        """For texts, whose words are slower to show their worth than a category's levels."""
        return len(self.levels) >= _LEAST_TEXTS or 2 * sum(map(str.istitle, self.levels)) > len(self.levels)

    def are_suspect(self, may_judge: bool) -> bool:
        """Without `may_judge`, only values that leave little doubt are."""
        n_levels = len(self.levels)
        if self.distinct_share <= _MANY_SHARE or sum(map(len, self.levels)) > _LONGEST_NAME * n_levels:
            return False
        many = n_levels >= _LEAST_LEVELS
        if not self.are_one_offs:
            return may_judge and many and (self.n_filled >= _ROWS_TO_JUDGE or look_like_contacts(self.levels))
        if n_levels >= _SURE_ROWS or (may_judge and many):
            return True
        return n_levels > _ONE_OFF_SHARE * self.n_filled and look_like_contacts(self.levels)

    def needed_nats(self, class_counts: Floats, sampled_share: float) -> float:
        """Values repeat less in a sample than in the whole table, and a small table has little to gain."""
        if not self.are_one_offs:
            return _CHANCE_NATS
        counts = class_counts[class_counts > 0]
        entropy = float(-counts @ np.log(counts / counts.sum()))
        needed = max(_ONE_OFF_NATS, _LEAST_GAIN * entropy * sampled_share)
        return needed if look_like_contacts(self.levels) else min(needed, _AMPLE_GAIN * entropy + 1)


def idle_terms(model: Model, examples: Examples, sampled_share: float) -> list[Term]:
    """Those whose values aren't worth keeping. Each count of `examples` is a number of observations."""
    if len(model.schema.used) < 2:  # A model keeps its only column.
        return []
    counts, suspects = np.asarray(examples.counts), {}
    for term in _string_terms(model):
        if (column := examples.batch.column(term.columns[0])).storage == "string":
            codes, names = column.levels()
            by_level = np.bincount(codes, counts, len(names))[list(map(bool, names))]
            values = _Values.of(list(filter(None, names)), by_level)
            may_judge = isinstance(term, SmoothedCategory) or values.may_be_names
            if values.are_suspect(may_judge and len(examples.labels) > 1):
                filled = np.bincount(examples.codes, counts * _is_filled(column))
                class_counts = np.bincount(examples.codes, counts)
                if not (
                    _blanks_tell(values.levels, filled, class_counts) or _tells_early(term, model, examples)
                ):
                    suspects[term] = values
    if not suspects:
        return []
    counted = replace(model, terms={term.key: term for term in suspects}).counted(examples)
    context, rows, idle = Context(counted.class_counts), counted.rows(examples), []
    for term, values in suspects.items():
        tally = counted.tallies[term.key]
        if isinstance(tally, CellCounts):
            tells = _levels_tell(tally, values, context, sampled_share)
        else:
            tells = words_tell(term, counted, rows, values)
        idle += [] if tells else [term]
    return idle


def _tells_early(term: Term, model: Model, examples: Examples) -> bool:
    """Short texts, such as titles, mostly show their worth in a few rows. The rest needn't be counted."""
    if not isinstance(term, FeaturedText) or len(examples.codes) < 4 * _EARLY_ROWS:
        return False
    first = examples.take(slice(0, _EARLY_ROWS))
    counted = replace(model, terms={term.key: term}).counted(first)
    return _first_words_tell(term, None, counted, counted.rows(first), _TEXT_ROWS[0], _EARLY_NATS)


def _is_filled(column: Column) -> Flags:
    codes, names = column.levels()
    return np.array(list(map(bool, names))).take(codes)


def _blanks_tell(levels: list[str], filled: Floats, class_counts: Floats) -> bool:
    """Whether a column is worth keeping for where it is blank. Contacts never are."""
    statistic, freedom = chi_square(np.array([filled, np.maximum(class_counts - filled, 0).round(6)]))
    return bool(statistic > freedom + 6 * np.sqrt(2 * freedom)) and not look_like_contacts(levels)


def _levels_tell(tally: CellCounts, values: _Values, context: Context, sampled_share: float = 1.0) -> bool:
    counts = tally.dense(len(context.class_counts)).T
    if np.count_nonzero(class_counts := counts.sum(axis=1)) < 2:
        return False
    _, gain = best_strength(counts, counts, context._replace(class_counts=class_counts + 1e-9 * context.unit))
    return gain > values.needed_nats(class_counts / context.unit, sampled_share)


def words_tell(term: Term, model: Model, rows: Rows, values: _Values | None = None) -> bool:
    """Whether they beat chance, or gain what such `values` need to."""
    return any(_first_words_tell(term, values, model, rows, n_rows) for n_rows in _TEXT_ROWS)


def _first_words_tell(
    term: Term, values: _Values | None, model: Model, rows: Rows, n_rows: int, needed: float = _CHANCE_NATS
) -> bool:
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
    return bool(gain > (values.needed_nats(class_counts, sampled_share=0.0) if values else needed))


def sketch_for(term: Term) -> Sketch:
    return Sketch(term.columns, words=isinstance(term, FeaturedText))


def screened(model: Model) -> Model:
    """After learning more rows: without the values that are still withheld, or that now prove idle."""
    for term in list(_string_terms(model)):
        sketch, tally = sketch_for(term), model.tallies.get(term.key)
        if sketch.key in model.tallies:
            model = _noted(model, term, "") if _proves_useful(model, sketch, tally) else withheld(model, term)
        elif isinstance(tally, CellCounts) and _proves_idle(model, term, tally):
            model = withheld(model, term)
    return model


def still_withheld(model: Model) -> Model:
    """After counting more rows without judging them."""
    columns = model.schema.columns
    terms = [term for term in _string_terms(model) if columns[term.columns[0]].note == WITHHELD]
    return reduce(withheld, terms, model)


def _proves_useful(model: Model, sketch: Sketch, tally: Tally | None) -> bool:
    """`tally` has the rows since the values were last withheld."""
    buckets, context = model.tallies[sketch.key], model.context()
    assert isinstance(buckets, LenientCounts)
    if (tells := sketch.values_tell(buckets, context)) or not isinstance(tally, CellCounts):
        return tells
    values = _Values.in_tally(tally, context.unit)
    if values.levels and sketch.values_recur(buckets, context) and not look_like_contacts(values.levels):
        return True
    # A large batch shows more than the sketch can.
    return values.n_filled >= _SURE_ROWS and not values.are_one_offs and _levels_tell(tally, values, context)


def _proves_idle(model: Model, term: Term, tally: CellCounts) -> bool:
    """For a column that came with too few rows to judge. A shard never has enough."""
    unit = model.weights.unit
    values, filled = (
        _Values.in_tally(tally, unit),
        np.bincount(tally.classes, tally.counts, len(model.classes)),
    )
    return (
        values.are_suspect(may_judge=False)
        and model.weights.adapts
        and term.columns[0] not in model.schema.phrases
        and len(model.schema.used) > 1
        and not any(term.columns[0] in other.listed_levels() for other in model.terms.values())
        and not _blanks_tell(values.levels, filled / unit, model.class_counts / unit)
        and not _levels_tell(tally, values, model.context())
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
