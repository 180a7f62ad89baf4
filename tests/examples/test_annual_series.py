"""The example recipe, on a synthetic city that grows outward."""

import shutil
import tomllib
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import dwellgrid
from tests import features, made

RECIPE = Path(__file__).parents[2] / "examples/annual-series/recipe.toml"
SIDE, CELL = 36, 500.0


def zones(path, cells, people):
    shapes = [
        made.box(r, c, cells, cells, CELL)
        for r in range(0, SIDE, cells)
        for c in range(0, SIDE, cells)
    ]
    features.saved(
        path, shapes, code=range(len(shapes)), population=made.square_sums(people, cells)
    )


def write_inputs(folder):
    rng, truth = np.random.default_rng(0), {}
    away = np.hypot(*(np.indices((SIDE, SIDE)) - SIDE / 2))
    built_in, tall = (
        1950 + 2.5 * away + rng.normal(0, 12, away.shape),
        3 + 30 * rng.random(away.shape) * np.exp(-away / 9),
    )
    for year in range(1990, 2021):
        footprint = 20_000.0 * (built_in <= year)
        truth[year] = footprint * tall / 150
        for name, values in {
            "impervious": footprint / CELL**2,
            "footprint": footprint,
            "volume": footprint * tall,
        }.items():
            made.raster(
                folder / f"{name}_{year}.tif",
                np.pad(values, 4, "edge"),
                CELL,
                made.LEFT - 2000,
                made.TOP + 2000,
            )
    made.raster(
        folder / "elevation.tif",
        rng.random((22, 22)) * 50,
        1000.0,
        made.LEFT - 2000,
        made.TOP + 2000,
    )
    for name, cells, year in (
        ("counties_2010", 6, 2010),
        ("counties_2020", 4, 2020),
        ("townships_2020", 2, 2020),
    ):
        zones(folder / f"{name}.gpkg", cells, truth[year])
    zones(folder / "provinces.gpkg", 18, truth[2020])
    yearbook = pd.DataFrame(
        {year: made.square_sums(people, 18).round() for year, people in truth.items()}
    )
    yearbook.to_csv(folder / "yearbook.csv", index_label="code")
    layers = tomllib.loads(RECIPE.read_text())["layers"].values()

    def kinds(family, n):
        return np.resize([layer["where"].split("'")[1] for layer in layers if family in layer], n)

    points = shapely.points(
        rng.uniform(0, SIDE * CELL, (400, 2)) + np.array([made.LEFT, made.TOP - SIDE * CELL])
    )
    features.saved(
        folder / "functions.gpkg", shapely.buffer(points[:60], 600), function=kinds("cover", 60)
    )
    roads = shapely.linestrings(shapely.get_coordinates(points[:18]).reshape(9, 2, 2))
    features.saved(folder / "roads.gpkg", roads, highway=kinds("distance", 9))
    places = gpd.GeoSeries(points, crs=made.CRS).to_crs(4326)
    pd.DataFrame({"lon": places.x, "lat": places.y, "category": kinds("density", 400)}).to_csv(
        folder / "poi.csv"
    )
    return yearbook


def test_the_example_maps_31_years_from_21_layers_and_beats_area(tmp_path):
    yearbook = write_inputs(tmp_path)
    result = dwellgrid.map_population(shutil.copy(RECIPE, tmp_path), report=False)
    cube, summary = result.population, result.summary
    assert cube.year.values.tolist() == list(range(1990, 2021))
    np.testing.assert_allclose(cube.sum(["y", "x"]), yearbook.sum(), rtol=1e-4)
    assert [(model["year"], len(model["covariates"])) for model in summary["models"]] == [
        (2010, 21),
        (2020, 21),
    ]
    by_province = dwellgrid.totals(
        tmp_path / "out/population_1997.tif", tmp_path / "provinces.gpkg"
    ).table
    assert by_province["people"][:4].tolist() == pytest.approx(yearbook[1997].tolist(), rel=0.02)
    error = next(error for error in summary["errors"] if error.get("kind") == "validation")
    assert error["relative_mae"] < 0.8 * error["baseline_relative_mae"]
