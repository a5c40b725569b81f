"""AutoBayes' `fit`."""

from dataclasses import replace

from deciban.model.inference import first_readings
from deciban.model.model import Model
from deciban.model.stream import ExampleStream
from deciban.runtime.arrays import Floats
from deciban.runtime.progress import progress
from deciban.runtime.threads import serial_blas
from deciban.tuning.copies import own_counts_of, unfolded, usual_own_count
from deciban.tuning.sample import Hashed, on_used_columns, sampled
from deciban.tuning.selection import select_terms
from deciban.tuning.updating import refitted, started


def fit(empty: Model, stream: ExampleStream, strict: bool = True) -> Model:
    """Choose a recipe on a sample, count everything with it, and settle the weights on those counts."""
    with stream.replayable(), progress() as show:
        if first := next((examples for examples in stream if len(examples.codes)), None):
            empty = replace(empty, schema=first_readings(empty.schema, first.batch, empty.options))
        sample = sampled(stream, empty)
        if not sample.pieces:
            return empty
        model, piece, own_counts = _planned(empty, sample.pieces[0], strict)
        examples, recipe_id = piece.examples, f"{int(piece.keys.sum()):016x}"
        weights = replace(model.weights, unit=usual_own_count(examples, own_counts), recipe_id=recipe_id)
        with serial_blas():
            model = replace(model, weights=weights).counted(examples)
            observations, their_own_counts = unfolded(examples, own_counts)
            model = select_terms(model, model.rows(observations), their_own_counts, show)
        if sample.limits:
            show("counting every row")
            sampled_counts, model = model.class_counts, stream.counted_by(model)
            model = refitted(model, examples, own_counts, model.class_counts / sampled_counts)
    return started(model, examples)


def _planned(empty: Model, piece: Hashed, strict: bool) -> tuple[Model, Hashed, Floats]:
    """The model's terms, the sample under its column names, and how much of each row to leave out."""
    own_counts = own_counts_of(piece.examples, piece.times)
    model, examples = empty.planned(
        piece.examples._replace(counts=piece.examples.counts / own_counts), strict
    )
    examples = examples._replace(counts=piece.examples.counts)
    piece = piece._replace(examples=examples)
    used = on_used_columns(model, piece)
    return model, used, own_counts if used is piece else own_counts_of(used.examples, used.times)
