"""Show the evidence for a row's likeliest class against the runner-up.

Evidence is in decibans, which add up: 3 doubles the odds, and 10 multiplies them by ten.

  deciban explain model.deciban age=39 city=Oslo
  deciban explain model.deciban new.csv --row 17
  deciban explain reviews.deciban "Arrived late, and broken"
  deciban explain model.deciban new.csv -o evidence.parquet
"""

import argparse
import shutil
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from deciban.cli.data import (
    add_model_and_data,
    add_reading_options,
    check_output,
    open_data,
    showing_progress,
)
from deciban.cli.labels import PRIORS_HELP, read_priors
from deciban.cli.main import UsageError, say
from deciban.runtime.errors import DecibanError

if TYPE_CHECKING:
    import polars as pl

    from deciban.sources.stream import TableStream

_FIRST_ROWS = 5
_MOST_ROWS = 20_000  # At once.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_model_and_data(parser)
    add(
        "--row",
        action="append",
        type=int,
        metavar="N",
        help=f"counted from 1; default: the first {_FIRST_ROWS}",
    )
    add("--top", type=int, default=10, metavar="K", help="reasons to draw apart; default: %(default)s")
    add("--terms", action="store_true", help="show joint groups whole, and not shared among their columns")
    add("--worked", action="store_true", help="write out a --textbook model's calculation, with fractions")
    add("--priors", action="append", metavar="SHARES", help=f"in place of the model's own: {PRIORS_HELP}")
    add(
        "-o",
        "--output",
        metavar="OUT",
        help="write every row's evidence as a table, or - for CSV on standard output",
    )
    add_reading_options(parser)


def run(args: argparse.Namespace) -> None:
    if args.top < 1 or min(args.row or [1]) < 1:
        raise UsageError("--top and --row must be at least 1")
    if args.output and (args.row or args.worked):
        raise UsageError("--output writes every row's terms, and can't go with --row or --worked")
    from deciban import load

    model = load(args.model, embedding=args.embedding)
    stream = open_data(args.data, args, model, wants_labels=False)
    if args.output:
        from deciban.cli.output.writing import output_format, write_table

        output_format(args.output)
        check_output(args.output, [args.model, stream])
        with showing_progress(stream, "explaining"):
            stream.run(
                lambda rows: write_table(_tables(model, rows, args), args.output), again=args.output != "-"
            )
    else:
        _print(model, *stream.run(lambda rows: _chosen(rows, args.row), again=False), args)


def _tables(model: Any, stream: "TableStream", args: argparse.Namespace) -> Iterator["pl.DataFrame"]:
    from deciban.columns.intake import as_batch
    from deciban.explain.evidence import rows_at_once

    first, priors, by = 1, read_priors(args.priors), "term" if args.terms else "column"
    for frame in stream:
        step = min(rows_at_once(model.model_, as_batch(frame)), _MOST_ROWS)
        for start in range(0, max(len(frame), 1), step):
            table = model.explain(frame.slice(start, step), priors, by)
            yield table.with_columns(table["row"] + first + start)
        first += len(frame)


def _chosen(
    stream: "TableStream", numbers: list[int] | None
) -> tuple[list[tuple[int, "pl.DataFrame"]], bool]:
    """The rows with their numbers, and whether there are others that weren't asked for."""
    wanted, seen = numbers or list(range(1, _FIRST_ROWS + 1)), 0
    found: dict[int, pl.DataFrame] = {}
    for frame in stream:
        found |= {n: frame.slice(n - 1 - seen, 1) for n in wanted if seen < n <= seen + len(frame)}
        seen += len(frame)
        if seen > max(wanted):
            break
    if not seen or (numbers and max(numbers) > seen):
        raise DecibanError(f"there is no row {max(numbers or [1]):,}; the data has {seen:,}")
    return [(n, found[n]) for n in wanted if n in found], not numbers and seen > _FIRST_ROWS


def _print(
    estimator: Any, rows: list[tuple[int, "pl.DataFrame"]], more: bool, args: argparse.Namespace
) -> None:
    from deciban.cli.views.bars import draw, next_question
    from deciban.cli.views.worked import WorkedExample
    from deciban.columns.intake import as_batch
    from deciban.explain.questions import expected_information
    from deciban.explain.reasons import cases
    from deciban.model.decisions import priors_for

    model = estimator.model_
    priors = priors_for(model, read_priors(args.priors))
    worked = WorkedExample(model) if args.worked else None
    width = shutil.get_terminal_size((100, 24)).columns
    plain = "utf" not in (sys.stdout.encoding or "utf").lower()
    for place, (number, frame) in enumerate(rows):
        batch = model.prepared(as_batch(frame), quiet=True)  # The explanation itself names what is missing.
        if worked:
            lines = ["the calculation", "", *worked.work(batch, priors)]
        else:
            (case,) = cases(model, batch, priors, by_column=not args.terms)
            lines = draw(case, args.top, width, plain) + next_question(expected_information(model, batch))
        print("\n" * bool(place) + f"Row {number:,}: " + "\n".join(lines))
    if more:
        sys.stdout.flush()
        say(f"note: these are the first {_FIRST_ROWS} rows; --row N chooses another, and -o writes them all")
