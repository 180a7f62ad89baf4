"""Rasters that miss the land, have holes in it, or are not what `[growth]` takes them for."""

import numpy as np
import pandas as pd
import pytest
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st

import dwellgrid
from dwellgrid.errors import InputError
from tests.growth.city import PLACE, SHAPE, URBAN_M3, City, read, write


@pytest.mark.parametrize(
    ("file", "layer"),
    [("volume_2000", "volume"), ("volume_2010", "volume"), ("lake", "lake"), ("valley", "valley")],
)
def test_a_missing_tile_is_named_by_grow_and_by_check(city, file, layer):
    path = city.folder / f"{file}.tif"
    write(path, read(path)[:, :50])
    with pytest.raises(InputError, match=rf"'{layer}'.*{file}.*`fill`") as error:
        city.grow()
    assert dwellgrid.check(city.recipe(), out=city.folder / "out").problems == [str(error.value)]


def test_a_scenarios_driver_that_lies_elsewhere_is_refused(city):
    away = PLACE["transform"] @ Affine.translation(1000, 0)
    write(city.folder / "valley_a.tif", city.valley, transform=away)
    paths = {
        2020: str(city.folder / "valley.tif"),
        2030: str(city.folder / "valley_{scenario}.tif"),
    }
    with pytest.raises(InputError, match=r"valley_a.*`fill`"):
        city.grow(layers={"valley": {"raster": paths, "kind": "level"}})


@pytest.mark.parametrize("method", ["auto", "meca"])
@settings(max_examples=2)
@given(seed=st.integers(0, 99), kind=st.sampled_from(["amount", "level", "class"]))
def test_nothing_is_built_where_volume_or_exclusion_is_unknown(
    tmp_path_factory, method, seed, kind
):
    city = City(tmp_path_factory.mktemp("city"), seed)
    no_volume, no_lake = (np.random.default_rng(seed).random((2, *SHAPE)) < 0.2) & (
        city.base_m3 == 0
    )
    write(city.folder / "volume_2020.tif", np.where(no_volume, -9999, city.base_m3), nodata=-9999)
    write(city.folder / "lake.tif", np.where(no_lake, np.nan, city.lake))
    layers = city.dated(2020) | {"lake": city.layers["lake"] | {"kind": kind}}
    result = city.grow(
        method=method, epochs=1, runs=3, layers=layers, exclude="lake > 0", demand=city.demand(1.6)
    )
    unknown = no_volume | no_lake
    volume_m3 = read(result.folder / "volume_2030_a.tif")
    assert not volume_m3[unknown].any()
    assert not read(result.folder / "likelihood_2030_a.tif")[unknown].any()
    assert volume_m3.sum() == pytest.approx(1.6 * city.base_m3.sum(), rel=0.01)


@pytest.mark.parametrize(("layer", "file"), [("lake", "lake.tif"), ("volume", "volume_2020.tif")])
def test_empty_land_stored_as_nodata_needs_a_fill(city, layer, file):
    values = read(city.folder / file)
    write(city.folder / file, np.where(values > 0, values, np.nan))
    layers = city.layers | city.dated(2020)
    with pytest.raises(InputError, match=rf"'{layer}'.*nothing could be built.*`fill = 0`"):
        city.grow(layers=layers)
    result = city.grow(layers=layers | {layer: layers[layer] | {"fill": 0}})
    assert read(result.folder / "volume_2030_a.tif")[city.base_m3 == 0].any()


def test_a_volume_whose_nodata_is_zero_is_zero_there(city):
    write(city.folder / "volume_2020.tif", city.base_m3, nodata=0)
    result = city.grow(layers=city.dated(2020))
    assert read(result.folder / "volume_2030_a.tif")[city.base_m3 == 0].any()


@pytest.mark.parametrize("file", ["volume_2010.tif", "volume_2020.tif", "lake.tif", "valley.tif"])
def test_a_hole_over_half_the_city_is_a_missing_tile(city, file):
    write(city.folder / file, np.where(np.arange(SHAPE[1]) < 32, read(city.folder / file), np.nan))
    with pytest.raises(InputError, match=r"of the urban land.*`fill`"):
        city.grow()


@pytest.mark.parametrize(
    ("made", "message"),
    [
        (lambda m3: 1 + (m3 >= URBAN_M3), "class codes"),
        (lambda m3: 255 * (m3 >= URBAN_M3), "nothing but 0 and 255"),
        (lambda m3: m3 / 3000, "heights, people"),
    ],
)
def test_codes_and_heights_are_not_grown_as_volume(city, made, message):
    layers = {
        "other": {"raster": write(city.folder / "other.tif", made(city.base_m3)), "kind": "amount"}
    }
    with pytest.raises(InputError, match=message):
        city.grow(
            layers=layers, volume="other", demand=pd.DataFrame({"year": [2030], "area_km2": 9})
        )


@pytest.mark.parametrize(
    ("near", "exclude"),
    [({"distance": "lake"}, "near < 1"), ({"focal": "lake", "window": 5}, "near > 0.5")],
)
def test_nothing_is_built_where_the_raster_behind_an_exclusion_is_unknown(city, near, exclude):
    unknown = (np.random.default_rng(0).random(SHAPE) < 0.2) & (city.base_m3 == 0)
    write(city.folder / "lake.tif", np.where(unknown, np.nan, city.lake))
    result = city.grow(layers={"near": near}, exclude=exclude)
    volume_m3 = read(result.folder / "volume_2030_a.tif")
    assert not volume_m3[unknown].any()
    assert volume_m3[city.base_m3 == 0].any()
