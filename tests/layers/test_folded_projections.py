"""Some national projections draw far ground on top of near ground, where it must not count."""

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import rasterio
import shapely

from dwellgrid import assign
from dwellgrid.grid import Grid
from tests.features import layer, saved

LON_LAT = "EPSG:4326"
KROVAK = "EPSG:5514"
# Krovak draws Lofoten on Slovakia, and the Swiss projection draws the South Pacific on the Alps.
FOLDS = [(KROVAK, (14.5, 68.2)), ("EPSG:2056", (-173.0, -47.2))]


def near_and_far(crs, far_place, apart_m):
    """Give where a far place is drawn, and points at it and on the ground near its drawing."""
    to_grid = pyproj.Transformer.from_crs(LON_LAT, crs, always_xy=True)
    x, y = to_grid.transform(*far_place)
    near_place = to_grid.transform(x - apart_m, y - apart_m, direction="INVERSE")
    assert abs(near_place[1] - far_place[1]) > 10
    return x, y, shapely.points([near_place, far_place])


@pytest.mark.parametrize("radius", [0, 0.02])
@pytest.mark.parametrize(("crs", "far_place"), FOLDS)
def test_no_distance_is_measured_to_a_far_feature(tmp_path, crs, far_place, radius):
    # Cells this large have the file searched for thousands of kilometres around.
    x, y, points = near_and_far(crs, far_place, 100_000)
    grid = Grid(crs, x - 300_000, y + 300_000, 20_000.0, 20_000.0, 30, 30)
    shapes = shapely.buffer(points, radius) if radius else points
    both = saved(tmp_path / "both.gpkg", shapes, LON_LAT)
    near = saved(tmp_path / "near.gpkg", shapes[:1], LON_LAT)
    found, expected = (layer(tmp_path, {"distance": path}, grid) for path in (both, near))
    np.testing.assert_allclose(found, expected)


@pytest.mark.filterwarnings("ignore::dwellgrid.jobs.delivery.NoteWarning")
@pytest.mark.parametrize(("crs", "far_place"), FOLDS)
def test_a_far_building_gets_no_people(tmp_path, crs, far_place):
    x, y, points = near_and_far(crs, far_place, 200)
    place = rasterio.Affine(1000, 0, x - 500, 0, -1000, y + 500)
    people = tmp_path / "people.tif"
    with rasterio.open(people, "w", "GTiff", 1, 1, 1, crs, place, "float32") as file:
        file.write(np.array([[100.0]]), 1)
    buildings = gpd.GeoDataFrame(geometry=shapely.buffer(points, 1e-4), crs=LON_LAT)
    homes = assign(people, buildings)
    assert homes["people"].iloc[0] == pytest.approx(100)


@pytest.mark.parametrize("crs", ["EPSG:3035", LON_LAT])
def test_a_raster_is_not_drawn_again_on_far_ground(tmp_path, crs):
    slovakia = tmp_path / "slovakia.tif"
    place = rasterio.Affine(10_000, 0, -600_000, 0, -10_000, -1_130_000)
    with rasterio.open(slovakia, "w", "GTiff", 40, 20, 1, KROVAK, place, "float32") as file:
        file.write(np.ones((20, 40)), 1)
    europe = {
        "EPSG:3035": Grid(crs, 3.5e6, 5.6e6, 25_000.0, 25_000.0, 140, 100),
        LON_LAT: Grid(crs, -10.0, 75.0, 0.25, 0.25, 140, 180),
    }
    amounts = layer(tmp_path, {"raster": str(slovakia), "kind": "amount", "fill": 0}, europe[crs])
    assert amounts.sum() == pytest.approx(800, rel=1e-4)
