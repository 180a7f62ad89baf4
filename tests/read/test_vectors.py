import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pyproj
import pytest
import shapely

from dwellgrid.errors import InputError
from dwellgrid.expression.expression import Expression
from dwellgrid.read.formats import text as text_format
from dwellgrid.read.gcj02 import from_gcj02
from dwellgrid.read.projection import true_to_scale
from dwellgrid.read.vectors import VectorSource, read_features, require_features

UTM = "EPSG:32633"
DEGREES = "EPSG:4326"
WEST = 500_000 + 1000 * np.arange(40)
GEOD = pyproj.Geod(ellps="WGS84")


def houses():
    boxes = shapely.box(WEST, 5_000_000, WEST + 20, 5_000_010)
    return gpd.GeoDataFrame(
        {"height": np.arange(40.0), "use": ["home", "shop"] * 20}, geometry=boxes, crs=UTM
    )


def read(path, value="1", crs=UTM, bounds=None, where=None, **keys):
    source, expression = (
        VectorSource((str(path),), where and Expression(where), **keys),
        Expression(value),
    )
    batches = list(read_features(source, expression.names, crs, bounds))
    geometry = np.concatenate([batch.geometry for batch in batches] or [[]])
    return geometry, np.concatenate([batch.evaluate(expression) for batch in batches] or [[]])


def save(frame, path):
    if path.suffix == ".zip":
        frame.to_file(path.with_suffix(".shp"))
        with zipfile.ZipFile(path, "a") as archive:
            for suffix in (".shp", ".shx", ".dbf", ".prj"):
                archive.write(path.with_suffix(suffix), f"data/{path.stem}{suffix}")
    elif path.suffix == ".parquet":
        encoding = "geoarrow" if "arrow" in path.stem else "WKB"
        frame.to_parquet(
            path,
            geometry_encoding=encoding,
            write_covering_bbox="box" in path.stem,
            row_group_size=10,
        )
    elif ".csv" in path.name:
        frame.to_crs(DEGREES).to_wkt(rounding_precision=12).to_csv(path, index=False)
    else:
        (frame.to_crs(DEGREES) if path.suffix == ".geojson" else frame).to_file(path)
    return path


FILES = [
    "a.gpkg",
    "a.shp",
    "a.zip",
    "a.geojson",
    "a.fgb",
    "a.parquet",
    "box.parquet",
    "arrow.parquet",
    "a.csv.gz",
]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("points", [False, True])
def test_every_format_gives_the_same_features_in_a_window(tmp_path, name, points):
    frame = houses().set_geometry(houses().centroid) if points else houses()
    window = (510_005, 4_990_000, 520_015, 5_010_000)
    geometry, heights = read(
        save(frame, tmp_path / name), "height", bounds=window, where="use == 'home'"
    )
    assert sorted(heights) == [10, 12, 14, 16, 18, 20]
    assert (
        shapely.hausdorff_distance(geometry, frame.geometry.to_numpy()[heights.astype(int)]).max()
        < 1e-3
    )


@pytest.mark.parametrize("name", ["a.gpkg", "a.fgb", "a.parquet", "arrow.parquet"])
def test_points_come_as_plain_arrays(tmp_path, name):
    path = save(houses().set_geometry(houses().centroid), tmp_path / name)
    x = np.concatenate(
        [batch.points[0] for batch in read_features(VectorSource((str(path),)), (), UTM)]
    )
    np.testing.assert_allclose(np.sort(x), WEST + 10)


def test_a_glob_of_overture_files_is_read_only_where_needed(tmp_path, monkeypatch):
    frame = houses().to_crs(DEGREES).assign(names=[{"primary": f"n{at}"} for at in range(40)])
    save(frame[:20], tmp_path / "box-0.parquet"), save(frame[20:], tmp_path / "box-1.parquet")
    groups, original = [], pq.ParquetFile.iter_batches
    monkeypatch.setattr(
        pq.ParquetFile, "iter_batches", lambda *a, **k: groups.append(a[2]) or original(*a, **k)
    )
    window = (533_000, 4_990_000, 536_500, 5_010_000)
    _, heights = read(
        tmp_path / "*.parquet", "height", bounds=window, where="`names.primary` != 'n34'"
    )
    assert heights.tolist() == [33, 35, 36] and groups == [[1]]


@pytest.mark.parametrize(
    "name", ["a #1.gpkg", "a;b.shp", "new! b.gpkg", "50%20.fgb", "区划 [1].zip", "what?.gpkg"]
)
def test_a_file_may_have_any_name(tmp_path, name):
    suffix = name[name.rindex(".") :]
    save(houses(), tmp_path / f"plain{suffix}")
    for part in tmp_path.glob("plain.*"):
        part.rename(tmp_path / (name.removesuffix(suffix) + part.suffix))
    assert len(read(tmp_path / name)[0]) == 40


def test_layer_picks_among_several(tmp_path):
    for name, frame in (("few", houses()[:3]), ("many", houses())):
        frame.to_file(tmp_path / "both.gpkg", layer=name)
        frame.to_file(tmp_path / f"{name}.shp")
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        for part in [*tmp_path.glob("few.*"), *tmp_path.glob("many.*")]:
            archive.write(part, part.name)
    for path in (tmp_path / "both.gpkg", tmp_path / "both.zip"):
        assert len(read(path, layer="few")[0]) == 3
        with pytest.raises(InputError, match=r"several layers: few, many. Set `layer`"):
            read(path)
        with pytest.raises(InputError, match="Did you mean 'many'"):
            read(path, layer="mny")


@pytest.mark.parametrize("crs", [UTM, "EPSG:3035"])
def test_self_intersections_z_and_collections_are_repaired(tmp_path, crs):
    shapes = shapely.from_wkt(
        [
            "POLYGON ((0 0, 9000 9000, 9000 0, 0 9000, 0 0))",
            "POLYGON Z ((0 0 5, 10 0 5, 10 10 5, 0 10 5, 0 0 5))",
            "GEOMETRYCOLLECTION (POINT (9 9), POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0)), "
            "POLYGON ((2 0, 6 0, 6 4, 2 4, 2 0)))",
            "POLYGON EMPTY",
            None,
        ]
    )
    frame = gpd.GeoDataFrame(geometry=gpd.GeoSeries(shapes, crs=UTM).translate(500_000, 5_000_000))
    geometry, _ = read(save(frame, tmp_path / "a.parquet"), crs=crs)
    assert shapely.is_valid(geometry).all() and not shapely.has_z(geometry).any()
    np.testing.assert_allclose(shapely.area(geometry), [9000**2 / 2, 100, 24], rtol=1e-3)


@pytest.mark.parametrize("stored", ["EPSG:2263", "EPSG:3857", DEGREES])
def test_length_and_area_are_true_metres_whatever_the_crs(tmp_path, stored):
    shapes = [
        shapely.box(-74, 40.7, -73.99, 40.71),
        shapely.multilinestrings([[(-74, 40.7), (-74, 40.8)]] * 2),
    ]
    path = save(
        gpd.GeoDataFrame({"area": [-1, -1]}, geometry=shapes, crs=DEGREES).to_crs(stored),
        tmp_path / "a.gpkg",
    )
    area, perimeter = GEOD.geometry_area_perimeter(shapes[0])
    np.testing.assert_allclose(read(path, "area", stored)[1], [area, 0], rtol=1e-6)
    np.testing.assert_allclose(
        read(path, "length", "EPSG:32618")[1], [perimeter, GEOD.geometry_length(shapes[1])], 1e-6
    )
    assert len(read(path, crs="EPSG:32618", where=f"{area - 10} < area < {area + 10}")[0]) == 1


@pytest.mark.parametrize("name", ["a.gpkg", "box.parquet"])
@pytest.mark.parametrize("crs", ["EPSG:3460", DEGREES])
def test_features_on_both_sides_of_the_antimeridian_are_found(tmp_path, name, crs):
    shapes = shapely.box(
        [179.8, -179.9, 179.95, 180.2, 10], -17, [179.9, -179.8, -179.95, 180.3, 10.1], -16.9
    )
    split = shapely.multipolygons(shapely.box([179.95, -180], -17, [180, -179.95], -16.9))
    path = save(gpd.GeoDataFrame(geometry=[*shapes, split], crs=DEGREES), tmp_path / name)
    window = (
        (179, -18, 181, -16) if crs == DEGREES else (2_050_000, 3_900_000, 2_250_000, 4_100_000)
    )
    geometry, areas = read(path, "area", crs, window)
    np.testing.assert_allclose(areas, [GEOD.geometry_area_perimeter(shapes[0])[0]] * 5, rtol=1e-5)
    assert shapely.box(*window).contains(geometry).all()


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("name", ["a.shp", "a.gpkg", "a.parquet", "b.geojson"])
def test_a_file_with_no_crs_asks_for_the_key(tmp_path, name):
    frame, path = houses().set_crs(None, allow_override=True), tmp_path / name
    frame.to_parquet(path) if name == "a.parquet" else frame.to_file(path)
    with pytest.raises(InputError, match=f"{name}.*Set `crs`"):
        read(path)
    (batch,) = read_features(VectorSource((str(path),), crs=UTM), (), UTM)
    assert shapely.equals(batch.geometry, houses().geometry.to_numpy()).all()


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("lon,lat,n\n116.5,39.25,2\n", {}),
        (
            "Shops of 2020\n\nLatitude;Longitude;N\n"
            "39,25;116,5;2\n;;\n;;7\nSource: a survey, 2020\n",
            {},
        ),
        ("x\ty\tn\n116.5\t39.25\t2 m\n", {}),
        ("lon,lat,n\n39.25,116.5,2\n", {"x": "lat", "y": "lon"}),
        ("n,WKT\n2,SRID=4326;POINT (116.5 39.25)\n3,\n", {}),
        (f"n,geom\n2,{shapely.Point(116.5, 39.25).wkb_hex}\n", {}),
    ],
)
@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
def test_tables_of_points_are_read(tmp_path, text, keys, codec):
    (tmp_path / "p.csv").write_text(text, codec)
    geometry, values = read(tmp_path / "p.csv", "n", DEGREES, **keys)
    assert shapely.get_coordinates(geometry).tolist() == [[116.5, 39.25]] and values.tolist() == [2]


@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_a_long_table_streams_in_batches_and_keeps_its_row_numbers(tmp_path, monkeypatch, codec):
    monkeypatch.setattr(text_format, "HEAD_BYTES", 500)
    monkeypatch.setattr(text_format, "BLOCK_CHARACTERS", 5000)
    rows = "".join(f'{at},5;1,25;{at};"a;b"\n' for at in range(180)) * 10
    (tmp_path / "p.csv").write_text(f"Title\nlon;lat;n;name\n{rows}Source: a survey\n", codec)
    batches = list(read_features(VectorSource((str(tmp_path / "p.csv"),)), ["n"], DEGREES))
    assert len(batches) > 5
    assert (
        np.concatenate([batch.points[0] for batch in batches]).tolist()
        == [at + 0.5 for at in range(180)] * 10
    )
    assert np.concatenate([batch.table.rows for batch in batches]).tolist() == list(range(3, 1803))


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"lon": [39.2], "lat": [116.5]}, "swapped"),
        ({"lon": [45.15], "lat": [15.1]}, "swapped"),
        ({"x": [500_100], "y": [5_000_000]}, "not in degrees. Set `crs`"),
        ({"lon": [-70.5], "lat": [10]}, "no feature on or near the zones"),
        ({"a": [1], "b": [2]}, "It has: a, b. Set `x` and `y`"),
    ],
)
@pytest.mark.parametrize("name", ["p.csv", "p.parquet"])
def test_points_in_the_wrong_place_are_refused_with_the_cause(tmp_path, columns, cause, name):
    frame, path = pd.DataFrame(columns), tmp_path / name
    frame.to_csv(path, index=False) if name == "p.csv" else frame.to_parquet(path)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        require_features(VectorSource((str(path),)), UTM, (490_000, 4_990_000, 550_000, 5_010_000))


def test_a_total_row_is_no_point(tmp_path):
    (tmp_path / "p.csv").write_text("name,lon,lat,n\na,8,47,1\nb,9,48,2\nTotal,17,95,3\n")
    assert read(tmp_path / "p.csv", "n", DEGREES)[1].tolist() == [1, 2]


def test_chinese_web_map_points_are_converted(tmp_path):
    # The coordtransform library gives this example: WGS 84 (116.404, 39.915) in GCJ-02.
    (tmp_path / "p.csv").write_text("lng,lat\n116.41024449916938,39.91640428150164\n")
    source = VectorSource((str(tmp_path / "p.csv"),), crs="GCJ-02")
    (batch,) = read_features(source, (), DEGREES, (116.403, 39.914, 116.405, 39.916))
    assert GEOD.inv(batch.points[0][0], batch.points[1][0], 116.404, 39.915)[2] < 0.1
    np.testing.assert_array_equal(
        from_gcj02(np.array([2.35]), np.array([48.85])), [[2.35], [48.85]]
    )


def test_a_filter_may_match_nothing_in_a_window_but_not_in_the_file(tmp_path):
    path, window = save(houses(), tmp_path / "a.gpkg"), (499_000, 4_990_000, 500_500, 5_010_000)
    assert not len(read(path, bounds=window, where="use == 'shop'")[0])
    with pytest.raises(InputError, match=r"a.gpkg: nothing matches .*'use' holds: home, shop"):
        read(path, bounds=window, where="use == 'shops'")


def test_free_text_heights_are_read_where_they_can_be(tmp_path):
    path = save(
        houses()[:5].assign(height=["12", "7.5 m", "tall", None, "3;4"]), tmp_path / "a.gpkg"
    )
    np.testing.assert_array_equal(read(path, "height")[1], [12, 7.5, np.nan, np.nan, np.nan])


@pytest.mark.parametrize(
    ("codec", "word"), [("gbk", "居民住宅小区"), ("cp932", "共同住宅ビル"), ("cp1252", "Résidence")]
)
def test_a_shapefile_that_does_not_state_its_encoding_is_read(tmp_path, codec, word):
    houses().assign(use=[word, "shop"] * 20).to_file(tmp_path / "a.shp", encoding=codec)
    (tmp_path / "a.cpg").unlink()
    for keys in ({}, {"encoding": codec}):
        assert len(read(tmp_path / "a.shp", where=f"use == '{word}'", **keys)[0]) == 20


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", [name for name in FILES if name != "box.parquet"])
def test_a_truncated_file_is_named(tmp_path, name):
    path = save(houses(), tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=name):
        read(path)


def test_a_world_map_is_not_true_to_scale_where_shapes_reach_its_rim():
    shapes = gpd.GeoSeries([shapely.box(179, -17, 179.99, -16), shapely.box(-179.99, 60, -179, 61)])
    on_mollweide = shapes.set_crs(4326).to_crs("ESRI:54009").to_numpy()
    assert not true_to_scale(on_mollweide, "ESRI:54009")
