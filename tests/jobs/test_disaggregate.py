import geopandas as gpd
import numpy as np
import pytest
import rioxarray

import dwellgrid
from dwellgrid.errors import InputError, RecipeError
from tests import made


@pytest.fixture
def town(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return made.town(tmp_path), gpd.read_parquet("zones.parquet")


def test_frames_and_arrays_give_the_recipes_map_and_leave_no_files(town, tmp_path):
    (recipe, zones), files = town, set(tmp_path.iterdir())
    built = rioxarray.open_rasterio("built.tif")
    people = dwellgrid.disaggregate(
        zones, "people", amounts={"built": built}, levels={"hill": "hill.tif"}
    )
    assert set(tmp_path.iterdir()) == files
    assert (
        people.dims == ("y", "x")
        and people.rio.crs == built.rio.crs
        and (people.x == built.x).all()
    )
    np.testing.assert_allclose(made.square_sums(people.values, 10), zones.people, rtol=1e-5)
    result = dwellgrid.map_population(recipe, report=False)
    np.testing.assert_allclose(people, result.population[0], rtol=1e-5)
    assert people.relative_mae == pytest.approx(result.summary["errors"][0]["relative_mae"])
    assert people.error.startswith("For a neighbourhood") and "The error is" in people.error
    assert people.model == "auto"
    people.rio.to_raster("people.tif")


def test_what_a_run_would_print_is_raised_as_a_warning(town):
    with pytest.warns(UserWarning, match="^Zones with people but no weight were spread by area"):
        people = dwellgrid.disaggregate(
            town[1],
            "people",
            levels={"hill": "hill.tif"},
            resolution=200,
            mask="hill > 100",
            model="area",
        )
    assert people.rio.resolution() == (200, -200) and people.sum() == pytest.approx(
        town[1].people.sum()
    )


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ({}, "give `resolution`"),
        ({"amounts": ["built.tif"]}, "by name"),
        ({"amounts": {"a": "built.tif"}, "levels": {"a": "hill.tif"}}, "two kinds"),
        ({"resolution": 100, "like": "built.tif"}, "either"),
    ],
)
def test_mistakes_name_their_remedy(town, arguments, remedy):
    with pytest.raises(RecipeError, match=remedy):
        dwellgrid.disaggregate(town[1], "people", **arguments)


def test_the_remedy_for_a_zone_with_no_count_can_be_followed(town):
    zones = town[1].assign(people=town[1].people.where(town[1].index > 0))
    with pytest.raises(InputError, match=r"^zones.parquet: .*missing"):
        dwellgrid.disaggregate(zones, "people", like="built.tif", model="area")
    with pytest.warns(UserWarning, match="^zones.parquet: "):
        people = dwellgrid.disaggregate(
            zones, "people", like="built.tif", model="area", missing="skip"
        )
    assert people.sum() == pytest.approx(zones.people.sum()) and people.isnull().sum() == 100
