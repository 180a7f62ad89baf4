"""Summarise and sample the cells of a table, along the runs that zones cover."""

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
    """Sum each column over each zone and find its extremes, leaving out unknown values.

    Parameters
    ----------
    table : numpy.ndarray
        The values, as (columns, cells). One that is NaN or infinite is unknown.
    runs : numpy.ndarray
        Rows of (zone, first cell, length).
    units : numpy.ndarray
        The factor on the sums of each run and column, as (runs, columns).
    zones : int
        How many zones there are.
    areas : numpy.ndarray
        The area of each cell.
    by_area : numpy.ndarray
        For each column, whether its cells also count times their own area.

    Returns
    -------
    sums : numpy.ndarray
        As (zones, 3, columns), the sums of the values, of their positive parts, and of one for
        each known value.
    extremes : numpy.ndarray
        As (2, columns), the least and the greatest value in any run.
    """
    columns = len(table)
    sums = np.zeros((zones, 3, columns))
    extremes = np.zeros((2, columns), np.float32)
    for column in range(columns):
        low = np.float32(np.inf)
        high = np.float32(-np.inf)
        for run in range(len(runs)):
            total = 0.0
            positive = 0.0
            known = 0.0
            first = runs[run, 1]
            for i, value in enumerate(table[column][first : first + runs[run, 2]]):
                if abs(value) < np.inf:
                    area = areas[first + i] if by_area[column] else 1.0
                    total += area * value
                    positive += area * max(value, 0.0)
                    known += area
                    low = min(low, value)
                    high = max(high, value)
            zone = runs[run, 0]
            unit = units[run, column]
            sums[zone, 0, column] += unit * total
            sums[zone, 1, column] += unit * positive
            sums[zone, 2, column] += unit * known
        extremes[0, column] = low
        extremes[1, column] = high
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
    """Take the cells whose lot is below their chance.

    A cell's *chance* is ``sum(rate * value)`` over its positive, known values. Its *lot* is a
    number from 0 to 1 that depends on nothing but its id and the salt, and so not on the tiling.

    Parameters
    ----------
    table : numpy.ndarray
        The values, as (columns, cells).
    runs : numpy.ndarray
        Rows of (zone, first cell, length).
    rates : numpy.ndarray
        The chance for each unit of value, as (runs, columns).
    first_ids : numpy.ndarray
        The id on the whole grid of each run's first cell.
    salt : numpy.uint64
        A number made from the seed, which is added to each id before it is hashed.
    areas : numpy.ndarray
        The area of each cell.
    by_area : numpy.ndarray
        For each column, whether its cells also count times their own area.

    Returns
    -------
    run, cell, lot : numpy.ndarray
        For each cell that is taken, its run, its index in the table, and its lot.
    """
    most = runs[:, 2].sum()
    taken_runs = np.empty(most, np.int64)
    taken_cells = np.empty(most, np.int64)
    lots = np.empty(most)
    taken = 0
    chance = np.empty(table.shape[1])
    for run in range(len(runs)):
        first = runs[run, 1]
        length = runs[run, 2]
        chance[:length] = 0
        for column in range(len(table)):
            values = table[column][first:]
            rate = rates[run, column]
            if rate > 0 and by_area[column]:
                for i in range(length):
                    value = values[i]
                    chance[i] += rate * areas[first + i] * value if 0 < value < np.inf else 0.0
            elif rate > 0:
                for i in range(length):
                    value = values[i]
                    chance[i] += rate * value if 0 < value < np.inf else 0.0
        for i in range(length):
            lot = _split_mix(np.uint64(first_ids[run] + i) + salt)
            if lot < chance[i]:
                taken_runs[taken] = run
                taken_cells[taken] = first + i
                lots[taken] = lot
                taken += 1
    return taken_runs[:taken], taken_cells[:taken], lots[:taken]


@njit(cache=True, nogil=True)
def _split_mix(bits: np.uint64) -> float:
    """Hash an integer to a number from 0 to 1. The factors and shifts are those of SplitMix64."""
    bits = bits * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    # A float64 holds the highest 53 of the 64 bits exactly.
    return np.int64(bits >> np.uint64(11)) / 2.0**53
