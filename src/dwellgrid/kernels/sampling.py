"""Summarise and sample the cells of a table of (columns, cells), along runs of (zone, first cell, length)."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def summarise_runs(
    table: np.ndarray,
    runs: np.ndarray,
    units: np.ndarray,
    zones: int,
    areas: np.ndarray,
    by_area: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Give (zones, 3, columns) sums and (2, columns) extremes, leaving out unknown values.

    The sums are of the values, of their positive parts and of one for each known value, all times `units[run, column]`.
    In the columns that are `by_area`, they are also times each cell's own value in `areas`.
    """
    sums, extremes = np.zeros((zones, 3, len(table))), np.zeros((2, len(table)), np.float32)
    for k in range(len(table)):
        low, high = np.float32(np.inf), np.float32(-np.inf)
        for run in range(len(runs)):
            total = positive = known = 0.0
            first = runs[run, 1]
            for i, value in enumerate(table[k][first : first + runs[run, 2]]):
                if abs(value) < np.inf:
                    area = areas[first + i] if by_area[k] else 1.0
                    total += area * value
                    positive += area * max(value, 0.0)
                    known += area
                    low, high = min(low, value), max(high, value)
            zone, unit = runs[run, 0], units[run, k]
            sums[zone, 0, k] += unit * total
            sums[zone, 1, k] += unit * positive
            sums[zone, 2, k] += unit * known
        extremes[0, k], extremes[1, k] = low, high
    return sums, extremes


@njit(cache=True, nogil=True)
def draw_cells(
    table: np.ndarray,
    runs: np.ndarray,
    rates: np.ndarray,
    first_ids: np.ndarray,
    salt: np.uint64,
    areas: np.ndarray,
    by_area: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Take the cells whose lot is below `sum(rates[run] * positive values)`. Give each one's run, index and lot.

    A lot is a number from 0 to 1 that depends on nothing but the cell's id and the salt.
    `areas` and `by_area` are as in `summarise_runs`.
    """
    most = runs[:, 2].sum()
    taken_run, taken_cell, lots, taken = (
        np.empty(most, np.int64),
        np.empty(most, np.int64),
        np.empty(most),
        0,
    )
    chance = np.empty(table.shape[1])
    for run in range(len(runs)):
        first, length = runs[run, 1], runs[run, 2]
        chance[:length] = 0
        for k in range(len(table)):
            values, rate = table[k][first:], rates[run, k]
            if rate > 0 and by_area[k]:
                for i in range(length):
                    chance[i] += (
                        rate * areas[first + i] * values[i] if 0 < values[i] < np.inf else 0.0
                    )
            elif rate > 0:
                for i in range(length):
                    chance[i] += rate * values[i] if 0 < values[i] < np.inf else 0.0
        for i in range(length):
            lot = _split_mix(np.uint64(first_ids[run] + i) + salt)
            if lot < chance[i]:
                taken_run[taken], taken_cell[taken], lots[taken] = run, first + i, lot
                taken += 1
    return taken_run[:taken], taken_cell[:taken], lots[:taken]


@njit(cache=True, nogil=True)
def _split_mix(bits: np.uint64) -> float:
    """The SplitMix64 hash, as a number from 0 to 1."""
    bits = bits * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(11)) / 2.0**53
