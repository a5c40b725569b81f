"""A 64-bit hash of each row's content, the same whichever library holds the table."""

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.column import Column, utf8
from deciban.runtime.arrays import Array, Ints
from deciban.runtime.kernels import kernel
from deciban.runtime.primitives import scramble
from deciban.runtime.threads import in_threads

_PRIME = np.uint64(0x100000001B3)


def row_fingerprints(batch: Batch) -> Ints:
    """Neither the order of the columns nor a column that is all blank makes any difference."""
    totals = np.zeros(batch.n_rows, np.uint64)
    salts = hash_strings(list(batch.names))
    for start in range(0, len(salts), 16):
        names = batch.names[start : start + 16]
        hashes = in_threads(lambda name: _value_hashes(batch.column(name)), names, batch.n_rows > 4000)
        for values, salt in zip(hashes, salts[start:], strict=False):
            _mix_in.sized(2 * len(totals))(values, salt, totals)
    return totals


def _value_hashes(column: Column) -> Ints:
    """0 for a blank."""
    if column.storage == "counts":
        matrix = column.values
        parts = scramble(scramble(matrix.indices.astype(np.uint64)) + _bits(matrix.data)) * (matrix.data != 0)
        running = np.zeros(len(parts) + 1, np.uint64)
        np.cumsum(parts, out=running[1:])
        return np.diff(running.take(np.asarray(matrix.indptr)))
    if column.storage in ("number", "boolean", "date"):
        return _bits(column.seconds() if column.storage == "date" else column.numbers())
    return column.memo("hashes", lambda: _string_hashes(*column.encoded()))


def _string_hashes(codes: Ints, content: bytes, ends: Ints) -> Ints:
    return _hash_all(content, ends).take(codes)


def _bits(numbers: Array) -> Ints:
    wide = np.add(numbers, 0.0, dtype=np.float64)
    bits: Ints = wide.view(np.uint64) + np.uint64(1)
    bits[wide != wide] = 0
    return bits


def hash_strings(strings: list[str]) -> Ints:
    return _hash_all(*utf8(strings))


def _hash_all(content: bytes, ends: Ints) -> Ints:
    hashes = np.empty(len(ends) - 1, np.uint64)
    _hash_pieces.sized(len(content))(np.frombuffer(content, np.uint8), ends, hashes)
    return hashes


@kernel
def _hash_pieces(content: Array, ends: Ints, hashes: Ints) -> None:
    for piece in range(len(hashes)):
        state = np.uint64(ends[piece + 1] - ends[piece])
        for byte in content[ends[piece] : ends[piece + 1]]:
            state = (state ^ (state >> np.uint64(29)) ^ np.uint64(byte)) * _PRIME
        hashes[piece] = state


@kernel
def _mix_in(values: Ints, salt: np.uint64, totals: Ints) -> None:
    for row in range(len(values)):
        totals[row] += scramble(scramble(values[row]) + salt) if values[row] else np.uint64(0)
