"""Opening a saved model."""

from collections.abc import Iterable

from deciban.estimators.auto_bayes import AutoBayes
from deciban.estimators.naive_bayes import NaiveBayes
from deciban.model.file import load_model
from deciban.runtime.files import PathLike
from deciban.terms.textbook.custom import Family
from deciban.tuning.recipes import RECIPES


def load(path: PathLike, families: Iterable[type[Family] | Family] = ()) -> NaiveBayes | AutoBayes:
    """Open a model file, of this release or an earlier one. No code in the file is run.

    Parameters
    ----------
    path : str or path
    families : list of `Family` classes
        Any of your own that the model uses.

    Returns
    -------
    The model, of the class that saved it.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     NaiveBayes().fit(["win cash", "team lunch"], ["spam", "ham"]).save(f"{folder}/model")
    ...     load(f"{folder}/model").predict(["cash"]).tolist()
    ['spam']
    """
    model = load_model(path, RECIPES, [each if isinstance(each, type) else type(each) for each in families])
    options = model.options
    priors = model.classes.as_given(options.priors)
    chosen, joint = dict(options.families) or options.default_family, list(options.joint) or ()
    estimator = (
        AutoBayes(chosen, "auto" if options.finds_groups else joint, priors, dict(options.monotone) or None)
        if model.name == AutoBayes.__name__
        else NaiveBayes(chosen, joint, options.alpha, priors)
    )
    estimator.model_, estimator.skipped_ = model, 0
    return estimator
