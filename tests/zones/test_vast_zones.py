"""Zones from a file of the whole world, on a regional raster whose projection cannot draw them."""

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import rasterio
import shapely

import dwellgrid
from dwellgrid.errors import InputError
from dwellgrid.recipe.schema import GridSection
from dwellgrid.zones.place import choose_grid

LON_LAT = "EPSG:4326"
PLACES = {
    "EPSG:32633": (15, 45),
    "EPSG:3035": (10, 52),
    "EPSG:3034": (10, 52),
    "EPSG:2056": (8, 47),
    "EPSG:3413": (-45, 72),
    "EPSG:5514": (16, 49.5),
    "EPSG:2193": (173, -41),
    "+proj=laea +lat_0=35 +lon_0=110 +datum=WGS84": (110, 35),
}
GLOBE_KM2 = 510_065_622
# These hold the antipode, cross the equator behind the globe, and are drawn on top of Czechia.
FAR_ZONES = {
    "EPSG:3035": shapely.box(-171, -53, -169, -51),
    "EPSG:32633": shapely.box(-166, -1, -164, 1),
    "EPSG:5514": shapely.box(5, 67, 9, 70),
}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def raster_in(folder, crs):
    """Write 9,000 people, ten to a km², and give the file and its outline."""
    x, y = pyproj.Transformer.from_crs(LON_LAT, crs, always_xy=True).transform(*PLACES[crs])
    transform = rasterio.Affine(1000, 0, x - 15_000, 0, -1000, y + 15_000)
    path = folder / "people.tif"
    with rasterio.open(path, "w", "GTiff", 30, 30, 1, crs, transform, "float32") as file:
        file.write(np.full((1, 30, 30), 10, np.float32))
        return path, gpd.GeoSeries([shapely.box(*file.bounds)], crs=crs)


def island_and(other, crs):
    """Give an island and the rest of another zone, and the people of the island."""
    island = shapely.Point(PLACES[crs]).buffer(0.08)
    columns = {"name": ["island", "other"], "people": [1000, 8000]}
    zones = gpd.GeoDataFrame(columns, geometry=[island, other - island], crs=LON_LAT)
    return zones, zones[:1].to_crs(crs).area[0] / 1e5


@pytest.mark.parametrize("crs", PLACES)
def test_the_rest_of_the_world_holds_everyone_who_is_not_on_an_island(tmp_path, crs):
    raster, outline = raster_in(tmp_path, crs)
    zones, on_island = island_and(shapely.box(-180, -90, 180, 90), crs)
    expected = pytest.approx([on_island, 9000 - on_island], rel=1e-4)

    summed = dwellgrid.totals(raster, zones)
    assert summed.table["people"][:2].tolist() == expected
    assert any("reach beyond the raster" in warning for warning in summed.warnings)

    scored = dwellgrid.score_map(raster, zones, "people").table
    assert scored["mapped"].tolist() == expected
    assert scored["area_km2"].sum() == pytest.approx(GLOBE_KM2, rel=1e-6)

    source = gpd.GeoDataFrame({"moved": [9000]}, geometry=outline)
    assert dwellgrid.interpolate(source, zones, "moved")["moved"].tolist() == expected

    middle = outline.centroid[0]
    places = [middle, shapely.affinity.translate(middle, -12_000)]
    homes = gpd.GeoSeries(places, crs=crs).buffer(10)
    assert dwellgrid.assign(raster, homes, zones=zones)["people"].tolist() == expected


@pytest.mark.parametrize("crs", FAR_ZONES)
def test_a_small_zone_far_away_holds_nobody(tmp_path, crs):
    raster, _ = raster_in(tmp_path, crs)
    zones, on_island = island_and(FAR_ZONES[crs], crs)
    people = dwellgrid.totals(raster, zones).table["people"].fillna(0)
    assert people.tolist() == pytest.approx([on_island, 0, 9000 - on_island], rel=1e-4)


@pytest.mark.parametrize("crs", ["EPSG:3035", "EPSG:5514"])
def test_a_census_zone_that_the_grid_cannot_draw_is_refused(crs):
    zones, _ = island_and(FAR_ZONES[crs], crs)
    with pytest.raises(InputError, match="cannot be drawn"):
        choose_grid(GridSection(resolution=50_000, crs=crs), [zones.geometry])


@pytest.mark.parametrize("crs", ["EPSG:3034", "EPSG:3035"])
def test_bands_of_latitude_share_a_raster(tmp_path, crs):
    raster, outline = raster_in(tmp_path, crs)
    _, lat = PLACES[crs]
    bands = gpd.GeoSeries(shapely.box(-180, [lat - 10, lat], 180, [lat, lat + 10]), crs=LON_LAT)
    near = bands.clip_by_rect(0, 0, 20, 90).segmentize(0.01).to_crs(crs)
    expected = near.intersection(outline[0]).area / 1e5
    people = dwellgrid.totals(raster, gpd.GeoDataFrame(geometry=bands)).table["people"]
    assert people[:2].tolist() == pytest.approx(expected.tolist(), rel=1e-4)
