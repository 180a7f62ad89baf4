"""Features, as they are cut into cells."""

import tracemalloc

import numpy as np
import shapely

from dwellgrid.grid import Grid
from dwellgrid.layers.vector import index
from tests.features import layer, saved


def test_long_lines_on_the_globe_are_divided_a_few_at_a_time(tmp_path, monkeypatch):
    # Each of 200 meridians gains over 3,000 vertices, and has a column of the grid to itself.
    grid = Grid("EPSG:4326", 0.0, 30.0, 0.5, 30.0, 1, 200)
    meridians = [shapely.LineString([(x, 0), (x, 30)]) for x in np.arange(0.25, 100, 0.5)]
    value = np.arange(200.0)
    file = saved(tmp_path / "lines.parquet", meridians, "EPSG:4326", value=value)
    definition = {"sum": file, "value": "value"}
    at_once = layer(tmp_path / "at_once", definition, grid)

    monkeypatch.setattr(index, "CHUNK", 10_000)
    tracemalloc.start()
    found = layer(tmp_path, definition, grid)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_allclose(found[0], value, rtol=1e-6)
    np.testing.assert_array_equal(found, at_once)
    assert peak_bytes < 10e6
