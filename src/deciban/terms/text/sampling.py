"""Drawing bags from a textbook model."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from deciban.columns.tokens.readers import BagReader
from deciban.runtime.arrays import Floats, Ints, Rng
from deciban.runtime.errors import DecibanError
from deciban.runtime.limits import MOST_COLUMNS
from deciban.tallies.tokens import TokenTally

_MOST_VALUES = 100_000_000

# From one class's count of each token, its number of rows and alpha: the tokens of `n` rows, as (row, token).
Draw: TypeAlias = Callable[[Floats, float, float, int, Rng], tuple[Ints, Ints]]


def draw_uses(counts: Floats, documents: float, alpha: float, n: int, rng: Rng) -> tuple[Ints, Ints]:
    """A row's length is Poisson, with the class's mean."""
    if not counts.any():
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    rows = np.repeat(np.arange(n), rng.poisson(counts.sum() / documents, n))
    return rows, rng.choice(len(counts), len(rows), p=(counts + alpha) / (counts + alpha).sum())


def draw_present(counts: Floats, documents: float, alpha: float, n: int, rng: Rng) -> tuple[Ints, Ints]:
    alpha = alpha if documents else 1.0
    times = rng.binomial(n, np.minimum((counts + alpha) / (documents + 2 * alpha), 1.0))
    rows = [rng.choice(n, time, replace=False) for time in times[times > 0].tolist()]
    return np.concatenate([np.zeros(0, np.int64), *rows]), np.repeat(np.arange(len(counts)), times)


def drawn_columns(
    reader: BagReader, name: str, tally: TokenTally, alpha: float, labels: Ints, rng: Rng, draw: Draw
) -> dict[str, Any]:
    """Text comes as its words, and counts as one column for each token."""
    counts, width = tally.whole, reader.width or 0
    if width > MOST_COLUMNS or width * len(labels) > _MOST_VALUES:
        raise DecibanError(
            f"{len(labels):,} rows of {width:,} counts are too many to sample as a table; "
            f"the limits are {MOST_COLUMNS:,} columns and {_MOST_VALUES:,} values"
        )
    keys, spellings = (
        reader.every_token() if reader.width else (counts.keys, reader.spell(counts.keys, counts.lexicon))
    )
    order = np.argsort(keys)
    entry_tokens = order[np.searchsorted(keys[order], counts.keys)][counts.rows()]
    drawn = [np.zeros((2, 0), np.int64)]
    for label in np.unique(labels).tolist():
        members, own = np.flatnonzero(labels == label), counts.classes == label
        uses = np.bincount(entry_tokens[own], counts.counts[own], len(keys))
        rows, tokens = draw(uses, tally.documents[0, label], alpha, len(members), rng)
        drawn.append(np.stack([members[rows], tokens]))
    rows, tokens = np.concatenate(drawn, axis=1)
    if reader.width:
        table = np.zeros((reader.width, len(labels)), np.int64)
        np.add.at(table, (tokens, rows), 1)
        return dict(zip(spellings, table, strict=True))
    words: list[list[str]] = [[] for _ in labels]
    for row, token in zip(rows.tolist(), tokens.tolist(), strict=True):
        words[row].append(spellings[token])
    return {name: list(map(" ".join, words))}
