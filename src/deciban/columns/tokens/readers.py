"""The three things that read as bags: text, a sparse matrix, and columns of counts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from deciban.columns.batch import Batch, Names, NumberRows
from deciban.columns.column import Column, warn_of_infinity
from deciban.columns.tokens.bags import Bags, Documents, pieces_of, read_bags, read_entries, read_grams
from deciban.columns.tokens.grams import Tokenisation
from deciban.columns.tokens.lexicon import Lexicon, composed
from deciban.runtime.arrays import Array, Ints, offsets
from deciban.runtime.errors import DecibanError
from deciban.runtime.kernels import kernel
from deciban.runtime.threads import in_threads, split_by, split_evenly

Runs: TypeAlias = Callable[[slice], Bags]

# A matrix column's key is its number times this, in the top 62 bits. Model files hold these keys.
_STRIDE = 0x278DDE6E5FD29F05
_BLOCK_VALUES = 1 << 19
_FEW_PIECES = 4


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
            short = len(pieces_of(run)) <= _FEW_PIECES
            return read_entries(run, self.cut, self.distinct) if short else read_bags(run, self.cut)

        return read


class SparseReader(BagReader):
    width: int

    def __init__(self, name: str, width: int, distinct: bool) -> None:
        self.name, self.width, self.distinct = name, width, distinct

    def pieces(self, batch: Batch) -> Iterator[tuple[slice, Bags]]:
        yield slice(None), self._read(batch.column(self.name))

    def runs(self, batch: Batch) -> Runs:
        return self._read(batch.column(self.name)).take

    def _read(self, column: Column) -> Bags:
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
        pieces = split_evenly(len(tokens), 1 << 18) if len(tokens) else []
        ranges = in_threads(lambda at: (tokens[at].max(), amounts[at].min(), amounts[at].max()), pieces)
        if any(last >= self.width for last, _, _ in ranges) or (indptr[1:] < indptr[:-1]).any():
            raise DecibanError("the sparse matrix is malformed; its check_format(full_check=True) says how")
        if not all(least > 0 and most < np.inf for _, least, most in ranges):
            kept = _valid_amounts(amounts, lambda at: [f"column_{tokens[i] + 1}" for i in at])
            indptr, tokens, amounts = offsets(kept)[indptr], tokens[kept], amounts[kept]
        if self.width <= 4 * len(tokens):
            numbers = np.arange(self.width, dtype=np.uint64)
        elif len(indptr) == 2 and self.distinct:
            numbers, tokens = tokens, np.arange(len(tokens))
        else:
            numbers, tokens = np.unique(tokens, return_inverse=True)
        return Bags(indptr, tokens.astype(np.uint32, copy=False), amounts, _keys_of(numbers))

    def spell(self, keys: Array, lexicon: Lexicon | None) -> list[str]:
        numbers = keys * np.uint64(pow(_STRIDE, -1, 1 << 64)) >> np.uint64(2)
        return [f"column_{number + 1}" for number in numbers.tolist()]

    def every_token(self) -> tuple[Array, list[str]]:
        keys = _keys_of(np.arange(self.width))
        return keys, self.spell(keys, None)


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
            if matrix.size and not (matrix.min() >= 0 and matrix.max() < np.inf):
                kept = _valid_amounts(matrix.ravel(), lambda at: [self.names[i % self.width] for i in at])
                return np.where(kept.reshape(matrix.shape), matrix, 0.0)
            return matrix

        return read

    def runs(self, batch: Batch) -> Runs:
        matrices = self.matrices(batch)

        def read(rows: slice) -> Bags:
            matrix = matrices(rows)
            indptr = np.zeros(len(matrix) + 1, np.int64)
            tokens, amounts = np.empty(matrix.size, np.uint32), np.empty(matrix.size)
            _compress.sized(2 * matrix.size)(matrix, indptr, tokens, amounts)
            return Bags(indptr, tokens[: indptr[-1]], amounts[: indptr[-1]], *self._tokens)

        return read

    def spell(self, keys: Array, lexicon: Lexicon | None) -> list[str]:
        return lexicon.strings() if lexicon else []

    def every_token(self) -> tuple[Array, list[str]]:
        return self._tokens[0], list(self.names)


@kernel
def _compress(matrix: Array, indptr: Ints, tokens: Ints, amounts: Array) -> None:
    n = 0
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):
            tokens[np.uint64(n)], amounts[np.uint64(n)] = column, matrix[row, column]
            n += matrix[row, column] > 0
        indptr[row + 1] = n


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
