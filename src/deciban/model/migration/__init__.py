"""A format 1 file's state, rewritten as today's. No count is lost."""

from deciban.model.migration.schema import upgraded_schema
from deciban.tallies.base import State


def from_format_1(state: State) -> State:
    return upgraded_schema(state)
