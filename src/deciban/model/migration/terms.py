"""Format 1's terms and weights."""

from deciban.tallies.base import State


def upgraded_term(saved: State) -> State:
    """In AutoBayes, a textbook term was wrapped in one called "weighed"."""
    if saved["family"] != "weighed":
        return saved
    inner = saved["spec"]["term"]
    alone = {"block": False} if inner["family"] in ("bernoulli", "gaussian", "poisson") else {}
    return saved | {"family": inner["family"], "spec": inner["spec"] | alone}


def upgraded_weights(saved: State) -> State:
    weights = saved | {"by_term": [(_key(*key), values) for key, values in saved["by_term"]]}
    weights["unexplained_share"] = weights.pop("doubt")
    del weights["recent"]
    return weights


def _key(family: str, *rest: str) -> tuple[str, ...]:
    """A group's key began with a checksum of its axes."""
    return rest if family == "weighed" else (family, *rest[family == "group" :])
