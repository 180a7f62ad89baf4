"""Write the made-up region as the kinds of file that users have."""

from importlib import resources
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely

from dwellgrid.synthetic.census import take_census
from dwellgrid.synthetic.settlement import Settlement, settle
from dwellgrid.synthetic.terrain import GRID, Terrain, X, Y, make_terrain

_LABEL = {"DESCRIPTION": "Synthetic data from `dwellgrid demo`. No such place exists."}

_FLOOD_M = 4  # The flood rises this far above the river and the sea.

# Shops follow residents, and there are some among the offices too.
_PEOPLE_A_SHOP = 250
_SHOPS_AN_OFFICE_CELL = 2
_DEGREE_DECIMALS = 6  # About a tenth of a metre.

_FUTURES = {"steady": 0.07, "boom": 0.2}  # Growth of the population in a decade.
_MORE_ROOM = 0.03  # Growth of volume a head in a decade.
_FUTURE_DECADES = (1, 2, 3)  # From the last census to 2050.


def write_region(folder: Path) -> None:
    """Write the inputs, the truth, the recipe and a README that lists them.

    They are the same every time.

    Parameters
    ----------
    folder : Path
        A folder that exists. Files there that have the same names are replaced.
    """
    random = np.random.default_rng(0)
    terrain = make_terrain(random)
    settlements = settle(terrain, random)
    last_year = max(settlements)
    last = settlements[last_year]
    # The first year has buildings and no census.
    census_years = sorted(settlements)[1:]
    people = {year: settlements[year].people for year in census_years}
    blocks, districts, census = take_census(terrain, people, random)

    for name, values in _rasters(terrain, settlements, people).items():
        _write_raster(folder / f"{name}.tif", values)

    vectors = {
        "districts": districts,
        "blocks": blocks,
        "roads": gpd.GeoDataFrame(geometry=terrain.roads, crs=GRID.crs),
        "buildings": _buildings(last),
    }
    for name, frame in vectors.items():
        frame.to_file(folder / f"{name}.gpkg", layer_metadata=_LABEL)

    futures = _futures(last_year, last)
    tables = {
        "census": census,
        "shops": _shops(last, random),
        "totals": futures.drop(columns="volume_m3"),
        "demand": futures.drop(columns="population"),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)

    for name in ("recipe.toml", "README.txt"):
        content = resources.files(__package__).joinpath(name).read_bytes()
        (folder / name).write_bytes(content)


def _rasters(
    terrain: Terrain, settlements: dict[int, Settlement], people: dict[int, np.ndarray]
) -> dict[str, np.ndarray]:
    """Give the cells of each raster, by its file's name."""
    rasters = {}
    for year, settlement in settlements.items():
        rasters[f"volume_{year}"] = settlement.volume_m3
        rasters[f"footprint_{year}"] = settlement.footprint_m2
    for year, residents in people.items():
        rasters[f"truth_{year}"] = residents
    rasters["elevation"] = terrain.elevation_m.round(1)
    rasters["lights"] = settlements[max(settlements)].lights
    rasters["water"] = terrain.water
    rasters["flood_depth"] = (_FLOOD_M - terrain.above_water_m).clip(0).round(2)
    return rasters


def _write_raster(path: Path, values: np.ndarray) -> None:
    profile = {
        "driver": "GTiff",
        "count": 1,
        "dtype": "float32",
        "compress": "deflate",
        "crs": GRID.crs,
        "transform": GRID.transform,
        "height": GRID.height,
        "width": GRID.width,
    }
    with rasterio.open(path, "w", **profile) as file:
        file.write(values.astype("float32"), 1)
        file.update_tags(**_LABEL)


def _buildings(settlement: Settlement) -> gpd.GeoDataFrame:
    """Draw one square building in the middle of each built cell."""
    built = settlement.footprint_m2 > 0
    x = X[built]
    y = Y[built]
    half_side_m = np.sqrt(settlement.footprint_m2[built]) / 2
    outlines = shapely.box(x - half_side_m, y - half_side_m, x + half_side_m, y + half_side_m)
    columns = {"height": settlement.height_m[built], "use": settlement.use[built]}
    return gpd.GeoDataFrame(columns, geometry=outlines, crs=GRID.crs)


def _shops(settlement: Settlement, random: np.random.Generator) -> pd.DataFrame:
    """Scatter shops within their cells, as a table of longitudes and latitudes."""
    among_offices = np.where(settlement.use == "office", _SHOPS_AN_OFFICE_CELL, 0)
    shops_in_cell = random.poisson(settlement.people / _PEOPLE_A_SHOP + among_offices).ravel()
    shops = shops_in_cell.sum()
    x = np.repeat(X.ravel(), shops_in_cell) + random.uniform(-GRID.dx / 2, GRID.dx / 2, shops)
    y = np.repeat(Y.ravel(), shops_in_cell) + random.uniform(-GRID.dy / 2, GRID.dy / 2, shops)
    lon, lat = GRID.lon_lat(x, y)
    columns = {
        "lon": lon.round(_DEGREE_DECIMALS),
        "lat": lat.round(_DEGREE_DECIMALS),
        "kind": random.choice(["food", "other"], shops),
    }
    return pd.DataFrame(columns)


def _futures(start_year: int, start: Settlement) -> pd.DataFrame:
    """Give the whole region's people and built volume, for each scenario and decade."""
    rows = []
    for scenario, growth in _FUTURES.items():
        for decades in _FUTURE_DECADES:
            row = {
                "scenario": scenario,
                "year": start_year + 10 * decades,
                "population": round(start.people.sum() * (1 + growth) ** decades),
                "volume_m3": round(start.volume_m3.sum() * (1 + growth + _MORE_ROOM) ** decades),
            }
            rows.append(row)
    return pd.DataFrame(rows)
