"""AutoBayes' `fit`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce

from deciban.model.examples import Examples
from deciban.model.inference import first_readings
from deciban.model.model import Model
from deciban.model.stream import ExampleStream
from deciban.runtime.progress import progress
from deciban.runtime.threads import serial_blas
from deciban.terms.base import Term
from deciban.tuning.copies import unfolded, usual_own_count
from deciban.tuning.numeric_ids import numeric_ids
from deciban.tuning.phrases import with_phrases
from deciban.tuning.sample import Hashed, on_used_columns, sampled
from deciban.tuning.screening import idle_terms, sketch_for, unchosen_columns, withheld
from deciban.tuning.selection import select_terms
from deciban.tuning.updating import Labelled, refitted, started

_CONCLUSIVE_ROWS = 5000  # Strings that have said nothing in this many rows are left out for good.


def fit(empty: Model, stream: ExampleStream, strict: bool = True) -> Model:
    """Choose a recipe on a sample, count everything with it, and settle the weights on those counts."""
    with stream.replayable(), progress() as show:
        if first := next((examples for examples in stream if len(examples.codes)), None):
            empty = replace(empty, schema=first_readings(empty.schema, first.batch, empty.options))
        sample = sampled(stream, empty)
        if not sample.pieces:
            return empty
        n_rows = stream.n_rows if sample.limits else 0
        with serial_blas():
            model, piece, idle = _planned(empty, untagged := sample.pieces[0].untagged(), strict, n_rows)
        if n_rows and len(piece.keys) < len(untagged.keys) and piece.has_copies():
            # Ids put rows in the sample, and their copies outside.
            piece = sampled(stream, model).pieces[0].untagged()
        telling = piece.without({term.columns[0] for term in idle})
        model = _chosen(model, telling, f"{int(piece.keys.sum()):016x}", show)
        model = _with_sketches(model, idle, piece.examples)
        sampled_counts = model.class_counts
        lists_tags = untagged is not sample.pieces[0]
        if sample.limits and not lists_tags:
            show("counting every row")
            model = stream.counted_by(model)
        labelled = Labelled(telling.examples, telling.own_counts, model.class_counts / sampled_counts)
        if sample.limits or model.monotone:  # The search doesn't see the constraints.
            model = refitted(model, *labelled)
        plain, model = model, _with_options(model, labelled, stream, show)
        if lists_tags:  # Only now, since a text's other rows would vouch for it.
            model = model.plus(stream.counted_by(model)).plus(plain, sign=-1)
    return started(reduce(withheld, idle, model), piece.examples)


def _chosen(model: Model, sample: Hashed, recipe_id: str, show: Callable[[str], None]) -> Model:
    """With the terms and weights that the sample calls for, and the sample's tallies."""
    examples, own_counts = sample.examples, sample.own_counts
    with serial_blas():
        model = with_phrases(model, sample)
        unit = usual_own_count(examples, own_counts)
        model = replace(model, weights=replace(model.weights, unit=unit, recipe_id=recipe_id))
        if model.schema.vectors or model.schema.embeddings:
            from deciban.tuning.directions import with_directions

            model = with_directions(model, examples)
        model = model.counted(examples)
        observations, their_own_counts = unfolded(examples, own_counts)
        return select_terms(model, model.rows(observations), their_own_counts, show)


def _with_sketches(model: Model, idle: list[Term], examples: Examples) -> Model:
    """A sketch stands in for each idle term, to notice if its column starts to tell."""
    sketches = {sketch.key: sketch for sketch in map(sketch_for, idle)}
    tallies = {key: sketch.count(model.rows(examples)) for key, sketch in sketches.items()}
    return replace(model, terms=model.terms | sketches, tallies=model.tallies | tallies)


def _with_options(
    model: Model, labelled: Labelled, stream: ExampleStream, show: Callable[[str], None]
) -> Model:
    """With what `unlabelled` and `strangers` ask for."""
    labelled_counts = model.class_counts
    if model.options.unlabelled == "learn":
        from deciban.tuning.unlabelled import with_unlabelled

        model = with_unlabelled(model, labelled, stream, show)
    if model.options.strangers:
        from deciban.model.familiarity.rows import threshold_rank
        from deciban.tuning.strangers import with_familiarities

        model = with_familiarities(model, labelled.examples, labelled.own_counts, labelled_counts)
        threshold_rank(model)
    return model


def _planned(empty: Model, piece: Hashed, strict: bool, n_rows: int) -> tuple[Model, Hashed, list[Term]]:
    """The model's terms, the sample on its columns, and the terms taken out because they say nothing so far.

    `n_rows` is the size of the table, or 0 where the sample is all of it.
    """
    model, examples = empty.planned(piece.observations, strict)
    model = _without_numeric_ids(model, examples, n_rows)
    piece = on_used_columns(model, piece.with_batch(examples.batch))
    idle = idle_terms(model, piece.observations, piece.times.sum() / n_rows if n_rows else 1.0)
    if not 0 < len(idle) < len(model.schema.used):
        return model, piece, []
    if len(piece.keys) < _CONCLUSIVE_ROWS:
        return (
            replace(model, terms={key: term for key, term in model.terms.items() if term not in idle}),
            piece,
            idle,
        )
    model = _leaving_out(
        model, {term.columns[0]: "its values seldom repeat, and say nothing" for term in idle}
    )
    return model, on_used_columns(model, piece), []


def _without_numeric_ids(model: Model, examples: Examples, n_rows: int) -> Model:
    columns = model.schema.columns
    numbers = sorted(name for name in unchosen_columns(model) if columns[name].kind == "number")
    ids = numeric_ids(examples, numbers, n_rows)
    return _leaving_out(model, ids) if 0 < len(ids) < len(model.schema.used) else model


def _leaving_out(model: Model, reasons: Mapping[str, str]) -> Model:
    columns = model.schema.columns | {
        name: model.schema.columns[name]._replace(kind="identifier", family="ignore", note=reason)
        for name, reason in reasons.items()
    }
    terms = {key: term for key, term in model.terms.items() if term.columns[0] not in reasons}
    return replace(model, schema=replace(model.schema, columns=columns), terms=terms)
