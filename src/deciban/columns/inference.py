"""The kind of a column that no model has read."""

from deciban.columns.column import Column
from deciban.columns.kinds import Kind
from deciban.columns.values import inference
from deciban.columns.values.strings import read_alone
from deciban.runtime.arrays import Floats


def infer_kind(column: Column, counts: Floats | None = None) -> Kind | None:
    return inference.infer_kind(read_alone(column), counts)
