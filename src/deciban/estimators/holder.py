"""An estimator's hold on its model, which each change replaces whole."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from deciban.columns.intake import is_one_row, is_stream, library_of
from deciban.estimators import predicting
from deciban.estimators.protocol import Classifier, not_fitted
from deciban.estimators.waiting import WaitingRows
from deciban.model.lineage import Origin
from deciban.model.merging import check_kinds, merged
from deciban.model.model import Model
from deciban.model.options import Options
from deciban.model.stream import ExampleStream
from deciban.runtime.arrays import Floats
from deciban.runtime.errors import DecibanError
from deciban.scorecard.softmax import Scale


def examples_for(model: Model, X: Any, y: Any, sample_weight: Any) -> ExampleStream:
    if library_of(X) == "dask" or type(X).__name__ == "Partitions":
        from deciban.distributed.counting import DaskExamples

        return DaskExamples(X, y, sample_weight)
    return ExampleStream(X, y, sample_weight, model.schema.takes_documents or model.options.expects_tokens)


class ModelHolder(Classifier, ABC):
    priors: Any
    skipped_: int
    _counted: Model
    _waiting: WaitingRows | None = None

    @abstractmethod
    def _options(self) -> Options: ...

    @property
    def _lock(self) -> "threading.RLock":
        """Held from reading the model to replacing it, so that no thread's change is lost."""
        lock: threading.RLock = vars(self).get("_mutex") or vars(self).setdefault("_mutex", threading.RLock())
        return lock

    @property
    def model_(self) -> Model:
        """The engine's model. Like any fitted attribute, it raises an AttributeError before `fit`."""
        if self._waiting is not None:
            with self._lock:
                if (waiting := self._waiting) is not None:
                    model = waiting.learned()
                    if model.recipe.ignores_batching:
                        self.model_ = model
                    return model
        try:
            return self._counted
        except AttributeError:
            raise not_fitted(self) from None

    @model_.setter
    def model_(self, model: Model) -> None:
        if self._waiting is not None:
            self._waiting.room = 0
        self._counted, self._waiting = model, None

    def __getstate__(self) -> dict[str, Any]:
        """A copy has a lock of its own, and holds the waiting rows only as counts."""
        state = vars(self).copy()
        state.pop("_mutex", None)
        return state | {"_counted": self.model_, "_waiting": None} if state.get("_waiting") else state

    def __sklearn_is_fitted__(self) -> bool:
        return "_counted" in vars(self)

    _is_fitted = property(__sklearn_is_fitted__)

    def set_params(self, **params: Any) -> Self:
        """Change the constructor's arguments, and return the model.

        On a fitted model, new `priors`, `alpha` or `strangers` take effect at once, and the rest at a `fit`.
        """
        super().set_params(**params)
        if self._is_fitted and params.keys() & {"priors", "alpha", "strangers"}:
            # By scikit-learn's rules, it is for `fit` to refuse a setting.
            with self._lock, suppress(DecibanError):
                given, model = self._options(), self.model_
                options = replace(
                    model.options, alpha=given.alpha, priors=given.priors, strangers=given.strangers
                )
                self.model_ = _with_priors_by_label(replace(model, options=options))
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        empty = Model(self._options())
        examples = examples_for(empty, X, y, sample_weight)
        with self._lock:
            self._keep(_with_conventions_of(X, empty.recipe.fit(empty, examples)), examples, needs_rows=True)
            self.model_.classes.warn_of_spare_priors(self.model_.options.priors)
        return self

    def _learn(self, X: Any, y: Any, classes: Iterable[Any] | None, sample_weight: Any) -> Self:
        with self._lock:
            if self._now_waits(X, y, classes, sample_weight):
                self.skipped_ = 0
                return self
            model = self.model_ if self._is_fitted else Model(self._options())
            examples = examples_for(model, X, y, sample_weight)
            labels = () if classes is None else np.asarray(classes, object).tolist()
            grown = replace(model.recipe.learn(model, examples), declared=model.declared.including(labels))
            return self._keep(_with_conventions_of(X, grown), examples, needs_rows=not self._is_fitted)

    def _now_waits(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> bool:
        """Whether the row has been kept, in a new run of waiting rows if need be."""
        if not (self._is_fitted and _n_rows(X) == 1 and self._outline.tallies):
            return False
        if (waiting := self._waiting) is None or not waiting.room:
            self.model_ = self.model_
            waiting = WaitingRows(self._counted, self._lock)
        if is_kept := waiting.admit(X, y, classes, sample_weight):
            self._waiting = waiting
        return is_kept

    def _scores(self, X: Any, scale: Scale, priors: Any) -> tuple[Model, Floats]:
        """With a model that has the same classes."""
        if self._waiting is not None and priors is None and _n_rows(X) == 1:
            with self._lock:
                if (waiting := self._waiting) and (found := waiting.scores(X, scale)) is not None:
                    return waiting.before, predicting.with_declared(waiting.before, found, scale)
        model = self.model_
        return model, predicting.scores(model, X, scale, priors)

    @property
    def _outline(self) -> Model:
        """For the classes, columns and options, which rows that wait don't change."""
        return self._counted if self._waiting is not None else self.model_

    def _forget(self, X: Any, y: Any, sample_weight: Any) -> Self:
        with self._lock:
            # The rows may be the latest to wait. As an update of their own, they are undone exactly.
            n_rows, waiting = _n_rows(X), self._waiting
            model = waiting.learned(n_rows) if waiting and n_rows else self.model_
            examples = examples_for(model, X, y, sample_weight)
            return self._keep(model.recipe.forget(model, examples), examples, needs_rows=False)

    def _keep(self, model: Model, examples: ExampleStream, needs_rows: bool) -> Self:
        if model.class_counts.any():
            model = _with_priors_by_label(model if model.lineage else replace(model, lineage=(Origin(),)))
        elif needs_rows:
            raise examples.nothing_to_learn()
        else:
            model = replace(model, lineage=())
        self.model_, self.skipped_ = model, examples.finish()
        return self

    def _merged(self, other: "ModelHolder") -> Self:
        if not isinstance(other, ModelHolder):
            raise DecibanError(f"can't merge a model with a {type(other).__name__}")
        if self._is_fitted and other._is_fitted:
            return self._holding(merged(self.model_, other.model_))
        check_kinds(self._options().recipe.estimator, other._options().recipe.estimator)
        return self._holding((other if other._is_fitted else self).model_)

    def _relabel(self, changes: Any) -> Self:
        with self._lock:
            self.model_ = model = self.model_.relabelled(changes)
            if isinstance(model.options.priors, tuple):
                self.priors = model.classes.as_given(model.options.priors)
            if model.options.monotone:
                self.monotone = dict(model.options.monotone)
        return self

    def _holding(self, model: Model) -> Self:
        holder = copy(self)
        holder.model_, holder.skipped_ = model, 0
        return holder


def _n_rows(X: Any) -> int | None:
    """Where that is plain without reading it."""
    if isinstance(X, list):
        return len(X)
    if type(X) is dict:
        return 1 if is_one_row(X) else None
    n_rows = next(iter(getattr(X, "shape", ())), None)
    return n_rows if type(n_rows) is int else None


def _with_conventions_of(X: Any, model: Model) -> Model:
    """A frame from `read_table` knows how its file wrote numbers and dates. What the model knows stays."""
    if not hasattr(type(X), "conventions") or is_stream(X):
        return model
    schema, given = model.schema, X.conventions
    kinds = {name: info.kind for name, info in schema.columns.items()}
    readings = {name: reading for name, reading in given.readings.items() if kinds.get(name) == reading.kind}
    conventions = schema.conventions.joined(given._replace(readings=readings))
    return replace(model, schema=schema.with_conventions(conventions))


def _with_priors_by_label(model: Model) -> Model:
    """Faulty priors fail now, and not at the first prediction."""
    priors = model.all_classes.by_label(model.options.priors)
    model.classes.shares(priors, model.class_counts)
    return (
        model
        if priors is model.options.priors
        else replace(model, options=replace(model.options, priors=priors))
    )
