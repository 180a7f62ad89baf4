"""Judge the zones in which a raster has nothing but nodata.

Such a zone is *blank*, and blank zones that touch make a *patch*. A missing tile leaves zones
blank, but there are three innocent sorts too: specks that a coast drawn in pixels misses, islands,
and the dark or unbuilt land of a *sparse* raster, which stores "nothing here" as nodata.

The limits here are empirical. "Holes" in docs/layers.md states them for users.
"""

from typing import NamedTuple

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dwellgrid.layers.class_cover import shares_on
from dwellgrid.layers.field import Field
from dwellgrid.tiles import Engine
from dwellgrid.zones.placed import Placed
from dwellgrid.zones.zoning import Zoning

# A zone with no more than this share known is blank, since so little is only rounding.
_ROUNDING_SHARE = 1e-6
# This keeps a zone with no area from dividing by zero.
_LEAST_AREA_CELLS = 1e-12

# A blank zone of a sparse raster is compared with so many peers: zones that are partly known, and
# no denser than it. With fewer than the fewest, nothing can be said.
_PEERS = 8
_FEWEST_PEERS = 3
# If each peer has this share known, and that share of the blank zone would be so many pixels, then
# it is not blank by chance.
_LEAST_PEER_SHARE = 0.05
_LEAST_EXPECTED_PIXELS = 10

# A coast that is drawn in pixels may miss a patch of zones of up to this size.
_SPECK_PIXELS = 9
# Zones this near each other touch, since neighbours' outlines seldom meet exactly.
_TOUCHING_CELLS = 0.5

# These shares of all people may live in blank zones of each innocent sort, before the raster is
# refused after all.
_MOST_IN_SPECKS = 0.1
_MOST_ON_ISLANDS = 0.05
_MOST_IN_SPARSE = 0.02


class Holes(NamedTuple):
    """The people who live on a raster's nodata.

    Attributes
    ----------
    people : numpy.ndarray
        Each zone's people who live in a hole.
    unexplained : numpy.ndarray
        Those of them for whom only a missing tile accounts.
    """

    people: np.ndarray
    unexplained: np.ndarray

    @classmethod
    def empty(cls, zone_count: int) -> "Holes":
        """Describe a raster that has no holes.

        Parameters
        ----------
        zone_count : int
            The number of zones.

        Returns
        -------
        Holes
            No people in any zone.
        """
        return cls(np.zeros(zone_count), np.zeros(zone_count))


def people_in_blank_zones(
    pixels: Field, counts: Placed, unseen: np.ndarray, engine: Engine, *, sparse: bool
) -> Holes:
    """Judge the zones in which no probe is known.

    Probes can miss a small island, so every pixel of these zones is looked at.

    Parameters
    ----------
    pixels : Field
        The raster on its own pixels, which are NaN where it has nodata.
    counts : Placed
        The zones and their people.
    unseen : numpy.ndarray
        For each zone, whether all its probes are on nodata.
    engine : Engine
        Runs the reading of the raster.
    sparse : bool
        Whether the raster stores "nothing here" as nodata.

    Returns
    -------
    Holes
        The people of the blank zones. They are unexplained if their sort holds too many.
    """
    zoning = counts.zoning
    count = counts.count
    pixels_per_cell = (zoning.grid.resolution_m / pixels.grid.resolution_m) ** 2
    blank = _blank_zones(pixels, counts, unseen, pixels_per_cell, engine, sparse=sparse)
    if not blank.any():
        return Holes.empty(len(count))

    patch_cells, is_island = _patches(zoning, blank)
    specks = blank & (patch_cells * pixels_per_cell <= _SPECK_PIXELS)
    islands = blank & is_island & ~specks
    others = blank & ~specks & ~islands
    limits = [
        (specks, _MOST_IN_SPECKS),
        (islands, _MOST_ON_ISLANDS),
        (others, _MOST_IN_SPARSE if sparse else 0.0),
    ]
    unexplained = np.zeros(len(count), bool)
    for zones, most_share in limits:
        if count[zones].sum() > most_share * count.sum():
            unexplained |= zones
    return Holes(count * blank, count * unexplained)


def _blank_zones(
    pixels: Field,
    counts: Placed,
    unseen: np.ndarray,
    pixels_per_cell: float,
    engine: Engine,
    *,
    sparse: bool,
) -> np.ndarray:
    """Mark the zones with no known pixel, but for those that a sparse raster may well leave so."""
    zoning = counts.zoning
    count = counts.count
    peopled = count > 0
    area_cells = np.bincount(zoning.labels, shapely.area(zoning.shapes))
    # In a sparse raster any peopled zone may be needed as a peer.
    wanted = peopled if sparse else unseen
    known_cells = _known_cells(pixels, zoning, wanted, engine)
    blank = unseen & (known_cells <= _ROUNDING_SHARE * area_cells)
    if not sparse or blank[peopled].all():
        return blank

    # A raster of lakes, parks or floods leaves most people blank, and is none the worse for it.
    blank &= pixels.kind == "amount" or count[blank].sum() <= count.sum() / 2
    divisor_cells = area_cells.clip(_LEAST_AREA_CELLS)
    density = count / divisor_cells
    known_share = known_cells / divisor_cells
    return blank & _should_be_known(density, known_share, area_cells * pixels_per_cell)


def _known_cells(pixels: Field, zoning: Zoning, wanted: np.ndarray, engine: Engine) -> np.ndarray:
    """Measure the area, in cells, that is known in each of the wanted zones."""
    known_pixels = pixels.mapped("known", lambda values: ~np.isnan(values), "level")
    known_shares = shares_on(known_pixels, zoning.grid)
    polygons = wanted[zoning.labels]
    wanted_zoning = Zoning.of_cells(zoning.shapes[polygons], zoning.grid)
    sums = wanted_zoning.sums(engine, known_shares.read, "Looking for holes")
    return np.bincount(zoning.labels[polygons], sums, len(zoning))


def _should_be_known(
    density: np.ndarray, known_share: np.ndarray, area_pixels: np.ndarray
) -> np.ndarray:
    """Mark the zones whose peers, those just below them in density, are well covered.

    A thinly peopled zone may be wholly dark, but one that is denser than well lit zones should not.
    """
    seen = np.flatnonzero(known_share > 0)
    if not len(seen):
        return np.ones(len(density), bool)
    by_density = seen[np.argsort(density[seen], kind="stable")]
    no_denser = np.searchsorted(density[by_density], density, side="right")
    peer_ranks = (no_denser[:, None] - np.arange(1, _PEERS + 1)).clip(0)
    least_share = known_share[by_density][peer_ranks].min(axis=1)

    has_peers = no_denser >= min(_FEWEST_PEERS, len(seen))
    peers_are_covered = least_share >= _LEAST_PEER_SHARE
    is_large_enough = least_share * area_pixels >= _LEAST_EXPECTED_PIXELS
    return has_peers & peers_are_covered & is_large_enough


def _patches(zoning: Zoning, blank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join the blank zones that touch.

    Give each zone its patch's area in cells, and whether no other zone borders that patch.
    """
    blank_polygons = np.flatnonzero(blank[zoning.labels])
    tree = shapely.STRtree(zoning.shapes)
    asked, touching = tree.query(zoning.shapes[blank_polygons], "dwithin", _TOUCHING_CELLS)
    zone = zoning.labels[blank_polygons[asked]]
    neighbour = zoning.labels[touching]

    both_blank = blank[neighbour]
    pairs = (zone[both_blank], neighbour[both_blank])
    links = coo_array((np.ones(both_blank.sum()), pairs), shape=(len(zoning), len(zoning)))
    _, patch = connected_components(links, directed=False)

    patch_cells = np.bincount(patch[zoning.labels], shapely.area(zoning.shapes))
    bordered_patches = patch[zone[~both_blank]]
    return patch_cells[patch], ~np.isin(patch, bordered_patches)
