"""The textbook model."""

from typing import TYPE_CHECKING, Any

from deciban.estimators.base import Bayes
from deciban.model.options import Options
from deciban.tuning.recipes import TEXTBOOK

if TYPE_CHECKING:
    import polars as pl


class NaiveBayes(Bayes):
    """Naive Bayes exactly by the textbook, with a distribution of its own for each column.

    Parameters
    ----------
    families : family, or {column: family}, optional
        A family is a name such as "gaussian" or "ignore", a `Text`, or a `Family`. The rest are inferred.
    joint : list of groups of columns
        Each group is counted together, with no independence assumed inside it.
    alpha : float
        Added to every count.
    priors : {label: share} or "uniform", optional
        In place of the observed shares.

    Examples
    --------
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
        return Options.checked(TEXTBOOK, self.families, self.joint, self.alpha, self.priors)

    def sample(self, n: int, label: Any = None, seed: Any = None) -> "pl.DataFrame":
        """Draw rows from the model.

        Parameters
        ----------
        n : int
        label : optional
            The class of all the rows. By default each is drawn from the priors.
        seed : int, optional

        Returns
        -------
        A Polars frame of the model's columns, and then the label.

        Examples
        --------
        >>> NaiveBayes().fit({"size": [1, 2, 8, 9]}, list("aabb")).sample(5, seed=0).shape
        (5, 2)
        """
        from deciban.model.sampling import sample_rows

        return sample_rows(self.model_, n, label, seed)
