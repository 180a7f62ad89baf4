"""Rasters as people bring them."""

import functools
import gzip
import http.server
import os
import threading
import zipfile

import numpy as np
import pytest
import rasterio
import rioxarray
import shapely
import xarray as xr
from affine import Affine

import dwellgrid
from dwellgrid.errors import InputError, RecipeError
from dwellgrid.read import rasters
from tests import made

VALUES = np.arange(1, 101, dtype="float32").reshape(10, 10)


def layer(folder, source, kind="amount", size=100.0, zones=None, **keys):
    like = made.raster(folder / "like.tif", np.zeros((int(1000 / size),) * 2, "uint8"), size)
    recipe = {"grid": {"like": like}, "layers": {"v": {"raster": source, "kind": kind, **keys}}}
    recipe["census"] = [zones] if zones else []
    return made.read(dwellgrid.write_layers(recipe, out=folder / "out").paths["v"])


def test_south_up_order_is_turned_north_up(tmp_path):
    transform = Affine(100, 0, made.LEFT, 0, 100, made.TOP - 1000)
    assert (
        layer(tmp_path, made.raster(tmp_path / "v.tif", VALUES[::-1], transform=transform))
        == VALUES
    ).all()


@pytest.mark.parametrize("lon", [-70.0, 0.0, 180.0])
@pytest.mark.parametrize("left", [0, -180])
def test_longitudes_may_run_from_0_to_360(tmp_path, lon, left):
    values = np.zeros((20, 360), "float32")
    values[9, int(lon - left - 1) % 360], values[9, int(lon - left) % 360] = 30, 70
    source = made.raster(tmp_path / "v.tif", values, 1.0, left, 10, "EPSG:4326")
    halves = [
        shapely.box((x + 180) % 360 - 180, -1, (x + 180) % 360 - 178, 2) for x in (lon - 2, lon)
    ]
    recipe = {
        "grid": {"resolution": 10_000},
        "census": [made.counts(tmp_path / "z.parquet", halves, [1, 1], crs=4326)],
        "layers": {"v": {"raster": source, "kind": "amount"}},
    }
    found = made.read(dwellgrid.write_layers(recipe, out=tmp_path / "out").paths["v"])
    assert found.shape[1] < 50
    assert found.sum() == pytest.approx(100, rel=1e-6)
    assert found[:, : found.shape[1] // 2].sum() == pytest.approx(30, abs=0.5)


@pytest.mark.parametrize(
    ("dtype", "nodata", "declared"),
    [
        *(
            ("uint8", 255, True),
            ("uint16", 65535, True),
            ("uint32", 4294967295, True),
            ("int16", -9999, True),
        ),
        *(
            ("float32", -3.4e38, True),
            ("float32", np.nan, True),
            ("float64", -1.7e308, True),
            ("uint8", 7, "mask"),
        ),
        *(
            ("float32", -9999, False),
            ("float32", -3.4e38, False),
            ("uint16", 65535, False),
            ("float32", np.nan, False),
        ),
    ],
)
def test_nodata_is_never_summed_or_averaged(tmp_path, dtype, nodata, declared):
    values = np.full((10, 10), 4, dtype)
    values[:2, :3] = nodata
    source = made.raster(tmp_path / "v.tif", values, nodata=nodata if declared is True else None)
    if declared == "mask":
        with rasterio.open(source, "r+") as file:
            file.write_mask(values == 4)
    assert layer(tmp_path, source, "amount", 200)[0, :3].tolist() == [0, 8, 16]
    np.testing.assert_array_equal(layer(tmp_path, source, "level", 200)[0, :3], [np.nan, 4, 4])


def test_fill_says_what_nodata_and_absence_mean(tmp_path):
    values = np.full((10, 5), 4, "float32")
    values[:2, :3] = np.nan
    source = made.raster(tmp_path / "v.tif", values)
    assert layer(tmp_path, source, "level", 200, fill=0)[0, [0, 1, 4]].tolist() == [0, 2, 0]
    assert layer(tmp_path, source, "amount", 200, fill=1)[0, [0, 1, 4]].tolist() == [4, 10, 4]
    np.testing.assert_array_equal(
        layer(tmp_path, source, "amount", 200, fill="unknown")[0, [0, 1, 4]], [np.nan, 8, np.nan]
    )


def test_scale_and_offset_are_applied(tmp_path):
    source = made.raster(tmp_path / "v.tif", VALUES.astype("int16"))
    with rasterio.open(source, "r+") as file:
        file.scales, file.offsets = [0.5], [-3]
    assert (layer(tmp_path, source, "level") == VALUES * 0.5 - 3).all()


def test_only_the_needed_window_of_a_global_raster_is_read(tmp_path, monkeypatch):
    world = {
        "crs": "EPSG:4326",
        "transform": Affine(1 / 240, 0, -180, 0, -1 / 240, 90),
        "tiled": True,
        "sparse_ok": True,
    }
    with rasterio.open(tmp_path / "v.tif", "w", "GTiff", 86400, 43200, 1, dtype="float32", **world):
        pass
    sizes, read = [], rasters._read
    monkeypatch.setattr(
        rasters, "_read", lambda *given: sizes.append(given[1].size) or read(*given)
    )
    assert (layer(tmp_path, str(tmp_path / "v.tif"), "level") == 0).all()
    assert 0 < sum(sizes) < 1000


def test_a_coarse_layer_is_shared_out_over_fine_cells(tmp_path):
    source = made.raster(tmp_path / "v.tif", np.full((1, 1), 10_000, "float32"), 10_000.0)
    np.testing.assert_allclose(layer(tmp_path, source), 1, rtol=1e-6)


def halves(folder):
    made.raster(folder / "part_w.tif", VALUES[:, :4])
    made.raster(folder / "part_e.tif", VALUES[:, 3:], left=made.LEFT + 300)


def test_a_glob_of_overlapping_tiles_and_a_zip_of_them_give_the_whole(tmp_path):
    halves(tmp_path)
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("readme.pdf", "about")
        for name in ("part_w.tif", "part_e.tif"):
            archive.write(tmp_path / name, f"data/{name}")
    for source in ("part_*.tif", "all.zip"):
        assert (layer(tmp_path, str(tmp_path / source)) == VALUES).all()


def test_tiles_on_different_lattices_keep_their_sum(tmp_path):
    made.raster(tmp_path / "part_w.tif", np.ones((10, 4), "float32"))
    made.raster(tmp_path / "part_e.tif", np.ones((5, 3), "float32"), 190.0, made.LEFT + 400)
    assert layer(tmp_path, str(tmp_path / "part_*.tif")).sum() == pytest.approx(55)


def test_a_missing_tile_is_an_error_that_names_the_zones_unless_few_live_there(tmp_path):
    source, shapes = (
        made.raster(tmp_path / "v.tif", VALUES[:, :5]),
        [made.box(0, 0, 10, 5), made.box(0, 5, 10, 5)],
    )
    many = made.counts(tmp_path / "many.parquet", shapes, [1000, 2])
    with pytest.raises(InputError, match=r"'v' \(v.tif\).* 2 people.* z1\..*`fill`"):
        layer(tmp_path, source, zones=many)
    assert layer(tmp_path, source, zones=many, fill=0).sum() == VALUES[:, :5].sum()
    recipe = {"grid": {"like": source}, "layers": {"v": {"raster": source, "kind": "amount"}}}
    recipe["census"] = [made.counts(tmp_path / "few.parquet", shapes, [10_000, 2])]
    result = dwellgrid.map_population(recipe, out=tmp_path / "out", report=False)
    assert any(
        "does not reach" in warning and "z1" in warning for warning in result.summary["warnings"]
    )
    assert made.read(tmp_path / "out/population_2020.tif")[:, 5:].sum() == pytest.approx(2)


def test_a_file_with_several_bands_needs_one_named(tmp_path):
    source = made.raster(tmp_path / "v.tif", np.stack([VALUES, 2 * VALUES]))
    with pytest.raises(InputError, match="2 bands"):
        layer(tmp_path, source)
    assert (layer(tmp_path, source, band=2) == 2 * VALUES).all()


def test_a_truncated_file_is_named_and_earlier_outputs_stay(tmp_path):
    source = made.raster(tmp_path / "v.tif", VALUES)
    layer(tmp_path, source)
    os.truncate(source, (tmp_path / "v.tif").stat().st_size - 200)
    with pytest.raises(InputError, match=r"v\.tif"):
        layer(tmp_path, source)
    assert (made.read(tmp_path / "out/v.tif") == VALUES).all()


def test_a_changed_input_is_never_served_from_the_cache(tmp_path):
    source = made.raster(tmp_path / "v.tif", VALUES)
    layer(tmp_path, source)
    before = (tmp_path / "v.tif").stat()
    made.raster(source, VALUES + 1)
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (layer(tmp_path, source) == VALUES + 1).all()


@pytest.fixture
def server(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(
            target=httpd.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True
        ).start()
        yield f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


def test_a_url_is_fetched_again_when_it_changes_and_named_when_it_fails(tmp_path, server):
    for version in (1, 2):
        with zipfile.ZipFile(tmp_path / "v.zip", "w") as archive:
            archive.write(made.raster(tmp_path / "v.tif", VALUES * version), "v.tif")
        os.utime(tmp_path / "v.zip", (1e9 * version,) * 2)
        assert (layer(tmp_path, f"{server}/v.zip") == VALUES * version).all()
    with pytest.raises(InputError, match=r"gone\.tif.*404"):
        layer(tmp_path, f"{server}/gone.tif")
    assert (made.read(tmp_path / "out/v.tif") == VALUES * 2).all()


@pytest.mark.parametrize(
    ("code", "declared"), [(-9999, np.nan), (-32768, None), (9.96921e36, None)]
)
def test_the_usual_codes_are_nodata_among_floats_whatever_is_declared(tmp_path, code, declared):
    source = made.raster(
        tmp_path / "v.tif", np.where(VALUES > 50, np.float32(code), VALUES), nodata=declared
    )
    assert np.nansum(layer(tmp_path, source, "level")) == 1275


def test_crs_and_nodata_say_what_a_file_does_not(tmp_path):
    source = made.raster(
        tmp_path / "v.tif", np.where(VALUES > 50, 255, VALUES).astype("uint8"), crs=None
    )
    with pytest.raises(InputError, match="`crs`"):
        layer(tmp_path, source)
    assert layer(tmp_path, source, crs=made.CRS, nodata=255).sum() == 1275


def test_negative_pixels_of_an_amount_take_nothing_from_their_neighbours(tmp_path):
    source = made.raster(tmp_path / "v.tif", np.where(VALUES > 50, np.float32(-200), VALUES))
    assert layer(tmp_path, source, size=1000.0).item() == pytest.approx(1275)
    recipe = {"grid": {"like": source}, "layers": {"v": {"raster": source, "kind": "amount"}}}
    assert "such as -200" in dwellgrid.write_layers(recipe, out=tmp_path / "out").warnings[0]


def test_a_glob_of_years_is_not_taken_for_tiles_but_an_unpacked_zip_is_no_fault(tmp_path):
    for year in (2000, 2020):
        (tmp_path / str(year)).mkdir()
        made.raster(tmp_path / str(year) / "v.tif", VALUES + year)
    with pytest.raises(InputError, match="same cells"):
        layer(tmp_path, str(tmp_path / "*" / "v.tif"))
    with zipfile.ZipFile(tmp_path / "2020" / "v.zip", "w") as archive:
        archive.write(tmp_path / "2020" / "v.tif", "v.tif")
    assert (layer(tmp_path, str(tmp_path / "2020")) == VALUES + 2020).all()


def test_a_gzipped_raster_is_read(tmp_path):
    made.raster(plain := tmp_path / "v.tif", VALUES)
    (tmp_path / "v.dat.tif.gz").write_bytes(gzip.compress(plain.read_bytes()))
    assert (layer(tmp_path, str(tmp_path / "*.gz")) == VALUES).all()


def test_netcdf_in_degrees_needs_no_crs_and_band_picks_a_variable(tmp_path):
    centres = np.arange(10) + 0.5
    axes = {
        "lat": ("lat", centres, {"units": "degrees_north"}),
        "lon": ("lon", centres, {"units": "degrees_east"}),
    }
    rain = xr.DataArray(VALUES, axes)
    xr.Dataset({"rain": rain, "snow": rain * 2}).to_netcdf(
        file := tmp_path / "v.nc", engine="scipy"
    )
    recipe = {
        "grid": {"like": file},
        "layers": {"v": {"raster": file, "kind": "level", "band": "snow"}},
    }
    assert (
        made.read(dwellgrid.write_layers(recipe, out=tmp_path).paths["v"]) == 2 * VALUES[::-1]
    ).all()


def test_an_xarray_may_run_westwards_but_not_unevenly(tmp_path):
    array = rioxarray.open_rasterio(made.raster(tmp_path / "v.tif", VALUES))
    assert (layer(tmp_path, array.sortby("x", ascending=False)) == VALUES).all()
    with pytest.raises(RecipeError, match="unevenly"):
        layer(tmp_path, array.isel(x=[0, 1, 2, 9]))


def test_cover_may_name_a_class_layer_and_counts_its_own_pixels(tmp_path):
    like = made.raster(tmp_path / "like.tif", np.zeros((1, 1), "uint8"), 1000.0)
    land = {"raster": made.raster(tmp_path / "v.tif", VALUES // 20), "kind": "class"}
    recipe = {
        "grid": {"like": like},
        "layers": {"land": land, "v": {"cover": "land", "classes": [1, 5]}},
    }
    assert made.read(
        dwellgrid.write_layers(recipe, "v", out=tmp_path / "out").paths["v"]
    ).item() == pytest.approx(0.21)


def test_a_raster_where_features_are_wanted_is_told_how_to_use_it(tmp_path):
    source = made.raster(tmp_path / "v.tif", VALUES)
    with pytest.raises(InputError, match="make it a `raster` layer"):
        dwellgrid.write_layers(
            {"grid": {"like": source}, "layers": {"v": {"distance": source}}}, out=tmp_path
        )
