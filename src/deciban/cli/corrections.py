"""`predict`'s output, handed back with both the old labels and a `prediction` column."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from deciban.cli.output.answers import PROBABILITY, is_answer
from deciban.columns.spelling import level_name, loose
from deciban.runtime.errors import DecibanError, warn
from deciban.runtime.wording import counted
from deciban.sources.alignment import PREDICTION, Alignment


def check_corrections(data: Alignment, target: str, classes: Sequence[Any]) -> None:
    """Refuse to pass over a prediction that was edited, and mention any other that differs from its label."""
    # Where a name was taken, `predict` wrote its answer under the same name with a prefix.
    answers = {name.removeprefix("deciban_"): name for name in data.columns if name not in data.roles}
    prediction, label = answers.get(PREDICTION), data.column_for(target)
    if prediction is None or label is None:
        return
    n_differing = 0
    for block in data:
        cells = {stem: block.frame[name] for stem, name in answers.items() if name in block.frame}
        if PREDICTION not in cells or cells[PREDICTION].dtype.is_nested():
            continue
        predicted = _spellings(cells[PREDICTION])
        labels = _spellings(block.frame[label]) if label in block.frame else None
        differs = predicted.is_not_null() & predicted.ne_missing(labels)
        n_differing += int(differs.sum())
        if len(edited := (differs & _was_edited(predicted, cells, classes)).arg_true()):
            raise DecibanError(
                f"{block.place(edited[0])}: {prediction!r} was corrected, but differs from {label!r};"
                f" choose between them with --target {prediction} or --target {label}"
            )
    if n_differing:
        warn(
            f"the labels were taken from {label!r}, which differs from {prediction!r} in"
            f" {counted(n_differing, 'row')}; to use that column instead, give --target {prediction}"
        )


def _was_edited(predicted: pl.Series, cells: dict[str, pl.Series], classes: Sequence[Any]) -> pl.Series:
    """As written, a prediction is a class, is no runner-up, and has the same `p_` as `probability`."""
    if PROBABILITY not in cells:  # The column may be the user's own.
        return predicted.is_null()
    edited, probability = ~predicted.is_in(list(map(_spelling, classes))), _numbers(cells[PROBABILITY])
    for name, column in cells.items():
        if name.startswith("p_"):
            edited |= (predicted == _spelling(name[2:])) & ((_numbers(column) - probability).abs() > 1e-5)
        elif name.startswith(f"{PREDICTION}_") and is_answer(name, ()):
            edited |= predicted == _spellings(column)
    return edited


def _spelling(label: Any) -> str | None:
    name = level_name(label)
    return name and loose(name)


def _spellings(column: pl.Series) -> pl.Series:
    column = column.cast(pl.String)
    return column.replace_strict({cell: _spelling(cell) for cell in column.unique()}, return_dtype=pl.String)


def _numbers(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
