import numpy as np
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dwellgrid.grid import Grid, Tile
from dwellgrid.tiles import Engine, tiles_over


@pytest.mark.parametrize(
    "grid",
    [
        Grid("EPSG:4326", 10, 70, 0.05, 0.05, 1300, 4),
        Grid("EPSG:3857", 0, 9e6, 5000, 5000, 1300, 4),
        Grid("EPSG:2263", 1e6, 2e5, 300, 300, 30, 4),
    ],
    ids=["degrees", "mercator", "feet"],
)
def test_cell_areas_are_those_on_the_ellipsoid(grid):
    for row in (0, grid.height // 2, grid.height - 1):
        left, bottom, right, top = grid.bounds(Tile(row, 0, 1, 1))
        to_degrees = pyproj.Transformer.from_crs(grid.crs, 4326, always_xy=True)
        lon, lat = to_degrees.transform([left, right, right, left], [bottom, bottom, top, top])
        area_m2, _ = pyproj.Geod(ellps="WGS84").polygon_area_perimeter(lon, lat)
        assert grid.area_km2(grid.whole)[row, 0] == pytest.approx(area_m2 / 1e6, rel=1e-4)


@given(
    st.integers(1, 70),
    st.integers(-120, 120),
    st.integers(-120, 120),
    st.integers(1, 150),
    st.integers(1, 150),
)
def test_tiles_cover_any_window_once_and_are_the_same_whoever_asks(size, row, col, height, width):
    grid, window = Grid("EPSG:32633", 0, 0, 1, 1, 50, 61), Tile(row, col, height, width)
    times = np.zeros(window.shape)
    for tile in tiles_over(grid, size, window):
        times[(tile & window).within(window)] += 1
        assert tiles_over(grid, size, tile) == [tile]
    assert (times == 1).all()


def test_the_engine_keeps_order_and_starts_few_tasks_ahead():
    started = []
    results = Engine(workers=3).map(lambda item: started.append(item) or item * 2, range(100))
    assert next(results) == 0
    assert len(started) <= 6
    assert list(results) == list(range(2, 200, 2))
