"""GeoJSON, which is parsed only once."""

import errno
import io
import json
import tempfile
import zipfile

import pyogrio
import pytest

from dwellgrid.errors import InputError, OutputError
from dwellgrid.read.formats import geojson
from dwellgrid.read.vectors import VectorSource, attribute_names, read_stored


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
    monkeypatch.setattr(geojson, "_PARSED_ROWS", 1)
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


def point(properties, **members):
    geometry = {"type": "Point", "coordinates": [15, 50]}
    return {"type": "Feature", "properties": properties, "geometry": geometry, **members}


def collection(features, **members):
    return json.dumps({**members, "type": "FeatureCollection", "features": features})


def written(path, text):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("a.geojson", text)
    else:
        path.write_text(text)
    return str(path)


@pytest.mark.parametrize("name", ["a.geojson", "a.zip"])
@pytest.mark.parametrize("column", ["height", "arcs", "objects"])
def test_a_feature_that_gdal_skips_is_missed_in_any_file(tmp_path, monkeypatch, name, column):
    monkeypatch.setattr(geojson, "_SEARCHED_BYTES", 7)  # Every key is then cut by a block's end.
    text = collection([point({column: 1}), point({}, type="Featur"), point({})])
    with pytest.raises(InputError, match="lists 3 features, and only 2"):
        attribute_names(VectorSource((written(tmp_path / name, text),)))


@pytest.mark.parametrize("name", ["a.geojsonl", "a!;.geojsonl", "a.zip"])
def test_the_lines_of_a_sequence_may_have_their_keys_in_any_order(tmp_path, name):
    lines = [json.dumps(point({}, id=number), sort_keys=True) for number in (7, 3, 9)]
    path = written(tmp_path / name, "\n".join(lines))
    assert ids(VectorSource((path,))) == [[7, 3, 9]]


@pytest.mark.filterwarnings("ignore:Several features with id")
@pytest.mark.parametrize(
    "features",
    [
        [point({}, id=1), point({}, id=1), point({}, id=2)],
        [point({}, id=1), point({}), point({}, id=3)],
        [point({"owner": {"id": 7}}), point({"owner": {"id": 8}})],
    ],
    ids=["repeated", "missing", "nested"],
)
def test_ids_that_gdal_makes_up_are_no_column(tmp_path, features):
    # A table would be joined by them to the wrong zones.
    path = written(tmp_path / "a.geojson", collection(features))
    assert "id" not in attribute_names(VectorSource((path,)))


def test_a_topology_with_several_layers_asks_for_one_wherever_it_names_its_type(tmp_path):
    def layer(number):
        geometry = {"type": "Point", "coordinates": [15, 50], "properties": {"id": number}}
        return {"type": "GeometryCollection", "geometries": [geometry]}

    objects = {"states": layer(1), "counties": layer(2)}
    text = json.dumps({"about": 5000 * "x", "objects": objects, "arcs": [], "type": "Topology"})
    paths = (written(tmp_path / "a.json", text),)
    with pytest.raises(InputError, match="several layers"):
        ids(VectorSource(paths, crs="EPSG:4326"))
    assert ids(VectorSource(paths, crs="EPSG:4326", layer="counties")) == [[2]]


def test_empty_cells_take_little_room_on_the_disk(tmp_path, monkeypatch):
    kept = io.BytesIO()
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: kept)
    text = collection([point({f"tag{number % 300}": "yes"}) for number in range(4000)])
    (batch,) = read_stored(VectorSource((written(tmp_path / "a.geojson", text),)), ["tag7"])
    assert batch.table.text("tag7")[6:8].tolist() == [None, "yes"]
    assert len(kept.getvalue()) < len(text)


def test_a_full_temporary_folder_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", Full)
    with pytest.raises(OutputError, match="TMPDIR"):
        ids(saved(tmp_path / "a.geojson", [1]))


@pytest.mark.parametrize("name", ["a.geojsonl", "a!;.geojsonl", "a.zip"])
def test_the_lines_of_a_sequence_may_follow_a_byte_order_mark(tmp_path, name):
    lines = [json.dumps(point({"id": number})) for number in (7, 3, 9)]
    path = written(tmp_path / name, "\ufeff" + "\n".join(lines))
    assert ids(VectorSource((path,))) == [[7, 3, 9]]


def arcgis_replies(is_cut):
    mark = {"exceededTransferLimit": is_cut}
    esri = {
        "geometryType": "esriGeometryPoint",
        "spatialReference": {"wkid": 4326},
        "fields": [{"name": "id", "type": "esriFieldTypeInteger"}],
        "features": [{"attributes": {"id": 7}, "geometry": {"x": 15, "y": 50}}],
    }
    features = [point({"id": 7})]
    return [
        collection(features, **mark),
        collection(features, properties=mark),
        json.dumps(esri | mark, indent=2),
    ]


@pytest.mark.parametrize("text", arcgis_replies(is_cut=True), ids=["top", "properties", "esri"])
def test_a_reply_that_arcgis_cut_short_is_refused(tmp_path, text):
    with pytest.raises(InputError, match=r"lacks features.*exceededTransferLimit"):
        ids(VectorSource((written(tmp_path / "a.json", text),)))


@pytest.mark.parametrize("text", arcgis_replies(is_cut=False), ids=["top", "properties", "esri"])
def test_a_whole_reply_of_arcgis_is_read(tmp_path, text):
    assert ids(VectorSource((written(tmp_path / "a.json", text),))) == [[7]]


@pytest.mark.parametrize("time", ["", "T00:00:00", "T00:00:00Z"])
def test_a_date_in_the_year_zero_is_unknown(tmp_path, time):
    features = [point({"built": day + time}) for day in ("0000-01-01", "2020-03-01")]
    (batch,) = read_stored(VectorSource((written(tmp_path / "a.geojson", collection(features)),)))
    unknown, known = batch.table.text("built")
    assert unknown is None
    assert known.startswith("2020-03-01")
