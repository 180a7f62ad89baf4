"""GeoJSON, which is parsed only once."""

import json

import pyogrio
import pytest

from dwellgrid.errors import InputError
from dwellgrid.read.formats import geojson
from dwellgrid.read.vectors import VectorSource, read_stored


def saved(path, numbers):
    features = [
        {
            "type": "Feature",
            "properties": {"id": number, "tags": {"name": "é"}},
            "geometry": {"type": "Point", "coordinates": [15, number]},
        }
        for number in numbers
    ]
    if path.suffix == ".geojsonl":
        path.write_text("\n".join(map(json.dumps, features)))
    else:
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return VectorSource((str(path),))


def ids(source):
    return [batch.table.numbers("id").tolist() for batch in read_stored(source)]


@pytest.mark.parametrize("name", ["a.geojson", "a.geojsonl", "a.json"])
def test_gdal_opens_a_file_once_for_any_number_of_passes_until_it_changes(
    tmp_path, monkeypatch, name
):
    opened, open_arrow = [], pyogrio.open_arrow
    monkeypatch.setattr(geojson, "SHAPE_ROWS", 2)
    monkeypatch.setattr(
        pyogrio, "open_arrow", lambda *args, **keys: opened.append(1) or open_arrow(*args, **keys)
    )
    source = saved(tmp_path / name, [7, 8, 9])
    unfinished = read_stored(source)
    next(unfinished)
    assert ids(source) == [[7, 8], [9]]
    assert next(unfinished).table.rows.tolist() == [3]
    assert len(opened) == 1
    assert ids(saved(tmp_path / name, [1, 2])) == [[1, 2]]


def test_a_layer_that_the_file_lacks_is_refused(tmp_path):
    (path,) = saved(tmp_path / "shops.geojson", [1]).paths
    assert ids(VectorSource((path,), layer="shops")) == [[1]]
    with pytest.raises(InputError, match="no `layer` 'roads'"):
        ids(VectorSource((path,), layer="roads"))
