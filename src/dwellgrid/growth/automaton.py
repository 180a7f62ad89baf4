"""The automata, which pick cells from a table until a region's demand is met.

They see only the table, never the grid, so their cost follows the cells that can change.
"""

import heapq

import numba
import numpy as np
from numpy.typing import NDArray

LONELY = 1e-3
"""The urban share that a cell with no urban neighbour is given. At zero, growth could stall for ever."""


def choose_cells(
    rank: NDArray[np.floating], cost: NDArray[np.floating], need: float
) -> NDArray[np.intp]:
    """The rows to turn urban, best `rank` first, whose `cost` comes nearest to `need`.

    >>> choose_cells(np.array([0.0, 2.0, 1.0]), np.ones(3), need=2.2).tolist()
    [1, 2]
    """
    order = np.argsort(-rank, kind="stable")
    return order[np.cumsum(cost[order], dtype=np.float64) - cost[order] / 2 < need]


def build(
    rank: NDArray[np.floating],
    usual_m3: NDArray[np.floating],
    room_m3: NDArray[np.floating],
    need_m3: float,
) -> NDArray[np.float64]:
    """The volume to add to each row, which sums to `need_m3` unless there is no room.

    If a cell grows with chance ``exp(rank)``, by an amount that is exponential with mean `usual_m3`, then
    ``usual_m3 * (rank + pressure)`` is a quantile of its growth. Giving all cells the same quantile makes the expected
    overlap with the real growth as large as it can be; the pressure is set by the demand.

    >>> build(np.array([0.0, -1.0, -9.0]), np.ones(3), np.full(3, 10.0), need_m3=3).round(9).tolist()
    [2.0, 1.0, 0.0]
    """
    rank, usual_m3, room_m3 = (
        np.asarray(values, np.float64) for values in (rank, usual_m3, room_m3)
    )
    if need_m3 >= room_m3.sum():
        return room_m3
    low, high = -rank.max(), (room_m3 / usual_m3 - rank).max()
    rows: NDArray[np.intp] = np.arange(len(rank))
    added, pressure = np.zeros(len(rank)), min(-rank.mean(), high)
    for _ in range(100):  # Newton's method, kept within bounds that close in.
        trial = np.minimum(np.maximum(usual_m3 * (rank + pressure), 0), room_m3)
        excess = trial.sum() - need_m3
        if abs(excess) <= 1e-9 * need_m3:
            break
        if excess < 0:
            low = pressure
        else:  # Rows that get nothing now get nothing at any lower pressure.
            high, live = pressure, np.flatnonzero(trial)
            rank, usual_m3, room_m3, trial = (
                values[live] for values in (rank, usual_m3, room_m3, trial)
            )
            rows = rows[live]
        slope = (usual_m3 * ((trial > 0) & (trial < room_m3))).sum()
        guess = pressure - excess / slope if slope else high
        pressure = guess if low < guess < high else (low + high) / 2
    added[rows] = trial
    return added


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
    """Spin the wheel among `rows`, again and again, with chance = suitability x urban share of the 8 neighbours.

    `cells` are the table's sorted cell ids on a grid of this `width`; `neighbours` is updated in place.
    Each cell has an exponential clock that runs at its chance, and the first to ring wins, which is the same draw as
    the wheel's. A new urban neighbour adds a second clock, so the wheel is never rebuilt.
    """
    waiting = np.zeros(len(cells), np.bool_)
    waiting[rows] = True
    clocks = [
        (random.exponential() / (suitability[row] * (neighbours[row] / 8 + LONELY)), row)
        for row in rows
    ]
    heapq.heapify(clocks)
    chosen, count = np.empty_like(rows), 0
    while clocks:
        now, row = heapq.heappop(clocks)
        if not waiting[row]:
            continue
        if need <= cost[row] / 2:
            break
        waiting[row], chosen[count] = False, row
        need, count = need - cost[row], count + 1
        column = cells[row] % width
        for down in range(-1, 2):
            for across in range(max(-1, -column), min(2, width - column)):
                cell = cells[row] + down * width + across
                other = np.searchsorted(cells, cell)
                if other != row and other < len(cells) and cells[other] == cell:
                    neighbours[other] += 1
                    if waiting[other]:
                        heapq.heappush(
                            clocks, (now + random.exponential() / (suitability[other] / 8), other)
                        )
    return chosen[:count]
