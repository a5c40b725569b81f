"""Print what a model has learned: its columns, priors, importances and tables.

deciban show model.deciban
deciban show model.deciban age occupation --all
deciban show reviews.deciban --value refund
"""

import argparse

from deciban.runtime.terminal import printable

_MOST_LINES = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("terms", nargs="*", metavar="TERM", help="only the table of this column, or of this group, as A,B")
    add(
        "--value",
        "--word",
        action="append",
        default=[],
        metavar="V",
        help="only the line for this value or word",
    )
    add("--label", action="append", default=[], metavar="LABEL", help="only this class's figures")
    add("-a", "--all", action="store_true", help="every line of every table, for every class")


def run(args: argparse.Namespace) -> None:
    from deciban import load
    from deciban.cli.views.listing import listing

    sections = listing(
        load(args.model).model_, args.terms, args.value, args.label, None if args.all else _MOST_LINES
    )
    print(printable("\n\n".join(sections), keep="\n"))
