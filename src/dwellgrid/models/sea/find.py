"""Decide which nodata in a census's zones is sea."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dwellgrid.errors import InputError, listed
from dwellgrid.layers.stack import Stack
from dwellgrid.models.covariates import Covariates
from dwellgrid.models.sample import Sample
from dwellgrid.models.sea.nodata import MeasuredNodata, measure_nodata, people_by_area
from dwellgrid.models.sea.rule import Sea
from dwellgrid.models.sea.signs import signs_of_life
from dwellgrid.zones.coverage import Coverage
from dwellgrid.zones.placed import Placed
from dwellgrid.zones.zoning import Zoning

# With less of the zones' area at sea, a second pass to sample the land alone would teach nothing.
_SWAYS = 0.01
# A share of the people, by area. Any two drawings of a coast differ by some slivers.
_WORTH_A_NOTE = 0.001
# The share of a zone's area, or of a cell's, that is most of it.
_MOSTLY = 0.5
# If so much of a raster's nodata is inland and peopled, the rest is doubtful too.
_OFTEN_LAND = 1 / 3
# Nodata under this many times the people of another raster's is more than a second drawing of a
# coast.
_FAR_MORE = 1.5
# A share of the people, by area. With more on nodata that may be sea or town, the recipe must say
# which it is.
_AT_STAKE = 0.05


def find_sea(
    stack: Stack, covariates: Covariates, sample: Sample, census: Placed, prior: str | None
) -> Sea | None:
    """Make the rule that tells the sea, and leave a note if it moves many people.

    Parameters
    ----------
    stack : Stack
        The layers. It is given the note.
    covariates : Covariates
        The model's columns and mask, at the census's date.
    sample : Sample
        The census's sample, of land and sea together.
    census : Placed
        The counts, with their zones on the grid.
    prior : str or None
        The recipe's prior, whose nodata is always sea.

    Returns
    -------
    Sea or None
        None if no raster has nodata in the zones that could be sea.

    Raises
    ------
    InputError
        If nothing can tell whether nodata under many people is sea or town.
    """
    measured = measure_nodata(stack, covariates, sample, census, prior)
    seas = [each for each in measured if each.raster == prior or _marks_sea(each, measured, sample)]
    if not seas:
        return None
    rasters = list(dict.fromkeys(nodata.raster for nodata in seas))
    signs = signs_of_life(stack, sample, census.when, prior, rasters)
    others_can_tell = len(rasters) > 1 or any(sign.column.layer not in rasters for sign in signs)
    if not others_can_tell and rasters != [prior]:
        _require_plain_sea(seas[0], sample)

    water_km2 = np.max([nodata.water_km2 for nodata in seas], axis=0)
    if people_by_area(water_km2, sample) > _WORTH_A_NOTE * sample.count.sum():
        stack.notes.add(
            f"Nodata in {listed(map(repr, rasters))} is taken for sea, and gets no people unless "
            "another layer shows that some live there. If it is land, set `fill` (a number, or "
            '"unknown").'
        )
    sways_the_fit = bool(water_km2.sum() > _SWAYS * sample.area_km2.sum())
    sea = Sea(tuple(nodata.water for nodata in seas), signs, sways_the_fit)

    doubtful = (water_km2 > _MOSTLY * sample.area_km2) & (sample.count > 0)
    if not doubtful.any():
        return sea
    on_land = sea.left_out(covariates, stack, census.when)
    return replace(sea, spared=_landless(on_land, census.zoning, doubtful, stack))


def _marks_sea(nodata: MeasuredNodata, measured: Sequence[MeasuredNodata], sample: Sample) -> bool:
    """Whether open nodata is sea. Towns crowd on coasts, so the counts alone cannot deny that."""
    if nodata.occupancy.seems_empty:
        return True
    on_open = people_by_area(nodata.open_km2, sample)
    on_inland = people_by_area(nodata.inland_km2, sample)
    if not nodata.water.lakes and on_inland > _OFTEN_LAND * (on_inland + on_open):
        return False
    # It is not, if another raster marks a sea that is real but much smaller.
    least = _WORTH_A_NOTE * sample.count.sum()
    most = on_open / _FAR_MORE
    return not any(least < people_by_area(other.open_km2, sample) < most for other in measured)


def _require_plain_sea(nodata: MeasuredNodata, sample: Sample) -> None:
    """Stop if the only raster that marks the sea may as well mark a town at the zones' edge."""
    people = people_by_area(nodata.open_km2, sample)
    if nodata.occupancy.surely_peopled and people > _AT_STAKE * sample.count.sum():
        raise InputError(
            f"The layer {nodata.raster!r} has nodata at the edge of the zones, as the sea would "
            f"be, but the counts suggest that about {people:,.0f} people live on it. If it is "
            'land, set `fill` (a number, or "unknown"). '
            f'If it is sea, set `mask = "known({nodata.raster})"` in [model].'
        )


def _landless(
    covariates: Covariates, zoning: Zoning, doubtful: np.ndarray, stack: Stack
) -> Zoning | None:
    """The doubtful zones that have no cell of land mostly to themselves.

    Slivers could not house their people.
    """
    polygons = np.flatnonzero(doubtful[zoning.labels])
    zones = zoning.labels[polygons]

    def own_land(coverage: Coverage) -> np.ndarray:
        own = replace(coverage, shares=np.where(coverage.shares > _MOSTLY, coverage.shares, 0))
        return own.aggregate(covariates.habitable(coverage.tile).astype(np.float32))

    by_polygon = Zoning.of_cells(zoning.shapes[polygons], zoning.grid).total(stack.engine, own_land)
    by_zone = np.bincount(zones, by_polygon, len(zoning))
    landless = polygons[by_zone[zones] == 0]
    return Zoning.of_cells(zoning.shapes[landless], zoning.grid) if len(landless) else None
