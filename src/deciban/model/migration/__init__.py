"""A format 1 file's state, rewritten as today's. No count is lost."""

from deciban.model.history import History
from deciban.model.lineage import digest
from deciban.model.migration.schema import upgraded_schema
from deciban.model.migration.terms import upgraded_term, upgraded_weights
from deciban.tallies.base import State


def from_format_1(state: State) -> State:
    state = upgraded_schema(state)
    options, extra = state["options"], dict(state["extra"])
    recipe = "mail" if "mail" in extra else "fitted" if options["weighed"] else "textbook"
    return state | {
        "options": options | {"recipe": recipe, "monotone": []},
        "terms": list(map(upgraded_term, state["terms"])),
        "weights": upgraded_weights(state["weights"]),
        "declared": extra.pop("labels", ()),
        "solo": {},
        "history": History.of_fit(_support(state)).state(),
        "lineage": [] if recipe == "mail" or not state["class_counts"].any() else [_origin(state)],
        "extra": extra,
    }


def _support(state: State) -> float:
    """Updates kept about half of what the later rows showed."""
    weights = state["weights"]
    count = (weights["count_at_fit"] + max(weights["count_at_fit"], state["class_counts"].sum())) / 2
    return float(count / weights["unit"]) if len(weights["precision"]) else 0.0


def _origin(state: State) -> str:
    """Format 1 kept no lineage. A model that holds as many rows as its fit had is taken to hold those."""
    weights = state["weights"]
    if weights["adapts"] and 0 < weights["count_at_fit"] <= state["class_counts"].sum():
        return str(weights["recipe_id"])
    return digest([state["labels"], state["class_counts"], state["terms"]])
