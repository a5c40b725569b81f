"""Add models together, as if one had been trained on all of their rows.

deciban merge north.deciban south.deciban -o all.deciban
"""

import argparse
from functools import reduce
from pathlib import Path

from deciban.cli.data import check_output
from deciban.cli.main import UsageError
from deciban.cli.saving import save_model
from deciban.cli.updating import describe_size, new_model_at
from deciban.runtime.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("models", nargs="+", metavar="MODEL")
    add("-o", "--output", default="model.deciban", metavar="MODEL", help="default: %(default)s")
    add("-f", "--force", action="store_true", help="replace it, even if it is one of the inputs")


def run(args: argparse.Namespace) -> None:
    if len({Path(path).resolve() for path in args.models}) < max(len(args.models), 2):
        raise UsageError("name at least two models, each once")
    from deciban import load

    check_output(args.output, [])
    with new_model_at(args.output, args.force):
        merged = reduce(lambda total, model: total.merge(model), map(load, args.models))
        save_model(merged, args.output)
    print(printable(describe_size(args.output, merged)))
