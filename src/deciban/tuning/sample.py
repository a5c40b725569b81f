"""The rows that a recipe is chosen on: a bounded sample that their order and batching can't change.

Equal rows are folded into one with a count, and the rows with the lowest hashes are kept, up to an equal
number from each class, so that a rare class keeps all of its own.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.column import joined
from deciban.columns.fingerprints import hash_strings, row_fingerprints
from deciban.columns.spelling import level_name
from deciban.model.classes import Classes
from deciban.model.examples import Examples
from deciban.runtime.arrays import Ints
from deciban.runtime.primitives import scramble

_MOST_ROWS, _MOST_VALUES = 100_000, 10_000_000
_NO_LIMIT = np.iinfo(np.uint64).max


@dataclass(frozen=True)
class Sample:
    pieces: tuple[tuple[Examples, Ints], ...] = ()  # With each row's hash.
    limits: tuple[
        tuple[str | None, int], ...
    ] = ()  # For each class that has lost rows, its highest hash kept.

    def including(self, examples: Examples) -> Self:
        if not len(examples.codes):
            return self
        names = [level_name(label) for label in examples.labels]
        keys = scramble(
            row_fingerprints(examples.batch) + hash_strings(list(map(str, names))).take(examples.codes)
        )
        if self.limits:
            limit_of = dict(self.limits)
            kept = np.flatnonzero(
                keys
                <= np.array([limit_of.get(name, _NO_LIMIT) for name in names], np.uint64).take(examples.codes)
            )
            examples, keys = _concatenated([examples.take(kept)]), keys[kept]
        return self.plus(type(self)(((examples, keys),)))

    def plus(self, other: Self) -> Self:
        limits = dict(sorted(self.limits + other.limits, key=lambda limit: -limit[1]))
        both = type(self)(self.pieces + other.pieces, tuple(limits.items()))
        n_rows = sum(len(keys) for _, keys in both.pieces)
        return both.settled() if both.pieces and n_rows > 1.5 * _most_rows(both.pieces[0][0]) else both

    def settled(self) -> Self:
        """As one piece, within bounds, in an order that depends only on its content."""
        if len(self.pieces) > 1:
            pieces = [
                type(self)((piece,)).settled() if len(piece[1]) > _MOST_ROWS else type(self)((piece,))
                for piece in self.pieces
            ]
            examples = _concatenated([piece.pieces[0][0] for piece in pieces])
            keys = np.concatenate([piece.pieces[0][1] for piece in pieces])
            lost = [limit for piece in pieces for limit in piece.limits]
        else:
            (examples, keys), lost = self.pieces[0], []
        order = np.argsort(keys)
        starts = np.flatnonzero(np.concatenate(([True], np.diff(keys[order]) != 0)))
        counts = (
            np.diff(starts, append=len(keys)) * 1.0
            if examples.counts is None
            else np.add.reduceat(examples.counts[order], starts)
        )
        rows = order[starts]
        names = [level_name(label) for label in examples.labels]
        limits = dict(sorted([*self.limits, *lost], key=lambda limit: -limit[1]))
        if limits or len(rows) > _most_rows(examples):
            kept = _within_limits(keys[rows], examples.codes[rows], names, limits, _most_rows(examples))
            rows, counts = rows[kept], counts[kept]
            shuffled = np.argsort(
                scramble(keys[rows])
            )  # So that the first rows are a fair share of each class.
            rows, counts = rows[shuffled], counts[shuffled]
        examples = examples.take(rows)._replace(counts=counts)
        return type(self)(((examples, keys[rows]),), tuple(limits.items()))


def _most_rows(examples: Examples) -> int:
    return min(_MOST_ROWS, max(_MOST_VALUES // max(len(examples.batch.names), 1), 500))


def _within_limits(
    keys: Ints, codes: Ints, names: list[str | None], limits: dict[str | None, int], most: int
) -> Ints:
    """The places of the sorted `keys` to keep. Lowers `limits` to match."""
    allowed = np.flatnonzero(
        keys <= np.array([limits.get(name, _NO_LIMIT) for name in names], np.uint64)[codes]
    )
    by_class = allowed[np.argsort(codes[allowed], kind="stable")]
    sizes = np.bincount(codes[allowed], minlength=len(names))
    firsts = np.cumsum(sizes) - sizes
    ranks = np.arange(len(by_class)) - np.repeat(firsts, sizes)
    quota = max(int(np.searchsorted(np.cumsum(np.bincount(ranks)), most, side="right")), 1)
    for code in np.flatnonzero(sizes > quota):
        limits[names[code]] = int(keys[by_class[firsts[code] + quota - 1]])
    return np.asarray(by_class[ranks < quota])


def _concatenated(pieces: list[Examples]) -> Examples:
    names = dict.fromkeys(name for piece in pieces for name in piece.batch.names)
    columns = {name: joined([piece.batch.column(name) for piece in pieces]) for name in names}
    classes = Classes().including(label for piece in pieces for label in piece.labels)
    codes = np.concatenate([classes.places(piece.labels)[piece.codes] for piece in pieces])
    counts = np.concatenate(
        [np.ones(len(piece.codes)) if piece.counts is None else piece.counts for piece in pieces]
    )
    batch = Batch(tuple(names), columns, len(codes), pieces[0].batch.named)
    return pieces[0]._replace(batch=batch, codes=codes, labels=list(classes.values), counts=counts)
