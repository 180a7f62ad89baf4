import warnings

import numpy as np
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

import dwellgrid
from dwellgrid.errors import DwellgridError
from dwellgrid.kernels.focal import focal
from tests import made

ORACLES = {"mean": np.nanmean, "sum": np.nansum, "min": np.nanmin, "max": np.nanmax}
ORACLES["range"] = lambda windows, axis: np.nanmax(windows, axis) - np.nanmin(windows, axis)


def written(folder, like, layers, tile_size=16):
    result = dwellgrid.write_layers(
        {"grid": {"like": like}, "layers": layers}, out=folder / "out", tile_size=tile_size
    )
    return {name: made.read(path) for name, path in result.paths.items()}


@given(
    st.sampled_from(list(ORACLES)),
    st.sampled_from([1, 3, 5, 9]),
    st.integers(-20, 20),
    st.floats(0, 0.95),
)
def test_focal_statistics_agree_with_plain_windows_and_leave_no_residue(
    statistic, window, start, unknown
):
    rng = np.random.default_rng(window)
    values = (rng.gamma(1, 1e6, (23, 19)) * (rng.random((23, 19)) < 0.05)).astype("float32")
    values[rng.random(values.shape) < unknown] = np.nan
    windows = sliding_window_view(values.astype(float), (window, window))
    with warnings.catch_warnings(action="ignore"):
        expected = np.where(
            np.isnan(windows).all((2, 3)), np.nan, ORACLES[statistic](windows, (2, 3))
        )
    found = focal(values, window, statistic, start, start)
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=0)
    np.testing.assert_array_equal(
        focal(values[4:, 2:], window, statistic, start + 4, start + 2), found[4:, 2:]
    )


def test_a_focal_window_sees_across_tiles_and_beyond_the_grid(tmp_path):
    values = np.random.default_rng(0).random((60, 60), "float32")
    like = made.raster(
        tmp_path / "like.tif", values[:40, :40], left=made.LEFT + 1000, top=made.TOP - 1000
    )
    layers = {
        "v": {"raster": made.raster(tmp_path / "v.tif", values), "kind": "level"},
        "f": {"focal": "v", "window": 21},
    }
    np.testing.assert_allclose(
        written(tmp_path, like, layers)["f"],
        ndimage.uniform_filter(values, 21)[10:50, 10:50],
        rtol=1e-5,
    )


def test_slope_is_in_degrees_on_the_ground_up_to_the_edge_of_a_geographic_grid(tmp_path):
    east_m = pyproj.Geod(ellps="WGS84").inv(10, 60, 10.001, 60)[2]
    source = made.raster(
        tmp_path / "z.tif",
        np.tile(np.arange(40.0) * east_m, (20, 1)),
        0.001,
        10,
        60.01,
        "EPSG:4326",
    )
    slope = written(
        tmp_path, source, {"z": {"raster": source, "kind": "level"}, "s": {"slope": "z"}}
    )["s"]
    np.testing.assert_allclose(slope, 45, atol=0.02)


def test_slope_products_and_relief_are_derived_on_the_finer_cells(tmp_path):
    ridges = np.tile(np.abs(np.arange(40) % 10 - 5) * 100.0, (40, 1))
    like, source = (
        made.raster(tmp_path / "like.tif", np.zeros((4, 4)), 1000.0),
        made.raster(tmp_path / "z.tif", ridges),
    )
    layers = {
        "z": {"raster": source, "kind": "level"},
        "surface": {"raster": source, "kind": "amount"},
        "volume": {"formula": "surface * z", "kind": "amount"},
        "slope": {"slope": "z"},
        "relief": {"focal": "z", "window": 11, "statistic": "range", "resolution": 100},
    }
    found = written(tmp_path, like, layers)
    assert np.ptp(found["z"]) == 0
    assert found["volume"].sum() == pytest.approx((ridges**2).sum())
    assert found["slope"][1, 1] == pytest.approx(45 * 0.8)
    assert found["relief"][1, 1] == pytest.approx(500)


@pytest.mark.parametrize("share", [0.0005, 0.02, 0.6])
def test_distance_to_a_layer_is_exact_across_tiles(tmp_path, share):
    on = np.random.default_rng(1).random((70, 90)) < share
    source = made.raster(tmp_path / "on.tif", on.astype("uint8"))
    found = written(
        tmp_path, source, {"on": {"raster": source, "kind": "class"}, "d": {"distance": "on"}}, 32
    )["d"]
    np.testing.assert_allclose(found, ndimage.distance_transform_edt(~on) * 100, rtol=1e-6)


def test_distance_on_a_geographic_grid_is_geodesic(tmp_path):
    on = np.zeros((50, 60), "uint8")
    on[3, 5] = on[40, 50] = 1
    source = made.raster(tmp_path / "on.tif", on, 0.2, 10, 65, "EPSG:4326")
    found = written(
        tmp_path, source, {"on": {"raster": source, "kind": "class"}, "d": {"distance": "on"}}
    )["d"]
    lon, lat = np.meshgrid(10.1 + 0.2 * np.arange(60), 64.9 - 0.2 * np.arange(50))
    geod = pyproj.Geod(ellps="WGS84")
    each = [
        geod.inv(lon, lat, np.full_like(lon, lon[at]), np.full_like(lat, lat[at]))[2]
        for at in ((3, 5), (40, 50))
    ]
    np.testing.assert_allclose(found, np.minimum(*each), rtol=1e-4)


def test_cover_is_the_share_of_a_rasters_own_pixels(tmp_path):
    classes = np.tile(np.array([1, 2, 3, 3], "uint8"), (8, 2))
    like = made.raster(tmp_path / "like.tif", np.zeros((2, 2)), 400.0)
    layers = {"c": {"cover": made.raster(tmp_path / "c.tif", classes), "classes": [1, 3]}}
    assert (written(tmp_path, like, layers)["c"] == 0.75).all()


def test_dated_layers_and_all_derived_from_them_are_written_for_each_date(tmp_path):
    for year in (2000, 2010):
        like = made.raster(tmp_path / f"v_{year}.tif", np.full((2, 2), year, "float32"))
    layers = {
        "v": {"raster": str(tmp_path / "v_{year}.tif"), "years": [2000, 2010], "kind": "amount"},
        "w": {"raster": {2000: like, 2020: str(tmp_path / "v_2000.tif")}, "kind": "level"},
        "gap": {"formula": "v - w"},
    }
    found = {
        name: values[0, 0]
        for name, values in written(tmp_path, like, layers).items()
        if "gap" in name
    }
    assert found == {"gap_2000": -10, "gap_2010": 5, "gap_2020": 10}


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ({"a": {"formula": "b + 1"}, "b": {"focal": "a", "window": 3}}, "made from each other"),
        ({"built": {"formula": "1"}, "a": {"slope": "biult"}}, "Did you mean 'built'"),
        ({"a": {"formula": "0"}, "b": {"distance": "a"}}, "zero or unknown everywhere"),
        ({"a": {"formula": "0"}, "b": {"focal": "a", "window": 100_001}}, "2001"),
        ({"a0": {"formula": "0"}} | {f"a{n + 1}": {"formula": f"a{n}"} for n in range(60)}, "deep"),
    ],
)
def test_a_layer_that_cannot_be_made_says_why(tmp_path, layers, message):
    with pytest.raises(DwellgridError, match=message):
        written(tmp_path, made.raster(tmp_path / "like.tif", np.zeros((2, 2))), layers)
