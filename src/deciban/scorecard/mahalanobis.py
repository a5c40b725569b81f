"""Mahalanobis distances, each row over the columns that it has.

Summing a column out of a normal distribution only strikes out its row and column of the covariance. So rows
are sorted by their pattern of blanks, and each pattern has its own Cholesky factor.
"""

import math
from typing import NamedTuple

import numpy as np

from deciban.runtime.arrays import Floats, Ints
from deciban.runtime.kernels import helper, kernel, loop_for
from deciban.runtime.lanes import LANES, load, load_whole, store_whole
from deciban.runtime.primitives import add_scaled

_TILE_ROWS = 128


class Distances(NamedTuple):
    """With S a class's covariance, d a row's difference from the class's mean, and r the row's residual."""

    squared: Floats  # (classes, rows): d' inverse(S) d
    log_determinants: Floats  # (covariances, rows)
    across: Floats  # (classes, rows): r' inverse(S) d
    leverages: Floats  # (covariances, rows): r' inverse(S) r


def distances(
    values: Floats, means: Floats, covariances: Floats, residuals: Floats | None = None
) -> Distances:
    """`values` and `residuals` are (columns, rows), with NaN for a blank value.

    `means` is (classes, columns). There is one of `covariances` for each class, or one for all.
    """
    (width, n_rows), blank = values.shape, np.isnan(values)
    n_blanks = np.count_nonzero(blank)
    order = np.lexsort(np.packbits(blank, axis=0)) if n_blanks else np.arange(n_rows)
    residuals = np.empty((width, 0)) if residuals is None else residuals
    sizes = [(len(each), n) for n in (n_rows, residuals.shape[1]) for each in (means, covariances)]
    found = Distances(*map(np.zeros, sizes))
    gaps = np.empty((width, len(means) + 2 * LANES))  # With room for whole lanes.
    scratch = np.empty((width, width)), gaps, np.empty((2, width + 1, _TILE_ROWS))
    steps = (n_rows / _TILE_ROWS + 1 + min(n_blanks, n_rows)) * 5 * covariances.size + found.squared.size
    _fill.sized(steps + values.size * len(covariances))(
        values, residuals, order, means, covariances, np.empty(width, np.int64), *scratch, *found
    )
    return found


@kernel
def _fill(
    values: Floats,
    residuals: Floats,
    order: Ints,
    means: Floats,
    covariances: Floats,
    columns: Ints,
    factor: Floats,
    gaps: Floats,
    tiles: Floats,
    squared: Floats,
    log_determinants: Floats,
    across: Floats,
    leverages: Floats,
) -> None:
    start, n_sharing = 0, len(means) // len(covariances)
    while start < len(order):
        n_known, end = _next_pattern(values, order, start, columns)
        known = columns[:n_known]
        for matrix in range(len(covariances)):
            log_determinant = _cholesky(covariances[matrix], known, factor)
            # Rows and means are measured from the first mean that has this covariance.
            centre = means[matrix]
            for place in range(n_known):
                for other in range(n_sharing):
                    gaps[place, other] = means[matrix + other, known[place]] - centre[known[place]]
            _whiten(factor, n_known, gaps, n_sharing if n_sharing > 1 else 0)
            for first in range(start, end, _TILE_ROWS):
                rows = order[first : min(first + _TILE_ROWS, end)]
                for place in range(n_known):
                    _gather(values[known[place]], rows, centre[known[place]], tiles[0, place])
                _whiten(factor, n_known, tiles[0], len(rows))
                for other in range(n_sharing):
                    _dot(tiles[0], tiles[0], gaps[:n_known, other], 1.0, rows, squared[matrix + other])
                for row in rows:
                    log_determinants[matrix, row] = log_determinant
                if residuals.shape[1]:
                    for place in range(n_known):
                        _gather(residuals[known[place]], rows, 0.0, tiles[1, place])
                    _whiten(factor, n_known, tiles[1], len(rows))
                    _dot(tiles[1], tiles[1], gaps[:n_known, 0], 1.0, rows, leverages[matrix])
                    for other in range(n_sharing):
                        _dot(tiles[0], tiles[1], gaps[:n_known, other], 0.0, rows, across[matrix + other])
        start = end


@helper
def _next_pattern(values: Floats, order: Ints, start: int, columns: Ints) -> tuple[int, int]:
    """List the `columns` that the row at `start` has. Returns how many, and where rows like it end."""
    n_known, end = 0, len(order)
    for column in range(len(values)):
        own = values[column]
        columns[n_known], is_blank = column, math.isnan(own[order[start]])
        n_known += not is_blank
        for place in range(start + 1, end):
            if math.isnan(own[np.uint64(order[place])]) != is_blank:
                end = place
                break
    return n_known, end


@helper
def _cholesky(covariance: Floats, known: Ints, factor: Floats) -> float:
    """Fill `factor` with the transposed factor of the `known` part, and return its log determinant."""
    log_determinant = 0.0
    for place in range(len(known)):
        line = factor[place, place : len(known)]
        _gather(covariance[known[place]], known[place:], 0.0, line)
        least = 1e-14 * line[0]  # Rounding must not take a variance to 0.
        for earlier in range(place):
            add_scaled(line, -factor[earlier, place], factor[earlier, place : len(known)])
        line[0] = max(line[0], least)
        log_determinant += math.log(line[0])
        _scale(line, 1 / math.sqrt(line[0]))
    return log_determinant


@helper
def _whiten(factor: Floats, n_known: int, tile: Floats, height: int) -> None:
    """Solve by forward substitution, for the first `height` columns of `tile` together."""
    for place in range(n_known if height else 0):
        _substitute(factor, place, tile, height)


def _substitute(factor: Floats, place: int, tile: Floats, height: int) -> None:
    for earlier in range(place):
        add_scaled(tile[place, :height], -factor[earlier, place], tile[earlier, :height])
    _scale(tile[place, :height], 1 / factor[place, place])


@loop_for(_substitute)
def _substitute_in_lanes(factor: Floats, place: int, tile: Floats, height: int) -> None:
    """Two sets of lanes at a time, so that neither sum waits for its last addition."""
    line, scale = tile[place], 1 / factor[place, place]
    for left in range(0, height, 2 * LANES):
        first, second = load(line[:height], left), load(line[:height], left + LANES)
        for earlier in range(place):
            first = first - factor[earlier, place] * load_whole(tile[earlier], left)
            second = second - factor[earlier, place] * load_whole(tile[earlier], left + LANES)
        store_whole(line, left, first * scale)
        store_whole(line, left + LANES, second * scale)


@helper
def _dot(first: Floats, second: Floats, shifts: Floats, share: float, rows: Ints, into: Floats) -> None:
    """(`first` - `shifts`) . (`second` - `share` of them), summed in the spare last line of `first`."""
    total = first[-1, : len(rows)]
    for row in range(len(rows)):
        total[row] = 0.0
    for place in range(len(shifts)):
        _add_product(total, first[place], shifts[place], second[place], share * shifts[place])
    for row in range(len(rows)):
        into[np.uint64(rows[row])] = total[row]


def _gather(source: Floats, places: Ints, shift: float, into: Floats) -> None:
    into[: len(places)] = source[places] - shift


@loop_for(_gather)
def _gather_each(source: Floats, places: Ints, shift: float, into: Floats) -> None:
    for i in range(len(places)):
        into[i] = source[np.uint64(places[i])] - shift


def _scale(values: Floats, scale: float) -> None:
    values *= scale


@loop_for(_scale)
def _scale_each(values: Floats, scale: float) -> None:
    for i in range(len(values)):
        values[i] *= scale


def _add_product(total: Floats, first: Floats, shift: float, second: Floats, other_shift: float) -> None:
    total += (first[: len(total)] - shift) * (second[: len(total)] - other_shift)


@loop_for(_add_product)
def _add_each_product(total: Floats, first: Floats, shift: float, second: Floats, other_shift: float) -> None:
    for i in range(len(total)):
        total[i] += (first[i] - shift) * (second[i] - other_shift)
