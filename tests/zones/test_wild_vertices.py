"""Zones with a vertex far off the globe."""

import numpy as np
import pytest
import shapely

from dwellgrid.errors import InputError
from dwellgrid.expression.expression import Expression
from dwellgrid.read.vectors import VectorSource
from dwellgrid.zones.polygons import read_zones
from tests.features import saved


@pytest.mark.parametrize(
    ("crs", "wild"), [("EPSG:4326", -999), ("EPSG:4326", np.inf), ("EPSG:32633", -3.4e38)]
)
def test_a_zone_does_not_lose_one_of_its_parts_in_silence(tmp_path, crs, wild):
    # The mainland's people would all be mapped on the islet that shares its id.
    side = 1 if crs == "EPSG:4326" else 1000
    shapes = [shapely.box(left * side, 0, (left + 1) * side, side) for left in range(3)]
    shapes.append(
        shapely.Polygon([(4 * side, 0), (wild, wild), (5 * side, side), (4 * side, side)])
    )
    paths = (saved(tmp_path / "zones.gpkg", shapes, crs, code=list("abcc")),)
    with pytest.raises(InputError, match=r"far off the globe in these rows: 4\."):
        read_zones(VectorSource(paths), "code")
    others = read_zones(VectorSource(paths, Expression("code != 'c'")), "code")
    assert others.ids.tolist() == ["a", "b"]
