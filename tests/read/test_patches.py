"""Interpolated projections against PROJ itself, and true sizes against geodesics."""

import numpy as np
import pyproj
import pytest
import shapely

from dwellgrid.crs import transformer, unit_m
from dwellgrid.read.flat import FlatShapes
from dwellgrid.read.patches import TOLERANCE_M, Patched
from dwellgrid.read.projection import LON_LAT, area_m2, length_m, project_flat

GEOD = pyproj.Geod(ellps="WGS84")
# Each is a CRS, and the middle of a crowd of places where it is hard to interpolate.
HARD_PLACES = [
    ("EPSG:32633", 24, 70),  # Far beyond the zone.
    ("EPSG:32660", 180, -17),  # Longitudes jump here.
    ("EPSG:3857", 180, 84),  # The map is cut, and stretches quickly.
    ("EPSG:3413", 0, 89),  # A pole.
    ("ESRI:54009", -180, 60),  # The rim of a world map.
    ("ESRI:54030", 10, 45),  # A joint in Robinson's table.
    ("ESRI:54052", -40, 1),  # The tip of a gap in Goode's map.
    ("EPSG:3035", -170, -52),  # The antipode of the map's centre.
    ("EPSG:27700", -8.8, 55),  # The datum's shift ends here.
    ("EPSG:2263", -74, 41),  # Feet.
]


def crowd(lon, lat, number=20_000):
    offsets = np.random.default_rng(0).uniform(-1, 1, (2, number))
    return (lon + offsets[0] + 180) % 360 - 180, lat + offsets[1]


def counting(function):
    asked = []
    return asked, lambda x, y: asked.append(len(x)) or function(x, y)


@pytest.mark.parametrize(("crs", "lon", "lat"), HARD_PLACES)
def test_every_vertex_is_within_the_tolerance_of_proj_both_ways(crs, lon, lat):
    x, y = crowd(lon, lat)
    for source, target in ((LON_LAT, crs), (crs, LON_LAT)):
        exact = transformer(source, target).transform
        found = Patched(exact, unit_m(source), unit_m(target))(x, y)
        x, y = exact(x, y)
        np.testing.assert_allclose(found, (x, y), rtol=0, atol=TOLERANCE_M / unit_m(target))


def test_proj_is_asked_only_about_new_patches_and_strays():
    asked, exact = counting(transformer(LON_LAT, "EPSG:32633").transform)
    projection = Patched(exact, unit_m(LON_LAT), 1)
    x, y = crowd(15, 45)
    x[:4] = 40, np.nan, np.inf, 1e300
    first = projection(x, y)
    assert sum(asked) < len(x) / 5
    asked.clear()
    np.testing.assert_array_equal(projection(x, y), first)
    assert asked == [4]
    assert np.isfinite(first[0][:4]).tolist() == [True, False, False, False]


def test_a_step_of_a_thousandth_of_a_millimetre_is_not_smoothed_over():
    def stepped(x, y):
        return [x + 1e-6 * ((x > 30_000) & (y > 60_000))]

    x, y = np.random.default_rng(1).uniform(0, 65_000, (2, 5000))
    np.testing.assert_array_equal(Patched(stepped, 1, 1)(x, y), stepped(x, y))


def test_a_line_along_the_central_meridian_stays_exactly_on_it():
    line = shapely.linestrings(np.full(5000, 15), np.linspace(45, 45.9, 5000))
    assert set(project_flat(FlatShapes.of(np.array([line])), LON_LAT, "EPSG:32633").x) == {500_000}


@pytest.mark.parametrize(("crs", "lon", "lat"), [*HARD_PLACES[:2], ("EPSG:3413", 0, 80)])
def test_crowds_of_houses_have_their_geodesic_areas_and_outlines(crs, lon, lat):
    x, y = transformer(LON_LAT, crs).transform(*crowd(lon, lat, 1500))
    # The first lies across the middle, which for one CRS is the antimeridian.
    x[0], y[0] = np.subtract(transformer(LON_LAT, crs).transform(lon, lat), 10)
    houses = shapely.box(x, y, x + 30, y + 20)
    corners = transformer(crs, LON_LAT).transform(*shapely.get_coordinates(houses).T)
    rings = np.reshape(corners, (2, -1, 5)).swapaxes(0, 1)
    areas_m2, outlines_m = np.transpose([GEOD.polygon_area_perimeter(*ring) for ring in rings])
    np.testing.assert_allclose(area_m2(houses, crs), areas_m2, rtol=1e-6)
    np.testing.assert_allclose(length_m(houses, crs), outlines_m, rtol=1e-8)
