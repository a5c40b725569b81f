"""Take rows back out of a model. Give them with the labels that they were learned under.

deciban forget model.deciban march.csv
"""

import argparse

from deciban.cli.updating import add_row_arguments, change_rows

add_arguments = add_row_arguments


def run(args: argparse.Namespace) -> None:
    change_rows(args, "forget", "Forgot")
