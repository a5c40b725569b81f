"""Opening a saved model."""

from collections.abc import Iterable

from deciban.estimators.auto_bayes import AutoBayes
from deciban.estimators.naive_bayes import NaiveBayes
from deciban.model.classes import Classes
from deciban.model.file import load_model
from deciban.runtime.files import PathLike
from deciban.terms.textbook.custom import Family


def load(path: PathLike, families: Iterable[type[Family] | Family] = ()) -> NaiveBayes | AutoBayes:
    """The model in a file. `families` lists any of your own `Family` classes that it uses."""
    model, extra = load_model(
        path, [family if isinstance(family, type) else type(family) for family in families]
    )
    options = model.options
    priors = model.classes.as_given(options.priors)
    chosen, joint = dict(options.families) or options.default_family, list(options.joint) or ()
    estimator = (
        AutoBayes(chosen, "auto" if options.finds_groups else joint, priors)
        if options.weighed
        else NaiveBayes(chosen, joint, options.alpha, priors)
    )
    estimator.model_, estimator.skipped_ = model, 0
    estimator._declared = Classes(extra.pop("labels"))
    estimator._extra = extra
    return estimator
