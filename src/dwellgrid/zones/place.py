"""Choose the grid for a set of zones, and project zones onto it."""

from collections.abc import Sequence

import numpy as np
import shapely
from geopandas import GeoSeries

from dwellgrid.crs import globe_of, parse_crs, unit_m
from dwellgrid.errors import InputError, LimitError, RecipeError
from dwellgrid.grid import Bounds, Grid, Tile
from dwellgrid.read.projection import LON_LAT, project_shapes
from dwellgrid.read.rasters import grid_of
from dwellgrid.read.seams import folded, narrowest_span
from dwellgrid.read.vast import sound_parts
from dwellgrid.recipe.schema import GridSection

# The least resolution. A small region whose resolution was meant in degrees stays under the limit
# of cells, and would still fill the disk.
FINEST_M = 1

# A `like` raster with over this many times the zones' cells is cut down to them.
_MOST_SPARE_FACTOR = 4

_EQUAL_EARTH = "EPSG:8857"


def project(geometry: GeoSeries, grid: Grid) -> np.ndarray:
    """Give polygons in a grid's CRS.

    A polygon across the edge of a world map has a part on each side. Where the plane repeats, as in
    degrees and in Mercator, all lie in the one turn of the globe that has the grid in its middle.

    Parameters
    ----------
    geometry : geopandas.GeoSeries
        Valid polygons in any CRS.
    grid : Grid
        The grid to draw them for.

    Returns
    -------
    numpy.ndarray
        A polygon for each. Those that the grid's CRS has no place for are empty, and a vast one
        keeps only the ground that it can draw.
    """
    _, shapes = _in_crs(geometry, grid.crs)
    drawn = np.isfinite(shapely.bounds(shapes)).all(axis=1)
    shapes[~drawn] = shapely.Polygon()
    period = grid.globe.period
    if period is None:
        return shapes
    left, _, right, _ = grid.bounds()
    return folded(shapes, (left + right - period) / 2, period)


def choose_grid(section: GridSection, zones: Sequence[GeoSeries], whole: bool = False) -> Grid:
    """Make the grid that covers the zones.

    Parameters
    ----------
    section : GridSection
        The recipe's ``[grid]``: a resolution and perhaps a CRS, or a raster to be `like`.
    zones : sequence of geopandas.GeoSeries
        Each set of polygons that must be on the grid. With `like`, there may be none.
    whole : bool
        Whether to keep all of `like`, however small the zones are.

    Returns
    -------
    Grid
        A grid within the limit of cells.
    """
    if section.like is not None:
        grid = grid_of(section.like)
        if zones:
            grid = _fitted(grid, zones, whole=whole)
        return grid.checked()
    if not zones:
        raise RecipeError(
            "With no zones the grid has no extent: give `like` under [grid], or add a [[census]]."
        )
    assert section.resolution is not None
    crs = parse_crs(section.crs or _equal_area_crs(zones)).to_wkt()
    size = section.resolution / unit_m(crs)
    lattice = Grid(crs, left=0, top=0, dx=size, dy=size, height=1, width=1)
    window = lattice.window(_bounds(zones, crs))
    grid = lattice.cut(window).checked()
    if section.resolution < FINEST_M:
        raise LimitError(
            f"`resolution` is {section.resolution:g}, and the least is {FINEST_M}: "
            "it is in metres, not degrees."
        )
    return grid


def _in_crs(geometry: GeoSeries, crs: str) -> tuple[np.ndarray, np.ndarray]:
    """Project polygons, and give them both whole and without the ground that cannot be drawn."""
    polygons = np.array(geometry.array)
    source = geometry.crs.to_wkt()
    whole = project_shapes(polygons, source, crs)
    return whole, sound_parts(polygons, whole, source, crs)


def _bounds(zones: Sequence[GeoSeries], crs: str, near: Grid | None = None) -> Bounds:
    """Bound the zones in a CRS.

    Where its plane repeats, a region is kept whole, on the turn nearest to a grid.
    """
    whole, shapes = np.concatenate([_in_crs(geometry, crs) for geometry in zones], axis=1)
    is_lost = (shapely.get_num_coordinates(shapes) == 0) & ~shapely.is_empty(whole)
    if is_lost.any() or not np.isfinite(shapely.get_coordinates(whole)).all():
        raise InputError(
            f"The zones cannot be drawn in {parse_crs(crs).name!r}. "
            "Check their `crs`, and the grid's."
        )
    west, south, east, north = shapely.total_bounds(shapes).tolist()
    globe = globe_of(crs)
    period = globe.period
    if period is None:
        return west, south, east, north
    if near:
        left, _, right, _ = near.bounds()
    else:
        left = globe.middle_x
        right = globe.middle_x
    west, east = narrowest_span(shapes, period)
    if east - west < period / 2:
        turns = round((left + right - west - east) / 2 / period)
        return west + period * turns, south, east + period * turns, north
    # Zones all over the world get the usual turn, moved as far as it must be to hold the grid.
    usual_start = globe.middle_x - period / 2
    start = min(max(usual_start, right - period), left)
    west, _, east, _ = shapely.total_bounds(folded(shapes, start, period)).tolist()
    return west, south, east, north


def _fitted(like: Grid, zones: Sequence[GeoSeries], *, whole: bool) -> Grid:
    """Extend a raster's grid to hold the zones, or cut it down to them if it is far larger."""
    window = like.window(_bounds(zones, like.crs, near=like))
    top = min(window.row, 0)
    bottom = max(window.row + window.height, like.height)
    period = like.globe.period
    if period and like.width * like.dx > period - like.dx / 2:
        # It already has a column for every longitude.
        left = 0
        right = like.width
    else:
        left = min(window.col, 0)
        right = max(window.col + window.width, like.width)
    extended = Tile(top, left, bottom - top, right - left)
    if whole or extended.size <= _MOST_SPARE_FACTOR * window.size:
        return like.cut(extended)
    return like.cut(window)


def _equal_area_crs(zones: Sequence[GeoSeries]) -> str:
    """Choose Lambert's azimuthal about the zones' middle, or Equal Earth past half the globe."""
    west, south, east, north = _bounds(zones, LON_LAT)
    if east - west > 180:
        return _EQUAL_EARTH
    middle_lon = ((west + east) / 2 + 180) % 360 - 180
    middle_lat = (south + north) / 2
    return f"+proj=laea +lat_0={middle_lat:.2f} +lon_0={middle_lon:.2f} +datum=WGS84 +units=m"
