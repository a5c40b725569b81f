"""Single rows that wait to be counted together.

Counting has a fixed cost that dwarfs one row's. Tallies don't depend on batching, so a row that can't fail
and can't warn may wait until the model is next read. AutoBayes then updates its weights once for them all.
"""

from typing import Any

import numpy as np

from deciban.model.model import Model

MOST_WAITING = 4096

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

    def table(self) -> Any:
        return np.concatenate(self.rows) if type(self.rows[0]) is np.ndarray else self.rows
