"""Telling copies of a row from honest repeats.

Copies would vouch for each other under leave-one-out, so they are left out together. Repeats, as in a table
of tallies, are separate observations, and leaving them out together would throw the evidence away.
"""

import numpy as np

from deciban.columns.inference import infer_kind
from deciban.model.examples import Examples
from deciban.runtime.arrays import Flags, Floats
from deciban.tallies.cells import cell_keys
from deciban.tallies.coding import coded_numbers

_FEW_ROWS = 30  # A table with no more different rows than this is one of tallies,
_MANY_REPEATS = 10  # and so is one whose rows come more often than this on average.
_NEARLY_UNIQUE = 0.8
_CHANCE_OF_REPEAT = 1e-3


def counts_to_leave(examples: Examples) -> Floats:
    """For rows that are folded into counts, how much of each count is one observation."""
    counts, batch = np.asarray(examples.counts), examples.batch
    if (counts % 1).any() or (counts == 1).all() or counts.max() > 2**53:
        return counts
    if len(counts) <= _FEW_ROWS or not batch.names:
        return np.ones(len(counts))
    first = batch.column(batch.names[0])
    if len(batch.names) == 1 and infer_kind(first) not in ("text", "counts"):
        return np.ones(len(counts))
    times = float(np.gcd.reduce(counts.astype(np.int64)))  # The whole table may be there several times.
    repeats = counts / times
    if repeats.mean() > _MANY_REPEATS or (repeats == 1).all():
        return np.full(len(counts), times)
    return counts if first.storage == "counts" else np.where(_are_copies(examples, repeats), counts, times)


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
        log_share = np.log((others + 1e-6) / (total - own))
        log_chance, rarest = log_chance + log_share, np.minimum(rarest, log_share)
        keys = cell_keys([keys, codes])
    if (repeats == 1).mean() < _NEARLY_UNIQUE:  # Then one rare value, such as a shop's name, may just recur.
        log_chance -= rarest
    in_order = np.sort(keys)
    one_label = ~np.isin(keys[repeated], in_order[1:][in_order[1:] == in_order[:-1]])
    copies = np.zeros(len(repeats), bool)
    copies[repeated] = one_label & (log_chance < np.log(_CHANCE_OF_REPEAT))
    return copies
