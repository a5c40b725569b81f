"""Scoring a bag by the textbook, at a cost that follows the tokens present."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from deciban.columns.batch import Batch, Names, NumberRows
from deciban.columns.tokens.bags import Bags
from deciban.columns.tokens.readers import BagReader, BlockReader, SparseReader
from deciban.runtime.arrays import Array, Arrays, Floats, Ints, aligned_zeros
from deciban.runtime.kernels import helper, kernel, loop_for
from deciban.runtime.primitives import prefetch
from deciban.runtime.threads import serial_blas
from deciban.scorecard.bags.by_token import Bag, in_runs, token_evidence
from deciban.scorecard.bags.product import add_product
from deciban.scorecard.bags.token_table import (
    SPAN_LENGTH,
    SPAN_SHIFT,
    Found,
    TokenLayout,
    TokenTables,
    cache_latest,
)
from deciban.scorecard.factor import Adder, Evidence
from deciban.scorecard.formula import Form, Formula
from deciban.tallies.token_counts import TokenCounts
from deciban.tallies.tokens import TokenTally

# With alpha=0 a likelihood is a ratio of products, in which zero factors may cancel. So each formula is
# evaluated twice: `finite_log` sums the logs of the other factors, and `zeros` counts the zero ones. Any that
# don't cancel rule the class out.
Log: TypeAlias = Callable[[Any], Floats]


def finite_log(values: Any) -> Floats:
    return np.log(np.where(values > 0, values, 1.0))


def zeros(values: Any) -> Floats:
    return np.where(values > 0, 0.0, 1.0)


class TokenScores(NamedTuple):
    """One use of a token adds the sum of these to a class's score."""

    by_entry: Floats  # 0 where the class never used the token.
    by_token: Floats  # With one more at the end, for a token that no class used; or NOTHING.
    by_class: Floats


NOTHING = np.zeros(0)
_AHEAD, _CACHED_VALUES = 24, 1 << 16
_FEW_ROWS = 64  # More may be one of several runs on threads, which BLAS's own would fight with.
ZERO_TOLERANCE = 1e-9  # Zeros are counted with fractional amounts, so cancel only to within rounding.


class LinearBag(Bag):
    def __init__(
        self,
        name: str,
        columns: Names,
        reader: BagReader,
        presence: bool,
        tally: TokenTally,
        parts: Callable[[TokenCounts, Log], TokenScores],
        constant: Callable[[Log], Floats | None],
        has_zeros: bool,
    ) -> None:
        """With `presence`, a token counts once in a row. `constant` is added to a row that isn't blank."""
        self.name, self.columns, self.reader, self._presence = name, columns, reader, presence
        self.n_classes, self._is_text = tally.n_classes, not reader.width
        self._tally, self._parts = tally, parts
        self.most_rows = 2048 if self._is_text else 4096
        logs = (finite_log, zeros) if has_zeros else (finite_log,)
        self._constants = [NOTHING if (added := constant(log)) is None else added for log in logs]

        def build(counts: TokenCounts, layout: TokenLayout) -> list[TokenScores]:
            made = [parts(counts, log) for log in logs]
            return [each._replace(by_entry=layout.laid_out(each.by_entry)) for each in made]

        self._tables = TokenTables(tally, build, any_key=bool(self.reader.width) and not has_zeros)

    def _look_up(self, keys: Array) -> Found[list[TokenScores]]:
        """With `by_token` in the order of `keys`."""
        found = self._tables.look_up(keys)
        if not len(found.table[0].by_token):
            return found
        known = found.rows >= 0
        table = [parts._replace(by_token=parts.by_token[found.rows] * known) for parts in found.table]
        return found._replace(table=table)

    @cached_property
    def _by_column(self) -> Floats:
        """(columns, classes): what one use adds, for a matrix and an `alpha` above 0."""
        counts, width = self._tally.whole, self.reader.width or 0
        by_entry, by_token, by_class = self._parts(counts, finite_log)
        columns, nats = self.reader.columns_of(counts.keys), aligned_zeros(width, self.n_classes)
        nats += by_class
        if len(by_token):
            by_column = np.full(width, by_token[-1])
            by_column[columns] = by_token[:-1]
            nats += by_column[:, None]
        nats.ravel()[np.repeat(columns * self.n_classes, np.diff(counts.indptr)) + counts.classes] += by_entry
        return nats

    def _repays_columns(self, batch: Batch) -> bool:
        """Whether `_by_column` would be a quarter full, and no larger than this sparse batch."""
        n_entries = getattr(batch.column(self.name).values, "nnz", 0)
        return (self.reader.width or 0) * self.n_classes <= min(4 * self._tally.n_entries, n_entries)

    def _multiply_dense(self, matrices: NumberRows, rows: slice, scores: Floats) -> None:
        with serial_blas() if len(scores) > _FEW_ROWS else nullcontext():
            scores += matrices(rows) @ self._by_column

    def _multiply_sparse(self, matrix: Bags, table: Floats, rows: slice, scores: Floats) -> None:
        bags = matrix.take(rows)
        add_product.sized(len(bags.tokens) * self.n_classes)(bags[:3], self._presence, table, scores)
        if len(constant := self._constants[0]):
            scores += constant

    def bind(self, batch: Batch) -> Adder:
        reader, has_zeros = self.reader, len(self._constants) > 1
        if isinstance(reader, BlockReader) and not has_zeros:
            return partial(self._multiply_dense, reader.matrices(batch))
        if isinstance(reader, SparseReader) and not has_zeros and self._repays_columns(batch):
            return partial(self._multiply_sparse, reader.by_column(batch), self._by_column.ravel())
        read, look_up = reader.runs(batch), cache_latest(self._look_up)

        def add(rows: slice, scores: Floats) -> None:
            bags = read(rows)
            found = look_up(bags.keys)
            self._add(bags, found, 0, scores)
            if has_zeros:
                scores[self._add(bags, found, 1, np.zeros_like(scores)) > ZERO_TOLERANCE] = -np.inf

        return add

    def _add(self, bags: Bags, found: Found[list[TokenScores]], which: int, scores: Floats) -> Floats:
        _score.sized(len(bags.tokens) * 4 + scores.size)(
            *bags[:3], self._presence, not self._is_text, found.spans, found.layout.classes,
            found.table[which][:], self._constants[which], scores,
        )  # fmt: skip
        return scores

    def _per_token(self, found: Found[list[TokenScores]], tokens: Ints) -> tuple[Floats, Floats | None]:
        """What one use of each token gives: the finite part, and whether it rules each class out."""
        layout, parts, rows = found.layout, found.table, found.rows[tokens]
        known = (rows >= 0)[:, None]
        rows = np.maximum(rows, 0)
        nats, *n_zeros = (
            known
            * (layout.dense(by_entry, rows) + (by_token[tokens, None] if len(by_token) else 0) + by_class)
            for by_entry, by_token, by_class in parts
        )
        if self._presence:  # From the log odds of being present, to the log probability.
            nats = np.where(known & (n_zeros[0] >= 0 if n_zeros else True), -np.logaddexp(0, -nats), 0.0)
        return nats, n_zeros[0] > ZERO_TOLERANCE if n_zeros else None

    def token_nats(self, keys: Array) -> Floats:
        nats, ruled_out = self._per_token(self._look_up(keys), np.arange(len(keys)))
        return nats if ruled_out is None else np.where(ruled_out, -np.inf, nats)

    def evidence(self, batch: Batch) -> Iterator[Evidence]:
        for run, bags, found in in_runs(self.reader, batch, self.n_classes, self._look_up):
            nats, ruled_out = self._per_token(found, bags.tokens)
            known = found.rows[bags.tokens] >= 0
            if not self._presence:
                nats *= bags.amounts[:, None]
            absent = self._absent(bags, found, nats, ruled_out, known) if self._presence else None
            if ruled_out is not None:
                nats[ruled_out] = -np.inf
            yield token_evidence(self.name, self.reader, bags, run.start, nats, known)
            if absent:
                yield absent._replace(rows=absent.rows + run.start)

    def _absent(
        self, bags: Bags, found: Found[list[TokenScores]], nats: Floats, ruled_out: Any, known: Array
    ) -> Evidence:
        """The rest of a Bernoulli product: all the tokens that a row doesn't hold."""
        shape, rows = (bags.n_rows, nats.shape[1]), bags.rows()
        rest = self._add(bags, found, 0, np.zeros(shape))
        np.subtract.at(rest, rows, nats)
        if ruled_out is not None:
            n_zeros = self._add(bags, found, 1, np.zeros(shape))
            np.subtract.at(n_zeros, rows, ruled_out)
            rest[n_zeros > ZERO_TOLERANCE] = -np.inf
        scored = np.flatnonzero((np.diff(bags.indptr) > 0) | (not self._is_text))
        informed = (np.bincount(rows, known, bags.n_rows) > 0) | (not self._is_text)
        value = "(words not there)" if self._is_text else "(columns at 0)"
        codes = np.zeros(len(scored), int)
        return Evidence(
            self.name,
            rest[scored],
            informed[scored],
            rows=scored,
            words=lambda: (codes, [value]),
            basis="absence",
        )

    def evidence_by_column(self, batch: Batch) -> Iterator[Evidence]:
        if not isinstance(self.reader, BlockReader):
            return self.evidence(batch)
        return (part for formula in self.portable() for part in formula.evidence(batch))

    def portable(self) -> Sequence[Formula]:
        if not isinstance(self.reader, BlockReader):
            return super().portable()
        nats = self.token_nats(self.reader.every_token()[0]).T
        return list(Formula(self.columns, Form.RATE, (nats, *np.zeros((2, *nats.shape)))).by_column())


def _add_rows(
    line: Floats, table: Floats, start: int, amount: float, other: int, other_amount: float
) -> None:
    line += amount * table[start : start + len(line)] + other_amount * table[other : other + len(line)]


@loop_for(_add_rows)
def _add_rows_loop(
    line: Floats, table: Floats, start: int, amount: float, other: int, other_amount: float
) -> None:
    first, second = np.uint64(start), np.uint64(other)
    for label in range(len(line)):
        line[label] += (
            amount * table[first + np.uint64(label)] + other_amount * table[second + np.uint64(label)]
        )


@helper
def _fetch_ahead(tokens: Ints, entry: int, spans: Ints, table: Floats) -> None:
    """A later token's span, and the row of one that is nearer."""
    prefetch(spans, tokens[np.uint64(entry + _AHEAD)])
    start = spans[tokens[np.uint64(entry + _AHEAD // 2)]] >> SPAN_SHIFT
    for line in (0, 8, 16):
        prefetch(table, start + line)


@kernel
def _score(  # noqa: C901
    indptr: Ints,
    tokens: Ints,
    amounts: Array,
    presence: bool,
    scores_empty_rows: bool,
    spans: Ints,
    classes: Ints,
    parts: Arrays,
    constant: Floats,
    scores: Floats,
) -> None:
    (by_entry, by_token, by_class), n_classes = parts, scores.shape[1]
    fetching = len(tokens) - _AHEAD if n_classes > 2 and len(by_entry) > _CACHED_VALUES else 0
    for document in range(len(scores)):
        line, uses, shared = scores[document], 0.0, 0.0
        first, second = 0.0, 0.0  # Two classes are summed in registers.
        waiting, waiting_amount = -1, 0.0  # Longer rows are added two at a time.
        for entry in range(indptr[document], indptr[document + 1]):
            if entry < fetching:
                _fetch_ahead(tokens, entry, spans, by_entry)
            token = tokens[np.uint64(entry)]
            span = spans[token]
            if span < 0:
                continue
            amount = 1.0 if presence else np.float64(amounts[np.uint64(entry)])
            start, length = span >> SPAN_SHIFT, span & SPAN_LENGTH
            uses += amount
            if len(by_token):
                shared += amount * by_token[token]
            if length != n_classes:
                for place in range(start, start + length):
                    line[classes[np.uint64(place)]] += amount * by_entry[np.uint64(place)]
            elif n_classes == 2:
                first += amount * by_entry[np.uint64(start)]
                second += amount * by_entry[np.uint64(start + 1)]
            elif waiting < 0:
                waiting, waiting_amount = start, amount
            else:
                _add_rows(line, by_entry, start, amount, waiting, waiting_amount)
                waiting = -1
        if waiting >= 0:
            _add_rows(line, by_entry, waiting, waiting_amount, waiting, 0.0)
        if n_classes == 2:
            line[0], line[1] = line[0] + first, line[1] + second
        for label in range(n_classes):
            line[label] += uses * by_class[label] + shared
        if scores_empty_rows or indptr[document + 1] > indptr[document]:
            for label in range(len(constant)):
                line[label] += constant[label]
