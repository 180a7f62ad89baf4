import json

import geopandas as gpd
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import pytest
import shapely

from dwellgrid.errors import InputError
from dwellgrid.read.vectors import VectorSource, read_features

UTM = "EPSG:32633"
WEST = 500_000 + 5000.0 * np.arange(40)
HOUSES = gpd.GeoSeries(shapely.box(WEST, 5_000_000, WEST + 20, 5_000_020), crs=UTM)
WINDOW = (
    552_000,
    4_990_000,
    577_000,
    5_010_000,
)  # It holds five houses, all in the second group of ten rows.
SIDES = ("xmin", "ymin", "xmax", "ymax")


def count(path, crs=UTM, bounds=WINDOW):
    return sum(map(len, read_features(VectorSource((str(path),)), (), crs, bounds)))


@pytest.fixture
def groups(monkeypatch):
    """The row groups that are read in full."""
    read = []
    original = pq.ParquetFile.iter_batches
    monkeypatch.setattr(
        pq.ParquetFile,
        "iter_batches",
        lambda *a, **k: read.extend(a[2] if a[2:] else []) or original(*a, **k),
    )
    return read


def boxes(shapes):
    return [dict(zip(SIDES, box, strict=True)) for box in shapes.bounds.to_numpy()]


def write(path, shapes, described=(), **columns):
    geo = {
        "version": "1.1.0",
        "primary_column": "shape",
        "columns": {"shape": {"encoding": "WKB", **dict(described)}},
    }
    table = pa.table({**columns, "shape": shapely.to_wkb(np.array(shapes))})
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), path, row_group_size=10)
    return path


class Wkb(pa.ExtensionType):
    """Arrow writes this as Parquet's own GEOMETRY or GEOGRAPHY."""

    def __init__(self, described):
        self.described = described
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self):
        return json.dumps(self.described).encode()

    @classmethod
    def __arrow_ext_deserialize__(cls, storage, serialized):
        return cls(json.loads(serialized))


def write_native(path, shapes, **described):
    table = pa.table(
        {"outline": Wkb(described).wrap_array(pa.array(shapely.to_wkb(np.array(shapes))))}
    )
    with pq.ParquetWriter(path, table.schema, store_schema=False) as writer:
        writer.write_table(table, row_group_size=10)
        writer.add_key_value_metadata({"utm": pyproj.CRS(UTM).to_json()})
    return path


def test_a_bbox_that_is_not_declared_is_no_index(tmp_path):
    described = {"crs": pyproj.CRS(UTM).to_json_dict()}
    assert (
        count(write(tmp_path / "a.parquet", HOUSES, described, bbox=boxes(HOUSES.to_crs(4326))))
        == 5
    )


@pytest.mark.parametrize(("shift", "read"), [(0, [1]), (1, [0, 1, 2, 3])])
def test_the_bbox_of_an_old_overture_file_is_used_only_if_it_fits(tmp_path, groups, shift, read):
    shapes = HOUSES.to_crs(4326)
    columns = dict.fromkeys(("id", "version", "sources"), np.arange(40))
    assert (
        count(write(tmp_path / "a.parquet", shapes, bbox=boxes(shapes.translate(shift)), **columns))
        == 5
    )
    assert groups == read


def test_a_covering_may_have_any_name_lack_a_box_or_cross_the_antimeridian(tmp_path):
    shapes = gpd.GeoSeries(shapely.box([170, 179.9, 179.8], 0, [171, -179.9, 179.85], 1))
    stated = boxes(shapes)
    stated[1:] = [{"xmin": 179.9, "ymin": 0, "xmax": -179.9, "ymax": 1}, None]
    described = {"covering": {"bbox": {side: ["extent", side] for side in SIDES}}}
    assert (
        count(
            write(tmp_path / "a.parquet", shapes, described, extent=stated),
            "EPSG:4326",
            (179, 0, 181, 1),
        )
        == 2
    )


def test_an_absent_crs_is_degrees_and_a_null_one_is_unknown(tmp_path):
    shapes = HOUSES.to_crs(4326)
    assert (
        count(write(tmp_path / "a.parquet", shapes, geometry=[shapely.Point(0, 0).wkb] * 40)) == 5
    )
    for name, crs in (("b", None), ("c", {"type": "nonsense"})):
        with pytest.raises(InputError, match="Set `crs`"):
            count(write(tmp_path / f"{name}.parquet", shapes, {"crs": crs}))


def test_metadata_that_is_not_geoparquet_names_the_file(tmp_path):
    pq.write_table(
        pa.table({"geometry": [b""]}).replace_schema_metadata({"geo": "{"}), tmp_path / "a.parquet"
    )
    with pytest.raises(InputError, match=r"a\.parquet describes its geometry"):
        count(tmp_path / "a.parquet")


@pytest.mark.parametrize(
    "crs", [pyproj.CRS(UTM).to_json_dict(), UTM, "srid:32633", "projjson:utm", "OGC:CRS84"]
)
def test_the_native_type_gives_its_crs_and_its_boxes(tmp_path, groups, crs):
    shapes = HOUSES.to_crs(4326) if crs == "OGC:CRS84" else HOUSES
    assert count(write_native(tmp_path / "a.parquet", shapes, crs=crs)) == 5
    assert groups == [1]


def test_a_native_type_with_an_unknown_crs_asks_for_the_key(tmp_path):
    with pytest.raises(InputError, match="Set `crs`"):
        count(write_native(tmp_path / "a.parquet", HOUSES, crs="srid:0"))


@pytest.mark.parametrize("native", [False, True])
def test_spherical_edges_follow_great_circles(tmp_path, native):
    shapes = [shapely.Polygon([(150, 50), (-150, 50), (-150, 60), (150, 60)])]
    path = tmp_path / "a.parquet"
    if native:
        write_native(path, shapes, crs="OGC:CRS84", edges="spherical")
    else:
        write(path, shapes, {"edges": "spherical"})
    (batch,) = read_features(VectorSource((str(path),)), (), "EPSG:4326")
    expected_m2, _ = pyproj.Geod(ellps="WGS84").geometry_area_perimeter(shapes[0])
    assert batch.area_m2[0] == pytest.approx(expected_m2, rel=1e-3)


@pytest.mark.parametrize("shape", ["point", "line", "polygon", "multipolygon"])
def test_geoarrow_encodings_are_read_near_the_window_with_heights_and_gaps(tmp_path, groups, shape):
    multi = gpd.GeoSeries(shapely.multipolygons(HOUSES.to_numpy()[:, None]), crs=UTM)
    shapes = {
        "point": HOUSES.centroid,
        "line": HOUSES.boundary,
        "polygon": HOUSES,
        "multipolygon": multi,
    }[shape]
    shapes = shapes.force_3d(5)
    shapes[12] = None
    gpd.GeoDataFrame(geometry=shapes).to_parquet(
        tmp_path / "a.parquet", geometry_encoding="geoarrow", row_group_size=10
    )
    assert count(tmp_path / "a.parquet") == 4
    assert groups == [1]


def test_each_file_of_a_glob_has_its_own_crs(tmp_path):
    for crs in (4326, 3035, 32633):
        gpd.GeoDataFrame(geometry=HOUSES.to_crs(crs)).to_parquet(
            tmp_path / f"{crs}.parquet", write_covering_bbox=True
        )
    assert count(tmp_path / "*.parquet") == 15
