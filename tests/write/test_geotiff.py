"""Our Cloud-Optimised GeoTIFFs, against those that GDAL's own driver makes of the same cells."""

import errno
import struct

import numpy as np
import pytest
import rasterio
import rasterio.shutil

from dwellgrid.errors import OutputError
from dwellgrid.grid import Grid
from dwellgrid.tiles import Engine
from dwellgrid.write import geotiff
from dwellgrid.write.cog import layout
from dwellgrid.write.cog.draft import Draft

TAGS = {"units": "people per cell", "units_2": "m³", "note": "<Zürich> & 東京"}
ALBERS = "+proj=aea +lat_1=25 +lat_2=47 +lon_0=105 +ellps=krass"


def patchy(bands, height, width):
    random = np.random.default_rng(height)
    values = random.integers(0, 9, (bands, height, width)).astype("float32") ** 2
    values[random.random(values.shape) < 0.3] = np.nan
    values[:, : height // 2, width // 3 :] = -np.nan
    return values


def write(path, values, engine=None, crs="EPSG:32633", **options):
    engine = engine or Engine(2)
    grid = Grid(crs, 300_000, 5_000_000, 100, 100, *values.shape[1:])
    tiles = [(tile, values[:, *tile.within(grid.whole)]) for tile in engine.tiles(grid)]
    bands = [f"band {number}" for number in range(len(values))]
    return geotiff.write_geotiff(path, grid, tiles, bands, TAGS, engine, **options)


def levels_of(path):
    with rasterio.open(path) as file:
        levels = [file.read()]
        for index in range(len(file.overviews(1))):
            with rasterio.open(path, overview_level=index) as overview:
                assert np.isnan(overview.nodata)
                levels.append(overview.read())
    return levels


def described(path):
    with rasterio.open(path) as file:
        structure = file.tags(ns="IMAGE_STRUCTURE")
        return repr(file.profile), file.tags(), file.descriptions, file.units, structure


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (1, 512, 512), (3, 3, 1031), (1, 1, 2051), (2, 1027, 600), (1, 1030, 1101)]
)
def test_a_file_is_what_gdal_would_make(tmp_path, shape, classes):
    values = patchy(*shape)
    ours = tmp_path / "ours.tif"
    sums = write(ours, values, classes=classes)
    assert sums == pytest.approx(np.nansum(values, axis=(1, 2), dtype=float))
    assert [path.name for path in tmp_path.iterdir()] == ["ours.tif"]

    theirs = tmp_path / "theirs.tif"
    options = {"compress": "deflate", "level": 1, "overviews": "ignore_existing"}
    rasterio.shutil.copy(
        ours, theirs, "COG", resampling="near" if classes else "average", **options
    )
    assert described(ours) == described(theirs)
    levels = levels_of(ours)
    np.testing.assert_array_equal(levels[0], values)
    for own, other in zip(levels, levels_of(theirs), strict=True):
        np.testing.assert_allclose(own, other, rtol=1e-6)


@pytest.mark.parametrize("is_big", [False, True])
def test_the_blocks_lie_as_the_notice_of_the_layout_says(tmp_path, monkeypatch, is_big):
    if is_big:
        monkeypatch.setattr(layout, "_MOST_CLASSIC_BYTES", 0)
    values = patchy(1, 600, 1100)
    write(tmp_path / "a.tif", values)
    data = (tmp_path / "a.tif").read_bytes()
    assert data[2] == (43 if is_big else 42)
    places = []
    directories = []
    for level in ({"overview_level": 1}, {"overview_level": 0}, {}):
        with rasterio.open(tmp_path / "a.tif", **level) as file:
            directories.append(int(file.get_tag_item("IFD_OFFSET", "TIFF", 1)))
            for (row, col), _ in file.block_windows(1):
                offset = int(file.get_tag_item(f"BLOCK_OFFSET_{col}_{row}", "TIFF", 1))
                places.append((offset, file.block_size(1, row, col)))
    assert places[0][0] > directories[0] > directories[1] > directories[2]
    end = places[0][0] - 4
    for offset, size in places:
        assert data[end:offset] == struct.pack("<I", size)
        end = offset + size + 4
        assert data[end - 4 : end] == data[end - 8 : end - 4]
    assert end == len(data)
    assert described(tmp_path / "a.tif")[-1]["LAYOUT"] == "COG"
    np.testing.assert_array_equal(levels_of(tmp_path / "a.tif")[0], values)


def test_the_values_do_not_depend_on_the_tiles_or_the_workers(tmp_path):
    values = patchy(2, 700, 1101)
    write(tmp_path / "usual.tif", values)
    for engine in (Engine(1), Engine(3, tile_size=150), Engine(2, tile_size=1000)):
        write(tmp_path / "other.tif", values, engine)
        np.testing.assert_equal(
            *(levels_of(tmp_path / f"{name}.tif") for name in ("usual", "other"))
        )


def test_the_names_the_tags_and_a_projection_with_no_code_are_kept(tmp_path):
    write(tmp_path / "a.tif", patchy(2, 4, 5), crs=ALBERS)
    with rasterio.open(tmp_path / "a.tif") as file:
        assert file.descriptions == ("band 0", "band 1")
        assert file.units == ("people per cell", "m³")
        assert file.tags().items() >= TAGS.items()
        assert file.crs == rasterio.CRS.from_string(ALBERS)
        assert file.bounds == (300_000, 4_999_600, 300_500, 5_000_000)


def test_a_file_that_lost_a_value_is_refused(tmp_path, monkeypatch):
    write_cells = Draft.write
    monkeypatch.setattr(
        Draft, "write", lambda draft, at, cells: write_cells(draft, at, cells[::-1])
    )
    with pytest.raises(OutputError, match="does not hold what was written"):
        write(tmp_path / "a.tif", patchy(1, 4, 5))


def test_a_full_disk_is_named_and_leaves_no_draft(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Draft, "write", fail)
    with pytest.raises(OutputError, match=r"Cannot write a\.tif.*No space"):
        write(tmp_path / "a.tif", patchy(1, 4, 5))
    assert not list(tmp_path.iterdir())
