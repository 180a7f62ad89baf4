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
from dwellgrid.synthetic.terrain import GRID, X, Y, make_terrain

_LABEL = {"DESCRIPTION": "Synthetic data from `dwellgrid demo`. No such place exists."}
_FUTURES = {"steady": 0.07, "boom": 0.2}  # Growth of the population in a decade.
_MORE_ROOM = 0.03  # Growth of volume a head in a decade.


def write_region(folder: Path) -> None:
    """Write the inputs, the truth, the recipe and a README that lists them. They are the same every time."""
    random = np.random.default_rng(0)
    terrain = make_terrain(random)
    years = settle(terrain, random)
    last, counted = years[max(years)], {year: years[year].people for year in sorted(years)[1:]}
    blocks, districts, census = take_census(terrain, counted, random)
    rasters = {
        **{f"volume_{year}": each.volume_m3 for year, each in years.items()},
        **{f"footprint_{year}": each.footprint_m2 for year, each in years.items()},
        **{f"truth_{year}": people for year, people in counted.items()},
        "elevation": terrain.elevation_m.round(1),
        "lights": last.lights,
        "water": terrain.water,
        "flood_depth": (4 - terrain.above_water_m).clip(0).round(2),
    }
    for name, values in rasters.items():
        _write_raster(folder / f"{name}.tif", values)
    roads = gpd.GeoDataFrame(geometry=terrain.roads, crs=GRID.crs)
    for name, frame in {
        "districts": districts,
        "blocks": blocks,
        "roads": roads,
        "buildings": _buildings(last),
    }.items():
        frame.to_file(folder / f"{name}.gpkg", layer_metadata=_LABEL)
    futures = _futures(max(years), last)
    tables = {
        "census": census,
        "shops": _shops(last, random),
        "totals": futures.drop(columns="volume_m3"),
        "demand": futures.drop(columns="population"),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    for name in ("recipe.toml", "README.txt"):
        (folder / name).write_bytes(resources.files(__package__).joinpath(name).read_bytes())


def _write_raster(path: Path, values: np.ndarray) -> None:
    place = {
        "crs": GRID.crs,
        "transform": GRID.transform,
        "height": GRID.height,
        "width": GRID.width,
    }
    with rasterio.open(
        path, "w", "GTiff", count=1, dtype="float32", compress="deflate", **place
    ) as file:
        file.write(values.astype("float32"), 1)
        file.update_tags(**_LABEL)


def _buildings(year: Settlement) -> gpd.GeoDataFrame:
    """One square building for each built cell."""
    built = year.footprint_m2 > 0
    x, y, half = X[built], Y[built], np.sqrt(year.footprint_m2[built]) / 2
    outlines = shapely.box(x - half, y - half, x + half, y + half)
    return gpd.GeoDataFrame(
        {"height": year.height_m[built], "use": year.use[built]}, geometry=outlines, crs=GRID.crs
    )


def _shops(year: Settlement, random: np.random.Generator) -> pd.DataFrame:
    shops = random.poisson(year.people / 250 + 2 * (year.use == "office")).ravel()
    x, y = (
        np.repeat(axis.ravel(), shops) + random.uniform(-50, 50, shops.sum()) for axis in (X, Y)
    )
    lon, lat = GRID.lon_lat(x, y)
    return pd.DataFrame(
        {"lon": lon.round(6), "lat": lat.round(6), "kind": random.choice(["food", "other"], len(x))}
    )


def _futures(start: int, base: Settlement) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "scenario": scenario,
            "year": start + 10 * decades,
            "population": round(base.people.sum() * (1 + growth) ** decades),
            "volume_m3": round(base.volume_m3.sum() * (1 + growth + _MORE_ROOM) ** decades),
        }
        for scenario, growth in _FUTURES.items()
        for decades in (1, 2, 3)
    )
