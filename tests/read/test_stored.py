"""Files in strips, which are read by slabs, against what was written to them."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from affine import Affine

from dwellgrid.grid import Tile
from dwellgrid.read import stored
from dwellgrid.read.rasters import open_band
from dwellgrid.tiles import Engine

HEIGHT, WIDTH = 75, 9001


def write(path, form, seed=0):
    """Write two bands, and give the second as it should be read."""
    random = np.random.default_rng(seed)
    values = random.uniform(1, 2, (2, HEIGHT, WIDTH)).astype("float32")
    expected = values[1].copy()
    transform = Affine(0.01, 0, 10, 0, -0.01, 46)
    if form == "south up":
        transform = Affine(0.01, 0, 10, 0, 0.01, 45.25)
        values = values[:, ::-1]
    with rasterio.open(path, "w", "GTiff", WIDTH, HEIGHT, 2, 4326, transform, "float32") as file:
        file.write(values)
        if form == "masked":
            is_known = random.random(expected.shape) < 0.8
            file.write_mask(is_known)
            expected[~is_known] = np.nan
    if form == "netcdf":
        rasterio.shutil.copy(path, path.with_suffix(".nc"), "netCDF")
        path = path.with_suffix(".nc")
    return open_band(str(path), 2), expected


@pytest.mark.parametrize("form", ["plain", "south up", "masked", "netcdf"])
def test_any_window_of_a_file_in_strips_holds_what_was_written(tmp_path, form):
    band, expected = write(tmp_path / "a.tif", form)
    random = np.random.default_rng(1)
    corners = random.integers(0, (HEIGHT, WIDTH), (20, 2)).tolist()
    shapes = random.integers(1, (HEIGHT, WIDTH), (20, 2)).tolist()
    windows = [
        Tile(*at, *shape) & band.grid.whole for at, shape in zip(corners, shapes, strict=True)
    ]
    for window, values in zip(windows, Engine(3).map(band.read, windows), strict=True):
        np.testing.assert_array_equal(values, expected[window.within(band.grid.whole)])


@pytest.fixture
def decoded(monkeypatch):
    """The windows that are decoded, in order."""
    windows = []
    decode = stored._decoded

    def record(band, window):
        windows.append(window)
        return decode(band, window)

    monkeypatch.setattr(stored, "_decoded", record)
    return windows


@pytest.mark.parametrize("form", ["plain", "netcdf"])
def test_a_pass_over_the_tiles_decodes_each_slab_once(tmp_path, decoded, form):
    band, _ = write(tmp_path / "a.tif", form)
    list(Engine().map(band.read, Engine().tiles(band.grid)))
    assert len(decoded) == 3 * 2


def test_slabs_are_decoded_from_the_top_down(tmp_path, decoded, monkeypatch):
    # For each step back, GDAL decodes a PNG or a TIFF of one strip again from its start.
    monkeypatch.setattr(stored, "_SLAB_ROWS", 1)
    band, _ = write(tmp_path / "a.tif", "plain")
    band.read(Tile(0, 0, HEIGHT, 10))
    assert [window.row for window in decoded] == list(range(HEIGHT))


def test_a_slab_that_another_thread_has_is_left_until_last(tmp_path):
    band, _ = write(tmp_path / "a.tif", "plain")
    numbers = stored.StoredBand(band.path, band.stamp, band.number, band.layout)
    tile = Tile(0, 0, HEIGHT, 10)
    with next(stored._slabs_under(numbers, tile)).lock:
        assert [slab.window.row for slab in stored._slabs_under(numbers, tile)] == [32, 64, 0]


def test_a_file_that_is_written_anew_is_read_anew(tmp_path):
    for seed in range(2):
        band, expected = write(tmp_path / "a.tif", "plain", seed)
        np.testing.assert_array_equal(band.read(band.grid.whole), expected)
