"""Compile the kernels that a map needs last, by calling each on a few made-up cells.

numba compiles on one core. So in a first run, the command starts this module as a second process.
While the command compiles what reads its inputs, the rest arrive in numba's cache. The command
never waits for them, and compiles for itself any that are not there yet.

The arguments must have the types of a real run's, or numba would compile the kernel again.
"""

import gc
import io

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.growth.auto.shallow import SHALLOW_NODE, ShallowTrees
from dwellgrid.growth.sites.nearby import REACH, nearby
from dwellgrid.kernels.boost import OFFERED, boost_sums
from dwellgrid.kernels.distance import Targets, nearest, write_tree
from dwellgrid.kernels.focal import focal, slope_degrees
from dwellgrid.kernels.intersect import Entries, shared_areas
from dwellgrid.kernels.overlap import Rings
from dwellgrid.kernels.sampling import draw_cells, summarise_runs
from dwellgrid.kernels.shrinking import halved_means, sums_by_pixel
from dwellgrid.kernels.symmetric import TREE_DEPTH, SymmetricTrees
from dwellgrid.models.sample import Cells
from dwellgrid.models.surfaces import Surfaces
from dwellgrid.zones.coverage import Coverage

# Every array has this many rows and columns. With only one, numba may give it another layout.
_SIDE = 3


def rehearse() -> None:
    """Call the kernels, so that few are compiled both here and by the command.

    The slowest to compile comes first. Then come those that every map needs, from the last to the
    first, so that the two processes meet in the middle. Those that only some maps need come last.
    """
    values = np.ones((_SIDE, _SIDE), np.float32)
    ones = np.ones(_SIDE)
    _measure_distance()
    _allocate_and_draw(values, ones)
    _weigh(values, ones)
    _fit(values, ones)
    _sample(values, ones)
    _overlay()
    _derive_layers(values, ones)
    _grow(values)


def _measure_distance() -> None:
    file = io.BytesIO()
    write_tree([np.zeros((_SIDE, 1, 3))], 1, file)
    nearest([Targets.of(np.frombuffer(file.getvalue()))], np.zeros((3, _SIDE, _SIDE)))


def _derive_layers(values: np.ndarray, ones: np.ndarray) -> None:
    focal(values, _SIDE, "sum")
    slope_degrees(values, ones, ones)


def _grow(values: np.ndarray) -> None:
    cell = Tile(0, 0, 1, 1)
    nearby(np.ones(cell.padded(REACH).shape), cell, np.array([0]))
    leaf = np.zeros(1, SHALLOW_NODE)
    leaf["left"] = -1
    ShallowTrees(leaf, np.array([0, 1]), np.float32(0), is_chance=True).predict(values)


def _sample(values: np.ndarray, ones: np.ndarray) -> None:
    runs = np.zeros((_SIDE, 3), np.int64)
    units = values.astype(np.float64)
    by_area = np.zeros(_SIDE, bool)
    summarise_runs(values, runs, units, 1, ones, by_area)
    draw_cells(values, runs, units, np.arange(_SIDE), np.uint64(0), ones, by_area)


def _fit(values: np.ndarray, ones: np.ndarray) -> None:
    zones = np.arange(_SIDE)
    neighbours = np.tile(zones, (_SIDE, 1))
    questions = np.zeros((_SIDE, OFFERED), np.int64)
    boost_sums(values, zones, ones, ones, neighbours, questions, questions, ridge=1.0)


def _weigh(values: np.ndarray, ones: np.ndarray) -> None:
    lines_km = ones.cumsum()
    drift = Surfaces(lines_km, lines_km, np.zeros((_SIDE, _SIDE, 1)))
    drift.at(Cells(values, ones, lines_km, lines_km))
    columns = np.zeros((_SIDE, TREE_DEPTH), np.int64)
    leaves = np.zeros((_SIDE, 2**TREE_DEPTH), np.float32)
    SymmetricTrees(columns, columns.astype(np.float32), leaves)(values)


def _allocate_and_draw(values: np.ndarray, ones: np.ndarray) -> None:
    places = np.arange(_SIDE)
    sums_by_pixel(values, places, places)
    halved_means(values[:, :, None], ones, ones)
    coverage = Coverage(Tile(0, 0, _SIDE, _SIDE), places, np.zeros((_SIDE, 3), np.int64), ones)
    coverage.aggregate(coverage.spread())
    coverage.aggregate(values)


def _overlay() -> None:
    """Intersect a triangle with itself, in the one cell that it half covers."""
    rows = np.array([0.0, 1.0, 1.0, 0.0])
    cols = np.array([0.0, 0.0, 1.0, 0.0])
    triangle = Rings(rows, cols, np.array([True, True, True, False]), np.array([0, 4]))
    entries = Entries(np.array([0]), np.array([0]), np.array([0.5]))
    shared_areas(entries, triangle, entries, triangle, (0, 0, 1, 1))


if __name__ == "__main__":
    gc.disable()  # The process is short, and makes little garbage.
    rehearse()
