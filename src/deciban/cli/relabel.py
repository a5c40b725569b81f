"""Rename a model's classes, join them by giving them one name, or drop them.

deciban relabel model.deciban ham=work newsletter=work --drop test
"""

import argparse

from deciban.cli.labels import read_renames
from deciban.cli.main import UsageError
from deciban.cli.updating import describe_size, updating
from deciban.runtime.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("renames", nargs="*", metavar="OLD=NEW")
    add("--drop", action="append", default=[], metavar="LABEL", help="forget a class and its rows")


def run(args: argparse.Namespace) -> None:
    if not args.renames and not args.drop:
        raise UsageError("say what to change, with OLD=NEW or --drop LABEL")
    with updating(args.model) as model:
        model.relabel(read_renames(args.renames, model.classes_.tolist()) | dict.fromkeys(args.drop))
    print(printable(describe_size(args.model, model)))
