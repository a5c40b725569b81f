"""An estimator's hold on its model, which each change replaces whole."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from deciban.columns.intake import library_of
from deciban.estimators.protocol import Classifier, not_fitted
from deciban.estimators.waiting import MOST_WAITING, WaitingRows
from deciban.model.model import Model
from deciban.model.options import Options
from deciban.model.stream import ExampleStream
from deciban.runtime.errors import DecibanError

_counting = threading.Lock()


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
    def model_(self) -> Model:
        """The engine's model. Like any fitted attribute, it raises an AttributeError before `fit`."""
        if self._waiting is not None:
            with _counting:  # Several threads may come to predict at once.
                if (waiting := self._waiting) is not None and waiting.rows:
                    stream = ExampleStream(waiting.table(), waiting.labels, None)
                    self._counted = self._counted.recipe.learn(self._counted, stream)
                self._waiting = None
        try:
            return self._counted
        except AttributeError:
            raise not_fitted(self) from None

    @model_.setter
    def model_(self, model: Model) -> None:
        self._counted, self._waiting = model, None

    @property
    def _extra(self) -> Any:
        return self.model_.extra

    @_extra.setter
    def _extra(self, extra: Any) -> None:
        self.model_ = replace(self.model_, extra=extra)

    def __getstate__(self) -> dict[str, Any]:
        """So that a copy doesn't share the waiting rows."""
        return {**vars(self), "_counted": self.model_, "_waiting": None} if self._waiting else vars(self)

    def __sklearn_is_fitted__(self) -> bool:
        return "_counted" in vars(self)

    _is_fitted = property(__sklearn_is_fitted__)

    def set_params(self, **params: Any) -> Self:
        """Change the constructor's arguments, and return the model.

        On a fitted model, new `priors` or `alpha` take effect at once; the others at the next `fit`.
        """
        super().set_params(**params)
        if self._is_fitted and params.keys() & {"priors", "alpha"}:
            with suppress(DecibanError):  # By scikit-learn's rules, it is for `fit` to refuse a setting.
                given, model = self._options(), self.model_
                options = replace(model.options, alpha=given.alpha, priors=given.priors)
                self.model_ = _with_priors_by_label(replace(model, options=options))
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        empty = Model(self._options())
        examples = examples_for(empty, X, y, sample_weight)
        return self._keep(empty.recipe.fit(empty, examples), examples, needs_rows=True)

    def _learn(self, X: Any, y: Any, classes: Iterable[Any] | None, sample_weight: Any) -> Self:
        if classes is None and sample_weight is None and self._is_fitted:
            if self._waiting is None or len(self._waiting.rows) >= MOST_WAITING:
                self._waiting = WaitingRows(self.model_)
            if self._waiting.admit(X, y):
                self.skipped_ = 0
                return self
        model = self.model_ if self._is_fitted else Model(self._options())
        examples = examples_for(model, X, y, sample_weight)
        declared = model.declared.including(() if classes is None else np.asarray(classes, object).tolist())
        grown = replace(model.recipe.learn(model, examples), declared=declared)
        return self._keep(grown, examples, needs_rows=not self._is_fitted)

    def _forget(self, X: Any, y: Any, sample_weight: Any) -> Self:
        examples = examples_for(model := self.model_, X, y, sample_weight)
        return self._keep(model.recipe.forget(model, examples), examples, needs_rows=False)

    def _keep(self, model: Model, examples: ExampleStream, needs_rows: bool) -> Self:
        if model.class_counts.any():
            model = _with_priors_by_label(model)
        elif needs_rows:
            raise examples.nothing_to_learn()
        self.model_, self.skipped_ = model, examples.finish()
        return self

    def _merged(self, other: "ModelHolder") -> Self:
        if not isinstance(other, ModelHolder):
            raise DecibanError(f"can't merge a model with a {type(other).__name__}")
        if not other._is_fitted or not self._is_fitted:
            return self._holding((other if other._is_fitted else self).model_)
        return self._holding(self.model_.merged(other.model_))

    def _relabel(self, changes: Any) -> Self:
        self.model_ = model = self.model_.relabelled(changes)
        if isinstance(model.options.priors, tuple):
            self.priors = model.classes.as_given(model.options.priors)
        return self

    def _holding(self, model: Model) -> Self:
        holder = copy(self)
        holder.model_, holder.skipped_ = model, 0
        return holder


def _with_priors_by_label(model: Model) -> Model:
    """Faulty priors fail now, and not at the first prediction."""
    priors = model.all_classes.by_label(model.options.priors)
    model.classes.shares(priors, model.class_counts)
    return (
        model
        if priors is model.options.priors
        else replace(model, options=replace(model.options, priors=priors))
    )
