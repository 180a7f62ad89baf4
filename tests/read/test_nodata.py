"""An undeclared code for no data is never a value, and a real value is never taken for one."""

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st

import dwellgrid
from dwellgrid.errors import InputError
from dwellgrid.grid import Tile
from dwellgrid.layers.mosaic import mosaic, open_bands
from dwellgrid.read import rasters
from dwellgrid.read.rasters import open_band
from dwellgrid.tiles import tiles_over
from tests import made

CODES = [
    *(
        ("uint8", 255),
        ("int8", 127),
        ("int8", -128),
        ("int16", 255),
        ("int16", 32767),
        ("int16", -999),
    ),
    *(
        ("uint16", 9999),
        ("int32", 65535),
        ("int32", 2147483647),
        ("int32", 99999),
        ("int64", 2**63 - 1),
    ),
    *(
        ("float32", 255),
        ("float32", 65535),
        ("float32", 2147483647),
        ("float32", -999.9),
        ("float64", 1e20),
    ),
]


def by_tiles(band, size):
    values = np.empty(band.grid.whole.shape)
    for tile in tiles_over(band.grid, size):
        values[tile.within(band.grid.whole)] = band.read(tile)
    return values


def written(folder, source, **keys):
    recipe = {
        "grid": {"like": source},
        "layers": {"v": keys if "cover" in keys else {"raster": source, **keys}},
    }
    result = dwellgrid.write_layers(recipe, out=folder / "out")
    return made.read(result.paths["v"]), " ".join(result.warnings)


@given(
    st.sampled_from(CODES), st.integers(0, 99), st.integers(3, 30), st.sampled_from([1, 20, 100])
)
def test_a_code_that_stands_apart_is_unknown_for_any_tiles(
    tmp_path_factory, typed, seed, size, top
):
    dtype, code = typed
    rng = np.random.default_rng(seed)
    values = rng.integers(0, top + 1, (30, 30)).astype(dtype)
    void = rng.random(values.shape) < 0.02
    void[:10, :10] = True
    stored = np.where(void, np.array(code, dtype), values)
    band = open_band(made.raster(tmp_path_factory.mktemp("code") / "v.tif", stored))
    np.testing.assert_array_equal(by_tiles(band, size), np.where(void, np.nan, values))


@given(
    st.sampled_from(["uint8", "float32"]), st.integers(0, 99), st.integers(3, 30), st.floats(3, 6)
)
def test_saturated_lights_keep_their_peak_for_any_tiles(
    tmp_path_factory, dtype, seed, size, brightness
):
    lights = (
        np.random.default_rng(seed).lognormal(brightness, 1.5, (30, 30)).clip(0, 255).astype(dtype)
    )
    lights[:6, :6] = 255
    band = open_band(made.raster(tmp_path_factory.mktemp("lights") / "v.tif", lights))
    np.testing.assert_array_equal(by_tiles(band, size), lights)


def coded():
    values = np.tile(np.arange(10, dtype="uint8"), (10, 1))
    values[0] = 255
    return values


def test_the_run_says_what_it_took_for_nodata_even_from_the_cache(tmp_path):
    source = made.raster(tmp_path / "v.tif", coded())
    for _ in range(2):
        values, said = written(tmp_path, source, kind="amount")
        assert values.sum() == 9 * 45 and "v.tif, 255 is taken for nodata" in said
    assert dwellgrid.totals(source).table["people"].sum() == 9 * 45


def test_the_user_can_say_that_a_value_is_real(tmp_path):
    source = made.raster(tmp_path / "v.tif", coded())
    values, said = written(tmp_path, source, kind="level", nodata="declared")
    assert (values == coded()).all() and not said
    assert written(tmp_path, source, cover=source, classes=255)[0].sum() == 10


@pytest.mark.parametrize("tags", [{"nodata": "declared"}, {"recipe_hash": "ab"}])
def test_a_tagged_file_and_our_own_outputs_are_taken_as_they_are(tmp_path, tags):
    values = np.float32([[1, 65535], [-9999, 65535]])
    with rasterio.open(source := made.raster(tmp_path / "v.tif", values), "r+") as file:
        file.update_tags(**tags)
    assert (by_tiles(open_band(source), 2) == values).all()


def test_a_mask_of_0_and_255_is_kept_but_not_added_up(tmp_path):
    mask = np.where(coded() == 255, 255, 0).astype("uint8")
    source = made.raster(tmp_path / "v.tif", mask)
    for kind in ("class", "level"):
        assert (written(tmp_path, source, kind=kind)[0] == mask).all()
    with pytest.raises(InputError, match="`nodata = 255`"):
        written(tmp_path, source, kind="amount")


@pytest.mark.parametrize("kind", ["level", "amount"])
def test_a_tile_of_nothing_but_the_code_is_judged_by_the_other_tiles(tmp_path, kind):
    made.raster(tmp_path / "land.tif", coded())
    made.raster(tmp_path / "sea.tif", np.full((10, 10), 255, "uint8"), left=made.LEFT + 1000)
    assert np.nanmax(mosaic(open_bands([str(tmp_path / "*.tif")]), kind).read()) == 9


def test_a_lone_pixel_of_a_small_code_is_a_value(tmp_path):
    people = np.float32([[1, 2], [3, 999]])
    assert (by_tiles(open_band(made.raster(tmp_path / "v.tif", people)), 2) == people).all()


def test_a_code_in_a_huge_raster_is_judged_from_a_small_part_of_it(tmp_path, monkeypatch):
    place = {"crs": made.CRS, "transform": rasterio.Affine(10, 0, made.LEFT, 0, -10, made.TOP)}
    options = {"dtype": "uint8", "tiled": True, "sparse_ok": True}
    with rasterio.open(
        tmp_path / "v.tif", "w", "GTiff", 40_000, 40_000, 1, **place, **options
    ) as file:
        file.write(coded(), 1, window=((0, 10), (0, 10)))
    sizes, read = [], rasters._read
    monkeypatch.setattr(
        rasters, "_read", lambda band, tile: sizes.append(tile.size) or read(band, tile)
    )
    assert np.isnan(open_band(str(tmp_path / "v.tif")).read(Tile(0, 0, 1, 10))).all()
    assert sum(sizes) < 0.01 * 40_000**2


def test_nine_digit_codes_stay_apart_in_a_cover_and_are_refused_in_a_class_layer(tmp_path):
    codes = np.tile(110_101_001 + np.arange(4, dtype="int32"), (4, 1))
    source = made.raster(tmp_path / "v.tif", codes)
    assert (
        written(tmp_path, source, cover=source, classes=110_101_002)[0] == (codes == 110_101_002)
    ).all()
    with pytest.raises(InputError, match=r"'v' .* class 110101001"):
        written(tmp_path, source, kind="class")


def test_seven_digit_classes_get_columns_of_their_own(tmp_path):
    recipe = made.town(tmp_path, 8, 4)
    codes = np.tile(1_100_101 + np.arange(8, dtype="int32") % 2, (8, 1))
    recipe["layers"] = {
        "use": {"raster": made.raster(tmp_path / "use.tif", codes), "kind": "class"}
    }
    summary = dwellgrid.map_population(recipe, out=tmp_path / "out", report=False).summary
    assert summary["models"][0]["covariates"] == ["use=1100101", "use=1100102"]


def percentages(dtype, *codes):
    values = np.tile(np.arange(101), (20, 1)).astype(dtype)
    values[: len(codes)] = np.array(codes, dtype)[:, None]
    return values


@pytest.mark.parametrize(
    ("dtype", "codes"),
    [
        *(
            ("float32", [code])
            for code in (1e15, 9.999e20, 1e35, 99999.9, -9.99e8, -9.99e33, -1e34, -9999.99)
        ),
        *(("int32", [code]) for code in (65536, 32768, 256, -32766, -7654321)),
        *(("uint8", [200, 255]), ("uint8", [200]), ("float64", [1234567.8, 255])),
    ],
)
def test_codes_of_any_form_far_above_percentages_are_unknown_for_any_tiles(tmp_path, dtype, codes):
    values = percentages(dtype, *codes)
    band = open_band(made.raster(tmp_path / "v.tif", values))
    for size in (2, 200):
        read = by_tiles(band, size)
        assert (
            np.isnan(read[: len(codes)]).all()
            and (read[len(codes) :] == values[len(codes) :]).all()
        )


@pytest.mark.parametrize(
    ("dtype", "value", "pixels"),
    [("int32", 253, 101), ("int32", 54321, 101), ("int32", 7654321, 3)],
)
def test_a_great_value_of_no_usual_form_is_kept(tmp_path, dtype, value, pixels):
    values = percentages(dtype)
    values[0, :pixels] = value
    assert (by_tiles(open_band(made.raster(tmp_path / "v.tif", values)), 50) == values).all()


@pytest.mark.parametrize(
    ("dtype", "code", "real"),
    [
        *(("int16", code, True) for code in (127, 251, 253, 255, 999)),
        *(
            ("uint8", 254, True),
            ("uint8", 255, False),
            ("int16", 32767, False),
            ("float32", 65535, False),
        ),
    ],
)
def test_a_class_is_real_unless_it_is_plainly_a_code(tmp_path, dtype, code, real):
    classes = np.tile(np.array([11, 21, 31, code], dtype), (30, 1))
    read = mosaic(open_bands([made.raster(tmp_path / "v.tif", classes)]), "class").read()
    np.testing.assert_array_equal(read[0], [11, 21, 31, code if real else np.nan])
