import pickle

import cloudpickle
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely

from dwellgrid.errors import InputError
from dwellgrid.globe import Globe
from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.vector import index, reading, sorter
from dwellgrid.read import vectors
from dwellgrid.read.formats import parquet
from dwellgrid.when import When
from tests.features import (
    DEGREES,
    FEET,
    FIJI,
    NOW,
    PLANE,
    blobs,
    cell_boxes,
    layer,
    lines,
    saved,
    scattered,
    stack_of,
)
from tests.made import CRS, LEFT, TOP, box


def test_points_are_counted_in_their_cells(tmp_path):
    rng = np.random.default_rng(0)
    points, value = scattered(rng, 5000, inset=-3), rng.normal(size=5000)
    rows, cols = PLANE.to_cells(*shapely.get_coordinates(points).T)
    expected, *_ = np.histogram2d(rows, cols, [np.arange(31), np.arange(41)], weights=value)
    found = layer(
        tmp_path, {"sum": saved(tmp_path / "p.parquet", points, value=value), "value": "value"}
    )
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(("make", "measure"), [(lines, shapely.length), (blobs, shapely.area)])
def test_a_feature_is_split_by_its_share_of_each_cell(tmp_path, make, measure):
    rng = np.random.default_rng(1)
    shapes, value = make(rng, 12, inset=-4), rng.uniform(1, 9, 12)
    expected = (
        measure(shapely.intersection(cell_boxes(PLANE)[..., None], shapes))
        / measure(shapes)
        @ value
    )
    found = layer(
        tmp_path, {"sum": saved(tmp_path / "f.gpkg", shapes, value=value), "value": "value"}
    )
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_feature_far_larger_than_the_grid_gives_it_only_its_share(tmp_path):
    road = shapely.LineString([(LEFT - 48_000, TOP - 150), (LEFT + 52_000, TOP - 150)])
    assert layer(tmp_path, {"sum": saved(tmp_path / "l.parquet", [road])}).sum() == pytest.approx(
        0.04
    )
    county = saved(tmp_path / "c.parquet", [box(-500, -500, 1000, 1000)])
    np.testing.assert_allclose(layer(tmp_path, {"sum": county}), 1e-6, rtol=1e-6)


def test_in_degrees_a_polygon_is_split_by_true_area(tmp_path):
    file = saved(tmp_path / "c.parquet", [shapely.box(-20, 40, 40, 80)], "EPSG:4326")
    found = layer(tmp_path, {"sum": file, "value": "area / 1e6"}, DEGREES)
    np.testing.assert_allclose(
        found, np.broadcast_to(DEGREES.area_km2(DEGREES.whole), found.shape), rtol=1e-5
    )


@pytest.mark.parametrize("grid", [PLANE, DEGREES, FIJI, FEET])
def test_sums_keep_their_total_for_any_shapes_and_crs(tmp_path, grid):
    rng = np.random.default_rng(2)
    point = scattered(rng, 1, grid, 5)[0]
    odd = [shapely.multipoints(scattered(rng, 3, grid, 1)), point.buffer(grid.dx * 1e-6), point]
    shapes = [*lines(rng, 9, grid, 1), *blobs(rng, 9, grid, 4), *odd]
    to_degrees = pyproj.Transformer.from_crs(grid.crs, "EPSG:4326", always_xy=True).transform
    shapes = shapely.transform(shapes, to_degrees, interleaved=False)
    shapes = shapely.transform(shapes, lambda x, y: ((x + 180) % 360 - 180, y), interleaved=False)
    found = layer(tmp_path, {"sum": saved(tmp_path / "f.parquet", shapes, "EPSG:4326")}, grid)
    assert found.sum() == pytest.approx(21, rel=1e-6)


def test_a_line_along_the_cells_edges_is_counted_once(tmp_path):
    found = layer(
        tmp_path,
        {"sum": saved(tmp_path / "l.parquet", [box(2, 2, 5, 5).exterior]), "value": "length"},
    )
    assert found.sum() == pytest.approx(2000, rel=1e-3)


def test_cover_counts_overlapping_polygons_once(tmp_path):
    grid = Grid(CRS, LEFT, TOP, 100.0, 100.0, 75, 70)
    rng = np.random.default_rng(3)
    shapes = [
        *blobs(rng, 60, grid, -3, cells=9),
        box(60.5, -900, 9.25, 2000),
        box(5.5, 5.5, 0.2, 0.2),
    ]
    files = [saved(tmp_path / f"{name}.parquet", shapes) for name in "ab"]
    expected = shapely.area(shapely.intersection(cell_boxes(grid), shapely.union_all(shapes))) / 1e4
    np.testing.assert_allclose(layer(tmp_path, {"cover": files}, grid), expected, atol=1e-6)


@pytest.mark.parametrize("noise_m", [0, 1e-9, 1e-4, 20])
def test_cover_is_exact_where_walls_coincide_or_nearly_do(tmp_path, monkeypatch, noise_m):
    # Triangles on a coarse lattice share corners and walls. They come in many batches.
    monkeypatch.setattr(parquet, "SHAPE_ROWS", 16)
    monkeypatch.setattr(sorter, "PORTION", 256)
    grid = Grid(CRS, LEFT, TOP, 100.0, 100.0, 12, 12)
    rng = np.random.default_rng(7)
    corners = rng.integers(-1, 12, (70, 1, 2)) + rng.integers(0, 6, (70, 3, 2)) / 2
    corners_m = np.tile(corners, (3, 1, 1)) * (100, -100) + (LEFT, TOP)
    shapes = shapely.polygons(corners_m + rng.normal(0, noise_m, corners_m.shape))
    united = shapely.union_all(shapes[shapely.area(shapes) > 0])
    expected = shapely.area(shapely.intersection(cell_boxes(grid), united)) / 1e4
    stack = stack_of(
        tmp_path, {"it": {"cover": saved(tmp_path / "f.parquet", shapes)}}, grid, workers=2
    )
    np.testing.assert_allclose(stack.field("it", NOW).read(), expected, atol=1e-7)


@pytest.mark.parametrize("side_m", [500.0, 20_000.0])
def test_where_a_plane_stretches_the_ground_a_polygon_is_split_by_true_area(tmp_path, side_m):
    grid = Grid(CRS, 1_200_000.0, 5_000_000.0, side_m, side_m, 30, 40)
    file = saved(tmp_path / "f.parquet", [shapely.box(*grid.bounds())])
    areas_km2 = grid.area_km2(grid.whole)
    found = layer(tmp_path, {"sum": file}, grid)
    assert grid.stretched
    np.testing.assert_allclose(found, areas_km2 / areas_km2.sum(), rtol=1e-6)


def test_the_stretch_is_not_measured_again_for_each_batch(tmp_path, monkeypatch):
    # In a file of no order each batch lies all over the country, so that would be quadratic.
    grid = Grid(CRS, 1_300_000.0, 6_000_000.0, 5000.0, 5000.0, 30, 40)
    file = saved(tmp_path / "f.parquet", blobs(np.random.default_rng(0), 100, grid, 4))
    calls, measure = [], Globe.ground_per_plane
    monkeypatch.setattr(Globe, "ground_per_plane", lambda *args: calls.append(1) or measure(*args))
    monkeypatch.setattr(parquet, "SHAPE_ROWS", 5)
    assert layer(tmp_path, {"sum": file}, grid).sum() == pytest.approx(100)
    assert len(calls) < 10


def test_large_shapes_come_in_smaller_batches_and_none_is_lost(tmp_path, monkeypatch):
    shapes = blobs(np.random.default_rng(0), 50)
    source = vectors.VectorSource((saved(tmp_path / "f.gpkg", shapes),))
    monkeypatch.setattr(vectors, "_BATCH_BYTES", sum(map(len, shapely.to_wkb(shapes))) // 4)
    batches = list(vectors.read_features(source, (), CRS))
    assert [len(batch) for batch in batches] == [13, 13, 12, 12]
    assert np.concatenate([batch.geometry for batch in batches]).tolist() == shapes.tolist()


def test_cover_of_lines_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"roads\.parquet has no polygons"):
        layer(
            tmp_path,
            {"cover": saved(tmp_path / "roads.parquet", lines(np.random.default_rng(0), 3))},
        )


@pytest.mark.parametrize("grid", [PLANE, DEGREES])
def test_every_cell_has_the_same_bits_for_any_tiles_workers_and_chunks(tmp_path, grid, monkeypatch):
    rng = np.random.default_rng(4)
    shapes = [*scattered(rng, 400, grid, -9), *lines(rng, 9, grid, -9), *blobs(rng, 20, grid, -9)]
    file = saved(tmp_path / "f.parquet", shapes, grid.crs, value=rng.normal(1, 1, len(shapes)))
    layers = {
        "sum": {"sum": file, "value": "value"},
        "cover": {"cover": file},
        "distance": {"distance": file},
        "narrow": {"density": file, "value": "value", "bandwidth": 2.5 * grid.resolution_m},
        "wide": {"density": file, "value": "value", "bandwidth": 23 * grid.resolution_m},
        "pca": {"pca": ["sum", "cover", "wide"]},
        "finer": {"formula": "cover * narrow + distance", "resolution": grid.resolution_m / 2},
    }
    window = grid.whole.padded(5)
    monkeypatch.setattr(parquet, "SHAPE_ROWS", 140)
    stack = stack_of(tmp_path, layers, grid)
    expected = {name: stack.field(name, NOW).read(window) for name in layers}
    monkeypatch.setattr(index, "CHUNK", 97)
    monkeypatch.setattr(sorter, "PORTION", 97)
    stack = stack_of(tmp_path, layers, grid, tile_size=13, workers=2)
    for name in layers:
        field = pickle.loads(
            cloudpickle.dumps(stack.field(name, NOW))
        )  # As a cluster's worker gets it.
        assert np.nanmax(expected[name]) > 0
        np.testing.assert_array_equal(field.read(window), expected[name], name)


def test_the_index_gives_back_what_was_added_across_blocks(tmp_path):
    rng = np.random.default_rng(5)
    rows, cols = rng.uniform(-600, 600, (2, 20_000))
    stored = index.Index(tmp_path / "index")
    with stored.writer() as writer:
        writer.add(index.PackedRuns.of(rows, cols, 1)[0].holding(np.ones(len(rows))))
        on_edge, _ = index.PackedRuns.of(np.array([np.nextafter(256, 0)]), np.array([-1e-12]), 1)
        writer.add(on_edge.holding(np.array([1e6])))
    expected, *_ = np.histogram2d(rows, cols, [np.arange(-300, 301), np.arange(-10, 521)])
    expected[300 + 255, 9] += 1e6
    np.testing.assert_array_equal(stored.sums(Tile(-300, -10, 600, 530)), expected)


def test_an_interrupted_index_leaves_no_file(tmp_path):
    with pytest.raises(KeyboardInterrupt), index.Index(tmp_path / "index").writer():
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_layers_of_one_source_share_a_pass_and_a_rerun_reads_nothing_but_keeps_its_notes(
    tmp_path, monkeypatch
):
    points = scattered(np.random.default_rng(6), 4)
    file = saved(tmp_path / "p.parquet", points, kind=list("aabc"), value=[1, np.nan, 4, 8])
    layers = {kind: {"sum": file, "where": f"kind == '{kind}'", "value": "value"} for kind in "abc"}
    passes, read = [], reading.map_features
    monkeypatch.setattr(
        reading, "map_features", lambda *arguments: passes.append(1) or read(*arguments)
    )
    for _ in range(2):
        stack = stack_of(tmp_path, layers)
        assert [stack.field(name, NOW).read().sum() for name in "abc"] == [1, 4, 8]
        assert len(passes) == 1
        assert "'a' leaves out 1 of 2 features" in stack.notes.texts[0]


@pytest.mark.parametrize("family", ["sum", "cover", "distance", "density"])
def test_a_changed_file_is_never_served_from_the_cache(tmp_path, family):
    before = layer(tmp_path, {family: saved(tmp_path / "f.parquet", [box(1, 1, 2, 2)])})
    after = layer(tmp_path, {family: saved(tmp_path / "f.parquet", [box(9, 9, 2, 2)])})
    assert not np.allclose(before, after)


def test_dated_files_are_interpolated(tmp_path):
    for year, number in ((2000, 2), (2020, 10)):
        saved(tmp_path / f"{year}.parquet", scattered(np.random.default_rng(0), number))
    stack = stack_of(
        tmp_path, {"it": {"sum": str(tmp_path / "{year}.parquet"), "years": [2000, 2020]}}
    )
    assert stack.field("it", When(2005)).read().sum() == pytest.approx(4)


def test_a_wide_focal_window_sees_features_far_beyond_the_grid(tmp_path):
    file = saved(tmp_path / "p.parquet", [box(-90, 3, 1, 1).centroid])
    layers = {
        "count": {"sum": file},
        "around": {"focal": "count", "window": 201, "statistic": "sum"},
    }
    assert (
        stack_of(tmp_path, layers).field("around", NOW).read()[:, 0].tolist() == [1] * 11 + [0] * 19
    )


@pytest.mark.parametrize("family", ["sum", "cover", "distance", "density", "buildings"])
def test_a_where_that_matches_nothing_lists_the_values(tmp_path, family):
    file = saved(tmp_path / "f.parquet", [box(1, 1, 2, 2)] * 2, kind=["school", "shop"])
    with pytest.raises(InputError, match="school, shop"):
        stack_of(
            tmp_path, {"it": {family: file, "where": "kind == 'shops'"}, "all": {family: file}}
        ).field("it", NOW)


@pytest.mark.parametrize("family", ["sum", "distance", "density"])
def test_swapped_axes_and_files_of_another_place_are_refused(tmp_path, family):
    grid = Grid("EPSG:4326", 30.0, 40.0, 0.01, 0.01, 30, 40)
    pd.DataFrame({"lon": [39.9, 39.8], "lat": [30.1, 30.2]}).to_csv(
        tmp_path / "swapped.csv", index=False
    )
    pd.DataFrame({"lon": [-70.0, -71.0], "lat": [40.0, 41.0]}).to_csv(
        tmp_path / "far.csv", index=False
    )
    with pytest.raises(InputError, match="swapped"):
        layer(tmp_path, {family: str(tmp_path / "swapped.csv")}, grid)
    with pytest.raises(InputError, match=r"far\.csv has no feature on or near"):
        layer(tmp_path, {family: str(tmp_path / "far.csv")}, grid)


@pytest.mark.parametrize("suffix", [".csv", ".gpkg", ".parquet"])
def test_rows_with_no_place_and_negative_values_are_reported(tmp_path, suffix):
    points, file = [*scattered(np.random.default_rng(0), 3), None, None], tmp_path / f"p{suffix}"
    if suffix == ".csv":
        file.write_text("x,y,v\n" + "".join(f"{p.x},{p.y},-1\n" if p else ",,-1\n" for p in points))
    else:
        saved(file, points, v=[-1] * 5)
    stack = stack_of(tmp_path, {"it": {"sum": str(file), "value": "v", "crs": CRS}})
    assert stack.field("it", NOW).read().sum() == -3
    assert (
        stack.notes.texts[0].endswith("left out: 2.")
        and "negative `value` for 3 of 3" in stack.notes.texts[1]
    )
