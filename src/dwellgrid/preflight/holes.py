"""Tell a missing tile from the nodata of a sound raster: sea, dark or unbuilt land, and specks.

The raster is read at probes. Where those are unknown, two signs of a missing tile are looked for:
zones in which nothing is known, and rectangles of nodata. A raster is *sparse* if it stores
"nothing here" as nodata, so that much of its nodata is innocent.
"""

import numpy as np
import shapely

from dwellgrid.grid import Grid
from dwellgrid.layers.field import Field
from dwellgrid.layers.occupancy import CountsOnNodata, Occupancy
from dwellgrid.layers.warp import warps_between
from dwellgrid.preflight.blank_zones import Holes, people_in_blank_zones
from dwellgrid.preflight.probes import Probes, evenly_by_people, window_around
from dwellgrid.preflight.rectangles import points_in_rectangles
from dwellgrid.tiles import Engine
from dwellgrid.zones.placed import Placed

# Pixels are fetched in square blocks of this side, so that one read serves many points.
_BLOCK_PIXELS = 512
# With more blocks, a first look is taken at few points, so that a sound raster is not read twice.
_MOST_BLOCKS = 64
# That look has one point for each thousandth of the people, which is the share that may be missed.
_FIRST_LOOK_POINTS = 1000
# In a sparse raster, over this share of the zones is partly known and partly not. It is empirical.
_LEAST_RAGGED_SHARE = 0.1


def people_in_holes(
    pixels: Field, counts: Placed, probes: Probes, engine: Engine, *, zero_is_nodata: bool
) -> Holes:
    """Estimate the people who live where a raster seems to lack a tile.

    Parameters
    ----------
    pixels : Field
        The raster on its own pixels, which are NaN where it has nodata.
    counts : Placed
        The zones and their people.
    probes : Probes
        Points in those zones, all of which the raster's files reach.
    engine : Engine
        Runs the reading of the raster.
    zero_is_nodata : bool
        Whether the raster's nodata is 0, which shows that it is sparse.

    Returns
    -------
    Holes
        Each zone's people who live in a hole.
    """
    zone_count = len(counts.zoning)
    nobody = Holes.empty(zone_count)
    probes = probes.take(counts.count[probes.zone] > 0)
    if not len(probes.zone):
        return nobody
    points = _pixels_under(probes, pixels.grid, counts.zoning.grid)
    point_people = counts.count[probes.zone] / np.bincount(probes.zone)[probes.zone]
    if _passes_first_look(pixels, points, point_people, engine):
        return nobody
    values = _values_at(pixels, points, engine)
    unknown = np.isnan(values)
    if not unknown.any():
        return nobody

    unknown_share = probes.zone_means(unknown, zone_count)
    unseen = unknown_share == 1
    in_blank_zones = nobody
    if unseen.any():
        sparse = zero_is_nodata or _looks_sparse(values, probes.zone[~unknown], unknown_share)
        in_blank_zones = people_in_blank_zones(pixels, counts, unseen, engine, sparse=sparse)

    def occupancy_of(inside: np.ndarray) -> Occupancy:
        evidence = _evidence(counts, probes, values)
        return evidence.occupancy(evidence.area * probes.zone_means(inside, zone_count))

    marked = points_in_rectangles(pixels, points, unknown, point_people, occupancy_of)
    in_rectangles = np.bincount(probes.zone, np.where(marked, point_people, 0.0), zone_count)
    return Holes(
        people=np.maximum(in_blank_zones.people, in_rectangles),
        unexplained=np.maximum(in_blank_zones.unexplained, in_rectangles),
    )


def _passes_first_look(
    pixels: Field, points: np.ndarray, point_people: np.ndarray, engine: Engine
) -> bool:
    """Whether a raster is large, and known at each of a few points that follow the people."""
    blocks = np.unique(_blocks_of(points, pixels.grid))
    if len(blocks) <= _MOST_BLOCKS:
        return False
    chosen = evenly_by_people(point_people, _FIRST_LOOK_POINTS)
    return not np.isnan(_values_at(pixels, points[chosen], engine)).any()


def _looks_sparse(values: np.ndarray, known_in: np.ndarray, unknown_share: np.ndarray) -> bool:
    """Whether a raster has no zeros, and many zones that are only partly known.

    `known_in` gives the zone of each known point, and `unknown_share` has a share for each zone.
    """
    seen = np.isin(np.arange(len(unknown_share)), known_in)
    ragged = seen & (unknown_share > 0)
    many_are_ragged = np.count_nonzero(ragged) > _LEAST_RAGGED_SHARE * np.count_nonzero(seen)
    return bool(many_are_ragged and not (values == 0).any())


def _evidence(counts: Placed, probes: Probes, values: np.ndarray) -> CountsOnNodata:
    """Estimate each zone's centre, known area and sum from the values at its points."""
    zoning = counts.zoning
    zone_count = len(zoning)
    area_cells = np.bincount(zoning.labels, shapely.area(zoning.shapes), zone_count)
    centre_rows = probes.zone_means(probes.rows, zone_count)
    centre_cols = probes.zone_means(probes.cols, zone_count)
    centres = np.column_stack([centre_rows, centre_cols])
    known_cells = area_cells * probes.zone_means(~np.isnan(values), zone_count)
    sums = area_cells * probes.zone_means(np.nan_to_num(values), zone_count)
    return CountsOnNodata(counts.count, centres, area_cells, known_cells, sums)


def _pixels_under(probes: Probes, source: Grid, grid: Grid) -> np.ndarray:
    """Give the row and column of the source's pixel under each point, all of which it reaches."""
    points = np.zeros((len(probes.zone), 2), np.int64)
    shape = np.array(source.whole.shape)
    for warp in warps_between(source, grid):
        places = np.column_stack(warp.pixels(probes.rows, probes.cols))
        inside = ((places >= 0) & (places <= shape)).all(axis=1)
        points[inside] = np.minimum(places[inside], shape - 1)
    return points


def _blocks_of(points: np.ndarray, source: Grid) -> np.ndarray:
    """Give each point a number that it shares only with the others of its block."""
    block_rows = points[:, 0] // _BLOCK_PIXELS
    block_cols = points[:, 1] // _BLOCK_PIXELS
    return block_rows * source.width + block_cols


def _values_at(pixels: Field, points: np.ndarray, engine: Engine) -> np.ndarray:
    """Read a raster at some of its pixels, a block at a time."""

    def fetch(group: np.ndarray) -> np.ndarray:
        window = window_around(group)
        return pixels.peek(window)[group[:, 0] - window.row, group[:, 1] - window.col]

    blocks = _blocks_of(points, pixels.grid)
    order = np.argsort(blocks, kind="stable")
    block_starts = np.flatnonzero(np.diff(blocks[order])) + 1
    groups = np.split(points[order], block_starts)
    values = np.empty(len(points), np.float32)
    values[order] = np.concatenate(list(engine.map(fetch, groups)))
    return values
