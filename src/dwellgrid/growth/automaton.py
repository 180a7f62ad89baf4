"""The automata, which pick cells from a table until a region's demand is met.

They see only the table, never the grid, so their cost follows the cells that can change.
"""

import heapq

import numba
import numpy as np
from numpy.typing import NDArray

NEIGHBOURS = 8
"""The cells that touch a cell, at a side or a corner."""

LEAST_URBAN_SHARE = 1e-3
"""What the roulette adds to every urban share, so that a cell with no urban neighbour has a chance.

At zero, growth could stall for ever.
"""

# The search for the pressure ends when the volume is this near the need, as a share of the need.
_TOLERANCE = 1e-9
# This is only a safeguard: that many halvings would exhaust the digits of any float.
_MOST_ITERATIONS = 100


def choose_cells(
    rank: NDArray[np.floating], cost: NDArray[np.floating], need: float
) -> NDArray[np.intp]:
    """Choose the best-ranked cells to turn urban, as many as come nearest to the need.

    Parameters
    ----------
    rank : numpy.ndarray
        Higher for a cell that is to be taken sooner. The earlier row wins a tie.
    cost : numpy.ndarray
        How much of the need each cell meets.
    need : float
        What the chosen cells' costs should add up to.

    Returns
    -------
    numpy.ndarray
        The chosen rows, the best first.

    Examples
    --------
    >>> choose_cells(np.array([0.0, 2.0, 1.0]), np.ones(3), need=2.2).tolist()
    [1, 2]
    """
    order = np.argsort(-rank, kind="stable")
    ordered_cost = cost[order]
    # A cell is taken if more than half of it is needed.
    spent_at_middle = np.cumsum(ordered_cost, dtype=np.float64) - ordered_cost / 2
    return order[spent_at_middle < need]


def build(
    rank: NDArray[np.floating],
    usual_m3: NDArray[np.floating],
    room_m3: NDArray[np.floating],
    need_m3: float,
) -> NDArray[np.float64]:
    """Share a volume among cells, so that it overlaps the real growth as much as can be expected.

    Each cell gets ``clip(usual_m3 * (rank + pressure), 0, room_m3)``. If a cell grows with chance
    ``exp(rank)``, by an amount that is exponential with mean `usual_m3`, then that is a quantile of
    its growth. Giving all cells the same quantile makes the expected overlap as large as it can be.
    The pressure is the one number at which the cells together meet the need.

    Parameters
    ----------
    rank : numpy.ndarray
        The logarithm of each cell's chance of growing.
    usual_m3 : numpy.ndarray
        Each cell's mean gain if it grows, which must be above zero.
    room_m3 : numpy.ndarray
        The most that each cell can gain.
    need_m3 : float
        The volume to share.

    Returns
    -------
    numpy.ndarray
        The volume to add to each cell. It sums to `need_m3`, unless there is too little room.

    Examples
    --------
    >>> rank = np.array([0.0, -1.0, -9.0])
    >>> build(rank, usual_m3=np.ones(3), room_m3=np.full(3, 10.0), need_m3=3).round(9).tolist()
    [2.0, 1.0, 0.0]
    """
    rank = np.asarray(rank, np.float64)
    usual_m3 = np.asarray(usual_m3, np.float64)
    room_m3 = np.asarray(room_m3, np.float64)
    if need_m3 >= room_m3.sum():
        return room_m3

    added_m3 = np.zeros(len(rank))
    rows: NDArray[np.intp] = np.arange(len(rank))
    # The pressure is found by Newton's method, kept within bounds that close in. At the lower bound
    # no cell gets anything, and at the upper one every cell is full.
    low = -rank.max()
    high = (room_m3 / usual_m3 - rank).max()
    pressure = min(-rank.mean(), high)
    for _ in range(_MOST_ITERATIONS):
        trial_m3 = np.minimum(np.maximum(usual_m3 * (rank + pressure), 0), room_m3)
        excess_m3 = trial_m3.sum() - need_m3
        if abs(excess_m3) <= _TOLERANCE * need_m3:
            break
        if excess_m3 < 0:
            low = pressure
        else:
            high = pressure
            # Rows that get nothing now get nothing at any lower pressure, so they are dropped.
            growing = np.flatnonzero(trial_m3)
            rows = rows[growing]
            rank = rank[growing]
            usual_m3 = usual_m3[growing]
            room_m3 = room_m3[growing]
            trial_m3 = trial_m3[growing]
        partly_full = (trial_m3 > 0) & (trial_m3 < room_m3)
        slope = (usual_m3 * partly_full).sum()
        guess = pressure - excess_m3 / slope if slope else high
        pressure = guess if low < guess < high else (low + high) / 2
    added_m3[rows] = trial_m3
    return added_m3


@numba.njit(cache=True, nogil=True)
def roulette(
    rows: NDArray[np.int64],
    cells: NDArray[np.int64],
    width: int,
    suitability: NDArray[np.float32],
    cost: NDArray[np.float32],
    neighbours: NDArray[np.int8],
    need: float,
    random: np.random.Generator,
) -> NDArray[np.int64]:
    """Spin a roulette wheel again and again, and turn each winner urban, until the need is met.

    A cell's chance is ``suitability * (neighbours / 8 + LEAST_URBAN_SHARE)``.

    Each cell has an exponential clock that runs at its chance, and the first to ring wins, which is
    the same draw as the wheel's. A new urban neighbour adds a second clock, so the wheel is never
    rebuilt.

    Parameters
    ----------
    rows : numpy.ndarray
        The rows of the table that may turn urban.
    cells : numpy.ndarray
        The cell id of every row of the table, in rising order.
    width : int
        The number of columns in the grid on which the ids are counted.
    suitability : numpy.ndarray
        For every row, how well it suits urban land. It must be above zero.
    cost : numpy.ndarray
        For every row, how much of the need it meets.
    neighbours : numpy.ndarray
        For every row, how many of its eight neighbours are urban. It is updated in place.
    need : float
        What the winners' costs should add up to, to within half a cell.
    random : numpy.random.Generator
        The source of the draws.

    Returns
    -------
    numpy.ndarray
        The winning rows, in the order in which they won.

    Examples
    --------
    The first of three cells in a line is beside a town, which grows along the line.

    >>> line = np.arange(3)
    >>> ones = np.ones(3, np.float32)
    >>> neighbours = np.array([3, 0, 0], np.int8)
    >>> roulette(line, line, 3, ones, ones, neighbours, 2.0, np.random.default_rng(0)).tolist()
    [0, 1]
    """
    waiting = np.zeros(len(cells), np.bool_)
    waiting[rows] = True
    clocks = []
    for row in rows:
        chance = suitability[row] * (neighbours[row] / NEIGHBOURS + LEAST_URBAN_SHARE)
        clocks.append((random.exponential() / chance, row))
    heapq.heapify(clocks)

    winners = np.empty_like(rows)
    count = 0
    while clocks:
        now, row = heapq.heappop(clocks)
        if not waiting[row]:
            # Another of this cell's clocks has rung already.
            continue
        if need <= cost[row] / 2:
            break
        waiting[row] = False
        winners[count] = row
        count += 1
        need -= cost[row]

        column = cells[row] % width
        for down in range(-1, 2):
            # The ids run on from one line of the grid to the next, but neighbours stop at its edge.
            for across in range(max(-1, -column), min(2, width - column)):
                cell = cells[row] + down * width + across
                other = np.searchsorted(cells, cell)
                if other == row or other >= len(cells) or cells[other] != cell:
                    continue
                neighbours[other] += 1
                if waiting[other]:
                    added_chance = suitability[other] / NEIGHBOURS
                    rings_at = now + random.exponential() / added_chance
                    heapq.heappush(clocks, (rings_at, other))
    return winners[:count]
