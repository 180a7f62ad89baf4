"""The automata, which pick cells from a table until a region's demand is met.

They see only the table, never the grid, so their cost follows the cells that can change.
"""

import heapq

import numpy as np
from numpy.typing import NDArray

from dwellgrid.compiling import allocating_kernel

NEIGHBOURS = 8
"""The cells that touch a cell, at a side or a corner."""

LEAST_URBAN_SHARE = 1e-3
"""What the roulette adds to every urban share, so that a cell with no urban neighbour has a chance.

At zero, growth could stall for ever.
"""

TOLERANCE = 1e-9
"""A need is met when the volume is this near it, as a share of the need."""

# A period has at most this many projects for each cell, so that their number does not follow the
# demand without end. Beyond that they are made larger.
_MOST_PROJECTS_A_CELL = 2
# Projects are drawn in batches this much larger than should be needed, so that one mostly does.
_SPARE_PROJECTS = 1.1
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
        if abs(excess_m3) <= TOLERANCE * need_m3:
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


def share_out(
    pattern: NDArray[np.floating], room_m3: NDArray[np.floating], need_m3: float
) -> NDArray[np.float64]:
    """Share a volume among cells in proportion to a pattern, as far as each has room.

    Parameters
    ----------
    pattern : numpy.ndarray
        Each cell's claim. A cell with none gets nothing.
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
    >>> share_out(np.array([6.0, 3.0, 1.0]), room_m3=np.array([2.0, 9.0, 9.0]), need_m3=10).tolist()
    [2.0, 6.0, 2.0]
    """
    claims = np.array(pattern, np.float64)
    full_m3 = np.zeros(len(claims))
    # Each round fills at least one more cell, and passes on what it had no room for.
    while claims.any():
        left_m3 = max(need_m3 - full_m3.sum(), 0)
        shares_m3 = claims * (left_m3 / claims.sum())
        overflows = shares_m3 > room_m3
        if not overflows.any():
            return full_m3 + shares_m3
        full_m3[overflows] = room_m3[overflows]
        claims[overflows] = 0
    return full_m3


def projects(
    chance: NDArray[np.floating],
    sizes_m3: NDArray[np.floating],
    mean_m3: float,
    span_m3: tuple[float, float],
    random: np.random.Generator,
) -> NDArray[np.float64]:
    """Draw a queue of building projects, and build one stretch of it.

    Each project has a size and a cell, both drawn by lot. A cell may get several. The projects at
    the ends of the stretch are built in part.

    Parameters
    ----------
    chance : numpy.ndarray
        Each cell's chance of getting any one project, but for a factor.
    sizes_m3 : numpy.ndarray
        The sizes to draw from, all above zero.
    mean_m3 : float
        Their mean, which is the same for all the regions that draw from them.
    span_m3 : tuple of float
        How much of the queue was built before, and how much is built by the end.
    random : numpy.random.Generator
        The source of the draws.

    Returns
    -------
    numpy.ndarray
        The volume to add to each cell. It sums to the length of the span.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> added_m3 = projects(np.ones(1000), np.array([40.0]), 40.0, (0, 100), random)
    >>> sorted(added_m3[added_m3 > 0].tolist())
    [20.0, 40.0, 40.0]
    """
    first_m3, last_m3 = span_m3
    usual_count = last_m3 / mean_m3
    enlargement = max(usual_count / (_MOST_PROJECTS_A_CELL * len(chance)), 1)
    batch = int(_SPARE_PROJECTS * usual_count / enlargement) + 1

    lots = np.empty((0, 2))
    ends_m3 = np.zeros(1)
    while ends_m3[-1] < last_m3:
        lots = np.concatenate([lots, random.random((batch, 2))])
        drawn_m3 = sizes_m3[(lots[:, 0] * len(sizes_m3)).astype(np.intp)]
        ends_m3 = enlargement * drawn_m3.cumsum(dtype=float)
    built_m3 = np.diff(ends_m3.clip(first_m3, last_m3), prepend=first_m3)

    # Lots that are in order are far quicker to look up.
    order = np.argsort(lots[:, 1])
    wheel = chance.cumsum(dtype=float)
    cells = np.searchsorted(wheel, lots[order, 1] * wheel[-1])
    return np.bincount(cells, built_m3[order], len(chance)).astype(np.float64)


@allocating_kernel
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
