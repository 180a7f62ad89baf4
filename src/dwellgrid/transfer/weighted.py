"""Weigh a crosswalk by a raster, which is summed over each pair's ground by the one zonal rule."""

from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely

from dwellgrid.errors import InputError, listed
from dwellgrid.grid import Tile
from dwellgrid.read.shapes import repair
from dwellgrid.sources.files import short_name
from dwellgrid.tiles import Engine
from dwellgrid.transfer.crosswalk import Crosswalk, Intersections
from dwellgrid.transfer.figures import SourceFigures
from dwellgrid.transfer.rasters import MOST_DOUBTFUL, refuse_negative_cells, sole_map
from dwellgrid.zonal.batches import in_batches
from dwellgrid.zonal.division import ROUNDING, Gaps
from dwellgrid.zonal.homes import PeopleMap
from dwellgrid.zonal.opening import OpenRaster
from dwellgrid.zonal.polygons import Polygons
from dwellgrid.zonal.survey import Survey, survey
from dwellgrid.zones.faults import several
from dwellgrid.zones.zoning import Zoning

UNWEIGHTED_CHOICES = ("area", "zero")

# A source that lacks weights on more of its ground than this is partly missed. Less is taken for
# the difference between two drawings of a coast.
_MOST_MISSED_GROUND = 0.05


class _Missed(NamedTuple):
    """The share of each source's ground that has no data, and that which is surely not mapped."""

    no_data: np.ndarray
    unmapped: np.ndarray


def weigh_crosswalk(
    engine: Engine,
    crosswalk: Crosswalk,
    raster: OpenRaster,
    figures: SourceFigures,
    unweighted: str | None,
) -> tuple[Crosswalk, list[str]]:
    """Let each source's counts follow a raster.

    Parameters
    ----------
    engine : Engine
        Runs the work on tiles.
    crosswalk : Crosswalk
        The shares by area.
    raster : OpenRaster
        The weights: one band of any amount.
    figures : SourceFigures
        The sources' figures, which show how much rests on ground with no weights.
    unweighted : {"area", "zero"} or None
        What to do with a source that the raster misses in part: spread it by area, or take the
        ground that is missed to hold nobody. By default it is refused, if it matters.

    Returns
    -------
    crosswalk : Crosswalk
        The shares by weight.
    notes : list of str
        Notes on the sources that lack weights.
    """
    name = short_name(raster.path)
    weights = sole_map(raster)
    intersections = crosswalk.intersections
    sources = Zoning.of(gpd.GeoSeries(intersections.sources, crs=intersections.crs), weights.grid)
    of_sources = survey(engine, weights, Polygons.on(sources, weights.homes))
    refuse_negative_cells(of_sources, name)
    if not of_sources.sums.any():
        raise InputError(
            f"{name} has no weight on any zone of {figures.zones.table.source}. "
            "Check that they are of the same place, and the zones' CRS (--source-crs)."
        )

    missed = _missed_ground(engine, weights, sources, of_sources)
    matters = figures.populated & _is_divided(crosswalk)
    if figures.rates:
        matters = figures.populated & (crosswalk.outside < 1)
    if unweighted is None:
        _refuse_unmapped(np.where(matters, missed.unmapped, 0), crosswalk, figures, name)
    partly_missed = matters & (missed.no_data > _MOST_MISSED_GROUND)

    pieces = Zoning.of(_pieces(engine, intersections), weights.grid)
    of_pairs = survey(engine, weights, Polygons.on(pieces, weights.homes))
    # Pieces that overlap on purpose must not be taken to share slivers.
    gaps = Gaps.NONE if intersections.overlapping_targets.any() else of_pairs.gaps
    source_weight = of_sources.sums[gaps, :, 0]
    by_area = source_weight <= ROUNDING * source_weight.mean()
    if unweighted == "area":
        by_area |= partly_missed
    weighted = crosswalk.weighted(of_pairs.sums[gaps, :, 0], source_weight, by_area)

    notes = raster.nodata_notes() + raster.homes_notes + raster.estimates_notes
    if (spread := matters & weighted.by_area).any():
        notes.append(
            f"{name} has no weight, or misses some ground, in {figures.named(spread)}. "
            "They are spread by area."
        )
    if (piled := partly_missed & ~weighted.by_area).any():
        notes.append(
            f"{name} has no data for over {_MOST_MISSED_GROUND:.0%} of the ground of "
            f"{figures.named(piled)}. Nobody is put there. If people do live there, give "
            "--unweighted area."
        )
    return weighted, notes


def _pieces(engine: Engine, intersections: Intersections) -> gpd.GeoSeries:
    """Draw the ground of each pair. Only those in which neither holds the other must be cut."""
    pairs = intersections.pairs
    sources = in_batches(engine, repair, intersections.sources)[pairs.source]
    targets = in_batches(engine, repair, intersections.targets)[pairs.target]
    target_cells = np.full(len(intersections.targets), np.inf)
    target_cells[: len(intersections.target_cells)] = intersections.target_cells
    is_target = pairs.cells > (1 - ROUNDING) * target_cells[pairs.target]
    is_source = pairs.ground > (1 - ROUNDING) * intersections.source_ground[pairs.source]
    pieces = np.where(is_source, sources, targets)
    cut = ~is_source & ~is_target
    pieces[cut] = in_batches(engine, _shared_ground, sources[cut], targets[cut])
    pieces[shapely.get_dimensions(pieces) < 2] = shapely.Polygon()
    return gpd.GeoSeries(pieces, crs=intersections.crs)


def _shared_ground(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return repair(shapely.intersection(sources, targets))


def _is_divided(crosswalk: Crosswalk) -> np.ndarray:
    """Mark the sources whose counts depend on the weights, as they go to more than one place."""
    source = crosswalk.intersections.pairs.source
    mixing = crosswalk.share * (1 - crosswalk.share)
    return np.bincount(source, mixing, len(crosswalk.outside)) > MOST_DOUBTFUL


def _missed_ground(
    engine: Engine, weights: PeopleMap, sources: Zoning, surveyed: Survey
) -> _Missed:
    """Measure the ground with no weights. In another's raster, nodata may only be empty land."""

    def whole_cells(tile: Tile) -> np.ndarray:
        return np.ones((tile.height, 1))

    def share_beyond(area: np.ndarray) -> np.ndarray:
        return 1 - np.divide(area, surveyed.area, out=np.zeros(len(area)), where=surveyed.area > 0)

    no_data = share_beyond(surveyed.known_area[:, 0])
    if weights.homes is not None:
        return _Missed(no_data, no_data)
    return _Missed(no_data, share_beyond(sources.sums(engine, whole_cells)))


def _refuse_unmapped(
    unmapped: np.ndarray, crosswalk: Crosswalk, figures: SourceFigures, name: str
) -> None:
    """Refuse weights that would pile many people onto the part of a source that they cover."""
    is_missed = unmapped > _MOST_MISSED_GROUND
    stakes = [np.nan_to_num(count) for count in figures.counts.values()]
    for stake in stakes or [crosswalk.intersections.source_ground]:
        if stake[is_missed] @ unmapped[is_missed] > MOST_DOUBTFUL * stake.sum():
            worst_first = np.flatnonzero(is_missed)[np.argsort(-unmapped[is_missed], kind="stable")]
            ids = figures.zones.ids
            shares = (f"{ids[zone]} ({unmapped[zone]:.0%})" for zone in worst_first)
            raise InputError(
                f"{name} misses ground of {several(len(worst_first), 'zone')} of "
                f"{figures.zones.table.source}: {listed(shares)}. Give weights that cover them, or "
                "--unweighted area to spread those zones by area, or --unweighted zero if nobody "
                "lives on that ground."
            )
