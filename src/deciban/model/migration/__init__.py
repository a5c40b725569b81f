"""A format 1 file's state, rewritten as today's. No count is lost."""

from deciban.model.migration.schema import upgraded_schema
from deciban.model.migration.terms import upgraded_term, upgraded_weights
from deciban.tallies.base import State


def from_format_1(state: State) -> State:
    state = upgraded_schema(state)
    options, extra = state["options"], dict(state["extra"])
    recipe = "mail" if "mail" in extra else "fitted" if options["weighed"] else "textbook"
    return state | {
        "options": options | {"recipe": recipe},
        "terms": list(map(upgraded_term, state["terms"])),
        "weights": upgraded_weights(state["weights"]),
        "declared": extra.pop("labels", ()),
        "solo": {},
        "extra": extra,
    }
