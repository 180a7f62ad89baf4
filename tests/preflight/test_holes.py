"""A hole of nodata over peopled zones is a missing tile. Sea, dark land and specks are not."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

import dwellgrid
from dwellgrid.errors import InputError
from tests import made

SQUARES = made.squares(10, 8)


def built(seed=0, side=80):
    rng = np.random.default_rng(seed)
    return (rng.gamma(2, 50, (side, side)) * (rng.random((side, side)) < 0.4)).astype("float32")


def warnings_of(
    folder, values, people, shapes=SQUARES, nodata=np.nan, size=100.0, kind="amount", **keys
):
    source = made.raster(
        folder / "v.tif", np.where(np.isnan(values), nodata, values), size, nodata=nodata
    )
    recipe = {
        "grid": {"crs": made.CRS, "resolution": 100},
        "census": [made.counts(folder / "zones.parquet", shapes, people)],
        "layers": {"v": {"raster": source, "kind": kind, **keys}},
    }
    return dwellgrid.write_layers(recipe, out=folder / "out").warnings


@settings(max_examples=10)
@given(
    st.integers(0, 99),
    st.integers(0, 9),
    st.integers(0, 9),
    st.sampled_from(["amount", "level", "class"]),
)
def test_a_hole_over_any_peopled_zone_is_refused_until_fill_explains_it(
    tmp_path_factory, seed, row, col, kind
):
    values = built(seed).round(-2)
    people = made.square_sums(values, 8)
    values[8 * row : 8 * row + 8, 8 * col : 8 * col + 8] = np.nan
    folder = tmp_path_factory.mktemp("hole")
    with pytest.raises(
        InputError, match=rf"'v' \(v.tif\) has a hole .* in z{10 * row + col}\. .*`fill`"
    ):
        warnings_of(folder, values, people, kind=kind)
    assert not warnings_of(folder, values, people, kind=kind, fill=0)


@settings(max_examples=15)
@given(
    st.integers(0, 99),
    st.floats(0.3, 0.97),
    st.sampled_from([0.0, -9999.0]),
    st.sampled_from([2, 6]),
)
def test_lights_whose_dark_pixels_are_nodata_are_no_hole(
    tmp_path_factory, seed, dark, nodata, blur
):
    rng = np.random.default_rng(seed)
    glow = gaussian_filter(rng.normal(size=(80, 80)), blur)
    lights = np.where(glow > np.quantile(glow, dark), np.exp(glow / glow.std()), np.nan).astype(
        "float32"
    )
    people = (made.square_sums(lights, 8) + 20) * rng.lognormal(0, 0.3, 100)
    said = warnings_of(tmp_path_factory.mktemp("dark"), lights, people, nodata=nodata, kind="level")
    assert all("kept in the map" in warning for warning in said)


@pytest.mark.parametrize("nodata", [0.0, -9999.0])
def test_a_missing_tile_is_found_in_a_raster_that_stores_unbuilt_land_as_nodata(tmp_path, nodata):
    values = built()
    people = made.square_sums(values, 8)
    values[values == 0] = np.nan
    assert not warnings_of(tmp_path, values, people, nodata=nodata)
    values[:24, :24] = np.nan
    with pytest.raises(InputError, match="hole of nodata"):
        warnings_of(tmp_path, values, people, nodata=nodata)


def test_sea_in_zones_and_nodata_where_nobody_lives_are_no_hole(tmp_path):
    values = built()
    values[:, 65:] = np.nan
    values[::8, 64] = 1
    assert not warnings_of(tmp_path, values, made.square_sums(values, 8))


def test_a_zone_that_is_all_sea_but_for_one_pixel_is_no_hole(tmp_path):
    values = built()
    values[:8, :8] = np.nan
    values[3, 3] = 500
    assert not warnings_of(tmp_path, values, [100] * 100)


@pytest.mark.parametrize("small", [made.box(2, 70, 6, 6), made.box(2, 60, 2, 2)])
def test_a_small_island_or_a_speck_on_the_coast_is_only_reported(tmp_path, small):
    values = built()
    values[:, 60:] = np.nan
    shapes = [made.box(0, 0, 80, 60), small]
    (said,) = warnings_of(tmp_path, values, [1000, 20], shapes)
    assert "z1" in said and "kept in the map" in said
    with pytest.raises(InputError, match="z1"):
        warnings_of(tmp_path, values, [1000, 500], shapes)


def test_a_rectangle_that_cuts_through_large_zones_is_a_hole_and_a_round_lake_is_not(tmp_path):
    values, shapes = built(side=160), made.squares(2, 40)
    rows, cols = np.indices(values.shape)
    lake = np.where(np.hypot(rows - 80, cols - 80) < 50, np.nan, values)
    assert not warnings_of(tmp_path, lake, [100] * 4, shapes, size=50.0)
    values[:100, 60:110] = np.nan
    with pytest.raises(InputError, match="hole of nodata"):
        warnings_of(tmp_path, values, [100] * 4, shapes, size=50.0)


def test_a_raster_of_a_river_alone_is_no_hole(tmp_path):
    river = np.full((80, 80), np.nan, "float32")
    river[:, 10:13] = 1
    assert not warnings_of(tmp_path, river, made.square_sums(built(), 8), kind="class")


@pytest.mark.parametrize("hole", [np.s_[:, 45:], np.s_[:, 65:], np.s_[10:30, 10:30]])
def test_a_strip_or_a_small_rectangle_is_a_hole_unless_the_counts_show_it_empty(tmp_path, hole):
    values = built() * np.linspace(1, 20, 80, dtype="float32")[:, None]
    shapes = [made.box(row, col, 20, 40) for row in range(0, 80, 20) for col in (0, 40)]

    def people():
        return np.nansum(values.reshape(4, 20, 2, 40), axis=(1, 3)).ravel()

    everyone = people()
    values[hole] = np.nan
    assert not warnings_of(tmp_path, values, people(), shapes)
    with pytest.raises(InputError, match="hole of nodata"):
        warnings_of(tmp_path, values, everyone, shapes)
