"""Splitting labelled rows into those to learn from and those to test on."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from deciban.columns.column import Column
from deciban.columns.fingerprints import row_fingerprints
from deciban.columns.values.inference import infer_kind
from deciban.columns.values.strings import read_alone
from deciban.model.examples import Examples
from deciban.runtime.arrays import Floats, Ints
from deciban.runtime.errors import DecibanError
from deciban.runtime.primitives import scramble

# How much of each row's count is learned from, and how much is tested on.
Split: TypeAlias = tuple[Floats, Floats]


def counts_of(examples: Examples) -> Floats:
    return np.ones(len(examples.codes)) if examples.counts is None else examples.counts


def part_of(examples: Examples, counts: Floats) -> Examples:
    rows = np.flatnonzero(counts)
    return examples.take(rows)._replace(counts=None if examples.counts is None else counts[rows])


def _shuffled(n: int) -> Ints:
    """The same on every run."""
    return np.argsort(scramble(np.arange(1, n + 1, dtype=np.uint64)))


def _in_order_met(codes: Ints) -> Ints:
    """Renumbered, since each kind of table numbers its values in its own way."""
    _, first_rows, places = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_rows))[places]


def fold_copies(examples: Examples) -> tuple[Examples, Floats, Ints]:
    """Copies of a row as one, and how many independent observations each row stands for, as `fit` has it.

    Copies, even under different ids, would vouch for each other from fold to fold. Last comes, for each of
    the given rows, the row that stands for it.
    """
    from deciban.tuning.copies import own_counts_of

    batch, counts = examples.batch, counts_of(examples)
    ids = _id_columns(examples)
    plain = batch.select([name for name in batch.names if name not in ids] or batch.names)
    keys = row_fingerprints(plain) + _in_order_met(examples.codes).astype(np.uint64)
    _, first_rows, places, times = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    totals = np.bincount(places, counts)
    distinct = examples._replace(batch=plain).take(first_rows)._replace(counts=totals)
    observations = np.minimum(np.round(totals / own_counts_of(distinct, times * 1.0)), 2**30)
    # Separate observations keep their own ids and weights.
    apart = (observations == times)[places] & (bool(ids) or bool((totals != times).any()))
    rows = np.append(first_rows[~apart[first_rows]], np.flatnonzero(apart))
    copies = np.where(apart, 1.0, observations[places])
    if len(rows) == len(keys):
        return examples, copies, np.arange(len(keys))
    new_places = np.empty(len(keys), np.int64)
    new_places[rows] = np.arange(len(rows))
    folded = examples.take(rows)._replace(counts=np.where(apart, counts, totals[places])[rows])
    return folded, copies[rows], np.where(apart, new_places, new_places[first_rows[places]])


def _id_columns(examples: Examples) -> set[str]:
    from deciban.tuning.numeric_ids import numeric_ids

    kinds = {name: infer_kind(examples.batch.column(name)) for name in examples.batch.names}
    ids = numeric_ids(examples, [name for name, kind in kinds.items() if kind == "number"])
    return {name for name, kind in kinds.items() if kind == "identifier" or name in ids}


def at_random(examples: Examples, copies: Floats, n_folds: int) -> Iterator[Split]:
    """Each class is dealt round the folds, a row being dealt as so many `copies`."""
    counts = counts_of(examples)
    _need(copies.sum(), n_folds, "rows")
    order = _shuffled(len(counts))
    order = order[np.argsort(_in_order_met(examples.codes)[order], kind="stable")]
    ends = np.empty(len(counts))
    ends[order] = np.cumsum(copies[order])
    for fold in range(n_folds):
        tested = ((ends + fold) // n_folds - (ends - copies + fold) // n_folds) * (counts / copies)
        yield counts - tested, tested


def by_group(examples: Examples, groups: Column, n_folds: int) -> Iterator[Split]:
    """A group's rows stay together, the largest groups being placed first. Blanks are one group."""
    codes, names = groups.levels()
    place_of = {name: place for place, name in enumerate(dict.fromkeys(names))}
    codes, counts = _in_order_met(np.array([place_of[name] for name in names])[codes]), counts_of(examples)
    sizes = np.bincount(codes, counts)
    _need(len(sizes), n_folds, f"groups in {groups.name!r}")
    order, loads, fold_of = _shuffled(len(sizes)), [0.0] * n_folds, np.empty(len(sizes), int)
    for group in order[np.argsort(-sizes[order], kind="stable")].tolist():
        fold_of[group] = fold = loads.index(min(loads))
        loads[fold] += sizes[group]
    for fold in range(n_folds):
        tested = counts * (fold_of[codes] == fold)
        yield counts - tested, tested


def in_time_order(examples: Examples, times: Column, n_folds: int) -> Iterator[Split]:
    """Each stretch is tested on a model of all before it. Equal times stay together."""
    kind = infer_kind(times := read_alone(times))
    if kind not in ("date", "number"):
        raise DecibanError(f"{times.name!r} can't put rows in time order; name a column of dates or numbers")
    moments = times.seconds() if kind == "date" else times.finite_numbers()
    if (blank := np.isnan(moments)).any():
        raise DecibanError(f"{times.name!r} is blank in {blank.sum():,} rows; give each a time, or drop them")
    counts, (distinct, codes) = counts_of(examples), np.unique(moments, return_inverse=True)
    _need(len(distinct), n_folds + 1, f"different times in {times.name!r}")
    sizes = np.bincount(codes, counts)
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    stretches = np.unique((middles * (n_folds + 1)).astype(int), return_inverse=True)[1][codes]
    for stretch in range(1, stretches.max() + 1):
        yield counts * (stretches < stretch), counts * (stretches == stretch)


def _need(found: float, least: int, what: str) -> None:
    if found < least:
        raise DecibanError(f"that many folds need at least {least} {what}, not {found:,.0f}; ask for fewer")
