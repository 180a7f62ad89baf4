"""Choose the grid for a set of zones, and project zones onto it."""

from collections.abc import Sequence

import numpy as np
import shapely
from geopandas import GeoSeries

from dwellgrid.errors import InputError, LimitError, RecipeError
from dwellgrid.grid import Bounds, Grid, Tile, globe_of, parse_crs, unit_m
from dwellgrid.read.projection import LON_LAT, project_shapes
from dwellgrid.read.rasters import grid_of
from dwellgrid.read.seams import folded, narrowest_span
from dwellgrid.recipe.schema import GridSection

FINEST_M = 1
_SPARE = 4  # A `like` raster with over this many times the zones' cells is cut down to them.


def project(geometry: GeoSeries, grid: Grid) -> np.ndarray:
    """Give polygons in the grid's CRS. Those that it has no place for are empty.

    A polygon across the edge of a world map has a part on each side. Where the plane repeats, as in degrees and in
    Mercator, all lie in the one turn of the globe that has the grid in its middle.
    """
    shapes = project_shapes(np.array(geometry.array), geometry.crs.to_wkt(), grid.crs)
    shapes[~np.isfinite(shapely.bounds(shapes)).all(axis=1)] = shapely.Polygon()
    if (period := grid.globe.period) is None:
        return shapes
    left, _, right, _ = grid.bounds()
    return folded(shapes, (left + right - period) / 2, period)


def choose_grid(section: GridSection, zones: Sequence[GeoSeries], whole: bool = False) -> Grid:
    """Make the grid that covers the zones; with `whole`, it keeps all of `like` however small they are."""
    if section.like is not None:
        like = grid_of(section.like)
        return (_extended(like, zones, whole) if zones else like).checked()
    if not zones:
        raise RecipeError(
            "With no zones the grid has no extent: give `like` under [grid], or add a [[census]]."
        )
    assert section.resolution is not None
    crs = parse_crs(section.crs or _equal_area_crs(zones)).to_wkt()
    size = section.resolution / unit_m(crs)
    lattice = Grid(crs, 0, 0, size, size, 1, 1)
    grid = lattice.cut(lattice.window(_bounds(zones, crs))).checked()
    if (
        section.resolution < FINEST_M
    ):  # A small region stays under the limit of cells, and would still fill the disk.
        raise LimitError(
            f"`resolution` is {section.resolution:g}, and the least is {FINEST_M}: it is in metres, not degrees."
        )
    return grid


def _bounds(zones: Sequence[GeoSeries], crs: str, near: Grid | None = None) -> Bounds:
    """Bound the zones in a CRS. Where its plane repeats, a region is kept whole, on the turn nearest to a grid."""
    projected = [
        project_shapes(np.array(geometry.array), geometry.crs.to_wkt(), crs) for geometry in zones
    ]
    shapes = np.concatenate(projected)
    if not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise InputError(
            f"The zones cannot be drawn in {parse_crs(crs).name!r}. Check their `crs`, and the grid's."
        )
    west, south, east, north = shapely.total_bounds(shapes).tolist()
    globe = globe_of(crs)
    if (period := globe.period) is None:
        return west, south, east, north
    left, _, right, _ = near.bounds() if near else (globe.middle_x,) * 4
    west, east = narrowest_span(shapes, period)
    if east - west < period / 2:
        shift = period * round((left + right - west - east) / 2 / period)
        return west + shift, south, east + shift, north
    # Zones all over the world get the usual turn, moved as far as it must be to hold the grid.
    start = min(max(globe.middle_x - period / 2, right - period), left)
    west, _, east, _ = shapely.total_bounds(folded(shapes, start, period)).tolist()
    return west, south, east, north


def _extended(like: Grid, zones: Sequence[GeoSeries], whole: bool) -> Grid:
    window = like.window(_bounds(zones, like.crs, like))
    row, col = min(window.row, 0), min(window.col, 0)
    bottom, right = (
        max(window.row + window.height, like.height),
        max(window.col + window.width, like.width),
    )
    period = like.globe.period
    if (
        period and like.width * like.dx > period - like.dx / 2
    ):  # It already has a column for every longitude.
        col, right = 0, like.width
    both = Tile(row, col, bottom - row, right - col)
    return like.cut(both if whole or both.size <= _SPARE * window.size else window)


def _equal_area_crs(zones: Sequence[GeoSeries]) -> str:
    """Lambert's azimuthal projection about the zones' middle, or Equal Earth for more than half the globe."""
    west, south, east, north = _bounds(zones, LON_LAT)
    if east - west > 180:
        return "EPSG:8857"
    middle_lon = ((west + east) / 2 + 180) % 360 - 180
    middle_lat = (south + north) / 2
    return f"+proj=laea +lat_0={middle_lat:.2f} +lon_0={middle_lon:.2f} +datum=WGS84 +units=m"
