"""Add labelled rows to a model. New classes, categories and words are welcome.

deciban learn model.deciban march.csv
deciban learn model.deciban scored.xlsx         predict's output, as you have corrected it
deciban learn reviews.deciban --label angry "Never again"
"""

import argparse

from deciban.cli.updating import add_row_arguments, change_rows

add_arguments = add_row_arguments


def run(args: argparse.Namespace) -> None:
    change_rows(args, "partial_fit", "Learned")
