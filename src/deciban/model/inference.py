"""What a new column holds, going by its values and by the family that the user chose for it."""

from collections.abc import Mapping

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.column import Column
from deciban.columns.inference import infer_kind
from deciban.columns.kinds import Kind
from deciban.columns.spelling import loose
from deciban.model.options import BAG_FAMILIES, Choice
from deciban.model.schema import ColumnInfo, Schema
from deciban.runtime.arrays import Floats
from deciban.runtime.errors import DecibanError
from deciban.terms.text.options import Text
from deciban.terms.textbook.custom import Family

_NUMERIC_FAMILIES = ("gaussian", "kernel", "poisson")


def with_readings(schema: Schema, batch: Batch, chosen: Mapping[str, Choice]) -> tuple[Schema, Batch]:
    """The schema with a way to read each of the batch's new columns, and the batch so read."""
    return schema, batch


def column_kind(column: Column, counts: Floats | None, documents: bool) -> Kind | None:
    if documents and column.storage != "counts":
        return "text" if column.storage != "blank" else None
    return infer_kind(column, counts)


def is_bag(choice: Choice) -> bool:
    return isinstance(choice, Text) or choice in BAG_FAMILIES


def described(name: str, column: Column, kind: Kind, choice: Choice) -> ColumnInfo:
    """The kind that a column has under its family."""
    family = (
        type(choice).__name__
        if isinstance(choice, Family)
        else choice.family
        if isinstance(choice, Text)
        else choice
    )
    note = "every value differs" if kind == "identifier" and family == "ignore" else ""
    if family == "categorical":
        kind = "boolean" if kind == "boolean" else "category"
    elif family == "date":
        if np.isnan(column.seconds()).all():
            raise DecibanError(f"column {name!r} holds no dates such as 2024-01-31; choose another family")
        kind = "date"
    elif isinstance(choice, Family) or family in _NUMERIC_FAMILIES:
        if kind == "date" or not (kind in ("number", "boolean") or _mostly_numbers(column)):
            raise DecibanError(
                f"column {name!r} holds {kind} values, but {family} needs numbers; choose another family"
            )
        kind = "boolean" if kind == "boolean" else "number"
    elif is_bag(choice) and kind not in ("number", "boolean", "counts"):
        kind = "text"
    return ColumnInfo(kind, family, note, column.storage)


def _mostly_numbers(column: Column) -> bool:
    names = [loose(name) for name in column.levels()[1] if name is not None]
    return 2 * sum(name.lstrip("-")[:1].isdigit() for name in names) > len(names)
