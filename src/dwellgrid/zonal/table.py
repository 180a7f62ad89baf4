"""The table of `totals`: a row for each zone and band, and a column for each band of the map."""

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
from dwellgrid.zonal.opening import OpenRaster, people_map, terms_of
from dwellgrid.zones.zoning import Zoning

EVERYWHERE = "(all)"
OUTSIDE = "(outside the zones)"
TWICE = "(counted twice)"
_RESERVED = ("zone", "band", "class", "geometry", "fid", "geom")
# A zone with less of its ground known is named, as its sum may be of a small part of its people.
_MOSTLY_KNOWN = 0.5

BoundsOfSums = Callable[[Exposure], tuple[np.ndarray, np.ndarray] | None]


@dataclass(frozen=True)
class Sums:
    """Each column's sums, with the rows of `Exposure` and one more for those counted twice."""

    columns: dict[str, pd.DataFrame]  # Each has a column for each code.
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
        """`bounds` gives the `low` and `high` of a map of one band, if it has them."""
        terms = [
            (column, *term) for column, band in enumerate(raster.bands) for term in terms_of(band)
        ]
        bands = [band for _, band, _ in terms]
        by_land = defaultdict(list)
        for position, band in enumerate(bands):
            by_land[band.homes and band.homes.land_name].append(position)
        exposures = []
        found: dict[int, tuple[Exposure, int]] = {}
        for positions in by_land.values():
            exposure = Exposure.of(
                engine, people_map([bands[position] for position in positions]), zoning, banding
            )
            exposures.append(exposure)
            found |= {position: (exposure, band) for band, position in enumerate(positions)}

        codes = sorted({code for exposure in exposures for code in exposure.codes})
        by_column: dict[int, pd.DataFrame] = {}
        for position, (column, _, sign) in enumerate(terms):
            by_column[column] = by_column.get(column, 0) + sign * _of_band(*found[position], codes)
        sums = list(by_column.values())
        columns = dict(zip(_column_names(raster), sums, strict=True))
        if len(bands) == 1 and (low_and_high := bounds(exposures[0])):
            for name, values in zip(("low", "high"), low_and_high, strict=True):
                bound = pd.DataFrame(values, columns=codes).reindex(sums[0].index)
                columns[name] = bound.where(sums[0].notna())
        return cls(columns, exposures)

    @property
    def overlap(self) -> bool:
        return any(exposure.twice is not None for exposure in self.exposures)

    def table(self, polygons: gpd.GeoSeries) -> pd.DataFrame:
        """Lay the sums out for the polygons that they are of, which are indexed by their ids."""
        names = [*polygons.index, OUTSIDE if len(polygons) else EVERYWHERE]
        if self.overlap:
            names.append(TWICE)
        codes = next(iter(self.columns.values())).columns.tolist()
        row = np.repeat(np.arange(len(names)), len(codes))
        table = pd.DataFrame({"zone": np.array(names, object)[row]})
        if (banding := self.exposures[0].banding) is not None:
            table["class" if banding.edges is None else "band"] = _labels(
                codes, banding.edges
            ) * len(names)
        # Adding zero turns a rounded -0.0 into 0.0.
        sums = {
            name: rows[: len(names)].to_numpy().ravel().round(6) + 0.0
            for name, rows in self.columns.items()
        }
        table = pd.concat([table, pd.DataFrame(sums)], axis=1)
        if not len(polygons):
            return table
        geometry = np.append(np.array(polygons.array), [None, None])[row]
        return gpd.GeoDataFrame(table, geometry=geometry, crs=polygons.crs)

    def notes(self, ids: pd.Index) -> list[str]:
        surveys = [exposure.survey for exposure in self.exposures]
        unknown = np.hstack([survey.unknown for survey in surveys]).all(axis=1)
        known_area = np.hstack([survey.known_area for survey in surveys]).max(axis=1)
        little_known = ~unknown & (known_area < _MOSTLY_KNOWN * surveys[0].area)
        negative = sum(survey.negative for survey in surveys)
        notes = []
        if unknown.any():
            notes.append(
                f"The raster has no data for these zones, so their figures are empty: {listed(ids[unknown])}."
            )
        if little_known.any():
            notes.append(
                "The raster has no data for most of these zones' ground, and nobody is counted there: "
                f"{listed(ids[little_known])}."
            )
        if negative < 0:
            notes.append(
                f"The raster has negative cells, which take {-negative:,.6g} off the sums. If they stand for "
                "no data, declare that with `rio edit-info --nodata`."
            )
        if self.overlap:
            notes.append(
                f"Zones overlap. Each has all its people, and the row {TWICE} takes the repeats off the sum."
            )
        in_bands = [
            exposure.people[:, np.array(exposure.codes) != NO_DATA].any()
            for exposure in self.exposures
        ]
        if self.exposures[0].banding is not None and not any(in_bands):
            notes.append(
                "The --by raster has no data wherever people live. Check that it is of the same place."
            )
        return notes


def _of_band(exposure: Exposure, band: int, codes: Sequence[float]) -> pd.DataFrame:
    twice = np.zeros(len(exposure.codes)) if exposure.twice is None else exposure.twice[:, band]
    rows = np.vstack([exposure.people[..., band], -twice])
    unknown = np.flatnonzero(exposure.survey.unknown[:, band])
    rows[-2] += rows[unknown].sum(axis=0)  # Whoever lives on their slivers is outside the zones.
    sums = pd.DataFrame(rows, columns=exposure.codes).reindex(columns=codes, fill_value=0.0)
    sums.iloc[unknown] = np.nan
    return sums


def _column_names(raster: OpenRaster) -> list[str]:
    """A lone band is called by what it holds, unless it is a group or a layer. Several go by their names."""
    bands = raster.bands
    if len(bands) == 1:
        is_group = raster.tags.get("shares", short_name(raster.path)).startswith(
            ("shares_groups_", "groups_")
        )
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


def _labels(codes: list[float], edges: np.ndarray | None) -> list[str]:
    if edges is None:
        return [
            *(_figure(code if code.is_integer() else np.float32(code)) for code in codes[:-1]),
            "no data",
        ]
    if not len(edges):
        return ["< inf", "no data"]
    marks = [_figure(edge) for edge in edges]
    between = [f"[{low}, {high})" for low, high in pairwise(marks)]
    return [f"< {marks[0]}", *between, f">= {marks[-1]}", "no data"]


def _figure(number: float | np.floating) -> str:
    return np.format_float_positional(number, trim="-")
