"""Choosing a recipe on a sample that the model has counted."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from deciban.columns.factorize import factorize
from deciban.families.base import Rows, Setting, WeighedTerm
from deciban.families.group import MOST_AXES
from deciban.families.group_counts import MOST_DENSE_CELLS
from deciban.families.shrinkage import best_strength
from deciban.families.smoothed import Smoothed, SmoothedCategory, SmoothedNumber, Smoothing
from deciban.model.examples import Examples
from deciban.model.model import Model
from deciban.model.planning import group_columns
from deciban.runtime.arrays import Floats
from deciban.runtime.errors import DecibanError, listed
from deciban.runtime.threads import in_threads
from deciban.tallies.cells import count_places
from deciban.tuning.admission import Admission
from deciban.tuning.fitting import MOST_WEIGHTS, held_out
from deciban.tuning.search import MOST_GROUPS, Search
from deciban.tuning.splits import EVERY_LEVEL, Binned, Grid, filled_in
from deciban.tuning.trial import Scored, Trial

_MOST_TABLE_VALUES = 250_000
_LEAST_CODES = 8
_CHANCE_NATS = 3.0
_CODE_SHARE = 0.03  # Of the labels' entropy. A table of many levels has to earn its size.
_ROWS_FOR_THREADS = 5000


def choose_recipe(model: Model, examples: Examples, leave: Floats, show: Callable[[str], None]) -> Model:
    if len(model.classes) < 2 or not model.terms:
        return model
    rows, setting = model.rows(examples), model.setting(())
    show("smoothing each column")
    singles = {
        term: term.smoothing(model.tallies[key], setting)
        for key, term in model.terms.items()
        if isinstance(term, Smoothed)
    }  # type: ignore[arg-type]
    model, coded = _with_codes(model, singles, rows, setting)
    others = [term for term in model.terms.values() if isinstance(term, WeighedTerm) and term not in singles]
    bins = np.empty((len(singles), len(leave)), np.int32)
    smoothings = list(singles.values())
    in_threads(
        lambda place: np.copyto(bins[place], smoothings[place].axis.bins(rows.batch)),
        range(len(bins)),
        len(leave) > _ROWS_FOR_THREADS,
    )
    gains = np.array([max(smoothing.gains) for smoothing in smoothings])
    weighed = np.sort(np.argsort(-gains, kind="stable")[: (MOST_WEIGHTS - 2 * MOST_GROUPS) // 2]).tolist()

    wanted = model.options.groups_in(model.schema.names, strict=False)
    n_groups = MOST_GROUPS if model.options.finds_groups and singles else len(wanted)
    terms = list(singles)
    room = (
        sum(terms[place].n_weights for place in weighed) + sum(term.n_weights for term in others) + n_groups
    )
    trial = Trial(scored := Scored.first_of(rows, leave, model, room), room)
    n_weak = np.exp(-np.maximum(gains, 0) / _CHANCE_NATS).sum()
    for place in weighed:
        nats = smoothings[place].held_out(
            bins[place, : len(scored.leave)], scored.rows.labels, scored.leave, setting
        )
        # The more columns show no more than chance would, the likelier that such a column is noise.
        trial.add(
            terms[place],
            nats,
            1 + n_weak / 2 * np.exp(-np.maximum(smoothings[place].gains, 0) / _CHANCE_NATS),
        )
    for term in others:
        trial.add(term, held_out(model, term, scored))
    show("weighing the columns")
    trial.start_at(trial.penalty().centre[: len(trial.features)], np.zeros(trial.n_classes - 1))
    trial.refit(tolerance=0.02)
    trial.measure_doubt()

    usable = [
        place
        for place, smoothing in enumerate(smoothings)
        if (wanted or smoothing.axis.size > 1)
        and not (smoothing.axis.cuts is not None and smoothing.axis.column in coded)
    ]
    if n_groups and usable and trial.labels.counts.any():
        trial.refit(steps=2, tolerance=0.005)
        binned = Binned(
            [smoothings[place].axis for place in usable],
            bins[usable],
            min(MOST_DENSE_CELLS, max(_MOST_TABLE_VALUES // rows.n_classes, 100)),
        )
        admission = Admission(trial, binned, rows, setting)
        for names in wanted:
            if step := admission.step_for(_users_grid(model, names, binned, len(leave)), always=True):
                trial.take(step, 1.0)
        if model.options.finds_groups:
            Search(admission, gains[usable]).run(show)
        terms_found = {group.key: group for group in admission.groups}
        tallies = {group.key: tally for group, tally in admission.groups.items()}
        model = replace(model, terms=model.terms | terms_found, tallies=model.tallies | tallies)
    trial.refit()
    return trial.applied_to(model)


def _with_codes(
    model: Model, singles: dict[Smoothed, Smoothing], rows: Rows, setting: Setting
) -> tuple[Model, set[str]]:
    """Count whole numbers as categories too, where a value says far more than its neighbours do. Adds to `singles`."""
    terms, tallies, columns = dict(model.terms), dict(model.tallies), dict(model.schema.columns)
    chosen, coded = model.options.family_of(model.schema.names, strict=False), set()
    entropy = -setting.class_counts @ np.log(setting.class_counts / setting.class_counts.sum()) / setting.unit
    for term, smoothing in list(singles.items()):
        (name,) = term.columns
        if (
            not isinstance(term, SmoothedNumber)
            or name not in columns
            or name in chosen
            or smoothing.axis.size < _LEAST_CODES
        ):
            continue
        values = rows.batch.column(name).finite_numbers()
        if (np.floor(values[:64]) < values[:64]).any() or (np.floor(values) < values).any():
            continue
        codes, firsts = factorize(values.view(np.uint64))
        if len(firsts) * rows.n_classes > 20_000_000:
            continue
        counts = count_places(codes, len(firsts), *rows[1:]).T
        if (
            best_strength(counts, counts, setting)[1]
            > 2 * max(smoothing.gain_of_neighbours(setting), 0) + 5 + _CODE_SHARE * entropy
        ):
            category = SmoothedCategory([name])
            terms[category.key], tallies[category.key] = category, (tally := category.count(rows))
            singles[category] = category.smoothing(tally, setting)
            columns[name] = columns[name]._replace(note="whole numbers that act as codes")
            coded.add(name)
    return replace(model, terms=terms, tallies=tallies, schema=replace(model.schema, columns=columns)), coded


def _users_grid(model: Model, group: tuple[str, ...], binned: Binned, n_rows: int) -> Grid:
    place_of = {axis.column: place for place, axis in enumerate(binned.axes)}
    names, _ = group_columns(group, model.schema.columns)
    if unusable := [name for name in names if name not in place_of]:
        raise DecibanError(
            f"column {listed(unusable)} can't join a group: it is blank, or has a family of its own"
        )
    if len(names) > MOST_AXES:
        raise DecibanError(
            f"a joint group of AutoBayes holds at most {MOST_AXES} columns; use NaiveBayes for more"
        )
    grid = {}
    for place in map(place_of.__getitem__, names):
        axis = binned.axes[place]
        grid[place] = frozenset(
            [EVERY_LEVEL if axis.cuts is None or axis.n_filled < 2 else (axis.n_filled - 1) // 2]
        )
    return filled_in(binned.axes, grid, min(n_rows / 2, binned.most_cells), np.random.default_rng(0))
