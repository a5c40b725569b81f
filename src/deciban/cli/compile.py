"""Compile the inner loops now, so that no job waits for that.

Installing does this already. It is needed again after a change of processor or of Numba's version.
"""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(args: argparse.Namespace) -> None:
    from deciban.cli.rehearsal import rehearse
    from deciban.runtime.precompiling import precompile

    precompile(rehearse)
    print("The inner loops are compiled for this machine.")
