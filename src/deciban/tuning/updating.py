"""AutoBayes' `partial_fit`: moving the weights by what new rows show."""

from dataclasses import replace

import numpy as np

from deciban.model.examples import Examples
from deciban.model.model import Model
from deciban.model.stream import ExampleStream
from deciban.runtime.arrays import Floats
from deciban.runtime.threads import serial_blas
from deciban.terms.base import Term
from deciban.tuning.copies import own_counts_of
from deciban.tuning.sample import on_used_columns, sampled
from deciban.tuning.trial import MOST_WEIGHTS, Scored, Trial
from deciban.tuning.weights import Penalty, combine, contrasts, fit_weights

_FADING, _SMALL_BATCH = 0.96, 100  # A small batch is judged together with some 25 rows before it.


def grow(model: Model, stream: ExampleStream) -> Model:
    """Count new rows, and move the weights by what those rows show when each is left out."""
    with stream.replayable():
        grown = model.plus(shard := stream.counted_by(model)).pruned()
        if not model.weights.adapts or not shard.class_counts.any():
            return grown
        (piece,) = sampled(stream, grown).pieces
    examples, _, times = on_used_columns(grown, piece)
    sampled_counts = np.bincount(grown.rows(examples).labels, examples.counts, len(grown.classes))
    new_counts = np.zeros(len(grown.classes) + 1)
    new_counts[grown.classes.places(shard.classes.values)] = shard.class_counts
    stand_for = new_counts[:-1] / np.maximum(sampled_counts, 1e-300)
    kept_share = float(model.class_counts.sum() / grown.class_counts.sum())
    return refitted(grown, examples, own_counts_of(examples, times), stand_for, kept_share)


def refitted(
    model: Model, examples: Examples, own_counts: Floats, stand_for: Floats, kept_share: float
) -> Model:
    """New weights from rows that the model has counted.

    What the old weights knew counts for `kept_share`: they were fitted to thinner tallies than today's.
    """
    old, terms = model.weights, _terms_to_weigh(model)
    if not terms or len(model.classes) < 2:
        return model
    n_weights = sum(term.n_weights for term in terms)
    scored = Scored.first_of(model.rows(examples), own_counts, model, n_weights, stand_for)
    trial = Trial(scored, n_weights)
    if kept_share:
        mix = np.bincount(scored.labels.classes, scored.labels.counts, len(model.classes))
        mix += np.array([old.recent.get(name, 0.0) for name in model.classes.names]) * _FADING**trial.n_rows
        recent = {
            name: count for name, count in zip(model.classes.names, mix.tolist(), strict=True) if count > 0.01
        }
        model = replace(model, weights=replace(old, recent=recent if trial.n_rows < _SMALL_BATCH else {}))
        if _picked_by_label(mix, model.class_counts):
            trial.labels = scored.labels._replace(base=np.log(mix + 1e-6))
            kept_share = 1.0 if len(np.unique(scored.labels.classes)) == 1 else kept_share
    for term in terms:
        trial.add(term, trial.scored.held_out(model, term))
    trial.impurity = old.unexplained_share * trial.prior_impurity
    fresh = trial.penalty()
    known = old.fitted()
    weights = np.concatenate((known, fresh.centre[len(known) : n_weights]))
    offsets = old.offsets[1:] - old.offsets[0] if len(old.offsets) else np.zeros(len(model.classes) - 1)
    with serial_blas():
        trial.start_at(weights, offsets, _fixed_evidence(model, trial.scored))
        penalty = _informed(
            fresh, np.concatenate((weights, offsets)), len(known), n_weights, old.precision, kept_share
        )
        trial.fit = fit_weights(trial.features, trial.labels, penalty, trial.fit)
    if trial.n_rows and kept_share < 1:
        trial.impurity = (
            kept_share * trial.impurity
            + (1 - kept_share) * float(trial.fit.impurities @ trial.labels.counts) / trial.n_rows
        )
    model = trial.applied_to(model)
    losses = [loss for loss in (old.log_loss, model.weights.log_loss) if loss is not None]
    log_loss = kept_share * losses[0] + (1 - kept_share) * losses[-1] if losses else None
    return replace(
        model,
        weights=replace(model.weights, log_loss=log_loss),
    )


def _picked_by_label(counts: Floats, class_counts: Floats) -> bool:
    """Whether the latest rows' classes are too far from the priors to be chance.

    Such rows, as when one folder is learned after another, show how to tell their own classes apart, but
    nothing of how common those are.
    """
    seen = counts > 0
    deviance = (
        2 * counts[seen] @ np.log(counts[seen] / counts.sum() / (class_counts[seen] / class_counts.sum()))
    )
    return bool(deviance > len(counts) + 4 * np.sqrt(2 * len(counts)) + 4)


def _informed(
    fresh: Penalty, old: Floats, n_known: int, n_weights: int, precision: Floats, share: float
) -> Penalty:
    """The usual penalty, with `share` of it given over to what an earlier fit found."""
    if not len(precision) or not share:
        return fresh
    places = np.concatenate((np.arange(n_known), n_weights + np.arange(len(precision) - n_known)))
    earlier, centre = fresh.precision.copy(), fresh.centre.copy()
    earlier[np.ix_(places, places)], centre[places] = precision, old[places]
    both = share * earlier + (1 - share) * fresh.precision
    descent = share * earlier @ centre + (1 - share) * fresh.precision @ fresh.centre
    return Penalty(np.linalg.solve(both, descent), both, fresh.least)


def _terms_to_weigh(model: Model) -> list[Term]:
    """Those that have weights of their own, in their order, and then new ones while there is room."""
    fitted = list(model.weights.by_term)[: model.weights.n_fitted]
    new = [key for key, term in model.terms.items() if term.n_weights and key not in model.weights.by_term]
    terms = [model.terms[key] for key in fitted + new]
    with_room = np.searchsorted(np.cumsum([term.n_weights for term in terms]), MOST_WEIGHTS, side="right")
    return terms[: max(int(with_room), len(fitted))]


def _fixed_evidence(model: Model, scored: Scored) -> Floats:
    """Of the terms that have no weight of their own."""
    nats = np.zeros((scored.rows.n_classes, len(scored.own_counts)), np.float32)
    for key, weights in list(model.weights.by_term.items())[model.weights.n_fitted :]:
        if weights.any():
            nats += combine(weights, scored.held_out(model, model.terms[key]))
    return contrasts(nats)
