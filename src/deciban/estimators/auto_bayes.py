"""The model that chooses its own recipe."""

from typing import Any

from deciban.estimators.base import Bayes
from deciban.model.model import Model
from deciban.model.options import Options
from deciban.model.stream import ExampleStream


class AutoBayes(Bayes):
    """Naive Bayes with smoothing, weights and joint groups chosen by leave-one-out. It needs no settings.

    `families` overrides what is inferred for a column. `joint` is "auto" to search for groups, `()` for
    none, or a list of groups. `priors` is `{label: share}` or "uniform", in place of the observed shares.
    """

    def __init__(self, families: Any = None, joint: Any = "auto", priors: Any = None) -> None:
        self.families = families
        self.joint = joint
        self.priors = priors

    def _options(self) -> Options:
        return Options.checked(True, self.families, self.joint, 1.0, self.priors)

    def _fitted(self, empty: Model, examples: ExampleStream) -> Model:
        from deciban.tuning.fitting import fit

        return fit(empty, examples)

    def _grown(self, model: Model, examples: ExampleStream) -> Model:
        from deciban.tuning.fitting import grow

        return grow(model, examples)
