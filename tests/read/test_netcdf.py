"""NetCDF files are read by the CF conventions."""

import itertools
import zipfile

import numpy as np
import pyproj
import pytest
import rasterio.shutil
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from dwellgrid.crs import same_crs
from dwellgrid.errors import InputError
from dwellgrid.grid import Tile
from dwellgrid.read.rasters import band_names, grid_of, open_band
from tests import made

EAST, NORTH = {"units": "degrees_east"}, {"units": "degrees_north"}
MARKS = [
    *(({"units": f"{word}{east}"}, {"units": f"{word}{north}"})
      for word in ("degree", "degrees")
      for east, north in (("_east", "_north"), ("_E", "_N"), ("E", "N"))),
    ({"standard_name": "longitude"}, {"standard_name": "latitude"}),
]  # fmt: skip
RAMP = np.arange(12, dtype="float32").reshape(3, 4)


def dataset(values=RAMP, lon=None, lat=None, **attributes):
    """A north-up map, whose corner is at 10 E, 46 N."""
    lon = 10.05 + 0.1 * np.arange(values.shape[1]) if lon is None else lon
    lat = 45.95 - 0.1 * np.arange(values.shape[0]) if lat is None else lat
    axes = {"lat": ("lat", lat, dict(NORTH)), "lon": ("lon", lon, dict(EAST))}
    return xr.Dataset({"rain": (("lat", "lon"), values, attributes)}, axes)


def saved(data, folder):
    path = folder / f"{len(list(folder.iterdir()))}.nc"
    data.to_netcdf(path, engine="scipy")
    return str(path)


def whole(path, **keys):
    band = open_band(path, **keys)
    return band.read(band.grid.whole)


@given(
    order=st.sampled_from(list(itertools.permutations(["time", "j", "i"]))),
    shape=st.tuples(st.integers(2, 4), st.integers(2, 4), st.integers(2, 4)),
    steps=st.tuples(st.sampled_from([1, -1]), st.sampled_from([1, -1])),
    marks=st.sampled_from(MARKS),
    west=st.sampled_from([-70.0, 10.0, 179.8, 290.0]),
    dtype=st.sampled_from(["float32", "float64"]),
)
def test_any_order_direction_and_spelling_of_axes_gives_the_same_map(
    tmp_path_factory, order, shape, steps, marks, west, dtype
):
    values = np.arange(np.prod(shape), dtype="float32").reshape(shape)
    lon = (west + 0.05 + 0.1 * np.arange(shape[2])).astype(dtype)
    lat = (45.95 - 0.1 * np.arange(shape[1])).astype(dtype)
    axes = {
        "time": np.arange(shape[0], dtype=float),
        "i": ("i", lon, marks[0]),
        "j": ("j", lat, marks[1]),
    }
    data = xr.Dataset({"rain": (("time", "j", "i"), values)}, axes)
    data = data.isel(i=slice(None, None, steps[0]), j=slice(None, None, steps[1])).transpose(*order)
    path = saved(data, tmp_path_factory.mktemp("nc"))
    assert band_names(path) == [f"rain_{date + 1}" for date in range(shape[0])]
    band = open_band(path, "rain_2")
    grid = band.grid
    assert grid.geographic
    np.testing.assert_allclose(
        [grid.left % 360, grid.top, grid.dx, grid.dy], [west % 360, 46, 0.1, 0.1], atol=1e-9
    )
    np.testing.assert_array_equal(band.read(grid.whole), values[1])
    np.testing.assert_array_equal(band.read(Tile(1, 0, 1, 1)), values[1, 1:2, :1])


@pytest.mark.parametrize("order", [("lat", "lon"), ("lon", "lat")])
def test_a_square_whose_axes_have_the_same_values_is_not_transposed(tmp_path, order):
    centres = np.arange(3) + 0.5
    path = saved(dataset(RAMP[:, :3], centres, centres).transpose(*order), tmp_path)
    np.testing.assert_array_equal(whole(path), RAMP[::-1, :3])


@pytest.mark.parametrize(
    ("attributes", "known"),
    [
        (
            {"_FillValue": np.float32(0), "missing_value": np.float32([3, 5])},
            [1, 2, 4, 6, 7, 8, 9, 10, 11],
        ),
        ({"valid_range": np.float32([2, 4])}, [2, 3, 4]),
        ({"valid_min": np.float32(10)}, [10, 11]),
        ({"valid_max": np.float32(1)}, [0, 1]),
    ],
)
def test_every_attribute_that_marks_missing_data_counts(tmp_path, attributes, known):
    values = whole(saved(dataset(**attributes), tmp_path))
    assert values[~np.isnan(values)].tolist() == known


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32"])
def test_unsigned_numbers_are_unpacked_after_their_codes_are_taken_out(tmp_path, dtype):
    stored = np.array([[7, -1], [-2, -20]], dtype)
    codes = {"_FillValue": stored[0, 1], "missing_value": stored[1, 0]}
    data = dataset(
        stored, _Unsigned="true", scale_factor=np.float32(0.1), add_offset=np.float32(2), **codes
    )
    large = 256**stored.itemsize - 20
    expected = np.float32([[2.7, np.nan], [np.nan, large * 0.1 + 2]])
    np.testing.assert_array_equal(whole(saved(data, tmp_path)), expected)


def test_a_range_that_is_given_after_unpacking_is_understood(tmp_path):
    data = dataset(RAMP.astype("int16"), scale_factor=0.5, valid_range=np.float32([0.5, 1.5]))
    assert np.nansum(whole(saved(data, tmp_path))) == 0.5 + 1 + 1.5


def test_variables_that_describe_another_are_no_bands_but_can_be_named(tmp_path):
    data = dataset(ancillary_variables="flag", cell_measures="area: cell_area")
    data["flag"], data["cell_area"] = (("lat", "lon"), RAMP + 1), (("lat", "lon"), RAMP + 2)
    data["notes"] = ("a", "b"), np.ones((5, 6))
    data["lat_bnds"] = ("lat", "nv"), data.lat.values[:, None] + [0.05, -0.05]
    data.lat.attrs["bounds"] = "lat_bnds"
    path = saved(data, tmp_path)
    assert band_names(path) == ["rain"]
    np.testing.assert_array_equal(whole(path), RAMP)
    np.testing.assert_array_equal(whole(path, band="cell_area"), RAMP + 2)


def test_bounds_place_cells_whose_coordinates_are_their_edges(tmp_path):
    data = dataset(lon=10 + 0.1 * np.arange(4))
    data["lon_bnds"] = ("lon", "nv"), data.lon.values[:, None] + [0, 0.1]
    data.lon.attrs["bounds"] = "lon_bnds"
    assert grid_of(saved(data, tmp_path)).left == pytest.approx(10)


@pytest.mark.parametrize("order", [("y", "x"), ("x", "y")])
@pytest.mark.parametrize(("units", "metres"), [("m", 1), ("km", 1000)])
@pytest.mark.parametrize("stated_by", ["wkt", "parameters", "user"])
def test_projected_axes_are_placed_by_their_units_and_grid_mapping(
    tmp_path, order, units, metres, stated_by
):
    centres = {"x": 500_500 + 1000 * np.arange(3), "y": 5_002_500 - 1000 * np.arange(3)}
    axes = {
        name: (
            name,
            values / metres,
            {"units": units, "standard_name": f"projection_{name}_coordinate"},
        )
        for name, values in centres.items()
    }
    data = xr.Dataset({"rain": (("y", "x"), RAMP[:, :3])}, axes)
    if stated_by != "user":
        mapping = pyproj.CRS(32633).to_cf("WKT1_GDAL")
        if stated_by == "parameters":
            del mapping["crs_wkt"]
            mapping["false_easting"] /= metres
        data["crs"] = (
            (),
            np.int32(0),
            {k: np.float64(v) if isinstance(v, float) else v for k, v in mapping.items()},
        )
        data.rain.attrs["grid_mapping"] = "crs"
    band = open_band(
        saved(data.transpose(*order), tmp_path), crs="EPSG:32633" if stated_by == "user" else None
    )
    to_utm = pyproj.Transformer.from_crs(band.grid.crs, 32633, always_xy=True)
    np.testing.assert_allclose(
        to_utm.transform_bounds(*band.grid.bounds()), [500e3, 5000e3, 503e3, 5003e3], atol=0.1
    )
    np.testing.assert_array_equal(band.read(band.grid.whole), RAMP[:, :3])


def test_longitudes_may_jump_at_the_antimeridian(tmp_path):
    grid = grid_of(saved(dataset(lon=np.array([178.5, 179.5, -179.5, -178.5])), tmp_path))
    assert (grid.left, grid.dx) == (178, 1) and same_crs(grid.crs, "EPSG:4326")


@pytest.mark.parametrize("width", [3, 4])
def test_an_unevenly_spaced_axis_is_refused_by_name(tmp_path, width):
    path = saved(dataset(RAMP[:, :width], lat=np.array([46, 45.5, 44])), tmp_path)
    with pytest.raises(InputError, match="'lat' is unevenly spaced"):
        open_band(path)


def test_a_curved_mesh_is_refused(tmp_path):
    mesh = {"lon": (("j", "i"), RAMP + 10, EAST), "lat": (("j", "i"), RAMP**0.5, NORTH)}
    with pytest.raises(InputError, match="no axes"):
        open_band(saved(xr.Dataset({"rain": (("j", "i"), RAMP)}, mesh), tmp_path))


def test_netcdf_4_as_gdal_writes_it_reads_like_its_geotiff(tmp_path):
    source = made.raster(tmp_path / "v.tif", RAMP, nodata=5)
    rasterio.shutil.copy(
        source, path := str(tmp_path / "v.nc"), "netCDF", FORMAT="NC4", COMPRESS="DEFLATE"
    )
    assert grid_of(path).offset_in(grid_of(source)) == (0, 0)
    np.testing.assert_array_equal(whole(path), whole(source))


def test_float32_coordinates_of_half_minute_cells_stay_on_their_lattice(tmp_path):
    lon = (170 + (np.arange(400) + 0.5) / 120).astype("float32")
    grid = grid_of(saved(dataset(np.ones((3, 400)), lon), tmp_path))
    np.testing.assert_allclose([grid.left, grid.dx], [170, 1 / 120], rtol=1e-12)


@pytest.mark.parametrize("order", [("lat", "lon"), ("lon", "lat")])
def test_a_square_in_a_zip_is_placed_by_its_coordinates(tmp_path, order):
    path = saved(dataset(RAMP[:, :3]).transpose(*order), tmp_path)
    with zipfile.ZipFile(tmp_path / "v.zip", "w") as archive:
        archive.write(path, "v.nc")
    np.testing.assert_array_equal(whole(f"/vsizip/{tmp_path}/v.zip/v.nc"), RAMP[:, :3])


@pytest.mark.parametrize("typed", [True, False])
def test_a_range_of_whole_numbers_is_in_the_units_of_its_type(tmp_path, monkeypatch, typed):
    if not typed:  # As in NetCDF-4.
        monkeypatch.setattr("dwellgrid.read.netcdf.range_types", lambda dataset: [])
    for limits, known in ((np.float32([100, 104]), range(9)), (np.int16([1, 9]), range(1, 10))):
        (folder := tmp_path / limits.dtype.name).mkdir()
        values = whole(
            saved(
                dataset(
                    RAMP.astype("int16"), scale_factor=0.5, add_offset=100.0, valid_range=limits
                ),
                folder,
            )
        )
        assert sorted(values[~np.isnan(values)]) == [100 + stored / 2 for stored in known]
