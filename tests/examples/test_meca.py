"""The example recipe, on synthetic inputs, with a short training and two of its scenarios."""

import tomllib
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy import ndimage

from dwellgrid.jobs.grow import grow
from tests.growth.city import CRS, City, boxes, read, write

RECIPE = Path(__file__).parents[2] / "examples" / "meca" / "recipe.toml"
PACE = {"SSP3": 0.002, "SSP5": 0.006}


def write_inputs(city):
    folder, base_m3 = city.folder, city.base_m3
    gaps = np.where(np.arange(64) < 30, np.nan, 1)
    rasters = {
        "volume_li": 0.5 * base_m3,
        "volume_zhou": 1.5 * base_m3,
        "volume_wsf3d": gaps * base_m3,
    }
    rasters |= {
        "esa_cci_2015": np.select([city.lake, base_m3 >= 1e4], [210, 190], 10),
        "elevation": -50 * city.valley,
    }
    rasters |= {
        f"GHS_BUILT_V_E{year}": base_m3 * 1.01 ** (year - 2000) for year in range(1980, 2016, 5)
    }
    for name in ("population", "gdp"):
        dates = {"2015": 2} | {
            f"{year}_{scenario}": (year - 2000) / 20 for year in (2050, 2100) for scenario in PACE
        }
        rasters |= {
            f"{name}_{date}": ndimage.gaussian_filter(base_m3, spread)
            for date, spread in dates.items()
        }
    for name, values in rasters.items():
        write(folder / f"{name}.tif", values)
    regions, reserve = (
        boxes(*(((0, 48), cols) for cols in [(0, 28), (28, 34), (34, 64)])),
        boxes(((10, 20), (20, 45))),
    )
    vectors = {
        "roads": regions.boundary,
        "rivers": reserve.boundary,
        "protected_areas": reserve,
        "regions": regions,
    }
    for name, geometry in (vectors | {"city_centres": [shapely.Point(503_200, 4_997_600)]}).items():
        frame = gpd.GeoDataFrame(
            {"region": list("ABC")[: len(geometry)]}, geometry=list(geometry), crs=CRS
        )
        frame.to_file(folder / f"{name}.gpkg")
    years, rows = np.arange(1980, 2101, 5), []
    for scenario, pace in PACE.items():
        for number, region in enumerate([*"ABC", "World"]):
            people = 0.05 * 1.004 ** (years - 2015)
            gdp = (
                people * (10 + number) * np.exp(np.where(years > 2015, pace, 0.02) * (years - 2015))
            )
            share = 90 - 40 * np.exp(-(years - 1980) / (30 + 10 * number))
            rows += [
                ["IIASA-WiC POP", scenario, region, "Population", "million", *people],
                ["OECD Env-Growth", scenario, region, "GDP|PPP", "billion US$2005/yr", *gdp],
                ["IIASA GDP", scenario, region, "GDP|PPP", "billion US$2005/yr", *(2 * gdp)],
                ["NCAR", scenario, region, "Population|Urban|Share", "%", *share],
            ]
    table = pd.DataFrame(rows, columns=["Model", "Scenario", "Region", "Variable", "Unit", *years])
    table.to_csv(folder / "ssp.csv", index=False)


def test_the_papers_set_up_runs_from_fusion_to_likelihood(tmp_path, monkeypatch):
    write_inputs(city := City(tmp_path))
    recipe = tomllib.loads(RECIPE.read_text()) | {"years": [2020, 2100]}
    recipe["growth"] |= {"epochs": 2, "runs": 3}
    recipe["growth"]["demand"]["scenarios"] = list(PACE)
    monkeypatch.chdir(tmp_path)
    result = grow(recipe, report=False)
    growth, urban = result.summary["growth"], city.base_m3 >= 1e4
    base_m3 = sum(row["stock"] for row in growth["history"] if row["year"] == 2015)
    assert base_m3 == pytest.approx(city.base_m3[urban].sum())
    assert set(growth["estimate"]["holdout"]["models"]) == {"panel", "gtwr", "forest"}
    slow_m3, fast_m3 = (read(result.folder / f"volume_2100_{scenario}.tif") for scenario in PACE)
    assert base_m3 < slow_m3.sum() < fast_m3.sum()
    assert not fast_m3[10:20, 20:45][~urban[10:20, 20:45]].any() and not fast_m3[city.lake].any()
    for row in growth["demand"]:
        assert row["low"] < row["demand"] < row["high"]
        assert abs(row["stock"] - row["demand"]) <= fast_m3.max()
