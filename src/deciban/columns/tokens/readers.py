"""The three things that read as bags: text, a sparse matrix, and columns of counts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from deciban.columns.batch import Batch, Names, NumberRows
from deciban.columns.column import warn_of_infinity
from deciban.columns.tokens.bags import Bags, Documents, read_bags, read_entries, read_grams, rough_size
from deciban.columns.tokens.grams import Tokenisation
from deciban.columns.tokens.lexicon import Lexicon, composed
from deciban.runtime.arrays import Array, Ints, offsets
from deciban.runtime.errors import DecibanError
from deciban.runtime.kernels import kernel, loop_for
from deciban.runtime.threads import in_threads, split_by, split_evenly

Runs: TypeAlias = Callable[[slice], Bags]

# A matrix column's key is its number times this, in the top 62 bits. Model files hold these keys.
_STRIDE = 0x278DDE6E5FD29F05
_BLOCK_VALUES = 1 << 19
_SHORT_RUN = 1 << 18  # Characters. In more, tokens recur enough to repay finding those that rows share.
_ABOVE_ZERO = float(np.finfo(np.float64).tiny)


class BagReader(ABC):
    # How many tokens there are, where that doesn't depend on the rows. Then no token is ever "new".
    width: int | None = None

    @abstractmethod
    def pieces(self, batch: Batch) -> Iterator[tuple[slice, Bags]]:
        """All the rows, in runs, with each token's spelling. For counting."""

    @abstractmethod
    def runs(self, batch: Batch) -> Runs:
        """For scoring. Runs that share their `keys` may share the work of looking them up."""

    def spell(self, keys: Array, lexicon: Lexicon | None) -> list[str]:
        return list(map(composed, lexicon.strings())) if lexicon else []

    def every_token(self) -> tuple[Array, list[str]]:
        """Keys and spellings, where there is a `width`."""
        raise NotImplementedError

    def columns_of(self, keys: Array) -> Ints:
        """The place of each of these keys among those."""
        raise NotImplementedError


class TextReader(BagReader):
    def __init__(self, name: str, cut: Tokenisation, distinct: bool) -> None:
        """`distinct` gives a token one entry in a row, with its count. A plain sum doesn't need that."""
        self.name, self.cut, self.distinct = name, cut, distinct

    def documents(self, batch: Batch) -> Documents:
        column = batch.column(self.name)
        return column.memo("documents", column.to_list)

    def pieces(self, batch: Batch) -> Iterator[tuple[slice, Bags]]:
        yield slice(None), read_bags(self.documents(batch), self.cut, spelled=True)

    def runs(self, batch: Batch) -> Runs:
        documents = self.documents(batch)

        def read(rows: slice) -> Bags:
            run = documents[rows]
            short = rough_size(run) <= _SHORT_RUN
            return read_entries(run, self.cut, self.distinct) if short else read_bags(run, self.cut)

        return read


class SparseReader(BagReader):
    width: int

    def __init__(self, name: str, width: int, distinct: bool) -> None:
        self.name, self.width, self.distinct = name, width, distinct

    def pieces(self, batch: Batch) -> Iterator[tuple[slice, Bags]]:
        yield slice(None), self._read(batch)

    def runs(self, batch: Batch) -> Runs:
        return self._read(batch).take

    def by_column(self, batch: Batch) -> Bags:
        """Each token is the number of its column."""
        indptr, tokens, amounts = self._entries(batch)
        return Bags(indptr, tokens.astype(np.uint32, copy=False), amounts, self._keys)

    def _read(self, batch: Batch) -> Bags:
        """Only the columns in use have keys, unless that saves little."""
        indptr, tokens, amounts = self._entries(batch)
        if self.width <= 4 * len(tokens):
            keys = self._keys
        elif len(indptr) == 2 and (tokens[1:] > tokens[:-1]).all():  # One row, with no column twice.
            keys, tokens = _keys_of(tokens), np.arange(len(tokens))
        else:
            numbers, tokens = np.unique(tokens, return_inverse=True)
            keys = _keys_of(numbers)
        return Bags(indptr, tokens.astype(np.uint32, copy=False), amounts, keys)

    def _entries(self, batch: Batch) -> tuple[Ints, Ints, Array]:
        column = batch.column(self.name)
        matrix = column.values
        if column.storage != "counts" or matrix.shape[1] != self.width:
            raise DecibanError(f"X must be a sparse matrix of {self.width:,} columns, as in training")
        if self.distinct and not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        indptr = matrix.indptr.astype(np.int64)
        indices, amounts = matrix.indices[: indptr[-1]], matrix.data[: indptr[-1]]
        if amounts.dtype not in (np.float64, np.float32, np.int64, np.int32):
            amounts = amounts.astype(np.float64 if amounts.itemsize > 2 else np.float32)
        tokens = indices.view(f"u{indices.itemsize}")

        def faults_in(at: slice) -> tuple[Any, Any]:
            return tokens[at].max(initial=0) >= self.width, _faults_in(amounts[at], _ABOVE_ZERO)

        malformed, faults = zip(*in_threads(faults_in, split_evenly(len(tokens), 1 << 18)), strict=True)
        if any(malformed) or (indptr[1:] < indptr[:-1]).any():
            raise DecibanError("the sparse matrix is malformed; its check_format(full_check=True) says how")
        if any(faults):
            kept = _valid_amounts(amounts, lambda at: [f"column_{tokens[i] + 1}" for i in at])
            indptr, tokens, amounts = offsets(kept)[indptr], tokens[kept], amounts[kept]
        return indptr, tokens, amounts

    @cached_property
    def _keys(self) -> Array:
        return _keys_of(np.arange(self.width))

    def spell(self, keys: Array, lexicon: Lexicon | None) -> list[str]:
        return [f"column_{number + 1}" for number in self.columns_of(keys).tolist()]

    def columns_of(self, keys: Array) -> Ints:
        return (keys * np.uint64(pow(_STRIDE, -1, 1 << 64)) >> np.uint64(2)).view(np.int64)

    def every_token(self) -> tuple[Array, list[str]]:
        return self._keys, self.spell(self._keys, None)


def _keys_of(numbers: Ints) -> Array:
    return numbers.astype(np.uint64, copy=False) * np.uint64(4 * _STRIDE)


class BlockReader(BagReader):
    """Each column is a token, known by its name."""

    width: int

    def __init__(self, names: Names) -> None:
        self.names, self.width = names, len(names)

    @cached_property
    def _tokens(self) -> tuple[Array, Lexicon]:
        return read_grams([list(self.names)], Tokenisation()).keys, Lexicon.of(self.names)

    def pieces(self, batch: Batch) -> Iterator[tuple[slice, Bags]]:
        read, size = self.runs(batch), max(_BLOCK_VALUES // self.width, 512)
        return ((rows, read(rows)) for rows in split_by(max(batch.n_rows, 1), size))

    def matrices(self, batch: Batch) -> NumberRows:
        """Runs of rows as float64, with 0 for what is missing."""
        numbers = batch.numbers(self.names)

        def read(rows: slice) -> Array:
            matrix = np.ascontiguousarray(numbers(rows), np.float64)
            if _faults_in(matrix.ravel(), 0.0):
                kept = _valid_amounts(matrix.ravel(), lambda at: [self.names[i % self.width] for i in at])
                return np.where(kept.reshape(matrix.shape), matrix, 0.0)
            return matrix

        return read

    def runs(self, batch: Batch) -> Runs:
        matrices = self.matrices(batch)
        return lambda rows: self.bags_of(matrices(rows))

    def bags_of(self, matrix: Array) -> Bags:
        indptr = np.zeros(len(matrix) + 1, np.int64)
        tokens, amounts = np.empty(matrix.size, np.uint32), np.empty(matrix.size)
        _compress.sized(2 * matrix.size)(matrix, indptr, tokens, amounts)
        return Bags(indptr, tokens[: indptr[-1]], amounts[: indptr[-1]], *self._tokens)

    def spell(self, keys: Array, lexicon: Lexicon | None) -> list[str]:
        return lexicon.strings() if lexicon else []

    def every_token(self) -> tuple[Array, list[str]]:
        return self._tokens[0], list(self.names)

    def columns_of(self, keys: Array) -> Ints:
        order = np.argsort(self._tokens[0])
        return np.asarray(order[np.searchsorted(self._tokens[0], keys, sorter=order)])


@kernel
def _compress(matrix: Array, indptr: Ints, tokens: Ints, amounts: Array) -> None:
    n = 0
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):
            tokens[np.uint64(n)], amounts[np.uint64(n)] = column, matrix[row, column]
            n += matrix[row, column] > 0
        indptr[row + 1] = n


def _faults_in(amounts: Array, least: float) -> bool:
    return not _are_finite_from.sized(len(amounts) / 100)(amounts, least)


def _all_within(amounts: Array, least: float) -> bool:
    return bool(((amounts >= np.float64(least)) & (amounts < np.inf)).all())


@loop_for(_all_within)
def _all_within_loop(amounts: Array, least: float) -> bool:
    n_within = 0
    for i in range(len(amounts)):
        n_within += (amounts[i] >= least) & (amounts[i] < np.inf)
    return n_within == len(amounts)


@kernel
def _are_finite_from(amounts: Array, least: float) -> bool:
    """In one pass over memory, where `min` and `max` take two."""
    return _all_within(amounts, least)


def _valid_amounts(amounts: Array, names_at: Callable[[Any], list[str]]) -> Array:
    """Which amounts count: those above 0, and not missing."""
    if amounts.dtype.kind == "f" and (infinite := np.isinf(amounts)).any():
        warn_of_infinity(list(dict.fromkeys(names_at(np.flatnonzero(infinite)[:1000]))))
        amounts = np.where(infinite, 0, amounts)
    if (negative := amounts < 0).any():
        raise DecibanError(
            f"Negative values in data: column {names_at([negative.argmax()])[0]!r} holds "
            f"{amounts[negative.argmax()]:g}, but counts can't be below 0; use gaussian or kernel for it"
        )
    return amounts > 0
