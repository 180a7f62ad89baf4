"""Sum a map's rivals over the same rows as the map itself, from `rivals_YEAR.tif`."""

from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

from dwellgrid.read.shapes import repair
from dwellgrid.tiles import Engine
from dwellgrid.zonal.exposure import Exposure
from dwellgrid.zonal.opening import open_files, people_map
from dwellgrid.zones.zoning import Zoning


def rival_sums(
    engine: Engine, path: Path, polygons: gpd.GeoSeries, exposure: Exposure
) -> np.ndarray:
    """Ask of the rivals what was asked of the map.

    Parameters
    ----------
    engine : Engine
        Runs the work on tiles.
    path : pathlib.Path
        The raster of the rivals, which has a band for each.
    polygons : geopandas.GeoSeries
        The polygons that the map was summed over, in any CRS. There may be none.
    exposure : Exposure
        The map's sums over them.

    Returns
    -------
    numpy.ndarray
        The people by (rival, row, code), with the exposure's rows and codes.
    """
    rivals = replace(exposure, source=people_map(open_files([str(path)]).bands))
    grid = rivals.source.grid

    def within(shape: shapely.Geometry) -> np.ndarray:
        return rivals.of_others(engine, Zoning.of_cells(np.array([shape]), grid))

    everyone = within(shapely.box(0, 0, grid.width, grid.height))
    if not len(polygons):
        return np.moveaxis(everyone, -1, 0)

    zoning = Zoning.of(polygons, grid)
    inside = rivals.of_others(engine, zoning)
    if exposure.twice is None:
        counted_once = inside.sum(axis=0)
    else:
        counted_once = within(shapely.disjoint_subset_union_all(repair(zoning.shapes)))
    outside = (everyone - counted_once).clip(0)
    return np.moveaxis(np.concatenate([inside, outside]), -1, 0)
