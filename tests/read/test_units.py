import numpy as np
import pytest
import shapely

from dwellgrid.errors import InputError
from dwellgrid.grid import Grid
from dwellgrid.read.units import require_grid_units
from dwellgrid.read.vectors import VectorSource
from dwellgrid.zones.polygons import read_zones
from tests.features import PLANE, layer, saved, scattered

LOCAL = "+proj=tmerc +lat_0=52 +lon_0=-1 +datum=WGS84"


def zones(tmp_path, label, x, y, side, **keys):
    lefts = x + side * np.arange(2)
    file = saved(tmp_path / "z.gpkg", shapely.box(lefts, y, lefts + side, y + side), label)
    return read_zones(VectorSource((file,), **keys))


@pytest.mark.parametrize(
    "place",
    [
        (32633, -60, -20, 3),
        (3035, 30, -10, 2),
        (32128, -75.2, 39.9, 0.01),
        (3857, 10, 45, 3),
        (2263, -74, 40, 0.1),
        (5070, -110, 35, 12),
        (LOCAL, -3, 51, 2),
    ],
)
def test_zones_in_degrees_that_are_labelled_as_metres_are_refused(tmp_path, place):
    with pytest.raises(InputError, match=r"seems to be in degrees.*Set `crs`"):
        zones(tmp_path, *place)
    assert len(zones(tmp_path, *place, crs="EPSG:4326").ids) == 2


@pytest.mark.parametrize(
    "place",
    [
        (6677, -40, -40, 40),
        (LOCAL, -40, 0, 40),
        (32633, 0, 0, 10),
        (3857, 0, 0, 50),
        (32633, 0, 0, 1000),
    ],
)
def test_a_small_site_at_the_origin_of_its_crs_is_read(tmp_path, place):
    assert len(zones(tmp_path, *place).ids) == 2


def test_zones_in_metres_that_are_labelled_as_degrees_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"not in degrees. Set `crs`"):
        zones(tmp_path, 4326, 500_000, 5_000_000, 1000)


@pytest.mark.parametrize("suffix", ["gpkg", "parquet"])
def test_one_mislabelled_tile_of_a_glob_is_refused(tmp_path, suffix):
    saved(tmp_path / f"a.{suffix}", scattered(np.random.default_rng(0), 5))
    saved(tmp_path / f"b.{suffix}", shapely.points([15.01, 15.02], 45.14), PLANE.crs)
    with pytest.raises(InputError, match=rf"b\.{suffix}.*Set `crs`"):
        layer(tmp_path, {"sum": str(tmp_path / f"*.{suffix}")})


@pytest.mark.parametrize(
    "grid",
    [
        Grid("EPSG:32633", 15, 46, 0.01, 0.01, 50, 50),
        Grid("ESRI:54009", -180, 90, 1, 1, 180, 360),
        Grid("EPSG:4326", 500_000, 5_000_000, 100, 100, 20, 20),
    ],
)
def test_a_raster_in_the_wrong_unit_is_refused(grid):
    with pytest.raises(InputError, match=r"a\.tif is labelled.*`crs`"):
        require_grid_units(grid, "a.tif")


def test_ordinary_rasters_pass():
    grids = [
        PLANE,
        Grid("EPSG:6677", -50, 50, 1, 1, 100, 100),
        Grid("EPSG:4326", -0.5, 90.5, 1, 1, 181, 361),
    ]
    assert [require_grid_units(grid, "a.tif") for grid in grids] == [None] * 3
