import geopandas as gpd
import numpy as np
import pytest
import shapely

from dwellgrid.read.projection import LON_LAT
from tests.features import NOW, layer, saved, stack_of
from tests.made import CRS, LEFT, TOP, box


@pytest.mark.parametrize("family", ["sum", "cover", "distance"])
def test_a_polygon_with_an_empty_hole_counts_as_it_would_without(tmp_path, family):
    shell = box(2.5, 3, 9, 7).exterior
    hole = box(4, 5, 1, 2).exterior
    holes = np.array([shapely.LinearRing(), hole])
    odd = shapely.polygons(shell, holes)
    assert shapely.get_num_interior_rings(odd) == 2
    other = shapely.Point(LEFT + 2000, TOP - 2000).buffer(150)
    found = layer(tmp_path, {family: saved(tmp_path / "odd.parquet", [odd, other])})
    plain = saved(tmp_path / "plain.parquet", [shapely.Polygon(shell, [hole]), other])
    np.testing.assert_array_equal(found, layer(tmp_path, {family: plain}))


@pytest.mark.parametrize("family", ["cover", "distance"])
def test_rows_with_no_shape_are_reported_in_every_run(tmp_path, family):
    file = saved(tmp_path / "f.parquet", [box(2, 3, 9, 7), None, shapely.Polygon()])
    for _ in range(2):
        stack = stack_of(tmp_path, {"it": {family: file}})
        stack.field("it", NOW)
        assert stack.notes.texts == [
            "Rows of f.parquet with no usable coordinates are left out: 2."
        ]


@pytest.mark.parametrize("family", ["sum", "cover", "distance", "buildings"])
@pytest.mark.parametrize(
    ("crs", "wild"), [(CRS, -3.4e38), (CRS, 1e12), (CRS, np.inf), (LON_LAT, -9999), (LON_LAT, 999)]
)
def test_a_shape_with_a_wild_vertex_is_left_out_and_reported(tmp_path, family, crs, wild):
    sound = gpd.GeoSeries([box(2, 3, 9, 7), box(12, 3, 2, 2), box(20, 9, 1, 1)], crs=CRS)
    sound = list(sound.to_crs(crs))
    broken = shapely.Polygon([*sound[0].exterior.coords[:3], (wild, wild)])
    file = saved(tmp_path / "odd.parquet", [*sound, broken], crs)
    stack = stack_of(tmp_path, {"it": {family: file}})
    name = "it_footprint" if family == "buildings" else "it"
    found = stack.field(name, NOW).read()

    plain = stack_of(tmp_path, {"it": {family: saved(tmp_path / "plain.parquet", sound, crs)}})
    np.testing.assert_array_equal(found, plain.field(name, NOW).read())
    assert "Rows of odd.parquet with no usable coordinates are left out: 1." in stack.notes.texts
