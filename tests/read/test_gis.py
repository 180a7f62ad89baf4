"""The formats that GDAL reads."""

import pytest
import shapely

from dwellgrid.read.vectors import VectorSource, read_stored
from tests.features import saved


@pytest.mark.parametrize(
    ("name", "column"), [("a.shp", "OGC_FID"), ("a.fgb", "OGC_FID"), ("a.fgb", "wkb_geometry")]
)
def test_a_column_may_have_a_name_that_gdal_gives_to_its_own(tmp_path, name, column):
    # Files that have passed through PostGIS often do.
    place = shapely.Point(500_000, 5_000_000)
    path = saved(tmp_path / name, [place], **{column: [7]})
    (features,) = read_stored(VectorSource((path,)))
    assert features.table.numbers(column).tolist() == [7]
    assert features.geometry.tolist() == [place]
