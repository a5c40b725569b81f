"""Which unknown column would tell most about a row's class."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.column import ArrayColumn, Column, ListColumn
from deciban.explain.evidence import DECIBANS
from deciban.model.model import Model
from deciban.runtime.arrays import Floats
from deciban.runtime.errors import DecibanError
from deciban.runtime.threads import split_by
from deciban.tallies.grid import quantile_ends
from deciban.terms.profile import Profile, WordChoice

_MOST_RANGES, _MOST_LEVELS = 16, 200
_ROUNDS = 200
_COLUMNS_AT_ONCE = 32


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
            share = _entropy(now) / max(_entropy(model.scorecard.priors), 1e-300)
            unknown[name] = min(profile.importance * share, _entropy(now))
        elif profile.counts.any():
            answers[name] = _answers(model, name, profile, axis)
    # Columns that are tried in one batch are blank in each other's rows, which mustn't be taken for evidence.
    for some in split_by(len(answers), 1 if model.scorecard.reads_blanks else _COLUMNS_AT_ONCE):
        tried = dict(list(answers.items())[some])
        owners = np.repeat(list(tried), [len(each.values) for each in tried.values()])
        rows = row.select([name for name in given if name not in tried]).take(np.zeros(len(owners), int))
        rows = rows.with_columns({name: _spread(each.values, owners == name) for name, each in tried.items()})
        after = model.scorecard.scores(model.schema.with_parts(rows), "probability")
        for name, each in tried.items():
            unknown[name] = _information(now, after[owners == name], each.likelihoods @ now)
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


def _spread(values: Column, own: Floats) -> Column:
    """The values in their `own` rows, and blanks in the rest."""
    listed = iter(values.to_list())
    return ListColumn(values.name, [next(listed) if mine else None for mine in own.tolist()])


def _information(now: Floats, after: Floats, chances: Floats) -> float:
    """The mutual information of the class and the answer, from the (answers, classes) beliefs `after` it.

    `chances` takes the answer to be independent of what is known, given the class. But beliefs must
    average out to those held `now`, so expectation-maximisation moves the chances until they do. An
    answer that would contradict a known column then becomes unlikely, and a copy of one tells nothing.
    """
    chances = chances / chances.sum()
    for _ in range(_ROUNDS):
        chances = chances * (after @ (now / np.maximum(chances @ after, 1e-300)))
        chances /= chances.sum()
    return max(_entropy(chances @ after) - float(chances @ [_entropy(each) for each in after]), 0.0)


def _entropy(shares: Floats) -> float:
    return float(-shares @ np.log(np.maximum(shares, 1e-300)))
