"""Show how far each column of new data has moved from what the model learned, worst first.

deciban drift model.deciban new.csv
deciban drift model.deciban new.csv --json
"""

import argparse
from typing import TYPE_CHECKING

from deciban.cli.data import DATA_HELP, add_reading_options, open_data, showing_progress
from deciban.runtime.wording import counted, grid, percent

if TYPE_CHECKING:
    import polars as pl

_KEY = "Distance runs from 0 (alike) to 1 (nothing in common). New values are outside all that was learned."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("data", nargs="*", metavar="DATA", help=DATA_HELP)
    parser.add_argument("--json", action="store_true", help="for scripts")
    add_reading_options(parser)


def run(args: argparse.Namespace) -> None:
    from deciban import load

    model = load(args.model)
    stream = open_data(args.data, args, model, wants_labels=False)
    with showing_progress(stream, "comparing"):
        found = stream.run(model.drift)
    print(found.write_json() if args.json else _described(found, stream.n_rows))


def _described(found: "pl.DataFrame", n_rows: int) -> str:
    rows = [
        (
            column,
            "-" if distance is None else f"{distance:.2f}",
            percent(new_share),
            f"{round(100 * blank_change, 1) + 0.0:+.1f}%",
            f"its {changed} seem to have changed" if changed else "",
        )
        for column, distance, new_share, blank_change, changed in found.iter_rows()
    ]
    table = grid([("column", "distance", "new values", "blanks", ""), *rows], "<" + ">" * 3 + "<")
    return "\n".join(
        [f"{counted(n_rows, 'row')}, beside those that the model learned.", "", *table, "", _KEY]
    )
