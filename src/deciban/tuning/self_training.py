"""Learning from rows with no label, under guessed ones. docs/method.md gives the method."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from deciban.model.examples import Examples
from deciban.model.model import Model
from deciban.runtime.arrays import Floats, Ints
from deciban.tuning.updating import Labelled, refitted

GUESS_SHARE = 0.15  # What a guess counts for, beside a label. From 0.1 to 0.3, error hardly moved.
_GUESSED_SHARES = (0.2, 0.4, 0.6, 0.8, 0.9, 0.9)  # Of the rows, round by round.
_BALANCE, _BALANCING_STEPS = 0.3, 10
_FOLDS, _MOST_LABELLED = 3, 3000
_TRIED_ROWS, _TRIED_ROWS_A_CLASS = 3000, 30  # Of the unlabelled ones, whichever is more.
_LEAST_GAIN = 0.005  # In nats a row.
_TEMPERATURES = np.geomspace(0.25, 2, 19)


class Guessed(NamedTuple):
    model: Model
    rows: Ints  # Among the unlabelled ones.
    labels: Ints


def self_trained(
    model: Model, labelled: Labelled, unlabelled: Examples, show: Callable[[str], None]
) -> Guessed | None:
    """None unless labels that had no part in the guessing are then predicted better."""
    labelled = labelled.take(slice(0, _MOST_LABELLED))
    labels = model.rows(labelled.examples).labels
    # A class's only row is never held out.
    folds = np.where(
        np.bincount(labels)[labels] > 1, np.argsort(np.argsort(labels, kind="stable")) % _FOLDS, -1
    )
    if len(model.classes) < 2 or not model.weights.by_term or (folds < 0).all():
        return None
    tried = unlabelled.take(slice(0, max(_TRIED_ROWS, _TRIED_ROWS_A_CLASS * len(model.classes))))
    evidence = np.zeros((2, len(labels), len(model.classes)))
    for fold in np.unique(folds[folds >= 0]).tolist():
        show(f"trying the unlabelled rows: {fold + 1} of {_FOLDS}")
        held, rest = (labelled.take(np.flatnonzero(own)) for own in (folds == fold, folds != fold))
        plain = refitted(model.plus(model.counted(held.examples), sign=-1), *rest)
        for into, each in zip(evidence, (plain, _with_guesses(plain, rest, tried).model), strict=True):
            into[folds == fold] = each.scorecard.scores(
                each.prepared(held.examples.batch, quiet=True), "joint", np.ones(len(model.classes))
            )
    counts = labelled.examples.counts * labelled.stand_for[labels] * (folds >= 0)
    (before, _), (after, temperature) = (_calibrated(each, model, labels, counts) for each in evidence)
    if not _is_gain(before - after, counts, np.asarray(labelled.examples.counts) / labelled.own_counts):
        return None
    show("guessing the unlabelled rows")
    guessed = _with_guesses(model, labelled, unlabelled)
    return guessed._replace(model=_tempered(guessed.model, min(temperature, 1.0)))


def _with_guesses(model: Model, labelled: Labelled, unlabelled: Examples) -> Guessed:
    """Each half of the rows is guessed from the other's guesses, so that none confirms its own."""
    n_rows, priors = len(unlabelled.codes), model.class_counts / model.class_counts.sum()
    halves = [np.arange(first, n_rows, 2) for first in range(min(n_rows, 2))]
    examples = [unlabelled.take(rows) for rows in halves]
    batches = [model.schema.with_parts(each.batch) for each in examples]
    guesses: dict[int, Guessed] = {}
    whole = model
    for share in _GUESSED_SHARES:
        for half, (own, batch) in enumerate(zip(examples, batches, strict=True)):
            others = (guessed.model for other, guessed in guesses.items() if other != half)
            guesser = reduce(Model.plus, others, replace(model, weights=whole.weights))
            rows, labels = _surest(guesser.scorecard.scores(batch, "probability", priors), priors, share)
            own = own._replace(
                codes=labels, labels=list(model.classes.values), label_dtype=model.classes.dtype
            )
            guesses[half] = Guessed(model.counted(own.take(rows)), halves[half][rows], labels[rows])
        shards = (guessed.model for guessed in guesses.values())
        # The weights that suit depend much on how many rows the counts hold.
        whole = refitted(reduce(Model.plus, shards, replace(model, weights=whole.weights)), *labelled)
    _, all_rows, all_labels = zip(*guesses.values(), strict=True)
    return Guessed(whole, np.concatenate(all_rows), np.concatenate(all_labels))


def _surest(probabilities: Floats, priors: Floats, share: float) -> tuple[Ints, Ints]:
    """The rows that are the surest `share` of each class, and every row's class.

    A class that is guessed too often would grow on that, so the shares are drawn partway to the labels'.
    """
    scales = np.ones(len(priors))
    for _ in range(_BALANCING_STEPS):
        totals = np.einsum("rk,k->r", probabilities, scales)
        scales = priors / np.maximum(np.einsum("rk,r->k", probabilities, 1 / totals) / len(totals), 1e-100)
    balanced = probabilities * scales**_BALANCE
    labels, sureness = balanced.argmax(axis=1).astype(np.int32), balanced.max(axis=1) / balanced.sum(axis=1)
    order, sizes = np.lexsort((-sureness, labels)), np.bincount(labels)
    ranks = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.sort(order[ranks < share * np.repeat(sizes, sizes)]), labels


def _calibrated(evidence: Floats, model: Model, labels: Ints, counts: Floats) -> tuple[Floats, float]:
    """Each row's log loss under the best factor on its evidence, and that factor."""

    def losses(temperature: float) -> Floats:
        scores = temperature * evidence + np.log(model.class_counts)
        return np.asarray(np.logaddexp.reduce(scores, axis=1) - scores[np.arange(len(labels)), labels])

    best = min(_TEMPERATURES.tolist(), key=lambda temperature: losses(temperature) @ counts)
    return losses(best), best


def _is_gain(gains: Floats, counts: Floats, n_observations: Floats) -> bool:
    """Whether their mean is above its standard error, and more than a trifle."""
    shares = counts / counts.sum()
    mean = shares @ gains
    return bool(mean > max(np.sqrt((shares**2 / n_observations) @ (gains - mean) ** 2), _LEAST_GAIN))


def _tempered(model: Model, temperature: float) -> Model:
    """Guesses vouch for the labelled rows that led to them, so weights fitted on those are too high."""
    by_term = {key: temperature * own for key, own in model.weights.by_term.items()}
    return replace(
        model, weights=replace(model.weights, by_term=by_term, offsets=temperature * model.weights.offsets)
    )
