"""The table of `totals`: a row for each zone and code, and a column for each band of the map."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import geopandas as gpd
import numpy as np
import pandas as pd

from dwellgrid.errors import listed
from dwellgrid.sources.files import short_name
from dwellgrid.tiles import Engine
from dwellgrid.zonal.banding import NO_DATA, Banding
from dwellgrid.zonal.exposure import Exposure
from dwellgrid.zonal.opening import MapBand, OpenRaster, people_map, terms_of
from dwellgrid.zones.zoning import Zoning

# The names of the rows that are no zone.
EVERYWHERE = "(all)"
OUTSIDE = "(outside the zones)"
TWICE = "(counted twice)"
# The table, or a GeoPackage of it, has columns of its own with these names.
_RESERVED = ("zone", "band", "class", "geometry", "fid", "geom")
# A zone with less of its ground known is named, as its sum may be of a small part of its people.
_MOSTLY_KNOWN = 0.5
# Sums are given to a millionth of a person, which hides the last bits of adding them up.
_DECIMALS = 6

BoundsOfSums = Callable[[Exposure], tuple[np.ndarray, np.ndarray] | None]


@dataclass(frozen=True)
class RasterSums:
    """The sums of every band of a raster over some zones.

    Attributes
    ----------
    columns : dict of str to pandas.DataFrame
        The figures for each column of the table. Each frame has a column for each code, the rows of
        `Exposure`, and one more row for those counted twice.
    exposures : list of Exposure
        What they were taken from: one for each set of bands that have the same land.
    """

    columns: dict[str, pd.DataFrame]
    exposures: list[Exposure]

    @classmethod
    def of(
        cls,
        engine: Engine,
        raster: OpenRaster,
        zoning: Zoning,
        banding: Banding | None,
        bounds: BoundsOfSums,
    ) -> Self:
        """Sum a raster.

        Parameters
        ----------
        engine : Engine
            Runs the work on tiles.
        raster : OpenRaster
            The raster, each of whose bands gives a column.
        zoning : Zoning
            The zones on its grid, of which there may be none.
        banding : Banding or None
            Another raster, whose codes split the sums.
        bounds : callable
            Takes the exposure of a map of one band. It gives the `low` and `high` bounds of its
            sums by (row, code), or None if the map has no intervals.

        Returns
        -------
        RasterSums
            The sums, with any bounds as two more columns.
        """
        terms = []
        for column, band in enumerate(raster.bands):
            terms += [(column, term, sign) for term, sign in terms_of(band)]
        maps = [term for _, term, _ in terms]
        exposures, summed_in = _exposures_by_land(engine, maps, zoning, banding)

        codes = sorted({code for exposure in exposures for code in exposure.codes})
        by_column: dict[int, pd.DataFrame] = {}
        for position, (column, _, sign) in enumerate(terms):
            exposure, band_in_exposure = summed_in[position]
            term_sums = _sums_of_band(exposure, band_in_exposure, codes)
            by_column[column] = by_column.get(column, 0) + sign * term_sums
        columns = dict(zip(_column_names(raster), by_column.values(), strict=True))

        low_and_high = bounds(exposures[0]) if len(maps) == 1 else None
        if low_and_high is not None:
            sums = by_column[0]
            for name, values in zip(("low", "high"), low_and_high, strict=True):
                bound = pd.DataFrame(values, columns=codes).reindex(sums.index)
                columns[name] = bound.where(sums.notna())
        return cls(columns, exposures)

    @property
    def overlap(self) -> bool:
        """Whether the zones count anyone twice."""
        return any(exposure.twice is not None for exposure in self.exposures)

    def table(self, polygons: gpd.GeoSeries) -> pd.DataFrame:
        """Lay the sums out as the user gets them.

        Parameters
        ----------
        polygons : geopandas.GeoSeries
            The zones that were summed, indexed by their ids.

        Returns
        -------
        pandas.DataFrame
            A row for each zone and code. If there are zones, it is a GeoDataFrame.
        """
        zone_names = [*polygons.index, OUTSIDE if len(polygons) else EVERYWHERE]
        if self.overlap:
            zone_names.append(TWICE)
        codes = next(iter(self.columns.values())).columns.tolist()
        zone_of_row = np.repeat(np.arange(len(zone_names)), len(codes))
        table = pd.DataFrame({"zone": np.array(zone_names, object)[zone_of_row]})
        banding = self.exposures[0].banding
        if banding is not None and banding.edges is None:
            table["class"] = _class_labels(codes) * len(zone_names)
        elif banding is not None and banding.edges is not None:
            table["band"] = _band_labels(banding.edges) * len(zone_names)

        figures = {}
        for name, sums in self.columns.items():
            in_rows = sums[: len(zone_names)].to_numpy().ravel()
            # Adding zero turns a rounded -0.0 into 0.0.
            figures[name] = in_rows.round(_DECIMALS) + 0.0
        table = pd.concat([table, pd.DataFrame(figures)], axis=1)
        if not len(polygons):
            return table
        # Those outside the zones, and those counted twice, have no shape.
        shapes = np.append(np.array(polygons.array), [None, None])
        return gpd.GeoDataFrame(table, geometry=shapes[zone_of_row], crs=polygons.crs)

    def notes(self, ids: pd.Index) -> list[str]:
        """Say what a user should know of the sums.

        Parameters
        ----------
        ids : pandas.Index
            The zones' ids, by which the notes name them.

        Returns
        -------
        list of str
            Notes on nodata, negative cells and overlaps.
        """
        notes = self._unknown_zone_notes(ids)
        negative = sum(exposure.survey.negative for exposure in self.exposures)
        if negative < 0:
            notes.append(
                f"The raster has negative cells, which take {-negative:,.6g} off the sums. "
                "If they stand for no data, declare that with `rio edit-info --nodata`."
            )
        if self.overlap:
            notes.append(
                "Zones overlap. Each has all its people, "
                f"and the row {TWICE} takes the repeats off the sum."
            )
        is_banded = self.exposures[0].banding is not None
        if is_banded and not any(_has_people_in_bands(each) for each in self.exposures):
            notes.append(
                "The --by raster has no data wherever people live. "
                "Check that it is of the same place."
            )
        return notes

    def _unknown_zone_notes(self, ids: pd.Index) -> list[str]:
        """Name the zones that lie wholly or mostly on nodata in every band."""
        surveys = [exposure.survey for exposure in self.exposures]
        unknown = np.hstack([survey.unknown for survey in surveys]).all(axis=1)
        known_area = np.hstack([survey.known_area for survey in surveys]).max(axis=1)
        little_known = ~unknown & (known_area < _MOSTLY_KNOWN * surveys[0].area)
        notes = []
        if unknown.any():
            notes.append(
                "The raster has no data for these zones, so their figures are empty: "
                f"{listed(ids[unknown])}."
            )
        if little_known.any():
            notes.append(
                "The raster has no data for most of these zones' ground, "
                f"and nobody is counted there: {listed(ids[little_known])}."
            )
        return notes


def _exposures_by_land(
    engine: Engine, maps: list[MapBand], zoning: Zoning, banding: Banding | None
) -> tuple[list[Exposure], dict[int, tuple[Exposure, int]]]:
    """Sum together the maps that have the same land.

    Give the exposures and, for each position in `maps`, its exposure and its band in that.
    """
    positions_by_land = defaultdict(list)
    for position, band in enumerate(maps):
        land_name = None if band.homes is None else band.homes.land_name
        positions_by_land[land_name].append(position)
    exposures = []
    summed_in = {}
    for positions in positions_by_land.values():
        source = people_map([maps[position] for position in positions])
        exposure = Exposure.of(engine, source, zoning, banding)
        exposures.append(exposure)
        for band_in_exposure, position in enumerate(positions):
            summed_in[position] = (exposure, band_in_exposure)
    return exposures, summed_in


def _sums_of_band(exposure: Exposure, band: int, codes: Sequence[float]) -> pd.DataFrame:
    """Give one band's sums by (row, code), with NaN for the zones of which it says nothing."""
    twice = np.zeros(len(exposure.codes)) if exposure.twice is None else exposure.twice[:, band]
    rows = np.vstack([exposure.people[..., band], -twice])
    unknown = np.flatnonzero(exposure.survey.unknown[:, band])
    # Whoever lives on those zones' slivers goes to the last row but one: outside the zones.
    rows[-2] += rows[unknown].sum(axis=0)
    sums = pd.DataFrame(rows, columns=exposure.codes).reindex(columns=codes, fill_value=0.0)
    sums.iloc[unknown] = np.nan
    return sums


def _has_people_in_bands(exposure: Exposure) -> bool:
    has_data = np.array(exposure.codes) != NO_DATA
    return bool(exposure.people[:, has_data].any())


def _column_names(raster: OpenRaster) -> list[str]:
    """Call a lone band by what it holds, unless it is a group or a layer; and several by name."""
    bands = raster.bands
    if len(bands) == 1:
        file_name = raster.tags.get("shares", short_name(raster.path))
        is_group = file_name.startswith(("shares_groups_", "groups_"))
        is_layer = "recipe_hash" in raster.tags and "kind" in raster.tags
        if not (is_group or is_layer) or bands[0].name == "1":
            return [bands[0].quantity]
    names = [
        f"band_{number}" if band.name == str(number) else band.name
        for number, band in enumerate(bands, 1)
    ]
    taken = [*_RESERVED, *(name.casefold() for name in names)]
    return [
        name if taken.count(name.casefold()) == 1 else f"{name}_{number}"
        for number, name in enumerate(names, 1)
    ]


def _class_labels(codes: list[float]) -> list[str]:
    """Label each code, of which the last is `NO_DATA`. Fractions were read as float32."""
    values = [code if code.is_integer() else np.float32(code) for code in codes[:-1]]
    return [*map(_figure, values), "no data"]


def _band_labels(edges: np.ndarray) -> list[str]:
    if not len(edges):
        return ["< inf", "no data"]
    marks = [_figure(edge) for edge in edges]
    between = [f"[{low}, {high})" for low, high in pairwise(marks)]
    return [f"< {marks[0]}", *between, f">= {marks[-1]}", "no data"]


def _figure(number: float | np.floating) -> str:
    return np.format_float_positional(number, trim="-")
