"""A regional projection is no world map, whether it is that of the grid or of a raster."""

import numpy as np
import pyproj
import pytest
import rasterio

from dwellgrid.crs import globe_of
from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.warp import warps_between
from tests.features import layer

LON_LAT = "EPSG:4326"
# The cones of low latitudes open so little that their cuts look like the sides of a world map.
SEEMING_WORLD_MAPS = {
    "EPSG:3577": (145, -37),  # Australian Albers.
    "ESRI:102033": (-60, -20),  # South America Albers.
    "EPSG:3086": (-82, 28),  # Florida Albers.
    "EPSG:7755": (80, 22),  # India's Lambert conformal.
    "EPSG:6257": (-75.5, 6.2),  # Medellín's urban grid.
    "EPSG:3376": (116, 5),  # Borneo's oblique Mercator.
}
# These tear, come round again after a turn, turn inside out, or fold far from their ground.
REPEATING = {
    "EPSG:32633": (15, 50),
    "EPSG:2154": (-3, 48),
    "EPSG:2056": (8, 47),
    "EPSG:5514": (19, 49),
    "EPSG:28992": (5, 52),
    "EPSG:8044": (14, 49),
    "EPSG:3086": (-84, 28),
    "EPSG:3338": (-179, 52),
}


def ones(path, crs, x, y, pixel):
    """Write an amount of 100 around a place, and give its layer."""
    place = rasterio.Affine(pixel, 0, x - 5 * pixel, 0, -pixel, y + 5 * pixel)
    with rasterio.open(path, "w", "GTiff", 10, 10, 1, crs, place, "float32") as file:
        file.write(np.ones((10, 10)), 1)
    return {"raster": str(path), "kind": "amount", "fill": 0}


def projected(place, crs):
    return pyproj.Transformer.from_crs(LON_LAT, crs, always_xy=True).transform(*place)


@pytest.mark.parametrize(("crs", "place"), SEEMING_WORLD_MAPS.items())
def test_a_raster_in_degrees_reaches_a_national_grid(tmp_path, crs, place):
    assert not globe_of(crs).is_world_map
    x, y = projected(place, crs)
    grid = Grid(crs, x - 10_000, y + 10_000, 1000.0, 1000.0, 20, 20)
    amounts = layer(tmp_path, ones(tmp_path / "ones.tif", LON_LAT, *place, 0.01), grid)
    assert amounts.sum() == pytest.approx(100, rel=1e-6)


@pytest.mark.parametrize(
    "crs", ["EPSG:3857", "EPSG:6933", "EPSG:8859", "ESRI:54009", "ESRI:54030", "ESRI:54052"]
)
def test_a_world_map_is_known_for_one(crs):
    assert globe_of(crs).is_world_map


@pytest.mark.parametrize("west", [-180.0, 0.0])
@pytest.mark.parametrize(("crs", "place"), REPEATING.items())
def test_a_national_raster_is_counted_once_on_a_grid_of_the_world(tmp_path, crs, place, west):
    world = Grid(LON_LAT, west, 88.0, 2.0, 2.0, 88, 180)
    amounts = layer(tmp_path, ones(tmp_path / "ones.tif", crs, *projected(place, crs), 4e4), world)
    assert amounts.sum() == pytest.approx(100, rel=1e-6)


def test_a_world_map_is_counted_once_on_one_with_another_middle(tmp_path):
    # Winkel's formula tears a whole turn from its middle, which lies on this grid.
    pacific = Grid("EPSG:8859", -17.4e6, 8.4e6, 2e5, 2e5, 84, 174)
    amounts = layer(tmp_path, ones(tmp_path / "ones.tif", "ESRI:54042", 0, 0, 1e6), pacific)
    assert amounts.sum() == pytest.approx(100, rel=1e-6)


@pytest.mark.parametrize(
    "tiles",
    [
        {"EPSG:32738": (45, -13), "EPSG:32622": (-53, 4)},  # Mayotte and French Guiana.
        {"EPSG:32631": (3.4, 6.5), "EPSG:32646": (95.5, 5)},  # Lagos and Aceh.
        {"EPSG:32611": (-118, 34), "EPSG:32655": (145, 13.5), "EPSG:32760": (180, -17)},
    ],
)
def test_tiles_in_zones_far_apart_are_each_counted_once(tmp_path, tiles):
    paths = [
        ones(tmp_path / f"{number}.tif", crs, *projected(place, crs), 1e4)["raster"]
        for number, (crs, place) in enumerate(tiles.items())
    ]
    tropics = Grid(LON_LAT, -180.0, 40.0, 1.0, 1.0, 80, 360)
    amounts = layer(tmp_path, {"raster": paths, "kind": "amount", "fill": 0}, tropics)
    assert amounts.sum() == pytest.approx(100 * len(tiles), rel=1e-6)


def test_a_raster_of_a_hemisphere_is_not_drawn_again_at_the_other_pole(tmp_path):
    world = Grid("ESRI:54009", -18.2e6, 9.2e6, 2e5, 2e5, 92, 182)
    amounts = layer(tmp_path, ones(tmp_path / "ones.tif", "EPSG:6931", 0, 0, 1.8e6), world)
    # The raster's corners end 600 km from the south pole, where both maps bend cells a lot.
    assert amounts.sum() == pytest.approx(100, rel=1e-2)


def test_a_corner_beside_far_ground_is_the_same_in_any_tile():
    north = Grid("EPSG:6931", -9e6, 9e6, 2e5, 2e5, 90, 90)
    world = Grid(LON_LAT, -180.0, 90.0, 10.0, 10.0, 18, 36)
    (warp,) = warps_between(north, world)
    whole = np.array(warp.corners(world.whole))
    for row in range(world.height):
        strip = warp.corners(Tile(row, 0, 1, world.width))
        np.testing.assert_array_equal(strip, whole[:, row : row + 2])
