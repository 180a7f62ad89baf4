"""Distance in metres to the nearest non-zero cell of a layer, or to any other targets."""

from typing import TYPE_CHECKING

import numpy as np

from dwellgrid.errors import InputError
from dwellgrid.grid import EARTH_RADIUS_M, ECCENTRICITY_2, EQUATOR_RADIUS_M, Grid, Tile
from dwellgrid.kernels.distance import Targets, nearest
from dwellgrid.layers.field import Field
from dwellgrid.recipe.layers import LayerDistanceSpec
from dwellgrid.store import Store, key_of
from dwellgrid.tiles import MARGIN, Engine, tiles_over
from dwellgrid.when import When

if TYPE_CHECKING:
    from dwellgrid.layers.stack import Stack


def layer_distance(spec: LayerDistanceSpec, stack: "Stack", when: When) -> Field:
    try:
        return distance_to(stack.field(spec.distance, when), stack.engine, stack.cache).stored(
            stack.store
        )
    except LookupError:
        raise InputError(
            f"There is no `distance` to the layer {spec.distance!r}: it is zero or unknown everywhere in {when}. "
            "Check its definition."
        ) from None


def distance_to(parent: Field, engine: Engine, store: Store) -> Field:
    """From each cell's centre to the nearest non-zero cell's, on the grid or just around it.

    No halo is wide enough, so the rims of the non-zero patches are gathered first. With none, it raises LookupError.
    """
    grid, key = parent.grid, key_of(parent.key, "distance")

    def rims(tile: Tile) -> np.ndarray:
        on = np.pad(np.abs(parent.read(tile)) > 0, 1)
        rows, cols = np.nonzero(
            on[1:-1, 1:-1] & ~(on[:-2, 1:-1] & on[2:, 1:-1] & on[1:-1, :-2] & on[1:-1, 2:])
        )
        order = np.lexsort((cols // 64, rows // 64))
        return np.column_stack([rows[order] + tile.row, cols[order] + tile.col]).astype(np.int32)

    def prepare() -> dict[str, np.ndarray]:
        tiles = tiles_over(grid, engine.tile_size, grid.whole.padded(MARGIN))
        return {"cells": np.concatenate(list(engine.map(rims, tiles, "Finding edges")))}

    cells = store.arrays(key, prepare)["cells"]
    if not len(cells):
        raise LookupError
    points = positions_m(grid, *grid.to_xy(*(cells + 0.5).T)).T
    targets = Targets.of(points, points)

    def compute(tile: Tile) -> np.ndarray:
        return np.where(np.abs(parent.read(tile)) > 0, 0, distances_m(targets, grid, tile))

    return Field(key, grid, "level", compute)


def distances_m(targets: Targets, grid: Grid, tile: Tile) -> np.ndarray:
    """From each cell's centre to the nearest of targets that are given as `positions_m`."""
    x, y = grid.centres(tile)
    straight = nearest(targets, positions_m(grid, x[None, :], y[:, None]))
    return (
        2 * EARTH_RADIUS_M * np.arcsin(np.minimum(straight / (2 * EARTH_RADIUS_M), 1))
        if grid.curved
        else straight
    )


def positions_m(grid: Grid, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Stack three coordinates in metres: on the plane, or for a curved grid on the WGS 84 ellipsoid."""
    if not grid.curved:
        return np.stack(np.broadcast_arrays(x * grid.unit_m, y * grid.unit_m, 0.0))
    lon, lat = (
        np.radians(grid.lon_lat(x, np.zeros_like(x))[0]),
        np.radians(grid.lon_lat(np.zeros_like(y), y)[1]),
    )
    normal = EQUATOR_RADIUS_M / np.sqrt(1 - ECCENTRICITY_2 * np.sin(lat) ** 2)
    across, up = normal * np.cos(lat), normal * (1 - ECCENTRICITY_2) * np.sin(lat)
    return np.stack(np.broadcast_arrays(across * np.cos(lon), across * np.sin(lon), up))
