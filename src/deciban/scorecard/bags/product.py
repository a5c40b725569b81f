"""Bags times a dense table of tokens by classes."""

from typing import Any

import numpy as np

from deciban.runtime.arrays import Array, Arrays, Floats, Ints
from deciban.runtime.kernels import helper, kernel
from deciban.runtime.primitives import prefetch

_AHEAD = 16


@helper
def _entry(bags: Arrays, entry: int, presence: bool, n_classes: int) -> tuple[Any, Any]:
    """Its amount, and where its token's row starts."""
    _, tokens, amounts = bags
    amount = 1.0 if presence else np.float64(amounts[np.uint64(entry)])
    return amount, np.uint64(n_classes) * tokens[np.uint64(entry)]


@helper
def _fetch_rows(tokens: Ints, first: int, table: Array, n_classes: int) -> None:
    for entry in range(first, first + 4):
        for step in (0, 8, 16):
            prefetch(table, np.int64(tokens[np.uint64(entry)]) * n_classes + step)


@kernel
def add_product(bags: Arrays, presence: bool, table: Floats, scores: Floats) -> None:
    """`table` is flat. With `presence`, every amount is taken as 1."""
    (indptr, tokens, _), n = bags, scores.shape[1]
    for document in range(len(scores)):
        line, entry, end = scores[document], indptr[document], indptr[document + 1]
        if n == 2:  # Summed in registers.
            first, second = line[0], line[1]
            for each in range(entry, end):
                a, i = _entry(bags, each, presence, 2)
                first, second = first + a * table[i], second + a * table[i + np.uint64(1)]
            line[0], line[1] = first, second
            continue
        while entry + 4 <= end:  # Four at once, so that `line` is read and written a quarter as often.
            if entry + _AHEAD + 4 <= len(tokens):
                _fetch_rows(tokens, entry + _AHEAD, table, n)
            (a, i), (b, j) = _entry(bags, entry, presence, n), _entry(bags, entry + 1, presence, n)
            (c, k), (d, m) = _entry(bags, entry + 2, presence, n), _entry(bags, entry + 3, presence, n)
            for label in range(n):
                at = np.uint64(label)
                line[at] += a * table[i + at] + b * table[j + at] + c * table[k + at] + d * table[m + at]
            entry += 4
        for each in range(entry, end):
            a, i = _entry(bags, each, presence, n)
            for label in range(n):
                line[label] += a * table[i + np.uint64(label)]
