"""The example recipe, on a synthetic province whose county seats have moved."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

import dwellgrid
from tests import features, made

RECIPE = Path(__file__).parents[2] / "examples/historical/recipe.toml"
KM = 1000.0


def write_inputs(folder):
    rng, seats = np.random.default_rng(0), {}
    for name in ("elevation", "moisture"):
        made.raster(
            folder / f"{name}.tif",
            rng.random((150, 150)) * 100,
            2 * KM,
            made.LEFT - 30 * KM,
            made.TOP + 30 * KM,
        )
    for year, width in ((1820, 240), (2000, 160)):
        xy = rng.random((12, 2)) * (width * KM, -240 * KM)
        xy += (made.LEFT, made.TOP)
        places, seats[year] = (
            gpd.GeoSeries(shapely.points(xy), crs=made.CRS).to_crs(4326),
            shapely.multipoints(xy[:9]),
        )
        levels = ["county"] * 9 + ["prefecture"] * 2 + ["province"]
        pd.DataFrame({"lon": places.x, "lat": places.y, "level": levels}).to_csv(
            folder / f"seats_{year}.csv"
        )
        features.saved(folder / f"rivers_{year}.gpkg", [shapely.linestrings(xy[9:])])
        halves = [made.box(row, 0, 120, width, KM) for row in (0, 120)]
        features.saved(
            folder / f"prefectures_{year}.gpkg",
            halves,
            code=["n", "s"],
            population=[year * 500] * 2,
        )
    towns = made.voronoi(rng, 120, made.box(0, 0, 240, 160, KM))
    density = 300 * np.exp(-shapely.distance(shapely.centroid(towns), seats[2000]) / (15 * KM))
    features.saved(
        folder / "towns_2000.gpkg",
        towns,
        code=range(120),
        population=density * shapely.area(towns) / KM**2,
    )
    return seats


def test_the_past_follows_its_own_seats_over_its_own_territory(tmp_path):
    seats = write_inputs(tmp_path)
    (tmp_path / "recipe.toml").write_text(
        RECIPE.read_text().replace("n_estimators = 600", "n_estimators = 20")
    )
    summary = dwellgrid.map_population(tmp_path / "recipe.toml", report=False).summary
    old, new = (made.read(tmp_path / f"out/population_{year}.tif").ravel() for year in (1820, 2000))
    assert (np.nansum(old), np.nansum(new)) == pytest.approx((1_820_000, 2_000_000))
    assert np.isfinite(old).sum() > 1.3 * np.isfinite(new).sum()
    with rasterio.open(tmp_path / "out/population_1820.tif") as file:
        cells = gpd.GeoSeries.from_xy(
            *file.xy(*np.indices(file.shape).reshape(2, -1)), crs=file.crs
        ).to_crs(made.CRS)
    near = {
        year: np.nanmean(old[cells.distance(points) < 12 * KM]) for year, points in seats.items()
    }
    assert near[1820] > 1.5 * near[2000]
    assert len(summary["models"][0]["covariates"]) == 8
    assert 0 < summary["years"][0]["share_unseen"] < 1
    assert "not measured" in summary["errors"][0]["statement"]
