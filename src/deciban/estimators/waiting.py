"""Single rows that wait to be counted together.

Counting has a fixed cost that dwarfs one row's. Tallies don't depend on batching, so a row that can't fail
and can't warn may wait. AutoBayes updates its weights once for them all, so there the rows go on waiting when
the model is read: the updates then fall at the same rows whether or not anyone has looked.
"""

from typing import Any

import numpy as np

from deciban.model.model import Model
from deciban.model.stream import ExampleStream
from deciban.tuning.recipes import less_guesses

MOST_WAITING = 4096
# Past this many rows, weights move only at its multiples, so that a read after each row stays cheap.
_WEIGHED_TOGETHER = 64

_SAFE_TYPES: dict[tuple[str, str], tuple[type, ...]] = {
    ("number", "gaussian"): (float, int),
    ("number", "kernel"): (float, int),
    ("number", "bernoulli"): (float, int),
    ("boolean", "bernoulli"): (bool,),
    ("boolean", "categorical"): (bool,),
    ("identifier", "ignore"): (str,),
    ("category", "categorical"): (str, int, float),
    **{("text", family): (str,) for family in ("text", "multinomial", "complement", "bernoulli")},
}


class WaitingRows:
    def __init__(self, model: Model) -> None:
        self._before = model
        self._last_read = 0, model
        self.rows: list[Any] = []
        self.labels: list[Any] = []
        self._known = {label: type(label) for label in model.classes.values}
        schema = model.schema
        kinds = [schema.columns.get(name, ("", ""))[:2] for name in schema.names]
        self._types = {
            name: _SAFE_TYPES.get(kind, ()) for name, kind in zip(schema.names, kinds, strict=True)
        }
        self._named, self._takes_documents = schema.named, schema.takes_documents
        self._array_shape = (1, len(kinds)) if all(float in types for types in self._types.values()) else None

    def admit(self, X: Any, y: Any) -> bool:
        """Keep the row, if this is one row of the usual form with a label that is known."""
        if type(y) is np.ndarray and y.shape == (1,):
            y = y.tolist()
        if (
            type(y) is not list
            or len(y) != 1
            or type(y[0]) not in (str, int, bool)
            or self._known.get(y[0]) is not type(y[0])
        ):
            return False
        row = self._safe_copy(X)
        if row is None or (self.rows and type(self.rows[0]) is not type(row)):
            return False
        self.rows.append(row)
        self.labels.append(y[0])
        return True

    def _safe_copy(self, X: Any) -> Any:
        if type(X) is np.ndarray:
            usual = X.shape == self._array_shape and X.dtype == np.float64
            return X.copy() if usual and np.abs(X).max() < 1e100 else None
        if type(X) is not list or len(X) != 1:
            return None
        if type(row := X[0]) is not dict:
            return row if type(row) is str and self._takes_documents else None
        if not self._named or row.keys() != self._types.keys():
            return None
        for name, value in row.items():
            if value is not None and (
                type(value) not in self._types[name] or not (type(value) is str or abs(value) < 1e100)
            ):
                return None
        return row.copy()

    def learned(self, held_apart: int = 0) -> Model:
        """The model with these rows. The last `held_apart` make an update of their own."""
        if 0 < held_apart <= len(self.rows):
            model = self._with_first(start := len(self.rows) - held_apart)
            return self._learn(model, self._stream(start, len(self.rows)))
        self._last_read = len(self.rows), self._with_first(len(self.rows))
        return self._last_read[1]

    def _with_first(self, n_rows: int) -> Model:
        n_left = n_rows % _WEIGHED_TOGETHER if n_rows > _WEIGHED_TOGETHER else 0
        n_weighed = n_rows if self._before.recipe.ignores_batching else n_rows - n_left
        done, model = self._last_read
        if not n_weighed <= done <= n_rows:
            done = n_weighed
            model = self._learn(self._before, self._stream(0, done)) if done else self._before
        if done == n_rows:
            return model
        model = less_guesses(model, rest := self._stream(done, n_rows))
        return model.plus(rest.counted_by(model))

    @staticmethod
    def _learn(model: Model, stream: ExampleStream) -> Model:
        learned: Model = model.recipe.learn(model, stream)
        return learned

    def _stream(self, start: int, stop: int) -> ExampleStream:
        rows = self.rows[start:stop]
        table = np.concatenate(rows) if type(rows[0]) is np.ndarray else rows
        return ExampleStream(table, self.labels[start:stop], None)
