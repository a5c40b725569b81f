"""Format 1's schema."""

from deciban.tallies.base import State


def upgraded_schema(state: State) -> State:
    """Format 1 took a frame's strings as they stood, and goes on doing so: its rows can still be forgotten.

    A model trained on a file kept one decimal mark and one order of dates for all of its columns.
    """
    extra = dict(state["extra"])
    styles = extra.pop("styles", {})
    style_of = {"number": styles.get("decimal"), "date": styles.get("dates")}
    readings: list[object] = [
        [name, kind if style_of.get(kind) else "verbatim", style_of.get(kind), [], []]
        for name, (kind, *_) in state["schema"]["columns"]
        if kind not in ("text", "counts")
    ]
    layout = {"separator": styles.get("separator"), "label_place": styles.get("label_place", -1)}
    return {**state, "schema": {**state["schema"], "readings": readings, **layout}, "extra": extra}
