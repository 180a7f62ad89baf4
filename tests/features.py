"""Synthetic features, and stacks of layers over them, for tests."""

import geopandas as gpd
import numpy as np
import shapely

from dwellgrid.grid import Grid
from dwellgrid.jobs.vocabulary import VOCABULARY
from dwellgrid.layers.stack import Stack
from dwellgrid.recipe.load import load_recipe
from dwellgrid.store import Store
from dwellgrid.tiles import Engine
from dwellgrid.when import When
from dwellgrid.zones.counts import read_counts
from dwellgrid.zones.placed import place
from tests.made import CRS, LEFT, TOP

NOW = When(2020)
PLANE = Grid(CRS, LEFT, TOP, 100.0, 100.0, 30, 40)
DEGREES = Grid("EPSG:4326", 10.0, 62.0, 0.05, 0.05, 30, 40)
FIJI = Grid("EPSG:4326", 179.0, -16.0, 0.05, 0.05, 30, 40)
FEET = Grid("EPSG:2263", 980_000.0, 210_000.0, 300.0, 300.0, 30, 40)


def saved(path, shapes, crs=CRS, **columns):
    frame = gpd.GeoDataFrame(columns, geometry=list(shapes), crs=crs)
    if path.suffix == ".parquet":
        frame.to_parquet(path)
    else:
        frame.to_file(path)
    return str(path)


def stack_of(folder, layers, grid=PLANE, census=None, mask=None, tile_size=512, workers=1):
    """A stack whose cache is its own for each tile size."""
    recipe = {
        "grid": {"resolution": 100},
        "layers": layers,
        "model": {"mask": mask} if mask else {},
    }
    unread = {"year": 2020, "zones": "unread.gpkg", "count": "people"}
    recipe = load_recipe(recipe | {"census": [census or unread]}, folder, VOCABULARY).recipe
    placed = place(read_counts(recipe.census[0], "census"), grid)[0] if census else None
    cache = Store(folder / f"cache{tile_size}", tile_size)
    return Stack(recipe.layers, grid, Engine(workers, tile_size), cache, placed, recipe.model.mask)


def layer(folder, definition, grid=PLANE, window=None):
    field = stack_of(folder, {"it": definition}, grid).field("it", NOW)
    return field.read(window).astype(np.float64)


def scattered(rng, n, grid=PLANE, inset=0.0):
    """Points at least `inset` cells inside the grid; less than zero puts some beyond it."""
    rows, cols = rng.uniform(inset, np.array(grid.whole.shape) - inset, (n, 2)).T
    return shapely.points(*grid.to_xy(rows, cols))


def lines(rng, n, grid=PLANE, inset=0.0):
    vertices = shapely.get_coordinates(scattered(rng, 3 * n, grid, inset))
    return shapely.linestrings(vertices.reshape(n, 3, 2))


def blobs(rng, n, grid=PLANE, inset=0.0, cells=3.0):
    """Overlapping rings, from far smaller than a cell to `cells` in radius."""
    centres = scattered(rng, n, grid, inset)
    radii = grid.dx * cells * rng.uniform(0.1, 1, n) ** 2
    discs = shapely.buffer(centres, radii, quad_segs=2)
    holes = shapely.buffer(centres, radii / 2, quad_segs=1)
    return shapely.difference(discs, holes)


def cell_boxes(grid):
    x, y = np.meshgrid(*grid.centres(grid.whole))
    return shapely.box(x - grid.dx / 2, y - grid.dy / 2, x + grid.dx / 2, y + grid.dy / 2)
