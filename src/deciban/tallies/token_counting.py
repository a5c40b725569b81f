"""From labelled bags to counts of tokens by classes."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from deciban.columns.batch import Batch, NumberRows
from deciban.columns.tokens.bags import Bags
from deciban.columns.tokens.grams import N_GROUPS
from deciban.columns.tokens.readers import BlockReader
from deciban.runtime.arrays import Array, Floats, Ints, offsets
from deciban.runtime.kernels import helper, kernel
from deciban.runtime.primitives import add_scaled, prefetch
from deciban.runtime.threads import in_threads, split_by, thread_count
from deciban.tallies.token_counts import TokenCounts, groups_of

_ENTRIES_A_THREAD = 1 << 17
_AHEAD = 6
_RUN_VALUES, _MOST_PARTS = 1 << 17, 32
# A sparse matrix of classes by tokens, with gaps: each class's start and end, then the tokens and their sums.
_ClassSums: TypeAlias = tuple[Ints, Ints, Ints, Floats]


def count_tokens(
    bags: Bags, labels: Ints, row_counts: Floats | None, n_classes: int, presence: bool = False
) -> tuple[TokenCounts, Floats]:
    """The counts, and their totals by (group, class). With `presence`, every amount is taken as 1.

    Classes are summed one at a time, so the scratch space is one number a token however many there are.
    """
    n_tokens, n_entries = len(bags.keys), len(bags.tokens)
    order = np.argsort(labels.astype(np.uint16 if n_classes > 256 else np.uint8), kind="stable")
    class_rows = offsets(np.bincount(labels, minlength=n_classes))
    work = offsets((bags.indptr[1:] - bags.indptr[:-1]).take(order))[class_rows]
    room = offsets(np.minimum(np.diff(work), n_tokens) + 1)
    by_class: _ClassSums = room, room[:-1].copy(), np.empty(room[-1], np.uint32), np.empty(room[-1])
    weights = np.ones(len(labels)) if row_counts is None else np.array(row_counts, np.float64)

    def add_up(span: tuple[int, int]) -> Ints:
        lengths, running = np.zeros(n_tokens, np.int32), np.zeros(n_tokens)
        add = _add_up.sized(2 * n_entries)
        add(bags[:3], presence, weights, order, class_rows, span, running, by_class, lengths)
        return lengths

    n_threads = max(1, min(thread_count(), n_classes, n_entries // _ENTRIES_A_THREAD))
    cuts = [int(np.abs(work - work[-1] * share / n_threads).argmin()) for share in range(1, n_threads)]
    lengths, *more = in_threads(add_up, list(pairwise([0, *cuts, n_classes])))
    for others in more:
        lengths += others

    tokens, keys = _in_order(np.flatnonzero(lengths), bags.keys)
    indptr, places = offsets(lengths.take(tokens)), np.empty(n_tokens, np.int64)
    places[tokens] = indptr[:-1]
    classes, counts = np.empty(indptr[-1], np.uint16), np.empty(indptr[-1])
    totals, groups = np.zeros((N_GROUPS, n_classes)), groups_of(bags.keys).astype(np.uint8)
    transpose = _transpose.sized(2 * len(counts))
    jobs: list[Callable[[], Any]] = [
        lambda: bags.lexicon and bags.lexicon.take(tokens),
        lambda: transpose(by_class, groups, places, classes, counts, totals),
    ]
    lexicon, _ = in_threads(lambda job: job(), jobs, worthwhile=len(tokens) > 30_000)
    return TokenCounts(keys, indptr, classes, counts, lexicon), totals


def count_columns(
    reader: BlockReader, batch: Batch, labels: Ints, row_counts: Floats | None, n_classes: int
) -> tuple[TokenCounts, Floats]:
    """As `count_tokens`, for dense counts. Many rows are first summed into one for each class."""
    matrices = reader.matrices(batch)
    if len(labels) <= n_classes:
        return count_tokens(reader.bags_of(matrices(slice(0, len(labels)))), labels, row_counts, n_classes)
    sums = _class_sums(matrices, labels, row_counts, (n_classes, reader.width))
    return count_tokens(reader.bags_of(sums), np.arange(n_classes), None, n_classes)


def _class_sums(
    matrices: NumberRows, labels: Ints, row_counts: Floats | None, shape: tuple[int, int]
) -> Floats:
    weights = np.ones(len(labels)) if row_counts is None else np.array(row_counts, np.float64)
    labels, run_rows = labels.astype(np.int32), max(_RUN_VALUES // shape[1], 512)

    def add_up(part: slice) -> Floats:
        sums = np.zeros(shape)
        for start in range(part.start, part.stop, run_rows):
            rows = slice(start, min(start + run_rows, part.stop))
            matrix = matrices(rows)
            _add_rows.sized(4 * len(matrix))(matrix, labels[rows], weights[rows], sums)
        return sums

    # The parts don't depend on the threads, so nor does the rounding.
    parts = split_by(len(labels), max(len(labels) // _MOST_PARTS + 1, 4 * run_rows, 16 * shape[0]))
    return sum(in_threads(add_up, parts), np.zeros(shape))


@kernel
def _add_rows(matrix: Floats, labels: Ints, weights: Floats, sums: Floats) -> None:
    for row in range(len(matrix)):
        add_scaled(sums[labels[row]], weights[row], matrix[row])


def _in_order(tokens: Ints, keys: Array) -> tuple[Ints, Array]:
    """These tokens in the order of their keys, and those keys.

    NumPy sorts several times as fast as it argsorts, so each token's number replaces its key's lowest bits.
    """
    low = np.uint64((1 << len(keys).bit_length()) - 1)
    packed = keys.take(tokens)
    packed &= ~low
    packed |= tokens.view(np.uint64)
    packed.sort()
    packed &= low
    tokens, keys = packed.view(np.int64), keys.take(packed.view(np.int64))
    if (keys[1:] < keys[:-1]).any():  # Some differ only in those bits.
        order = np.argsort(keys, kind="stable")
        return tokens[order], keys[order]
    return tokens, keys


@helper
def _fetch_row(start: int, tokens: Ints, amounts: Array) -> None:
    for step in range(0, 64, 16):
        prefetch(amounts, start + step)
        prefetch(amounts, start + step + 8)
        prefetch(tokens, start + step)


@kernel
def _add_up(
    bags: tuple[Ints, Ints, Array],
    presence: bool,
    weights: Floats,
    order: Ints,
    class_rows: Ints,
    span: tuple[int, int],
    running: Floats,
    by_class: _ClassSums,
    lengths: Ints,
) -> None:
    """Fills `by_class` for a `span` of classes. `lengths` gets the number of them that use each token."""
    (indptr, tokens, amounts), (room, ends, used, sums) = bags, by_class
    for label in range(span[0], span[1]):
        start = end = ends[label]
        dense = 4 * (room[label + 1] - start) > len(lengths)  # Then a sweep of all tokens is quicker.
        for rank in range(class_rows[label], class_rows[label + 1]):
            if rank + _AHEAD < len(order):
                _fetch_row(indptr[order[rank + _AHEAD]], tokens, amounts)
            row = order[rank]
            weight = weights[row]
            for entry in range(indptr[row], indptr[row + 1]):
                token = tokens[np.uint64(entry)]
                amount = weight if presence else weight * amounts[np.uint64(entry)]
                if not dense:  # Being new is hard to predict, so it isn't branched on.
                    used[np.uint64(end)] = token
                    end += (running[token] == 0) & (amount > 0)
                running[token] += amount
        for token in range(len(lengths) if dense else 0):
            used[np.uint64(end)] = token
            end += running[token] > 0
        for place in range(start, end):
            token = used[np.uint64(place)]
            sums[np.uint64(place)], running[token] = running[token], 0.0
            lengths[token] += 1
        ends[label] = end


@kernel
def _transpose(
    by_class: _ClassSums, groups: Ints, places: Ints, classes: Ints, counts: Floats, totals: Floats
) -> None:
    starts, ends, used, sums = by_class
    for label in range(len(ends)):
        for entry in range(starts[label], ends[label]):
            token, total = used[np.uint64(entry)], sums[np.uint64(entry)]
            place = np.uint64(places[token])
            classes[place], counts[place] = label, total
            places[token] += 1
            totals[groups[token], label] += total
