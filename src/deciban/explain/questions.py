"""Which unknown column would tell most about a row's class."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.column import ArrayColumn, Column, ListColumn
from deciban.explain.evidence import DECIBANS
from deciban.model.model import Model
from deciban.runtime.arrays import Floats, Ints, offsets
from deciban.runtime.errors import DecibanError
from deciban.runtime.threads import split_by
from deciban.tallies.grid import quantile_ends
from deciban.terms.profile import Profile, WordChoice

_MOST_RANGES, _MOST_LEVELS = 16, 200
_ROUNDS = 200
_COLUMNS_AT_ONCE = 128


class _Answers(NamedTuple):
    """The values that a column might turn out to have."""

    values: Column
    likelihoods: Floats  # (values, classes)


def expected_information(model: Model, row: Batch) -> dict[str, float]:
    """For each unknown column, the decibans for the true class that it is expected to add. Best first."""
    if row.n_rows != 1:
        raise DecibanError(f"next_questions takes one row, not {row.n_rows:,}; call it for each")
    given = [name for name in model.schema.used if name in row]
    unknown = dict.fromkeys((name for name in model.schema.used if _is_blank(row.column(name))), 0.0)
    now, answers = model.scorecard.scores(row, "probability")[0], {}
    for name, profile, axis in _profiles(model, unknown):
        if profile.importance is not None:  # Its values can't be listed, so it is taken to repeat no other.
            left, whole = float(_entropy(now)), float(_entropy(model.scorecard.priors))
            unknown[name] = min(profile.importance * left / max(whole, 1e-300), left)
        elif profile.counts.any():
            answers[name] = _answers(model, name, profile, axis)
    listed = [(name, each) for name, each in answers.items() if len(each.values)]
    for some in split_by(len(listed), _COLUMNS_AT_ONCE):
        tried = dict(listed[some])
        starts = offsets([len(each.values) for each in tried.values()])
        rows = _with_answers(row.select([name for name in given if name not in tried]), row, tried, starts)
        after = model.scorecard.scores(model.schema.with_parts(rows), "probability")
        chances = np.concatenate([each.likelihoods @ now for each in tried.values()])
        unknown |= zip(tried, _information(now, after, chances, starts).tolist(), strict=True)
    ranked = sorted(unknown.items(), key=lambda item: -np.nan_to_num(round(item[1], 12)))
    return {name: nats * DECIBANS for name, nats in ranked}


def _is_blank(column: Column) -> bool:
    if column.storage in ("counts", "tokens"):
        return not len(column.to_list()[0])
    return column.levels()[1][column.levels()[0][0]] is None


def _profiles(model: Model, names: dict[str, float]) -> Iterator[tuple[str, Profile, int]]:
    """For each column, the first profile that has it, and its place there. A date is known by its trend."""
    trends = {part: date for part, (date, kind) in model.schema.derived.items() if kind == "trend"}
    wanted = {name: name for name in names} | {part: date for part, date in trends.items() if date in names}
    for key, tally in model.tallies.items():
        if not wanted.keys().isdisjoint((term := model.terms[key]).columns):
            for profile in term.profiles(tally, model.solo_context(term), WordChoice(1)):
                for axis, column in enumerate(profile.columns):
                    if column in wanted:
                        yield wanted.pop(column), profile, axis


def _answers(model: Model, name: str, profile: Profile, index: int) -> _Answers:
    counts, points = profile.counts, profile.points
    if points is None:
        axis = profile.axes[index]
        counts = np.zeros((axis.size, counts.shape[1]))
        np.add.at(counts, profile.cells[index], profile.counts)
        counts = counts[: axis.n_filled]
        if axis.cuts is None:
            common = np.argsort(-counts.sum(axis=1), kind="stable")[:_MOST_LEVELS]
            levels = [(axis.levels or ())[level] for level in common.tolist()]
            values = [level == "true" for level in levels] if profile.family == "bernoulli" else levels
            return _Answers(ListColumn(name, values), _shares(counts[common]))
        points = np.append(np.nextafter(axis.cuts[:1], -np.inf), axis.cuts) if len(axis.cuts) else np.zeros(1)
    starts = np.append(0, quantile_ends(counts.sum(axis=1), _MOST_RANGES) + 1)
    middles = points[(starts + np.append(starts[1:], len(points)) - 1) // 2]
    column = ArrayColumn(
        name, middles.astype(np.int64).astype("M8[s]") if name in model.schema.dates else middles
    )
    return _Answers(column, _shares(np.add.reduceat(counts, starts)))


def _shares(counts: Floats) -> Floats:
    smoothed = counts + 0.5 * counts.sum(axis=1, keepdims=True) / max(counts.sum(), 1e-300)
    return np.asarray(smoothed / np.maximum(smoothed.sum(axis=0), 1e-300))


def _with_answers(known: Batch, row: Batch, tried: dict[str, _Answers], starts: Ints) -> Batch:
    """A row for each answer. In the others' rows, a column is blank or absent just as it is in `row`."""
    n_rows = int(starts[-1])
    columns, lacking = {}, {}
    for (name, (values, _)), (start, end) in zip(tried.items(), pairwise(starts.tolist()), strict=True):
        places = np.full(n_rows, end - start)
        places[start:end] = np.arange(end - start)
        columns[name] = ListColumn(name, [*values.to_list(), None]).picked(places)
        lacking[name] = (places == end - start) & row.absent(name)
    rows = known.take(np.zeros(n_rows, int)).with_columns(columns)
    return replace(rows, lacking={**rows.lacking, **lacking})


def _information(now: Floats, after: Floats, chances: Floats, starts: Ints) -> Floats:
    """The mutual information of the class and each column, from the (answers, classes) beliefs `after` it.

    A column's answers run from its entry in `starts` to the next.

    `chances` takes the answer to be independent of what is known, given the class. But beliefs must
    average out to those held `now`, so expectation-maximisation moves the chances until they do. An
    answer that would contradict a known column then becomes unlikely, and a copy of one tells nothing.
    """
    owners, firsts = np.repeat(np.arange(len(starts) - 1), np.diff(starts)), starts[:-1]

    def normalised(values: Floats) -> Floats:
        return np.asarray(values / np.add.reduceat(values, firsts)[owners])

    def mean(values: Floats) -> Floats:
        return np.add.reduceat(chances[:, None] * values, firsts)

    chances = normalised(chances)
    for _ in range(_ROUNDS):
        ratios = now / np.maximum(mean(after), 1e-300)
        chances = normalised(chances * np.einsum("ak,ak->a", after, ratios[owners]))
    return (_entropy(mean(after)) - mean(_entropy(after)[:, None])[:, 0]).clip(min=0.0)


def _entropy(shares: Floats) -> Floats:
    return np.asarray(-(shares * np.log(np.maximum(shares, 1e-300))).sum(axis=-1))
