"""The example recipe, on synthetic inputs whose people per m3 vary at three scales."""

import json
import shutil
import tomllib
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from scipy.ndimage import gaussian_filter

from dwellgrid import map_population
from tests import made

RECIPE = Path(__file__).parents[2] / "examples" / "mgwr" / "recipe.toml"
CELLS, COUNTY, TOWNSHIP = 176, 8, 4


def rates(rows, cols):
    """People per m3 of lit volume: waves in towns, a slope in villages, constant at factories."""
    waves = np.sin(4 * np.pi * rows / CELLS) * np.sin(4 * np.pi * cols / CELLS)
    return {
        "lit_urban": 0.02 + 0.012 * waves,
        "lit_rural": 0.006 + 0.012 * cols / CELLS,
        "lit_industrial": 0.005,
    }


def write_inputs(folder):
    rng, shape = np.random.default_rng(0), (CELLS, CELLS)
    land = rng.choice([51, 52, 53, 12], shape, p=[0.3, 0.3, 0.2, 0.2]).astype("uint8")
    surface = rng.gamma(1, 1200, shape).clip(max=9000) * (rng.random(shape) < 0.6)
    offices, height = (
        surface * rng.choice([0, 0.3, 1], shape, p=[0.6, 0.3, 0.1]),
        3 + rng.gamma(2, 4, shape),
    )
    lights = np.maximum(100 * gaussian_filter(rng.normal(size=shape), 1.5) + 18, 0)
    for name, values in [
        ("GHS_BUILT_S_E2018", surface),
        ("GHS_BUILT_S_NRES_E2018", offices),
        ("GHS_BUILT_H_ANBH_E2018", height),
        ("viirs_2018", lights),
    ]:
        made.raster(folder / f"{name}.tif", values.astype("float32"))
    made.raster(folder / "land_use_2018.tif", land)

    lit_rate = np.select(
        [land == 51, land == 52, land == 53], list(rates(*np.indices(shape)).values()), 0.004
    )
    people = (surface - offices) * height * np.where(lights > 0, lit_rate, 0.003)
    people = rng.poisson(people).astype(float)
    for name, size in (("counties", COUNTY), ("townships", TOWNSHIP)):
        shapes, counts = made.squares(CELLS // size, size), made.square_sums(people, size)
        table = {
            "code": np.arange(len(shapes)),
            "population": counts,
            "province": np.arange(len(shapes)) // 1000,
        }
        gpd.GeoDataFrame(table, geometry=shapes, crs=made.CRS).to_file(folder / f"{name}.gpkg")

    rows, cols = np.divmod(rng.choice(people.size, 4000, p=people.ravel() / people.sum()), CELLS)
    places = gpd.GeoSeries.from_xy(
        made.LEFT + 100 * cols + 50, made.TOP - 100 * rows - 50, crs=made.CRS
    ).to_crs(4326)
    categories = rng.choice(tomllib.loads(RECIPE.read_text())["layers"]["poi"]["pca"], len(places))
    pd.DataFrame({"lon": places.x, "lat": places.y, "category": categories}).to_csv(
        folder / "poi.csv", index=False
    )
    return people.sum()


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mgwr")
    people = write_inputs(folder)
    map_population(shutil.copy(RECIPE, folder), report=False)
    return folder, people, json.loads((folder / "out" / "summary.json").read_text())


def test_everyone_is_mapped_from_the_thirteen_layers(mapped):
    folder, people, summary = mapped
    assert np.nansum(made.read(folder / "out" / "population_2018.tif")) == pytest.approx(people)
    assert len(summary["models"][0]["covariates"]) == 13


def test_bandwidths_follow_the_true_scales(mapped):
    bandwidth = {term["name"]: term["bandwidth"] for term in mapped[2]["models"][0]["terms"]}
    assert bandwidth["lit_urban"] < bandwidth["lit_rural"] < bandwidth["lit_industrial"]


def test_the_coefficient_raster_recovers_people_per_m3(mapped):
    with rasterio.open(mapped[0] / "out" / "coefficients_2018.tif") as file:
        bands = dict(zip(file.descriptions, file.read(), strict=True))
        x, y = file.xy(*np.indices(file.shape).reshape(2, -1))
        places = gpd.GeoSeries.from_xy(x, y, crs=file.crs).to_crs(made.CRS)
    for name, truth in rates((made.TOP - places.y) / 100, (places.x - made.LEFT) / 100).items():
        assert np.nanmean(np.abs(bands[name].ravel() / truth - 1)) < 0.2


def test_townships_are_mapped_better_than_by_one_global_fit(mapped):
    folder, _, summary = mapped
    linear = map_population(
        folder / RECIPE.name, model="linear", out=folder / "linear", report=False
    ).summary
    assert summary["errors"][0]["relative_mae"] < 0.95 * linear["errors"][0]["relative_mae"]
