"""The textbook model."""

from typing import TYPE_CHECKING, Any

from deciban.estimators.base import Bayes
from deciban.model.model import Model
from deciban.model.options import Options
from deciban.model.stream import ExampleStream

if TYPE_CHECKING:
    import polars as pl


class NaiveBayes(Bayes):
    """Naive Bayes exactly by the textbook, with a distribution of its own for each column.

    `families` is one name for all columns, or `{column: name, Text or Family}`; the rest are inferred.
    `joint` lists groups of columns to count together. `alpha` is added to every count. `priors` is
    `{label: share}` or "uniform", in place of the observed shares.

    >>> model = NaiveBayes().fit(["win cash now", "team lunch"], ["spam", "ham"])
    >>> model.predict(["cash"]).tolist()
    ['spam']
    """

    def __init__(self, families: Any = None, joint: Any = (), alpha: float = 1.0, priors: Any = None) -> None:
        self.families = families
        self.joint = joint
        self.alpha = alpha
        self.priors = priors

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
