"""Measure a model on labelled data that it hasn't learned, or cross-validate on the data alone.

deciban evaluate model.deciban test.csv
deciban evaluate customers.csv --target churn --group household
deciban evaluate model.deciban train.csv --folds 5        cross-validate that model's options
"""

import argparse
import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deciban.cli import train
from deciban.cli.data import DATA_HELP, add_reading_options, open_data, showing_progress
from deciban.cli.main import UsageError, say
from deciban.runtime.errors import DecibanError

if TYPE_CHECKING:
    from deciban.evaluate.evaluation import Evaluation
    from deciban.sources.stream import TableStream

MOST_FOLDED_ROWS = 500_000
_FOLDS = 5
_RECIPE = ("textbook", "alpha", "family", "ignore", "joint", "priors")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", metavar="[MODEL] DATA", help=DATA_HELP)
    add_label_options(parser)
    add(
        "--precision",
        action="append",
        type=float,
        metavar="P",
        help="find the threshold for this precision, as 0.98",
    )
    add("--json", action="store_true", help="for scripts, and with each class's thresholds")
    folds = parser.add_argument_group("cross-validation").add_argument
    folds(
        "--folds",
        "--cv",
        type=int,
        metavar="K",
        help=f"default: {_FOLDS}, or one for each group if they are fewer",
    )
    folds("--group", metavar="COL", help="keep rows with the same value in one fold")
    folds("--time", metavar="COL", help="test each stretch of time on a model of all before it")
    train.add_recipe_options(parser)
    add_reading_options(parser)


def add_label_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-t", "--target", metavar="COL", help="the column of labels; default: the model's own")
    add("--weight", metavar="COL", help="a column that says how many rows each row stands for")


def run(args: argparse.Namespace) -> None:
    from deciban.evaluate.evaluation import describe
    from deciban.evaluate.measures import PRECISIONS

    precisions = tuple(args.precision or PRECISIONS)
    if not all(0 < precision <= 1 for precision in precisions):
        raise UsageError("--precision must be above 0 and at most 1, as 0.99")
    evaluation = _of_model(args) if _is_model(args.data[0]) else _cross_validated(*train.prepare(args), args)
    if args.json:
        print(json.dumps(evaluation.to_dict(precisions), indent=2, default=str))
    else:
        print(describe(evaluation, precisions))


def _is_model(name: str) -> bool:
    from deciban.model.container import read_state

    with suppress(DecibanError, OSError):
        if Path(name).is_file() and read_state(name, mapped=True):
            return True
    return Path(name).suffix == ".deciban"  # Loading it will say what is wrong.


def _of_model(args: argparse.Namespace) -> "Evaluation":
    from deciban import load

    if given := [option for option in _RECIPE if getattr(args, option) not in (None, False, [])]:
        raise UsageError(f"--{given[0]} is for cross-validating without a model; leave out one or the other")
    model = load(args.data[0])
    if args.folds is None and not args.group and not args.time:
        return scored(model, open_data(args.data[1:], args, model, target=args.target, weight=args.weight))
    target, weight = args.target or model.target_, args.weight or model.weight_
    stream = open_data(args.data[1:], args, target=target, weight=weight, kinds=model.kinds_)
    return _cross_validated(model, stream, args)


def scored(model: Any, stream: "TableStream") -> "Evaluation":
    from deciban.evaluate.testing import looks_learned

    target, weight = stream.target, stream.weight
    with showing_progress(stream, "evaluating"):
        evaluation: Evaluation = stream.run(lambda rows: model.evaluate(rows, target, weight))
    if looks_learned(model.model_, evaluation):
        say("note: if the model learned these rows, the figures flatter it; evaluate --folds 5 is fair")
    return evaluation


def _cross_validated(estimator: Any, stream: "TableStream", args: argparse.Namespace) -> "Evaluation":
    from deciban.columns.spelling import match_names
    from deciban.sources.sample import RowSample

    target, weight, sample = stream.target, stream.weight, RowSample(MOST_FOLDED_ROWS, stream)
    with showing_progress(stream, "reading"):
        stream.run(lambda rows: sum(1 for _ in rows))
    rows = sample.frame()
    if len(rows) < stream.n_rows:
        say(f"note: cross-validating on a random {len(rows):,} of the {stream.n_rows:,} rows")
    folds = args.folds
    if folds is None:
        group = match_names(rows.columns, [args.group] if args.group else [])
        folds = min([_FOLDS, *(max(rows[name].drop_nulls().n_unique(), 2) for name in group)])
    evaluation: Evaluation = estimator.cross_validate(rows, target, weight, folds, args.group, args.time)
    return evaluation
