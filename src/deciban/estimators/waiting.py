"""Single rows that wait to be counted together.

Counting has a fixed cost that dwarfs one row's. Tallies don't depend on batching, so a row that can't fail
may wait. A textbook model can answer about one row meanwhile, from running copies of its tallies.

AutoBayes updates its weights once for them all, so there the rows go on waiting when the model is read: the
updates then fall at the same rows whether or not anyone has looked.
"""

import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from deciban.columns.intake import library_of, only_row
from deciban.model.examples import Examples
from deciban.model.model import Model
from deciban.model.row_reader import RowReader
from deciban.model.stream import ExampleStream
from deciban.runtime.arrays import Floats
from deciban.scorecard.softmax import Scale
from deciban.terms.running.base import Outgrown
from deciban.tuning.recipes import TEXTBOOK, only_counted

if TYPE_CHECKING:
    from deciban.model.running import RunningModel

MOST_WAITING = 4096
_FIELDS = 4
# Past this many rows, weights move only at its multiples, so that a read after each row stays cheap.
_WEIGHED_TOGETHER = 64
_MOST_FOLLOWED = 256  # More rows than this between two questions are quicker to count together.


class WaitingRows:
    def __init__(self, model: Model, lock: "threading.RLock") -> None:
        """`admit` takes the `lock` of the model's holder. For the other methods, the caller holds it."""
        self.before, self._lock = model, lock
        self.room = MOST_WAITING  # For more rows. The holder sets it to 0 when it moves on to another model.
        # For each row in turn: the two parts of its `Row`, its class and its count. A tuple for each would
        # keep the garbage collector busy.
        self._log: list[Any] = []
        self._reader = RowReader(model.schema, (model.target, model.weight))
        self._class_of: dict[Any, tuple[type, int]] = {}  # With the label's type, since True == 1.
        self._last_read = 0, model
        self._running: tuple[int, RunningModel] | None = None  # With how many of the rows it has learned.

    @property
    def n_rows(self) -> int:
        return len(self._log) // _FIELDS

    def admit(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> bool:
        """Keep the row, if this is one row that can't fail, of a class that is known."""
        try:
            (label,) = y if type(y) is list else _values_of(y, X, self.before.target)
            kind, place = self._class_of.get(label) or self._meet(label)
            if kind is not type(label):
                kind, place = self._meet(label)
            count = 1.0 if sample_weight is None else self._count(sample_weight, X)
        except (ValueError, TypeError, LookupError):
            return False
        if not self.room or (classes is not None and not self._are_declared(classes)):
            return False
        if (row := self._reader.read(X)) is None:
            return False
        self._lock.acquire()  # Twice as quick as `with`.
        try:
            if not self.room:
                return False
            self.room -= 1
            self._log += row[0], row[1], place, count
            return True
        finally:
            self._lock.release()

    def _meet(self, label: Any) -> tuple[type, int]:
        """Raises unless it is plainly one of the model's classes."""
        is_plain = isinstance(label, str | int | np.integer | np.bool_) or (
            isinstance(label, float) and label.is_integer()
        )
        if not is_plain or (place := int(self.before.classes.places([label])[0])) < 0:
            raise LookupError(label)
        self._class_of[label] = type(label), place
        return type(label), place

    def _count(self, given: Any, X: Any) -> float:
        if not isinstance(given, int | float):
            (given,) = given if type(given) is list else _values_of(given, X, self.before.weight)
        if not (isinstance(given, int | float | np.integer | np.floating) and 0 < given < 1e30):
            raise ValueError(given)
        return float(given)

    def _are_declared(self, classes: Any) -> bool:
        declared = self.before.declared
        labels = classes.tolist() if type(classes) is np.ndarray else classes
        return type(labels) in (list, tuple, range) and -1 not in declared.places(labels).tolist()

    def scores(self, X: Any, scale: Scale) -> Floats | None:
        """For one row, without counting the rows that wait. None where that takes the model itself."""
        # It is put back only once it has caught up, so that an interruption can't leave it half way.
        (done, running), self._running = self._running or (0, None), None
        if self.before.recipe is not TEXTBOOK or (n_rows := self.n_rows) - done > _MOST_FOLLOWED:
            return None
        if running is None:
            from deciban.model.running import RunningModel

            if (running := RunningModel.of(self.before, self._reader)) is None:
                return None
        try:
            for start in range(_FIELDS * done, _FIELDS * n_rows, _FIELDS):
                running.learn(*self._log[start : start + _FIELDS])
            self._running = n_rows, running
            row = self._reader.read(X, learning=False)
            return None if row is None else running.scores(*row, scale)
        except Outgrown:
            return None

    def learned(self, held_apart: int = 0) -> Model:
        """The model with these rows. The last `held_apart` make an update of their own."""
        if 0 < held_apart <= self.n_rows:
            model = self._with_first(start := self.n_rows - held_apart)
            return self._learn(model, self._stream(start, self.n_rows))
        self._last_read = self.n_rows, self._with_first(self.n_rows)
        return self._last_read[1]

    def _with_first(self, n_rows: int) -> Model:
        n_left = n_rows % _WEIGHED_TOGETHER if n_rows > _WEIGHED_TOGETHER else 0
        n_weighed = n_rows if self.before.recipe.ignores_batching else n_rows - n_left
        done, model = self._last_read
        if not n_weighed <= done <= n_rows:
            done = n_weighed
            model = self._learn(self.before, self._stream(0, done)) if done else self.before
        return model if done == n_rows else only_counted(model, self._stream(done, n_rows))

    @staticmethod
    def _learn(model: Model, stream: ExampleStream) -> Model:
        learned: Model = model.recipe.learn(model, stream)
        return learned

    def _stream(self, start: int, stop: int) -> ExampleStream:
        fields = (self._log[_FIELDS * start + field : _FIELDS * stop : _FIELDS] for field in range(_FIELDS))
        numbers, cells, places, counts = fields
        batch = self._reader.batch(numbers, cells)
        weights = None if counts.count(1.0) == len(counts) else np.array(counts)
        codes = np.fromiter(places, np.int32, len(places))
        examples = Examples(batch, codes, list(self.before.classes.values), weights)
        return ExampleStream.of(examples.take(slice(None)))


def _values_of(given: Any, X: Any, role: str | None) -> Iterable[Any]:
    """Labels or weights that aren't a list. `role` is the name of their column, as the model has it."""
    if type(given) is str and given == role and (row := only_row(X)):
        return (row[role],)
    if type(given) is tuple:
        return given
    if type(given) is np.ndarray and given.shape == (1,) and given.dtype.kind in "fiubOU":
        return (given.item(),)
    if type(given).__name__ == "Series" and library_of(given) in ("pandas", "polars") and len(given) == 1:
        return list(given.to_list())
    raise ValueError(given)
