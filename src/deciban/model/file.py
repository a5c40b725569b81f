"""A model to and from its file. Loading runs no code from the file and imports nothing by a name in it."""

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from deciban.model.classes import Classes
from deciban.model.container import Contents, amend_state, damaged, read_state, write_state
from deciban.model.history import History
from deciban.model.lineage import Origin
from deciban.model.migration import from_format_1
from deciban.model.model import Model
from deciban.model.options import Options, restore_family
from deciban.model.recipe import Recipe
from deciban.model.schema import Schema
from deciban.model.solo import SoloWeights
from deciban.model.weights import Weights
from deciban.runtime.errors import DecibanError
from deciban.runtime.files import PathLike
from deciban.runtime.spool import Spool
from deciban.tallies.base import State, Tally, expect, stored
from deciban.tallies.stored_tokens import StoredTokenTally
from deciban.tallies.tokens import TokenTally
from deciban.terms.base import Term
from deciban.terms.registry import term_class
from deciban.terms.textbook.custom import Family

_LABEL_READERS = {"date": dt.date.fromisoformat, "datetime": dt.datetime.fromisoformat, "Decimal": Decimal}


def save_model(model: Model, path: PathLike, mode: int = 0o666, source: Contents | None = None) -> None:
    """If the model came from `source` and the file still has that base, a small change is only appended.

    That needs the file's lock. Forgetting is never appended, since the rows' words would stay in the file.
    """
    if (
        source
        and model.class_counts.sum() >= source.state["class_counts"].sum()
        and all(each.can_be_amended for each in model.tallies.values() if isinstance(each, StoredTokenTally))
        and amend_state(_state(model, StoredTokenTally.amending_state), path, source)
    ):
        return
    with ExitStack() as stack:

        def new_spool(dtype: type) -> Spool:
            from tempfile import TemporaryFile

            # Beside the model, since the usual folder for these may be in memory.
            return Spool(stack.enter_context(TemporaryFile(dir=Path(path).resolve().parent)), dtype)

        # A filter's file is mapped, and amended in place.
        is_mapped = model.recipe.name == "mail" or any(
            isinstance(each, StoredTokenTally) for each in model.tallies.values()
        )
        write_state(_state(model, lambda tally: tally.spooled_state(new_spool)), path, mode, not is_mapped)


def _state(model: Model, stored_state: Callable[[StoredTokenTally], State]) -> State:
    weights = model.weights
    tallies = {
        key: stored_state(tally) if isinstance(tally, StoredTokenTally) else tally.state()
        for key, tally in model.tallies.items()
    }
    return {
        "options": model.options.state(),
        "schema": model.schema.state(),
        "target": model.target,
        "weight": model.weight,
        "labels": [_label_state(label) for label in model.classes.values],
        "label_dtype": model.classes.dtype,
        "class_counts": model.class_counts,
        "terms": [
            {
                "family": term.family,
                "spec": term.spec(),
                "tally": tallies.get(key),
            }
            for key, term in model.terms.items()
        ],
        "weights": vars(weights) | {"by_term": list(weights.by_term.items())},
        "declared": [_label_state(label) for label in model.declared.values],
        "solo": model.solo.state(),
        "history": model.history.state(),
        "lineage": model.origin_names(),
        "extra": dict(model.extra),
    }


def load_model(path: PathLike, recipes: Mapping[str, Recipe], families: Sequence[type[Family]] = ()) -> Model:
    return model_in(read_state(path), path, recipes, families)


def model_in(
    contents: Contents,
    path: PathLike,
    recipes: Mapping[str, Recipe],
    families: Sequence[type[Family]] = (),
    lazy: bool = False,
) -> Model:
    """`lazy` leaves the counts of tokens as they are stored, and touches only those that are needed."""
    try:
        state = from_format_1(contents.state) if contents.version == 1 else contents.state
        return _restored(state, recipes, families, lazy)
    except DecibanError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, AssertionError) as error:
        raise damaged(path) from error


def _restored(
    state: State, recipes: Mapping[str, Recipe], families: Sequence[type[Family]], lazy: bool
) -> Model:
    dtype = state["label_dtype"]
    classes = Classes(tuple(map(_restore_label, state["labels"])), dtype)
    expect((dtype is None or np.dtype(dtype).kind in "iuf") and len(set(classes.names)) == len(classes))
    counts = stored(state, "class_counts", np.float64, len(classes))
    terms, tallies = {}, {}
    for saved in state["terms"]:
        term = _restored_term(saved, families)
        terms[term.key] = term
        if saved["tally"] is not None:
            tallies[term.key] = _restored_tally(term, saved["tally"], len(classes), lazy)
            term.check(tallies[term.key])
    expect(np.isfinite(counts).all() and ((counts > 0).all() or not (tallies or counts.any())))
    options, schema = (
        Options.from_state(state["options"], recipes, families),
        Schema.from_state(state["schema"]),
    )
    weights = _restored_weights(state["weights"], terms, len(classes))
    expect(all(name is None or isinstance(name, str) for name in (state["target"], state["weight"])))
    return replace(
        Model(options, schema, terms, weights, classes, counts, tallies, state["target"], state["weight"]),
        declared=Classes(tuple(map(_restore_label, state["declared"]))),
        extra=dict(state["extra"]),
        solo=SoloWeights.from_state(state["solo"]),
        history=History.from_state(state["history"], len(classes)),
        lineage=tuple(Origin(str(name)) for name in state["lineage"]),
    )


def _restored_term(saved: State, families: Sequence[type[Family]]) -> Term:
    spec = dict(saved["spec"])
    if "distribution" in spec:
        spec["distribution"] = restore_family(spec["distribution"], families)
    term = term_class(saved["family"])(**spec)
    expect(term.columns and all(isinstance(name, str) for name in term.columns))
    return term


def _restored_tally(term: Term, saved: State, n_classes: int, lazy: bool) -> Tally:
    if term.tally_type is not TokenTally or not (lazy or "amended" in saved):
        return term.tally_type.from_state(saved, n_classes)
    tally = StoredTokenTally.from_state(saved, n_classes)
    return tally if lazy else tally.in_memory()


def _restored_weights(saved: State, terms: dict[Any, Term], n_classes: int) -> Weights:
    weights = replace(Weights(**saved), by_term={tuple(key): values for key, values in saved["by_term"]})
    for key, values in weights.by_term.items():
        expect(np.isfinite(stored({"": values}, "", np.float64, terms[key].n_weights)).all())
    expect(
        len(stored(saved, "offsets", np.float64, None)) in (0, n_classes)
        and np.isfinite(weights.offsets).all()
    )
    side = len(stored(saved, "precision", np.float64, None, len(weights.precision)))
    expect(side - len(weights.fitted()) in (0, n_classes - 1) or not side)
    expect(0 < weights.unit < np.inf and weights.count_at_fit >= 0 and (weights.log_loss or 0) >= 0)
    expect(all(np.isfinite(offset) for offset in weights.spare_offsets.values()))
    return weights


def _label_state(label: Any) -> Any:
    if isinstance(label, str | int | float):
        return label
    kind = "datetime" if isinstance(label, dt.datetime) else type(label).__name__
    if kind not in _LABEL_READERS:
        raise DecibanError(f"label {label!r} can't be saved; relabel it as a string or a number")
    return {kind: str(label)}


def _restore_label(state: Any) -> Any:
    if isinstance(state, str | int | float):
        return state
    ((kind, spelling),) = state.items()
    return _LABEL_READERS[kind](spelling)  # type: ignore[operator]
