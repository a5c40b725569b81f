"""Choosing terms and weights on a sample that the model has counted."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from deciban.columns.batch import Names
from deciban.model.model import Model
from deciban.model.planning import group_columns
from deciban.runtime.arrays import Floats
from deciban.runtime.errors import DecibanError, listed
from deciban.runtime.kernels import expect
from deciban.runtime.threads import in_threads
from deciban.terms.auto.group import MOST_AXES, Group
from deciban.terms.auto.group_counts import MOST_DENSE_CELLS
from deciban.terms.auto.single import Smoothed
from deciban.terms.base import Rows, Term
from deciban.tuning.admission import Admission, Candidate
from deciban.tuning.averaging import MOST_GROUPS, add_groups
from deciban.tuning.blocks import chosen_blocks
from deciban.tuning.leaves import EVERY_LEVEL
from deciban.tuning.singles import CODES, Single, with_singles
from deciban.tuning.solo import with_solo_weights
from deciban.tuning.splits import Binned, Grid, filled_in
from deciban.tuning.trial import MOST_WEIGHTS, Scored, Trial, stiffness_of

_MOST_TABLE_VALUES = 250_000  # Cells times classes, in one group.
_MANY_COLUMNS = 20
_ROWS_FOR_THREADS = 20_000
# What blocks must gain: an amount, and a share of the loss. Answers jump where this is crossed, so it is low.
_BLOCK_NATS, _BLOCK_SHARE = 1.0, 0.0003
_BLOCK_STIFFNESS = 0.5  # A view speaks for many columns, so a larger weight is ordinary.
_CHANCE_NATS = 3.0  # About the most that a column of noise gains.

_STEPS_A_CELL = 400  # Turns of inner loops in a whole search, at the least.


def select_terms(model: Model, rows: Rows, own_counts: Floats, show: Callable[[str], None]) -> Model:
    if len(model.classes) < 2 or not any(term.n_weights for term in model.terms.values()):
        return model
    expect(_STEPS_A_CELL * len(rows.labels) * len(model.terms))
    show("smoothing each column")
    model, singles = with_singles(model, rows)
    wanted = model.options.groups_in(model.schema.names, strict=False)
    n_groups = len(wanted) + (MOST_GROUPS if model.options.finds_groups and singles else 0)
    blocks = chosen_blocks(_measurements(model, singles), rows) if model.options.finds_groups else []
    show("weighing the columns")
    trial = _weighed_columns(model, singles, rows, own_counts, n_groups + sum(b.n_weights for b in blocks))
    trial.refit(tolerance=0.002)
    if blocks and trial.n_rows:
        model, trial = _with_blocks(model, trial, blocks, rows)
    members = [single for single in singles if _may_join(single, model, bool(wanted))]
    if trial.n_rows and (wanted or (n_groups and members)):
        show("joining columns")
        model, trial = _with_groups(model, trial, members, rows, wanted)
    show("weighing partial rows")
    return with_solo_weights(trial.applied_to(model), singles, rows, own_counts)


def _with_groups(
    model: Model, trial: Trial, members: list[Single], rows: Rows, wanted: Sequence[Names]
) -> tuple[Model, Trial]:
    most_cells = min(MOST_DENSE_CELLS, max(_MOST_TABLE_VALUES // rows.n_classes, 100))
    axes, bins = [single.smoothing.axis for single in members], [single.bins for single in members]
    admission = Admission(Binned(axes, bins, most_cells), rows, model.context())
    trial = trial.branch(len(wanted))
    candidates = _add_users_groups(trial, model, wanted, admission)
    if model.options.finds_groups:
        trial, found = add_groups(trial, admission, np.array([single.gain for single in members]))
        candidates += found
    groups: list[Group] = []
    for candidate in candidates:
        groups.append(admission.group(candidate, groups))
    trial.name_groups(groups)
    return _including(model, groups, rows), trial


def _including(model: Model, terms: Sequence[Term], rows: Rows) -> Model:
    counted = in_threads(lambda term: term.count(rows), terms, len(rows.labels) > _ROWS_FOR_THREADS)
    tallies = {term.key: tally for term, tally in zip(terms, counted, strict=True)}
    return replace(model, terms=model.terms | {t.key: t for t in terms}, tallies=model.tallies | tallies)


def _measurements(model: Model, singles: list[Single]) -> list[str]:
    """The columns that may join a Gaussian block, the most useful first."""
    axes = [
        single.smoothing.axis
        for single in sorted(singles, key=lambda s: -s.gain)
        if _may_join(single, model, False)
    ]
    free = model.schema.columns.keys() - model.monotone.keys()
    return [axis.column for axis in axes if axis.cuts is not None and axis.column in free]


def _with_blocks(model: Model, trial: Trial, blocks: Sequence[Term], rows: Rows) -> tuple[Model, Trial]:
    """Unless they add no more than chance would to what the columns say alone."""
    counted, wider = _including(model, blocks, rows), trial.branch(sum(block.n_weights for block in blocks))
    for block in blocks:
        wider.add(block, trial.scored.held_out(counted, block), _BLOCK_STIFFNESS)
    weights = np.pad(trial.fit.weights, (0, len(wider.features) - len(trial.features)))
    wider.fit = trial.fit._replace(weights=weights)
    wider.refit(tolerance=0.02)
    # Where the columns already leave little loss, a small gain may be most of it.
    if wider.loss() > max(trial.loss() * (1 - _BLOCK_SHARE) - _BLOCK_NATS, 0.9 * trial.loss()):
        return model, trial
    wider.measure_impurity()
    wider.refit(tolerance=0.002)
    return counted, wider


def _add_users_groups(
    trial: Trial, model: Model, wanted: Sequence[Names], admission: Admission
) -> list[Candidate]:
    rng, candidates = np.random.default_rng(0), []
    for names in wanted:
        candidate, step = admission.candidate(_users_grid(model, names, admission, rng), trial, rng)
        candidates.append(candidate)
        trial.add_group(candidate.feature)
        trial.take(step, 0.0)
        trial.refit(tolerance=0.002)
    return candidates


def _weighed_columns(
    model: Model, singles: list[Single], rows: Rows, own_counts: Floats, n_groups: int
) -> Trial:
    """A first fit, with room for groups. Of very many columns, only the best get weights of their own."""
    n_weak = np.exp(-np.maximum([single.gain for single in singles], 0) / _CHANCE_NATS).sum()
    best = sorted(singles, key=lambda single: -single.gain)[: MOST_WEIGHTS // 2 - MOST_GROUPS]
    others = [
        term for _, term in sorted(model.terms.items()) if term.n_weights and not isinstance(term, Smoothed)
    ]
    room = (
        sum(single.term.n_weights for single in best) + sum(term.n_weights for term in others) + n_groups + 1
    )
    scored = Scored.first_of(rows, own_counts, model, room)
    trial = Trial(scored, room)
    together = np.zeros((1, rows.n_classes, len(scored.own_counts)), np.float32)
    own_weights = {single.term for single in best}
    for term, _, smoothing, bins in singles:
        nats = smoothing.held_out(
            bins[: len(scored.own_counts)], scored.rows.labels, scored.own_counts, model.context()
        )
        together += nats[-1]
        if term in own_weights:
            # The more columns show no more than chance would, the likelier it is that such a column is noise.
            trial.add(term, nats, 1 + n_weak / 2 * np.exp(-np.maximum(smoothing.gains, 0) / _CHANCE_NATS))
    if len(singles) >= _MANY_COLUMNS:
        trial.add_shared([single.term for single in singles], together)
    for other in others:
        trial.add(other, scored.held_out(model, other), stiffness_of(other, model))
    trial.start_at(trial.penalty().centre[: len(trial.features)], np.zeros(trial.n_classes - 1))
    trial.refit(tolerance=0.02)
    trial.measure_impurity()
    return trial


def _may_join(single: Single, model: Model, even_if_constant: bool) -> bool:
    axis = single.smoothing.axis
    info = model.schema.columns.get(axis.column)
    as_code_instead = axis.cuts is not None and info is not None and info.note == CODES
    return (even_if_constant or axis.size > 1) and not as_code_instead


def _users_grid(model: Model, group: Names, admission: Admission, rng: np.random.Generator) -> Grid:
    axes = admission.binned.axes
    place_of = {axis.column: place for place, axis in enumerate(axes)}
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
        whole = axes[place].cuts is None or axes[place].n_filled < 2
        grid[place] = frozenset([EVERY_LEVEL if whole else (axes[place].n_filled - 1) // 2])
    return filled_in(
        axes, dict(sorted(grid.items())), min(admission.n_observations / 2, admission.binned.most_cells), rng
    )
