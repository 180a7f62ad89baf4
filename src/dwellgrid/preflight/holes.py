"""Tell a missing tile from the nodata that a sound raster has: sea, dark or unbuilt land, and specks.

A zone is *blank* if no pixel in it is known. A raster is *sparse* if it stores "nothing here" as nodata.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.class_cover import shares_on
from dwellgrid.layers.field import Field
from dwellgrid.layers.occupancy import CountsOnNodata, Occupancy
from dwellgrid.layers.warp import warps_between
from dwellgrid.tiles import Engine
from dwellgrid.zones.coverage import Zoning
from dwellgrid.zones.placed import Placed

_BLOCK = 512  # Pixels are fetched in squares of this side.
_MOST_BLOCKS = (
    64  # With more, a first look is taken at few points, so that a sound raster is not read twice.
)
_FIRST_LOOK = (
    1000  # One point for each thousandth of the people, which is the share that may be missed.
)

_RAGGED = (
    0.1  # In a sparse raster, at least this share of the zones is partly known and partly not.
)
_PEERS = 8  # A blank zone of a sparse raster is compared with so many that are known and no denser.
_FEWEST_PEERS = 3
_LEAST_SHARE = 0.05  # If each of those has this share known, which would be
_LEAST_PIXELS = 10  # so many pixels in the blank zone, then it is not blank by chance.
_SPECK_PIXELS = 9  # A coast that is drawn in pixels may miss a patch of zones of up to this size.
_TOUCHING_CELLS = 0.5

# The shares of all people that may live in blank zones of each innocent sort, before the raster is refused after all.
_MOST_IN_SPECKS = 0.1
_MOST_ON_ISLANDS = 0.05
_MOST_IN_SPARSE = 0.02

_SEEDS = 16  # The unknown points from which a rectangle is looked for.
_LEAST_SIDE = 32  # No coast or void runs straight along the pixels for so many of them.
_LEAST_ENCLOSED = 16  # Nor is any lake a rectangle with four sides of so many.
_MOST_IN_STRIP = (
    2 / 3
)  # Of all people. Levels or classes that leave out more are of a river, or the like.
_SHARP = 0.9  # The share of the pixels along those sides that must be known.
_LEAST_IN_RECTANGLE = 0.01  # Of all people, by area. The steps of a coarse coast hold fewer.


class Probes(NamedTuple):
    """Points spread evenly in each zone: its index, and their fractional rows and columns on the grid."""

    zone: np.ndarray
    rows: np.ndarray
    cols: np.ndarray

    def take(self, kept: np.ndarray) -> "Probes":
        return Probes(self.zone[kept], self.rows[kept], self.cols[kept])

    def share(self, marked: np.ndarray, zones: int) -> np.ndarray:
        """The share of each zone's points that are marked, or their mean value."""
        return np.bincount(self.zone, marked, zones) / np.bincount(self.zone, minlength=zones).clip(
            1
        )


class Holes(NamedTuple):
    """Each zone's people who live in a hole, and those of them for whom only a missing tile accounts."""

    people: np.ndarray
    unexplained: np.ndarray


def people_in_holes(
    pixels: Field, zero_is_nodata: bool, counts: Placed, probes: Probes, engine: Engine
) -> Holes:
    zones = len(counts.zoning)
    nobody = Holes(np.zeros(zones), np.zeros(zones))
    probes = probes.take(counts.count[probes.zone] > 0)
    if not len(probes.zone):
        return nobody
    points = _pixels_under(probes, pixels.grid, counts.zoning.grid)
    people = counts.count[probes.zone] / np.bincount(probes.zone)[probes.zone]
    if len(np.unique(_blocks(points, pixels.grid))) > _MOST_BLOCKS:
        first_look = _values_at(pixels, points[_evenly(people, _FIRST_LOOK)], engine)
        if not np.isnan(first_look).any():
            return nobody
    values = _values_at(pixels, points, engine)
    unknown = np.isnan(values)
    if not unknown.any():
        return nobody

    unknown_share = probes.share(unknown, zones)
    seen = np.isin(np.arange(zones), probes.zone[~unknown])
    ragged = np.count_nonzero(seen & (unknown_share > 0)) > _RAGGED * np.count_nonzero(seen)
    sparse = zero_is_nodata or bool(ragged and not (values == 0).any())
    holes = nobody
    if (unseen := unknown_share == 1).any():
        holes = _in_blank_zones(pixels, counts, unseen, sparse, engine)

    def occupancy(inside: np.ndarray) -> Occupancy:
        evidence = _evidence(counts, probes, values)
        return evidence.occupancy(evidence.area * probes.share(inside, zones))

    in_rectangle = _in_rectangle(pixels, points, unknown, people, occupancy)
    cut = np.bincount(probes.zone, people * in_rectangle, zones)
    return Holes(np.maximum(holes.people, cut), np.maximum(holes.unexplained, cut))


def _evidence(counts: Placed, probes: Probes, values: np.ndarray) -> CountsOnNodata:
    """Estimate each zone's centre, known area and sum from the values at its points."""
    zoning = counts.zoning
    zones = len(zoning)
    area = np.bincount(zoning.labels, shapely.area(zoning.shapes), zones)
    centre = np.column_stack([probes.share(probes.rows, zones), probes.share(probes.cols, zones)])
    known_area = area * probes.share(~np.isnan(values), zones)
    return CountsOnNodata(
        counts.count, centre, area, known_area, area * probes.share(np.nan_to_num(values), zones)
    )


def _pixels_under(probes: Probes, source: Grid, grid: Grid) -> np.ndarray:
    """The row and column of the source's pixel under each point, all of which the source reaches."""
    points = np.zeros((len(probes.zone), 2), np.int64)
    shape = np.array(source.whole.shape)
    for warp in warps_between(source, grid):
        places = np.column_stack(warp.pixels(probes.rows, probes.cols))
        inside = ((places >= 0) & (places <= shape)).all(axis=1)
        points[inside] = np.minimum(places[inside], shape - 1)
    return points


def _blocks(points: np.ndarray, source: Grid) -> np.ndarray:
    return points[:, 0] // _BLOCK * source.width + points[:, 1] // _BLOCK


def _evenly(people: np.ndarray, count: int) -> np.ndarray:
    """Choose points at even steps through their people."""
    steps = (np.arange(count) + 0.5) / count * people.sum()
    return np.unique(np.searchsorted(np.cumsum(people), steps))


def _around(points: np.ndarray) -> Tile:
    corner = points.min(axis=0)
    return Tile(*corner.tolist(), *(points.max(axis=0) + 1 - corner).tolist())


def _values_at(pixels: Field, points: np.ndarray, engine: Engine) -> np.ndarray:
    def fetch(near: np.ndarray) -> np.ndarray:
        window = _around(near)
        return pixels.read(window)[near[:, 0] - window.row, near[:, 1] - window.col]

    blocks = _blocks(points, pixels.grid)
    order = np.argsort(blocks, kind="stable")
    groups = np.split(points[order], np.flatnonzero(np.diff(blocks[order])) + 1)
    values = np.empty(len(points), np.float32)
    values[order] = np.concatenate(list(engine.map(fetch, groups)))
    return values


def _in_blank_zones(
    pixels: Field, counts: Placed, unseen: np.ndarray, sparse: bool, engine: Engine
) -> Holes:
    """Judge the zones in which no point is known. Points can miss a small island, so every pixel is looked at."""
    zoning, count = counts.zoning, counts.count
    area_cells = np.bincount(zoning.labels, shapely.area(zoning.shapes))
    pixels_a_cell = (zoning.grid.resolution_m / pixels.grid.resolution_m) ** 2
    known_cells = _known_cells(pixels, zoning, count > 0 if sparse else unseen, engine)
    blank = unseen & (known_cells <= 1e-6 * area_cells)
    if sparse and not blank[count > 0].all():
        # A raster of lakes, parks or floods leaves most people blank, and is none the worse for it.
        blank &= pixels.kind == "amount" or count[blank].sum() <= count.sum() / 2
        share = known_cells / area_cells.clip(1e-12)
        blank &= _should_be_known(count / area_cells.clip(1e-12), share, area_cells * pixels_a_cell)
    if not blank.any():
        return Holes(np.zeros(len(count)), np.zeros(len(count)))

    patch_cells, is_island = _patches(zoning, blank)
    specks = blank & (patch_cells * pixels_a_cell <= _SPECK_PIXELS)
    islands = blank & is_island & ~specks
    others = blank & ~specks & ~islands
    unexplained = np.zeros(len(count), bool)
    for sort, most in (
        (specks, _MOST_IN_SPECKS),
        (islands, _MOST_ON_ISLANDS),
        (others, _MOST_IN_SPARSE * sparse),
    ):
        if count[sort].sum() > most * count.sum():
            unexplained |= sort
    return Holes(count * blank, count * unexplained)


def _known_cells(pixels: Field, zoning: Zoning, wanted: np.ndarray, engine: Engine) -> np.ndarray:
    """The area, in cells, that is known in each of the wanted zones."""
    known = shares_on(
        pixels.mapped("known", lambda values: ~np.isnan(values), "level"), zoning.grid
    )
    polygons = wanted[zoning.labels]
    sums = Zoning.of_cells(zoning.shapes[polygons], zoning.grid).sums(
        engine, known.read, "Looking for holes"
    )
    return np.bincount(zoning.labels[polygons], sums, len(zoning))


def _should_be_known(density: np.ndarray, share: np.ndarray, area_pixels: np.ndarray) -> np.ndarray:
    """Thinly peopled zones may be wholly dark. A zone should not be if those just below it in density are well lit."""
    seen = np.flatnonzero(share > 0)
    if not len(seen):
        return np.ones(len(density), bool)
    seen = seen[np.argsort(density[seen], kind="stable")]
    below = np.searchsorted(density[seen], density, side="right")
    peers = (below[:, None] - np.arange(1, _PEERS + 1)).clip(0)
    least = share[seen][peers].min(axis=1)
    return (
        (below >= min(_FEWEST_PEERS, len(seen)))
        & (least >= _LEAST_SHARE)
        & (least * area_pixels >= _LEAST_PIXELS)
    )


def _patches(zoning: Zoning, blank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join the blank zones that touch. Give each its patch's area in cells, and whether no other zone borders that."""
    own = np.flatnonzero(blank[zoning.labels])
    index, other = shapely.STRtree(zoning.shapes).query(
        zoning.shapes[own], "dwithin", _TOUCHING_CELLS
    )
    zone, neighbour = zoning.labels[own[index]], zoning.labels[other]
    inner = blank[neighbour]
    links = coo_array(
        (np.ones(inner.sum()), (zone[inner], neighbour[inner])), (len(zoning), len(zoning))
    )
    _, patch = connected_components(links, directed=False)
    patch_cells = np.bincount(patch[zoning.labels], shapely.area(zoning.shapes))
    return patch_cells[patch], ~np.isin(patch, patch[zone[~inner]])


def _in_rectangle(
    pixels: Field,
    points: np.ndarray,
    unknown: np.ndarray,
    people: np.ndarray,
    occupancy: Callable[[np.ndarray], Occupancy],
) -> np.ndarray:
    """Mark the unknown points in a large rectangle of nodata, which may cut through zones and leave none blank."""
    marked = np.zeros(len(points), bool)
    least = _LEAST_IN_RECTANGLE * people.sum()
    if people[unknown].sum() <= least:
        return marked
    may_be_strip = pixels.kind == "amount" or bool(
        people[unknown].sum() <= _MOST_IN_STRIP * people.sum()
    )
    zones_window = _around(points)
    window = zones_window.padded(_LEAST_SIDE) & pixels.grid.whole
    for row, col in points[unknown][_evenly(people[unknown], _SEEDS)].tolist():
        top, height = _unknown_run(
            pixels.read(Tile(window.row, col, window.height, 1)), row - window.row
        )
        left, width = _unknown_run(
            pixels.read(Tile(row, window.col, 1, window.width)), col - window.col
        )
        hole = Tile(window.row + top, window.col + left, height, width)
        offsets = points - (hole.row, hole.col)
        inside = ((offsets >= 0) & (offsets < hole.shape)).all(axis=1)
        if people[inside].sum() <= least or not unknown[inside].all() or marked[inside].all():
            continue
        if _is_missing_tile(pixels, hole, zones_window, may_be_strip, partial(occupancy, inside)):
            marked |= inside
    return marked


def _unknown_run(line: np.ndarray, at: int) -> tuple[int, int]:
    """The start and length of the unknown stretch of a row or column, around one of its unknown pixels."""
    known = np.flatnonzero(~np.isnan(line.ravel()))
    start = int(known[known < at].max(initial=-1)) + 1
    return start, int(known[known > at].min(initial=line.size)) - start


def _is_missing_tile(
    pixels: Field,
    hole: Tile,
    zones_window: Tile,
    may_be_strip: bool,
    occupancy: Callable[[], Occupancy],
) -> bool:
    """Judge a rectangle by its sharp sides, unknown all along their inside and known along their outside.

    The less its shape proves, the more the counts must.
    """
    row, col, height, width = hole

    def sharp(inside: Tile, outside: Tile) -> bool:
        return bool(
            np.isnan(pixels.read(inside)).all()
            and np.isfinite(pixels.read(outside)).mean() >= _SHARP
        )

    north = Tile(row, col, 1, width), Tile(row - 1, col, 1, width)
    south = Tile(row + height - 1, col, 1, width), Tile(row + height, col, 1, width)
    west = Tile(row, col, height, 1), Tile(row, col - 1, height, 1)
    east = Tile(row, col + width - 1, height, 1), Tile(row, col + width, height, 1)
    across = sharp(*north) + sharp(*south)
    down = sharp(*west) + sharp(*east)
    if across and down and min(hole.shape) >= _LEAST_SIDE:
        return True
    if across + down == 4 and min(hole.shape) >= _LEAST_ENCLOSED:
        return not occupancy().seems_empty
    straight = (across and width >= _LEAST_SIDE) or (down and height >= _LEAST_SIDE)
    if not straight or not may_be_strip:
        return False
    told = occupancy()
    if min((hole & zones_window).shape) >= _LEAST_SIDE:
        return not told.seems_empty
    return told.by_values and told.surely_peopled
