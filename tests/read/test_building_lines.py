"""Microsoft's and Google's `.csv.gz` files of buildings that have no header."""

import gzip
import json

import numpy as np
import pytest
import shapely

from dwellgrid.errors import InputError
from dwellgrid.expression.expression import Expression
from dwellgrid.read.vectors import VectorSource, read_features, read_stored

SHAPES = [
    shapely.Point(15 + 0.01 * step, 45).buffer(1e-4, quad_segs=step * 40) for step in (3, 2, 1)
]


def read(folder, lines, column, cut=None):
    (folder / "a.csv.gz").write_bytes(gzip.compress("\n".join(lines).encode())[:cut])
    source = VectorSource((str(folder / "a.csv.gz"),), buildings=True)
    (features,) = read_features(source, [column], "EPSG:4326")
    assert shapely.equals_exact(features.geometry, SHAPES, 1e-9).all()
    return features.evaluate(Expression(column))


def microsoft(heights):
    return [
        json.dumps(
            {
                "type": "Feature",
                "properties": {"height": height},
                "geometry": shape.__geo_interface__,
            }
        )
        for shape, height in zip(SHAPES, heights, strict=True)
    ]


def open_buildings():
    return [
        f'45.0,15.0,100.5,0.{7 + n},"{shape.wkt}",8FQQ0000+0000' for n, shape in enumerate(SHAPES)
    ]


def test_microsofts_unknown_height_is_no_height(tmp_path):
    np.testing.assert_array_equal(
        read(tmp_path, microsoft([-1.0, 4.5, 3]), "height"), [np.nan, 4.5, 3]
    )


def test_open_buildings_reads_alike_with_and_without_its_header(tmp_path):
    header = "latitude,longitude,area_in_meters,confidence,geometry,full_plus_code"
    for lines in (open_buildings(), [header, *open_buildings()]):
        assert read(tmp_path, lines, "confidence").tolist() == [0.7, 0.8, 0.9]


@pytest.mark.parametrize(
    "lines", [microsoft([1, 2, 3]), open_buildings()], ids=["microsoft", "google"]
)
def test_a_file_that_is_cut_short_is_named(tmp_path, lines):
    column = "height" if lines[0][0] == "{" else "confidence"
    with pytest.raises(InputError, match=r"a\.csv\.gz"):
        read(tmp_path, lines, column, cut=-200)
    with pytest.raises(InputError, match=r"a\.csv\.gz"):
        read(tmp_path, [*lines, lines[0][:60]], column)


@pytest.mark.parametrize(
    "odd",
    [
        SHAPES[0],
        shapely.MultiPolygon(SHAPES[:2]),
        shapely.MultiLineString([SHAPES[0].exterior]),
        shapely.force_3d(SHAPES[0]),
        shapely.Polygon(),
    ],
)
def test_one_of_microsofts_lines_may_have_any_other_shape(tmp_path, odd):
    line = {"type": "Feature", "properties": {"height": -1}, "geometry": odd.__geo_interface__}
    (tmp_path / "a.csv").write_text("\n".join([*microsoft([1, 2, 3]), json.dumps(line)]))
    (features,) = read_stored(VectorSource((str(tmp_path / "a.csv"),)), ["height"])
    assert features.geometry.tolist() == [*SHAPES, odd]
    np.testing.assert_array_equal(features.table.numbers("height"), [1, 2, 3, np.nan])


def test_one_of_microsofts_vertices_may_not_lack_its_latitude(tmp_path):
    ring = [[15, 45], [15.1, None], [15.1, 45.1], [15, 45]]
    line = {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}}
    with pytest.raises(InputError, match=r"a\.csv\.gz"):
        read(tmp_path, [*microsoft([1, 2, 3]), json.dumps(line)], "height")


def test_all_of_microsofts_outlines_may_be_empty(tmp_path):
    line = {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": []}}
    (tmp_path / "a.csv").write_text(json.dumps(line))
    (features,) = read_stored(VectorSource((str(tmp_path / "a.csv"),)))
    assert features.geometry.tolist() == [shapely.Polygon()]
