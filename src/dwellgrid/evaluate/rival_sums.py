"""Sum maps' rivals over the same rows as the maps themselves, from `rivals_YEAR.tif`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

from dwellgrid.read.shapes import repair
from dwellgrid.tiles import Engine
from dwellgrid.zonal.bands.exposure import Exposure, sums_over_others
from dwellgrid.zonal.homes import PeopleMap
from dwellgrid.zonal.opening import open_files, people_map
from dwellgrid.zones.zoning import Zoning


def rival_sums(
    engine: Engine, paths: Sequence[Path], polygons: gpd.GeoSeries, exposures: Sequence[Exposure]
) -> list[np.ndarray]:
    """Ask of the rivals what was asked of their maps.

    Parameters
    ----------
    engine : Engine
        Runs the work on tiles.
    paths : sequence of pathlib.Path
        For each map, the raster of its rivals, which has a band for each.
    polygons : geopandas.GeoSeries
        The polygons that the maps were summed over, in any CRS. There may be none.
    exposures : sequence of Exposure
        The maps' sums over them, on one grid.

    Returns
    -------
    list of numpy.ndarray
        For each map, the people by (rival, row, code), with its exposure's rows and codes.
    """
    if not paths:
        return []
    lands: dict[str, Zoning] = {}
    rivals = [
        replace(exposure, source=_opened(path, lands))
        for path, exposure in zip(paths, exposures, strict=True)
    ]
    grid = rivals[0].source.grid

    def within(shape: shapely.Geometry) -> list[np.ndarray]:
        return sums_over_others(engine, Zoning.of_cells(np.array([shape]), grid), rivals)

    everyone = within(shapely.box(0, 0, grid.width, grid.height))
    if not len(polygons):
        return [np.moveaxis(people, -1, 0) for people in everyone]

    zoning = Zoning.of(polygons, grid)
    inside = sums_over_others(engine, zoning, rivals)
    in_union = []
    if any(exposure.twice is not None for exposure in exposures):
        in_union = within(shapely.disjoint_subset_union_all(repair(zoning.shapes)))
    sums = []
    for number, exposure in enumerate(exposures):
        counted_once = inside[number].sum(axis=0) if exposure.twice is None else in_union[number]
        outside = (everyone[number] - counted_once).clip(0)
        sums.append(np.moveaxis(np.concatenate([inside[number], outside]), -1, 0))
    return sums


def _opened(path: Path, lands: dict[str, Zoning]) -> PeopleMap:
    """Open a raster of rivals. A land that several dates share is placed on the grid once."""
    bands = open_files([str(path)]).bands
    homes = bands[0].homes
    if homes is None:
        return people_map(bands)
    if homes.land_name not in lands:
        lands[homes.land_name] = homes.land_on(bands[0].field.grid)
    return people_map(bands, lands[homes.land_name])
