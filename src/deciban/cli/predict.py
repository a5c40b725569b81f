"""Write each row with its prediction, that prediction's probability, and every class's.

A blank prediction means unsure: the row has no known evidence, is a stranger, or is under --min-probability.

  deciban predict model.deciban new.csv -o scored.xlsx
  deciban predict model.deciban age=39 city=Oslo
  deciban predict reviews.deciban "Arrived late, and broken"
"""

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from deciban.cli.data import (
    add_model_and_data,
    add_reading_options,
    check_output,
    open_data,
    showing_progress,
)
from deciban.cli.labels import PRIORS_HELP, STRANGERS_HELP, read_allowed, read_costs, read_priors
from deciban.cli.main import UsageError, say

if TYPE_CHECKING:
    from deciban.sources.stream import TableStream

_MOST_PROBABILITIES = 4_000_000  # Held at once, however many the classes.
_MOST_REASONS, _MOST_EXPLAINED = 100, 100_000  # The second is of rows times classes, at once.
_SURE = 0.9  # What --fill takes for sure, unless it is told.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_model_and_data(parser)
    add(
        "-o",
        "--output",
        metavar="OUT",
        help=".csv, .tsv, .parquet, .jsonl, .json or .xlsx; default: standard output",
    )
    add("--min-probability", type=float, metavar="P", help="be unsure of a prediction less likely than this")
    add("--strangers", type=float, metavar="RATE", help=f"in place of the model's own rate: {STRANGERS_HELP}")
    add(
        "--familiarity",
        action="store_true",
        help="add how like some class's rows each row is; near 0 is usual",
    )
    add("--cost", action="append", metavar="TRUE:DECIDED=COST", help=(
        "the cost of one mistake, others costing 1; TRUE=COST prices every miss of a class,"
        " and unsure=COST an unsure answer"
    ))  # fmt: skip
    add("--allow", action="append", metavar="LABEL,...", help="choose only among these classes")
    add("--priors", action="append", metavar="SHARES", help=f"in place of the model's own: {PRIORS_HELP}")
    add(
        "--top",
        type=int,
        metavar="K",
        help="give the K likeliest classes, in place of a column for each class",
    )
    add("--reasons", type=int, metavar="N", help="add each row's N strongest reasons for its prediction")
    add(
        "--fill",
        action="store_true",
        help="fill in, and mark, the blank labels that it is sure of (default: 0.9)",
    )
    add("-t", "--target", metavar="COL", help="the column to --fill; default: the model's own")
    add_reading_options(parser)


def run(args: argparse.Namespace) -> None:
    if args.top is not None and args.top < 1:
        raise UsageError("--top must be at least 1")
    if args.reasons is not None and not 1 <= args.reasons <= _MOST_REASONS:
        raise UsageError(f"--reasons must be from 1 to {_MOST_REASONS}")
    from deciban import load
    from deciban.cli.output.writing import output_format

    output_format(args.output)
    model = load(args.model, embedding=args.embedding)
    if args.strangers is not None:
        if not (0 < args.strangers < 1 and model.model_.options.strangers):
            raise UsageError(
                "--strangers takes a rate between 0 and 1, and a model that was trained with one"
            )
        model.set_params(strangers=args.strangers)
    stream = open_data(args.data, args, model, target=args.target, wants_labels=False)
    check_output(args.output, [args.model, stream])
    with showing_progress(stream, "predicting"):
        # What has gone to standard output can't be taken back, so there the job is never begun again.
        stream.run(lambda rows: _predict(model, rows, args), again=args.output not in (None, "-"))


def _predict(model: Any, stream: "TableStream", args: argparse.Namespace) -> None:
    import polars as pl

    from deciban.cli.output.answers import FAMILIARITY, Answers
    from deciban.cli.output.echo import Echo
    from deciban.cli.output.writing import Extended, separator_of, write_table
    from deciban.sources.ahead import read_ahead

    classes, expected = model.classes_.tolist(), stream.context.expected
    least = _SURE if args.fill and args.min_probability is None and not args.cost else args.min_probability
    rules = least, read_costs(args.cost, classes), read_allowed(args.allow, classes), read_priors(args.priors)
    echo = Echo(stream, separator_of(args.output))
    answers = Answers(classes, expected.names, args.top, stream.fill_column() if args.fill else None)

    def frames() -> Iterator[pl.DataFrame | Extended]:
        step = max((_MOST_EXPLAINED if args.reasons else _MOST_PROBABILITIES) // max(len(classes), 1), 1)
        one_line_each = not args.reasons and not any("\n" in str(label) for label in classes)
        for rows in stream.rows():
            is_copied = one_line_each and answers.only_adds_to(rows.block.frame.columns)
            lines = echo.lines_of(rows) if is_copied else None
            given = rows.block.frame if lines else echo.of(rows)
            for start in range(0, max(len(given), 1), step):
                typed = rows.batch() if len(given) <= step else rows.typed.slice(start, step)
                choices, probabilities = model.decisions(typed, *rules)
                reasons = {}
                if args.reasons:
                    from deciban.cli.output.reasons import reason_columns

                    reasons = reason_columns(model.model_, typed, choices, probabilities, args.reasons)
                if args.familiarity:
                    reasons[FAMILIARITY] = pl.Series(model.familiarity(typed))
                frame = answers.beside(given.slice(start, step), choices, probabilities, reasons)
                yield Extended(frame, lines.part(start, step)) if lines else frame

    write_table(read_ahead(frames()), args.output)
    if args.fill:
        say(f"note: filled {answers.filled:,} blank labels; left {answers.unsure:,} blank, as unsure")
    elif answers.unsure:
        say(f"note: unsure of {answers.unsure:,} of {stream.n_rows:,} rows, whose prediction is blank")
