"""Telling copies of a row from honest repeats.

Copies would vouch for each other under leave-one-out, so they are left out together. Repeats, as in a table
of tallies, are separate observations, and leaving them out together would throw the evidence away.
"""

import numpy as np

from deciban.columns.column import Column
from deciban.columns.values.inference import infer_kind
from deciban.model.examples import Examples
from deciban.runtime.arrays import Flags, Floats
from deciban.tallies.cells import cell_keys
from deciban.tallies.coding import coded_numbers

_FEW_ROWS = 30  # A table with no more different rows than this is one of tallies,
_MIXED_SHARE = 0.2  # and so is one in which this share of the rows have values that come with several labels.
_NEARLY_UNIQUE = 0.8
_CHANCE_OF_REPEAT = 1e-3
_LONGEST_NAME = 40
_MOST_UNFOLDED = 30_000


def own_counts_of(examples: Examples, times: Floats | None = None) -> Floats:
    """For rows that are folded into counts, how much of each count is one observation.

    A whole weight is so many rows. Where weights are fractions, `times` says how many rows each count holds.
    """
    counts, batch = np.asarray(examples.counts), examples.batch
    whole = not (counts % 1).any() and counts.max() < 2**53
    rows = counts if whole else np.ones(len(counts)) if times is None else times
    if (rows == 1).all() or not batch.names:
        return counts
    first = batch.column(batch.names[0])
    if len(counts) <= _FEW_ROWS or (len(batch.names) == 1 and infer_kind(first, rows) == "category"):
        return np.asarray(np.minimum(counts / rows, 1.0))
    repeats = rows / np.gcd.reduce(rows.astype(np.int64))  # The whole table may be there several times.
    if first.storage == "counts" or (repeats == 1).all():
        return counts
    return np.where(_are_copies(examples, repeats), counts, counts / repeats)


def _are_copies(examples: Examples, repeats: Floats) -> Flags:
    """Repeats that chance can't explain with the columns independent, and that never differ in label."""
    repeated, total = np.flatnonzero(repeats > 1), repeats.sum()
    own, log_chance, rarest = (
        repeats[repeated],
        np.full(len(repeated), np.log(total)),
        np.zeros(len(repeated)),
    )
    keys = np.zeros(len(repeats), np.uint64)
    for column in map(examples.batch.column, examples.batch.names):
        codes = coded_numbers(column).codes if column.storage == "number" else column.distinct()[0]
        others = np.bincount(codes, repeats)[codes[repeated]] - own
        log_share = np.log((others + 1e-6) / (total - own + 1e-6))
        log_chance += log_share
        rarest = rarest if _holds_documents(column) else np.minimum(rarest, log_share)
        keys = cell_keys([keys, codes])
    if (repeats == 1).mean() < _NEARLY_UNIQUE:  # Then one rare value, such as a shop's name, may just recur.
        log_chance -= rarest
    in_order = np.sort(keys)
    mixed = np.isin(keys, in_order[1:][in_order[1:] == in_order[:-1]])
    copies = np.zeros(len(repeats), bool)
    if mixed.mean() < _MIXED_SHARE:
        copies[repeated] = ~mixed[repeated] & (log_chance < np.log(_CHANCE_OF_REPEAT))
    return copies


def _holds_documents(column: Column) -> bool:
    if column.storage != "string":
        return column.storage == "tokens"
    lengths = [len(level or "") for level in column.levels()[1]]
    return sum(lengths) > _LONGEST_NAME * len(lengths)


def usual_own_count(examples: Examples, own_counts: Floats) -> float:
    """The size of a typical observation: the median by count, in the class where that is largest.

    Weighting a rare class up doesn't give it more to say, and it is what limits the model.
    """
    if own_counts.min() == own_counts.max():
        return float(own_counts[0])
    order = np.lexsort((own_counts, examples.codes))
    capped = np.minimum(
        own_counts, np.sort(own_counts)[-min(10, len(own_counts))]
    )  # A few heavy rows aren't typical.
    running = np.cumsum((np.asarray(examples.counts) / own_counts * capped)[order])
    ends = running[np.flatnonzero(np.diff(examples.codes[order], append=-1))]
    return float(own_counts[order[np.searchsorted(running, (ends + np.append(0, ends[:-1])) / 2)]].max())


def unfolded(examples: Examples, own_counts: Floats) -> tuple[Examples, Floats]:
    """With separate observations as separate rows, so that a search can draw some and hold others out."""
    counts = np.asarray(examples.counts)
    observations = np.round(counts / own_counts)
    pieces = np.ceil(observations * min(1.0, _MOST_UNFOLDED / observations.sum())).astype(np.int64)
    if pieces.max() == 1:
        return examples, own_counts
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), pieces))
    return examples.take(rows)._replace(counts=(counts / pieces)[rows]), own_counts[rows]
