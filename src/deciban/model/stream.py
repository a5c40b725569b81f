"""Examples that come in one batch or in many."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from deciban.columns.batch import Batch
from deciban.columns.intake import as_batches, is_stream, reads_once
from deciban.model.examples import Examples, read_examples
from deciban.model.model import Model
from deciban.runtime.errors import DecibanError, warn
from deciban.runtime.progress import progress
from deciban.runtime.threads import split_by

T = TypeVar("T")

_FOLDED_VALUES = 5_000_000


class ExampleStream:
    def __init__(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        rows_are_tokens: bool = False,
        unlabelled: Examples | None = None,
    ) -> None:
        """`unlabelled` stands in for the rows of `X` that have no label."""
        y, sample_weight = (
            list(given) if isinstance(given, Iterator) else given for given in (y, sample_weight)
        )
        self._y, self._weight = y, sample_weight
        self._batches: Callable[[], Iterator[Batch]] = partial(as_batches, X, rows_are_tokens)
        self._source: Callable[[], Iterator[Examples]] = self._read
        self._unlabelled = unlabelled
        self._is_streamed, self._reads_once = is_stream(X), reads_once(X)
        self.n_rows = self.skipped = 0
        self.uses_unlabelled = False  # If so, they don't count as skipped.
        self.why_skipped = ""

    @classmethod
    def of(cls, examples: Examples) -> "ExampleStream":
        """Of rows that have been read already."""
        stream = cls((), None, None)
        stream._source, stream.n_rows = [examples].__iter__, len(examples.codes)
        return stream

    @contextmanager
    def replayable(self) -> Iterator[None]:
        """Within this, even a stream that can be read only once can be read again, from a temporary file."""
        if not self._reads_once:
            yield
            return
        import pickle
        import tempfile

        with tempfile.TemporaryFile() as spool:
            n_batches = sum(1 for _ in map(partial(pickle.dump, file=spool), self._batches()))

            def replay() -> Iterator[Batch]:
                spool.seek(0)
                return (pickle.load(spool) for _ in range(n_batches))

            self._batches, self._reads_once = replay, False
            yield

    def unlabelled(self) -> "ExampleStream":
        """The rows that have no label, as `read_examples` gives them."""
        stream, given = ExampleStream((), None, None), self._unlabelled
        stream._source = partial(self._read, unlabelled=True) if given is None else [given].__iter__
        return stream

    def __iter__(self) -> Iterator[Examples]:
        self.skipped = 0
        for examples in self._source():
            self.skipped += examples.skipped
            yield examples

    def _read(self, unlabelled: bool = False) -> Iterator[Examples]:
        streamed, self.n_rows = self._is_streamed, 0
        for batch in self._batches():
            rows = slice(self.n_rows, self.n_rows + batch.n_rows)
            self.n_rows = rows.stop
            if not batch.n_rows:
                continue
            y, weight = (
                given[rows] if streamed and _is_by_row(given) else given for given in (self._y, self._weight)
            )
            examples = read_examples(batch, y, weight, unlabelled)
            if not (streamed or unlabelled):
                self._source = [examples].__iter__
            yield examples
        for role, given in (("y", self._y), ("sample_weight", self._weight)) if streamed else ():
            if _is_by_row(given) and len(given) != self.n_rows:
                raise DecibanError(
                    f"X has {self.n_rows:,} rows but {role} has {len(given):,}; they must be the same"
                )

    def _pieces(self, doing: str, most_values: int | None) -> Iterator[Examples]:
        """A table of over `most_values` comes in pieces too, so that work on it needs little memory."""
        done = 0
        with progress() as show:
            for examples in self:
                size = max((most_values or 0) // max(len(examples.batch.names), 20), 10_000)
                whole = not most_values or len(examples.codes) <= size
                for rows in [slice(None)] if whole else split_by(len(examples.codes), size):
                    yield (piece := examples if whole else examples.take(rows))
                    show(f"{doing}: {(done := done + len(piece.codes)):,} rows")

    def fold(self, start: T, step: Callable[[T, Examples], T], join: Callable[[T, T], T], doing: str) -> T:
        """`step` through every batch. Where batches are taken side by side, `join` adds the results."""
        for examples in self._pieces(doing, _FOLDED_VALUES):
            start = step(start, examples)
        return start

    def counted_by(self, model: Model, strict: bool = False) -> Model:
        """`model`'s recipe, widened as need be, with the tallies of these examples alone."""
        # Shards of equal rank are added, as in a binary counter, so no tally is copied more than log n times.
        shards: list[Model] = []
        recipe = model.blank()
        for number, examples in enumerate(self._pieces("counting", model.recipe.piece_values), 1):
            recipe, examples = recipe.planned(examples, strict and number == 1, quiet=number > 1)
            shards.append(recipe.counted(examples) if len(examples.codes) else recipe)
            for _ in range((number & -number).bit_length() - 1):
                shards.append(shards.pop(-2).plus(shards.pop()))
        while len(shards) > 1:
            shards.append(shards.pop(-2).plus(shards.pop()))
        return shards[0] if shards else recipe

    def finish(self) -> int:
        """Say how many rows had no label, and return that."""
        if self.uses_unlabelled:
            return 0
        if self.skipped:
            warn(f"skipped {self.skipped:,} row{'s' * (self.skipped > 1)} with no label{self.why_skipped}")
        return self.skipped

    def nothing_to_learn(self) -> DecibanError:
        if self.skipped:
            return DecibanError(
                "no row has a label (all are blank, NaN or infinity), so there is nothing to learn"
            )
        if self.n_rows:
            return DecibanError("every row's weight is zero, so there is nothing to learn")
        return DecibanError("the table is empty: it has 0 rows, so there is nothing to learn")


def _is_by_row(given: Any) -> bool:
    return hasattr(given, "__len__") and not isinstance(given, str)
