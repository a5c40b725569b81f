"""The textbook model."""

import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

from deciban.estimators.base import Bayes
from deciban.estimators.waiting import MOST_WAITING, WaitingRows
from deciban.model.model import Model
from deciban.model.options import Options
from deciban.model.stream import ExampleStream

if TYPE_CHECKING:
    import polars as pl

_counting = threading.Lock()


class NaiveBayes(Bayes):
    """Naive Bayes exactly by the textbook, with a distribution of its own for each column.

    `families` is one name for all columns, or `{column: name, Text or Family}`; the rest are inferred.
    `joint` lists groups of columns to count together. `alpha` is added to every count. `priors` is
    `{label: share}` or "uniform", in place of the observed shares.

    >>> model = NaiveBayes().fit(["win cash now", "team lunch"], ["spam", "ham"])
    >>> model.predict(["cash"]).tolist()
    ['spam']
    """

    _waiting: WaitingRows | None = None

    def __init__(self, families: Any = None, joint: Any = (), alpha: float = 1.0, priors: Any = None) -> None:
        self.families = families
        self.joint = joint
        self.alpha = alpha
        self.priors = priors

    @property
    def model_(self) -> Model:
        if self._waiting is not None:
            with _counting:  # Several threads may come to predict at once.
                if (waiting := self._waiting) is not None and waiting.rows:
                    self._counted = self._grown(
                        self._counted, ExampleStream(waiting.table(), waiting.labels, None)
                    )
                self._waiting = None
        return super().model_

    @model_.setter
    def model_(self, model: Model) -> None:
        self._counted, self._waiting = model, None

    def partial_fit(
        self, X: Any, y: Any, classes: Iterable[Any] | None = None, sample_weight: Any = None
    ) -> Self:
        if classes is None and sample_weight is None and self.__sklearn_is_fitted__():
            if self._waiting is None or len(self._waiting.rows) >= MOST_WAITING:
                self._waiting = WaitingRows(self.model_)
            if self._waiting.admit(X, y):
                self.skipped_ = 0
                return self
        return super().partial_fit(X, y, classes, sample_weight)

    def __getstate__(self) -> dict[str, Any]:
        """So that a copy doesn't share the waiting rows."""
        return {**vars(self), "_counted": self.model_, "_waiting": None} if self._waiting else vars(self)

    def _options(self) -> Options:
        return Options.checked(False, self.families, self.joint, self.alpha, self.priors)

    def _fitted(self, empty: Model, examples: ExampleStream) -> Model:
        return examples.counted_by(empty, strict=True)

    def _grown(self, model: Model, examples: ExampleStream) -> Model:
        return model.plus(examples.counted_by(model)).pruned()

    def sample(self, n: int, label: Any = None, seed: Any = None) -> "pl.DataFrame":
        """`n` rows drawn from the model, all of one class if `label` is given. The label comes last."""
        from deciban.model.sampling import sample_rows

        return sample_rows(self.model_, n, label, seed)
