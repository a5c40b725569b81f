"""As much of the scorecard as a page can hold. The columns that it can't hold count as absent there."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from deciban.explain.evidence import log_priors
from deciban.export.pieces import Formula, Grid, Opaque, Piece, relative
from deciban.export.report.blob import Blob
from deciban.runtime.arrays import Flags, Floats
from deciban.scorecard.axes import Axis
from deciban.scorecard.scorer import Scorecard

MOST_NUMBERS = 3_000_000

_RULED_OUT = -1e300  # JSON has no infinity.


def columns_that_fit(parts: Sequence[Piece], wanted: Sequence[Sequence[str]]) -> set[str]:
    """Each of `wanted` in turn, if there is room. It lists columns that go together, as a date's parts do."""
    grids = [piece for piece in parts if isinstance(piece, Grid)]
    opaque = {name for piece in parts if isinstance(piece, Opaque) for name in piece.columns}
    grids_of: dict[str, set[int]] = {}
    for place, grid in enumerate(grids):
        for name in grid.columns:
            grids_of.setdefault(name, set()).add(place)
    kept: set[str] = set()
    sizes, room = [0] * len(grids), MOST_NUMBERS
    for names in (names for names in wanted if opaque.isdisjoint(names)):
        kept.update(names)
        grown = {place: _size(grids[place], kept) for name in names for place in grids_of.get(name, ())}
        if (more := sum(size - sizes[place] for place, size in grown.items())) > room:
            kept.difference_update(names)
            continue
        room -= more
        for place, size in grown.items():
            sizes[place] = size
    return kept


def _size(grid: Grid, kept: set[str]) -> int:
    axes, n_classes = [axis for axis in grid.axes if axis.column in kept], int(grid.nats.shape[1])
    levels = sum(len(axis.levels or ()) for axis in axes)
    if grid.cells is None:
        return prod(axis.size + 1 for axis in axes) * (n_classes - (n_classes == 2)) + levels
    return int(_reachable(grid, kept).sum()) * (n_classes + len(axes)) + levels


def _reachable(grid: Grid, kept: set[str]) -> Flags:
    """The listed cells that leave out every column that isn't kept."""
    assert grid.cells is not None
    reachable = np.ones(grid.cells.shape[1], bool)
    for axis, bins in zip(grid.axes, grid.cells, strict=True):
        if axis.column not in kept:
            reachable &= bins == axis.size
    return reachable


def _restricted(grid: Grid, kept: set[str]) -> Grid:
    held = [axis.column in kept for axis in grid.axes]
    axes = tuple(axis for axis in grid.axes if axis.column in kept)

    def sliced(nats: Floats, shape: Sequence[int]) -> Floats:
        part = nats.reshape(*shape, -1)[tuple(slice(None) if keep else -1 for keep in held)]
        return np.asarray(part.reshape(-1, nats.shape[1]))

    if grid.cells is None:
        return grid._replace(axes=axes, nats=sliced(grid.nats, [axis.size + 1 for axis in grid.axes]))
    reachable, (listed, rest) = _reachable(grid, kept), np.split(grid.nats, [grid.cells.shape[1]])
    nats = np.vstack((listed[reachable], sliced(rest, [2] * len(held)) if grid.by_pattern else rest))
    return grid._replace(axes=axes, nats=nats, cells=grid.cells[held][:, reachable])


def page_scorecard(
    parts: Sequence[Piece], kept: set[str], scorecard: Scorecard, blob: Blob
) -> dict[str, Any]:
    """As assets/scorecard.js reads it."""
    level_lists: dict[tuple[str, ...], int] = {}

    def described(axis: Axis) -> dict[str, Any]:
        common = {"column": axis.column, "filled": axis.n_filled, "size": axis.size}
        if axis.cuts is not None:
            return common | {"cuts": axis.cuts.tolist()}
        levels = level_lists.setdefault(tuple(axis.levels or ()), len(level_lists))
        return common | {
            "levels": levels,
            "bins": None if axis.level_bins is None else blob.add(axis.level_bins),
        }

    grids = [_restricted(p, kept) for p in parts if isinstance(p, Grid) and not kept.isdisjoint(p.columns)]
    return {
        "priors": np.maximum(log_priors(scorecard, None), _RULED_OUT).tolist(),
        "offsets": scorecard.offsets.tolist(),
        "grids": [
            {
                "term": grid.term,
                "axes": list(map(described, grid.axes)),
                "cells": None if grid.cells is None else blob.add(grid.cells.T),
                "byPattern": grid.by_pattern,
                "width": (nats := _small(grid.nats)).shape[1],
                "nats": blob.add(nats),
            }
            for grid in grids
        ],
        "formulas": [
            {
                "column": p.column,
                "form": p.form.name,
                "parameters": np.maximum(p.parameters, _RULED_OUT).tolist(),
            }
            for p in parts
            if isinstance(p, Formula) and p.column in kept
        ],
        "levelLists": list(level_lists),
    }


def _small(nats: Floats) -> Floats:
    """Of two classes, the second's lead. Else each less the best, to keep float32 close where it counts."""
    if nats.shape[1] == 2 and np.isfinite(nats).all():
        return relative(nats)[:, 1:]
    best = nats.max(axis=1, keepdims=True)
    return np.asarray(nats - np.where(np.isfinite(best), best, 0.0))
