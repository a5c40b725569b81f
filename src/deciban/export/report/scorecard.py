"""As much of the scorecard as a page can hold. The columns that it can't hold count as absent there."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any, TypeAlias

import numpy as np

from deciban.export.portable import Portable, relative
from deciban.export.report.blob import Blob
from deciban.export.report.groups import CountedGroup
from deciban.runtime.arrays import Flags, Floats
from deciban.scorecard.axes import Axis
from deciban.scorecard.blanks import LOG_UNASKED_ODDS
from deciban.scorecard.gaussian_block import FARTHEST, GaussianBlock
from deciban.scorecard.partial import PartialCard
from deciban.scorecard.scorer import Scorecard
from deciban.scorecard.table import Table

MOST_NUMBERS = 3_000_000

_RULED_OUT = -1e300  # JSON has no infinity.

Groups: TypeAlias = Mapping[Table, CountedGroup]


def columns_that_fit(parts: Portable, groups: Groups, wanted: Sequence[Sequence[str]]) -> set[str]:
    """Each of `wanted` in turn, if there is room. It lists columns that go together, as a date's parts do."""
    tables: list[Table | GaussianBlock] = [*parts.tables, *parts.blocks]
    opaque = {name for columns in parts.refused for name in columns}
    tables_of: dict[str, set[int]] = {}
    for place, table in enumerate(tables):
        for name in table.columns:
            tables_of.setdefault(name, set()).add(place)
    kept: set[str] = set()
    sizes, room = [0] * len(tables), MOST_NUMBERS
    for names in (names for names in wanted if opaque.isdisjoint(names)):
        kept.update(names)
        grown = {
            place: _least_size(tables[place], groups, kept)
            for name in names
            for place in tables_of.get(name, ())
        }
        if (more := sum(size - sizes[place] for place, size in grown.items())) > room:
            kept.difference_update(names)
            continue
        room -= more
        for place, size in grown.items():
            sizes[place] = size
    return kept


def _least_size(part: Table | GaussianBlock, groups: Groups, kept: set[str]) -> int:
    if isinstance(part, Table) and part in groups:
        return min(_size(part, kept), groups[part].size + _n_levels(part, kept))
    return _size(part, kept)


def _n_levels(table: Table, kept: set[str]) -> int:
    return sum(len(axis.levels or ()) for axis in table.axes if axis.column in kept)


def _size(table: Table | GaussianBlock, kept: set[str]) -> int:
    if isinstance(table, GaussianBlock):
        width = len(kept.intersection(table.columns))
        return width * (width + 1) * sum(len(view.covariances) for view in table.views)
    axes, n_classes = [axis for axis in table.axes if axis.column in kept], int(table.nats.shape[1])
    levels = _n_levels(table, kept)
    if table.cells is None:
        return prod(axis.size + 1 for axis in axes) * (n_classes - (n_classes == 2)) + levels
    return int(_reachable(table, kept).sum()) * (n_classes + len(axes)) + levels


def _reachable(table: Table, kept: set[str]) -> Flags:
    """The listed cells that leave out every column that isn't kept."""
    assert table.cells is not None
    reachable = np.ones(table.cells.shape[1], bool)
    for axis, bins in zip(table.axes, table.cells, strict=True):
        if axis.column not in kept:
            reachable &= bins == axis.size
    return reachable


def _restricted(table: Table, kept: set[str]) -> Table:
    held = [axis.column in kept for axis in table.axes]
    axes = tuple(axis for axis in table.axes if axis.column in kept)

    def sliced(nats: Floats, shape: Sequence[int]) -> Floats:
        part = nats.reshape(*shape, -1)[tuple(slice(None) if keep else -1 for keep in held)]
        return np.asarray(part.reshape(-1, nats.shape[1]))

    if table.cells is None:
        return replace(table, axes=axes, nats=sliced(table.nats, [axis.size + 1 for axis in table.axes]))
    reachable, (listed, rest) = _reachable(table, kept), np.split(table.nats, [table.cells.shape[1]])
    nats = np.vstack((listed[reachable], sliced(rest, [2] * len(held)) if table.by_pattern else rest))
    return replace(table, axes=axes, nats=nats, cells=table.cells[held][:, reachable])


def page_scorecard(
    parts: Portable, groups: Groups, kept: set[str], scorecard: Scorecard, blob: Blob
) -> dict[str, Any]:
    """As assets/scorecard.js reads it."""
    level_lists: dict[tuple[str, ...], int] = {}

    def described(axis: Axis) -> dict[str, Any]:
        common = {
            "column": axis.column,
            "filled": axis.n_filled,
            "size": axis.size,
            "unlisted": axis.unlisted_bin,
        }
        if axis.cuts is not None:
            return common | {"cuts": axis.cuts.tolist()}
        levels = level_lists.setdefault(tuple(axis.levels or ()), len(level_lists))
        return common | {
            "levels": levels,
            "bins": None if axis.level_bins is None else blob.add(axis.level_bins),
        }

    def listed(whole: Table, index: int | None) -> dict[str, Any]:
        table = _restricted(whole, kept)
        common = {"term": table.name, "weight": index, "axes": list(map(described, table.axes))}
        if _least_size(whole, groups, kept) < _size(whole, kept):
            return common | {"group": groups[whole].described([name in kept for name in whole.columns], blob)}
        return common | {
            "cells": None if table.cells is None else blob.add(table.cells.T),
            "byPattern": table.by_pattern,
            "width": (nats := _small(table.nats)).shape[1],
            "nats": blob.add(nats),
        }

    return {
        "priors": np.maximum(scorecard.log_priors, _RULED_OUT).tolist(),
        "offsets": scorecard.offsets.tolist(),
        "tables": [listed(p, index) for p, index in parts.tables.items() if not kept.isdisjoint(p.columns)],
        "formulas": [
            {
                "column": p.name,
                "weight": index,
                "form": p.form.name,
                "parameters": np.maximum(p.parameters[0], _RULED_OUT).tolist(),
            }
            for p, index in parts.formulas.items()
            if p.name in kept
        ],
        "blocks": [_block(block, kept, blob) for block in parts.blocks if not kept.isdisjoint(block.columns)],
        "partial": scorecard.partial and _partial(scorecard.partial, blob),
        "levelLists": list(level_lists),
    }


def _block(block: GaussianBlock, kept: set[str], blob: Blob) -> dict[str, Any]:
    """As assets/blocks.js reads it. Close correlations need all of float64's digits."""
    places = np.flatnonzero([name in kept for name in block.columns])
    rows, columns = places[np.array(np.tril_indices(len(places)))]
    return {
        "term": block.name,
        "columns": [block.columns[place] for place in places],
        "means": block.means[:, places].tolist(),
        "transforms": [block.transforms[place].tolist() for place in places.tolist() if block.transforms],
        "farthest": FARTHEST,
        "limit": block.limit if block.limit < np.inf else None,
        "views": [
            {
                "share": share,
                "degrees": degrees if degrees < np.inf else None,
                "covariances": [blob.add_wide(matrix[rows, columns]) for matrix in covariances],
            }
            for share, covariances, degrees in block.views
        ],
    }


def _partial(card: PartialCard, blob: Blob) -> dict[str, Any]:
    """As assets/weights.js reads it."""
    weights = card.weights
    return {
        "columns": [table.columns[0] for table in card.tables],
        "readsBlanks": card.reads_blanks,
        "parents": card.blanks.parents.tolist(),
        "logChances": card.blanks.log_chances.tolist(),
        "logFactorials": card.blanks.log_factorials().tolist(),
        "logUnaskedOdds": LOG_UNASKED_ODDS,
        "required": weights.required.tolist(),
        "information": weights.information.tolist(),
        "leaders": weights.leaders.tolist(),
        "overlap": blob.add(weights.overlap),
        "pairs": weights.pairs.T.tolist(),
        "boost": weights.boost,
        "pairScale": weights.pair_scale,
        "power": weights.power,
    }


def _small(nats: Floats) -> Floats:
    """Of two classes, the second's lead. Else each less the best, to keep float32 close where it counts."""
    if nats.shape[1] == 2 and np.isfinite(nats).all():
        return relative(nats)[:, 1:]
    best = nats.max(axis=1, keepdims=True)
    return np.asarray(nats - np.where(np.isfinite(best), best, 0.0))
