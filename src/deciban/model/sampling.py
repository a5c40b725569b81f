"""Drawing rows from a textbook model."""

from typing import TYPE_CHECKING, Any

import numpy as np

from deciban.columns.dates import part_name
from deciban.model.model import Model
from deciban.model.schema import ColumnInfo
from deciban.runtime.errors import DecibanError

if TYPE_CHECKING:
    import polars as pl


def sample_rows(model: Model, n: int, label: Any, seed: Any) -> "pl.DataFrame":
    """The model's columns, then the label's."""
    import polars as pl

    if isinstance(n, bool) or not isinstance(n, int | np.integer) or n < 0:
        raise DecibanError(f"n must be a whole number of rows, not {n!r}")
    try:
        rng = np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise DecibanError(f"seed must be a whole number of at least 0, not {seed!r}") from None
    priors = model.scorecard.priors
    labels = rng.choice(len(priors), n, p=priors) if label is None else np.full(n, model.classes.place(label))
    drawn: dict[str, Any] = {}
    for term, tally, context in model.active_terms():
        drawn |= term.sample(tally, context, labels, rng)
    columns = []
    for name in model.schema.used:
        source = part_name(name, "trend") if name in model.schema.dates else name
        values = pl.Series(name, drawn.pop(source) if source in drawn else [None] * n)
        columns.append(_as_given(values, model.schema.columns[name]))
    if model.schema.sparse_width:
        columns = [pl.Series(name, values) for name, values in drawn.items()] or columns
    target = model.target or "label"
    while target in model.schema.names:
        target += "_"
    return pl.DataFrame(
        [*columns, pl.Series(target, list(model.classes.values), strict=False).gather(labels)]
    )


def _as_given(values: "pl.Series", info: ColumnInfo) -> "pl.Series":
    import polars as pl

    if info.kind == "date":
        return (values.cast(pl.Float64).round() * 1000).cast(pl.Int64, strict=False).cast(pl.Datetime("ms"))
    if values.dtype == pl.String and info.kind == "boolean":
        return values == "true"
    if values.dtype == pl.String and info.storage == "number" and info.kind == "category":
        casts = (values.cast(dtype, strict=False) for dtype in (pl.Int64, pl.Float64))
        return next((cast for cast in casts if not cast.null_count()), values)
    return values
