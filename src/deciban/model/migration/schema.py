"""Format 1's schema."""

from deciban.tallies.base import State


def upgraded_schema(state: State) -> State:
    return state
