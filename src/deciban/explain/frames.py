"""Users' labels and text as Polars columns."""

from collections.abc import Sequence

import polars as pl

from deciban.model.classes import Classes


def strings(texts: Sequence[str | None]) -> pl.Series:
    try:
        return pl.Series(texts, dtype=pl.String)
    except (UnicodeError, TypeError):  # A lone surrogate, which Arrow can't hold.
        return pl.Series([text and text.encode(errors="replace").decode() for text in texts], dtype=pl.String)


def label_series(classes: Classes) -> pl.Series:
    """In the labels' own type, or as they are spelled where they have no one type that Polars knows."""
    if classes.array.dtype != object:
        return pl.Series(classes.array)
    types = set(map(type, classes.values))
    if len(types) == 1 and types.pop().__module__ == "datetime":
        return pl.Series(classes.values)
    return strings(
        [
            value if isinstance(value, str) else name
            for value, name in zip(classes.values, classes.names, strict=True)
        ]
    )
