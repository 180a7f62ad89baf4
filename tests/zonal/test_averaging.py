"""`totals --mean`, against exactextract and against sums over the pixels."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from click.testing import CliRunner
from exactextract import exact_extract

from dwellgrid import totals
from dwellgrid.cli import main
from dwellgrid.errors import InputError
from tests.made import CRS, LEFT, TOP, box, raster, voronoi

PEOPLE = np.random.default_rng(0).gamma(1, 10, (12, 12)).astype("float32")


def frame(shapes):
    return gpd.GeoDataFrame(geometry=list(shapes), crs=CRS)


@pytest.fixture
def city(tmp_path):
    return raster(tmp_path / "city.tif", PEOPLE)


def uniform(side, low=0.0, high=3.0):
    return np.random.default_rng(1).uniform(low, high, (side, side)).astype("float32")


@pytest.mark.parametrize("size", [25, 100, 300])
def test_the_mean_agrees_with_exactextract_on_finer_and_coarser_pixels(tmp_path, city, size):
    heat = raster(tmp_path / "heat.tif", uniform(1200 // size, -20, 40), size)
    zones = frame(voronoi(np.random.default_rng(2), 5, box(1.3, 0.6, 9, 10)))
    zones.loc[5, "geometry"] = box(2.2, 2.7, 5, 5)  # It overlaps the others.
    expected = exact_extract(heat, zones, "weighted_mean", weights=city, output="pandas")
    result = totals(city, zones, mean=heat)
    assert list(result.table.columns) == ["zone", "people", "mean", "geometry"]
    assert result.table["mean"][:6].tolist() == pytest.approx(
        list(expected["weighted_mean"]), rel=1e-5
    )

    outside = frame([box(0, 0, 12, 12).difference(box(1.3, 0.6, 9, 10))])
    expected = exact_extract(heat, outside, "weighted_mean", weights=city, output="pandas")
    assert result.table["mean"][6] == pytest.approx(expected["weighted_mean"][0], rel=1e-5)
    assert np.isnan(result.table["mean"][7])
    assert result.table["people"].equals(totals(city, zones).table["people"])


def test_people_on_nodata_are_left_out_and_their_share_is_given(tmp_path, city):
    smoke = uniform(24)[:, :20]
    smoke[:9] = -9999
    path = raster(tmp_path / "smoke.tif", smoke, 50, nodata=-9999)
    result = totals(city, frame([box(0, 0, 4, 12), box(4, 0, 8, 12)]), mean=path)
    fine = np.kron(PEOPLE, np.ones((2, 2)))
    table = result.table
    assert np.isnan(table["mean"][0])
    assert table["mean"][1] == pytest.approx(np.average(smoke[9:], weights=fine[9:, :20]))
    covers = fine[9:, :20].sum() / fine[8:].sum()
    assert table["mean_covers"][:2].tolist() == pytest.approx([0, covers], abs=1e-4)
    assert "not taken as zero" in result.warnings[0]


def test_a_raster_of_another_place_gives_no_mean_and_says_so(tmp_path, city):
    result = totals(city, mean=raster(tmp_path / "far.tif", uniform(4), left=LEFT + 90_000))
    assert result.table["mean"].isna().all()
    assert "same place" in result.warnings[0]


def test_a_bands_mean_is_of_its_own_pixels_even_where_they_straddle_subcells(tmp_path, city):
    depth = uniform(40)
    path = raster(tmp_path / "depth.tif", depth, 30)
    table = totals(city, by=path, bins=[0.5, 2], mean=path).table
    people = np.kron(PEOPLE, np.ones((10, 10)))
    depths = np.kron(depth, np.ones((3, 3)))
    bands = np.searchsorted([0.5, 2], depths, side="right")
    expected = [np.average(depths[bands == n], weights=people[bands == n]) for n in range(3)]
    assert table["mean"][:3].tolist() == pytest.approx(expected)
    assert "mean_covers" not in table


def test_classes_and_distances_have_the_means_of_their_own_part_of_a_cell(tmp_path, city):
    """The west quarter of each cell is hot, and its west half is of class 1."""
    heat = raster(tmp_path / "heat.tif", np.tile(np.float32([40, 20, 20, 20]), (48, 12)), 25)
    cover = raster(tmp_path / "cover.tif", np.tile(np.uint8([1, 2]), (24, 12)), 50)
    assert totals(city, by=cover, mean=heat).table["mean"][:2].tolist() == [30, 20]
    road = frame([shapely.LineString([(LEFT, TOP + 500), (LEFT, TOP - 2000)])])
    means = totals(city, near=road, bins=[50], mean=heat).table["mean"]
    assert means[0] == pytest.approx(30, abs=0.02)


def test_a_raster_in_degrees_is_averaged_where_it_lies(tmp_path, city):
    lon = 14.99 + 0.0005 * (np.arange(80) + 0.5)
    values = np.tile(1000 * (lon - 15), (80, 1)).astype("float32")
    path = raster(tmp_path / "east.tif", values, 0.0005, 14.99, 45.17, "EPSG:4326")
    rows, cols = np.indices(PEOPLE.shape).reshape(2, -1) + 0.5
    centres = frame(shapely.points(LEFT + 100 * cols, TOP - 100 * rows)).to_crs(4326)
    expected = np.average(1000 * (centres.geometry.x - 15), weights=PEOPLE.ravel())
    printed = CliRunner().invoke(main, ["totals", city, "--mean", path]).stdout
    assert float(printed.split(",")[-1]) == pytest.approx(expected, rel=1e-3)


def test_a_change_gives_no_weights_and_several_bands_need_a_choice(tmp_path, city):
    with pytest.raises(InputError, match="cannot weight"):
        totals(raster(tmp_path / "gain.tif", PEOPLE - 5), mean=city)
    both = raster(tmp_path / "both.tif", np.stack([uniform(12), np.full((12, 12), 7, "float32")]))
    with pytest.raises(InputError, match="--mean-band"):
        totals(city, mean=both)
    assert totals(city, mean=both, mean_band=2).table["mean"].tolist() == [7]
