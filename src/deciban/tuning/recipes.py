"""The three recipes: the textbook's, the one that is fitted to the data, and the one for mail."""

from dataclasses import replace

from deciban.model.model import Model
from deciban.model.recipe import Recipe
from deciban.model.stream import ExampleStream
from deciban.tuning.mail_weights import with_mail_weights


def _count(empty: Model, stream: ExampleStream) -> Model:
    return stream.counted_by(empty, strict=True)


def _add(model: Model, stream: ExampleStream) -> Model:
    return model.plus(stream.counted_by(model)).pruned()


def _subtract(model: Model, stream: ExampleStream) -> Model:
    return model.minus(stream.counted_by(model))


def _fit(empty: Model, stream: ExampleStream) -> Model:
    from deciban.tuning.fitting import fit

    return fit(empty, stream)


def _grow(model: Model, stream: ExampleStream) -> Model:
    from deciban.tuning.fitting import fit
    from deciban.tuning.screening import screened
    from deciban.tuning.updating import grow

    if not (model.terms or model.class_counts.any()):
        return fit(model, stream, strict=False)
    with stream.replayable():
        return screened(grow(_less_guesses(model, stream), stream))


def only_counted(model: Model, stream: ExampleStream) -> Model:
    """A fitted model with these rows in its tallies, and nothing chosen anew."""
    from deciban.tuning.screening import still_withheld

    model = _less_guesses(model, stream)
    return still_withheld(model.plus(stream.counted_by(model)))


def _shrink(model: Model, stream: ExampleStream) -> Model:
    from deciban.tuning.updating import shrink

    with stream.replayable():
        smaller = _less_guesses(model, stream.unlabelled())
        stream.uses_unlabelled = smaller is not model
        return shrink(smaller, stream)


def _less_guesses(model: Model, stream: ExampleStream) -> Model:
    if not len(model.history.guesses.hashes):
        return model
    from deciban.tuning.unlabelled import without_guesses

    return without_guesses(model, stream)


def _add_mail(model: Model, stream: ExampleStream) -> Model:
    return with_mail_weights(_add(model, stream))


def _subtract_mail(model: Model, stream: ExampleStream) -> Model:
    return with_mail_weights(_subtract(model, stream))


_FAMILIES = {"category": "categorical", "date": "date", "vector": "vector", "identifier": "ignore"}
TEXTBOOK = Recipe(
    name="textbook",
    estimator="NaiveBayes",
    families=_FAMILIES
    | {"number": "gaussian", "boolean": "bernoulli", "hour": "categorical"}
    | dict.fromkeys(("text", "counts", "measurements"), "multinomial"),
    terms={"text": "multinomial"},
    bag_family=None,
    group_term="joint",
    default_weight=1.0,
    follows_what_is_known=False,
    ignores_batching=True,
    piece_values=None,
    fit=_count,
    learn=_add,
    forget=_subtract,
)
FITTED = Recipe(
    name="fitted",
    estimator="AutoBayes",
    families=_FAMILIES
    | {"boolean": "categorical", "text": "text", "counts": "text"}
    | dict.fromkeys(("number", "hour", "measurements"), "kernel"),
    terms={"kernel": "number", "categorical": "category", "vector": "featured vector"},
    bag_family="text",
    group_term=None,
    default_weight=0.0,
    follows_what_is_known=True,
    ignores_batching=False,
    piece_values=5_000_000,
    fit=_fit,
    learn=_grow,
    forget=_shrink,
)
MAIL = replace(
    FITTED,
    name="mail",
    follows_what_is_known=False,
    ignores_batching=True,
    fit=_add_mail,
    learn=_add_mail,
    forget=_subtract_mail,
)
RECIPES = {recipe.name: recipe for recipe in (TEXTBOOK, FITTED, MAIL)}
