"""Testing a way of fitting a model, on rows that are held out in turn."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.column import ArrayColumn, Column
from deciban.columns.intake import as_batch, as_column
from deciban.evaluate import folds as splitting
from deciban.evaluate.evaluation import Evaluation
from deciban.evaluate.folds import Split, counts_of, part_of
from deciban.evaluate.predictions import OutOfFold
from deciban.evaluate.scoring import Scores
from deciban.evaluate.segments import Segments
from deciban.evaluate.splitters import given_splits, is_splitter
from deciban.evaluate.testing import column_named, fitter, warning_once
from deciban.model.classes import Classes
from deciban.model.examples import Examples, read_examples
from deciban.model.inference import with_new_vectors, with_readings
from deciban.model.options import Options
from deciban.model.schema import Schema
from deciban.runtime.arrays import Floats, Ints
from deciban.runtime.errors import DecibanError, warn
from deciban.runtime.wording import counted

# The examples to learn from, and how much of each row's count is tested on.
Fold: TypeAlias = tuple[Examples, Floats]

_ROW = "\0row"


def cross_validate(
    options: Options, X: Any, y: Any, sample_weight: Any, folds: Any, groups: Any, time: Any, by: Any
) -> Evaluation:
    """`groups`, `time` and `by` are each one value a row, or the name of a column."""
    _check(folds, groups, time)
    batch = as_batch(X, options.expects_tokens)
    examples, rows = _examples(options, batch, y, sample_weight)
    unlabelled = read_examples(batch, y, sample_weight, True) if options.unlabelled == "learn" else None
    role, given = ("groups", groups) if time is None else ("time", time)
    column = None if given is None else _column(role, given, batch)
    how = "" if given is None else " by group" if time is None else " in time order"
    how += f" of {column.name}" if column and isinstance(given, str) else ""
    if is_splitter(folds):
        trials = _folds(examples, given_splits(folds, X, batch.n_rows, examples, rows, column), weighted=True)
        how += f" from {type(folds).__name__}" * hasattr(folds, "split")
    elif column is None:
        trials = _random_folds(examples, int(folds))
    else:
        split = splitting.by_group if time is None else splitting.in_time_order
        trials = _folds(examples, split(examples, column.take(rows), int(folds)))

    with warning_once():
        classes, n_folds = Classes().including(examples.labels, examples.label_dtype), 0
        classes.warn_of_spare_priors(options.priors)
        scores, weighted = Scores(classes), examples._replace(counts=counts_of(examples))
        answers = OutOfFold(classes, batch.n_rows, rows, classes.places(examples.labels)[examples.codes])
        segments = None if by is None else Segments(by if isinstance(by, str) else "segment", scores)
        codes = segments.codes(_column("by", by, batch).take(rows)) if segments else rows
        for learned, counts in trials:
            model, tested, places = (
                fitter(options, unlabelled)(learned),
                part_of(weighted, counts),
                np.flatnonzero(counts),
            )
            for run, scored in scores.scored(model, tested._replace(batch=model.prepared(tested.batch))):
                scores.add(scored)
                answers.add(rows[places[run]], scored)
                if segments:
                    segments.add(codes[places[run]], scored)
            n_folds += 1
    return Evaluation.of(scores, f"cross-validated in {counted(n_folds, 'fold')}{how}", segments, answers)


def _check(folds: Any, groups: Any, time: Any) -> None:
    if not (is_splitter(folds) or (isinstance(folds, Integral) and int(folds) >= 2)):
        raise DecibanError(
            f"folds must be a whole number of at least 2, or a splitter such as KFold(5), not {folds!r}"
        )
    if time is not None and (groups is not None or is_splitter(folds)):
        other = "a splitter" if groups is None else "group"
        raise DecibanError(f"folds go by {other} or in time order, not both; choose one")


def _examples(options: Options, batch: Batch, y: Any, sample_weight: Any) -> tuple[Examples, Ints]:
    """And their places in `batch`."""
    examples = read_examples(batch, y, sample_weight)
    rows = np.arange(batch.n_rows)
    if len(examples.codes) < batch.n_rows:  # A column of places goes through the same choice of rows.
        numbered = batch.with_columns({_ROW: ArrayColumn(_ROW, rows)})
        rows = read_examples(numbered, y, sample_weight).batch.column(_ROW).values
    if examples.skipped and options.unlabelled == "skip":
        warn(f"skipped {counted(examples.skipped, 'row')} with no label")
    if not len(examples.codes):
        raise DecibanError("there is no labelled row to evaluate on")
    # Strings are read once, so that every fold reads them alike.
    chosen = options.family_of(examples.batch.names, strict=False)
    _, read = with_readings(Schema(), with_new_vectors(Schema(), examples.batch, chosen), chosen)
    return examples._replace(batch=read), rows


def _column(role: str, given: Any, batch: Batch) -> Column:
    column = column_named(given, batch) if isinstance(given, str) else as_column(role, given)
    if len(column) != batch.n_rows:
        raise DecibanError(
            f"X has {batch.n_rows:,} rows but {role} has {len(column):,}; they must be the same"
        )
    return column


def _folds(examples: Examples, splits: Iterable[Split], weighted: bool = False) -> Iterator[Fold]:
    """With `weighted`, a split may count a row more than once, as a bootstrap does."""
    for learned, tested in splits:
        repeats = weighted and (learned > counts_of(examples)).any()
        yield part_of(examples._replace(counts=learned) if repeats else examples, learned), tested


def _random_folds(examples: Examples, n_folds: int) -> Iterator[Fold]:
    """Equal rows are dealt as one. Where folds share its count out, they take the rows behind it in turn."""
    folded, copies, places = splitting.fold_copies(examples)
    trials = _folds(folded, splitting.at_random(folded, copies, n_folds))
    if len(copies) == len(examples.codes):
        yield from trials
        return
    # Laid end to end in the same order, each row's count lies within that of the row that stands for it.
    counts, order, ends = counts_of(examples), np.argsort(places, kind="stable"), np.empty(len(places))
    ends[order] = np.cumsum(counts[order])
    dealt = np.cumsum(counts_of(folded)) - counts_of(folded)
    for learned, tested in trials:
        before, dealt = dealt[places], dealt + tested
        yield learned, np.maximum(np.minimum(ends, dealt[places]) - np.maximum(ends - counts, before), 0)
