import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely

from dwellgrid import map_population, write_layers
from dwellgrid.errors import InputError, LimitError
from dwellgrid.grid import Grid
from dwellgrid.layers.vector import filling, reading
from dwellgrid.layers.vector.buildings import MAX_USES
from dwellgrid.read.formats import parquet
from tests.features import NOW, PLANE, cell_boxes, saved, scattered, stack_of
from tests.made import CRS, box, counts, raster, read, squares

HOUSES = [
    box(1.4, col + 0.4, 0.1, 0.2) for col in range(4)
]  # 200 m2 each, in the first cells of row 1.


def row(stack, name):
    return stack.field(name, NOW).read()[1, :5].tolist()


@pytest.fixture
def houses(tmp_path):
    columns = {
        "h": [10, None, 0, None],
        "levels": [9, 2, None, None],
        "use": ["Flats", "flats", "../corner shop", None],
    }
    return {
        "buildings": saved(tmp_path / "b.gpkg", HOUSES, **columns),
        "height": "h",
        "floors": "levels",
    }


@pytest.mark.parametrize(("default", "height_m"), [({}, 3), ({"default_height": 7}, 7)])
def test_heights_come_from_the_column_then_floors_then_the_default(
    tmp_path, houses, default, height_m
):
    for _ in range(2):  # The second time from the cache.
        stack = stack_of(tmp_path, {"b": houses | default})
        assert stack.graph.parts["b"] == ["b_count", "b_footprint", "b_volume", "b_height"]
        assert row(stack, "b_count") == pytest.approx([1, 1, 1, 1, 0])
        assert row(stack, "b_footprint") == pytest.approx([200, 200, 200, 200, 0])
        assert row(stack, "b_height") == pytest.approx([10, 6, height_m, height_m, 0])
        assert row(stack, "b_volume") == pytest.approx(
            [2000, 1200, 200 * height_m, 200 * height_m, 0]
        )
        (note,) = stack.notes.texts
        assert "75% have no height in metres: 1 were given 3 m a floor" in note
        assert f"and 2 were given {height_m} m" in note


def test_the_default_height_may_be_a_layer_with_one_storey_where_that_is_unknown(tmp_path, houses):
    tall = np.full((30, 40), 20, "float32")
    tall[1, 3] = np.nan
    layers = {
        "b": houses | {"default_height": "tall"},
        "tall": {"raster": raster(tmp_path / "t.tif", tall), "kind": "level"},
    }
    assert row(stack_of(tmp_path, layers), "b_height") == pytest.approx([10, 6, 20, 3, 0])


@pytest.mark.parametrize("keys", [{}, {"height": "h"}])
def test_with_no_heights_at_all_there_is_no_volume(tmp_path, keys):
    stack = stack_of(
        tmp_path,
        {"b": {"buildings": saved(tmp_path / "b.parquet", HOUSES, h=[np.nan] * 4), **keys}},
    )
    assert list(stack.graph.specs) == ["b_count", "b_footprint"]
    assert "no b_volume" in stack.notes.texts[0]


def test_volumes_by_use_have_safe_names_and_add_up(tmp_path, houses):
    stack = stack_of(tmp_path, {"b": houses | {"use": "use"}})
    volumes = {name: stack.field(name, NOW).read().sum() for name in stack.graph.parts["b"][4:]}
    assert volumes == pytest.approx(
        {"b_volume_corner_shop": 600, "b_volume_flats": 3200, "b_volume_unknown": 600}
    )


def test_rare_uses_are_joined(tmp_path):
    uses = [*range(MAX_USES), *range(MAX_USES + 5)]
    file = saved(tmp_path / "b.parquet", HOUSES[:1] * len(uses), use=uses)
    stack = stack_of(tmp_path, {"b": {"buildings": file, "use": "use", "default_height": 1}})
    assert len(stack.graph.parts["b"]) == 4 + MAX_USES + 1
    assert stack.field("b_volume_other", NOW).read().sum() == pytest.approx(1000)


def test_one_pass_splits_the_volume_by_uses_that_each_batch_meets_in_another_order(
    tmp_path, monkeypatch
):
    rng = np.random.default_rng(1)
    outlines = shapely.buffer(scattered(rng, 200), rng.uniform(5, 60, 200), quad_segs=1)
    uses = rng.choice(["Shop", "shop ", "flats", "farm", "ruin"], 200)
    heights = rng.choice([0, 5, 20], 200)
    file = saved(tmp_path / "b.parquet", outlines, use=uses, h=heights)
    monkeypatch.setattr(parquet, "SHAPE_ROWS", 7)
    passes, read = [], reading.map_features
    monkeypatch.setattr(reading, "map_features", lambda *args: passes.append(1) or read(*args))
    houses = {"buildings": file, "height": "h", "use": "use", "where": "use != 'ruin'"}
    stack = stack_of(tmp_path, {"b": houses}, workers=2)
    footprints_m2 = shapely.area(shapely.intersection(cell_boxes(PLANE)[..., None], outlines))
    spelled = np.char.lower(np.char.strip(uses))
    assert stack.graph.parts["b"][4:] == ["b_volume_farm", "b_volume_flats", "b_volume_shop"]
    for use in ("farm", "flats", "shop"):
        expected_m3 = footprints_m2 @ (np.fmax(heights, 3) * (spelled == use))
        found_m3 = stack.field(f"b_volume_{use}", NOW).read()
        np.testing.assert_allclose(found_m3, expected_m3, rtol=1e-6, atol=1e-4)
    assert len(passes) == 1


def test_a_column_of_names_is_refused_as_uses(tmp_path, monkeypatch):
    monkeypatch.setattr(filling, "MOST_GROUPS", 3)
    file = saved(tmp_path / "b.parquet", HOUSES, name=list("abcd"))
    with pytest.raises(LimitError, match=r"b\.parquet has over 3 different values"):
        stack_of(tmp_path, {"b": {"buildings": file, "use": "name"}})


def test_centroids_need_their_footprint(tmp_path):
    file = saved(tmp_path / "b.parquet", shapely.centroid(HOUSES), m2=[50] * 4)
    with pytest.raises(InputError, match="`footprint`"):
        stack_of(tmp_path, {"b": {"buildings": file}}).field("b_footprint", NOW)
    assert row(
        stack_of(tmp_path, {"b": {"buildings": file, "footprint": "m2"}}), "b_footprint"
    ) == [50, 50, 50, 50, 0]


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:3413"])
def test_footprints_are_true_where_neither_the_file_nor_the_grid_is_to_scale(tmp_path, houses, crs):
    left, bottom, right, top = (
        gpd.GeoSeries([box(-5, -5, 20, 20)], crs=CRS).to_crs(crs).total_bounds
    )
    grid = Grid(crs, left, top, (right - left) / 20, (top - bottom) / 20, 20, 20)
    outlines = gpd.GeoSeries(HOUSES, crs=CRS).to_crs(4326)
    true_m2 = sum(
        abs(pyproj.Geod(ellps="WGS84").geometry_area_perimeter(outline)[0]) for outline in outlines
    )
    mercator = {"buildings": saved(tmp_path / "mercator.gpkg", outlines.to_crs(3857), 3857)}
    stack = stack_of(tmp_path, {"drawn": houses, "true": mercator}, grid)
    assert stack.field("true_footprint", NOW).read().sum() == pytest.approx(true_m2, 1e-5)
    assert stack.field("drawn_footprint", NOW).read().sum() == pytest.approx(
        shapely.area(HOUSES).sum(), 1e-5
    )


def test_globs_of_geoparquet_and_of_gzipped_wkt_give_the_same_layers(tmp_path):
    outlines = gpd.GeoSeries(HOUSES, crs=CRS).to_crs(4326)
    for tile, part in enumerate((outlines[:1], outlines[1:])):
        gpd.GeoDataFrame(geometry=part).to_parquet(
            tmp_path / f"{tile}.parquet", write_covering_bbox=True
        )
        middle = shapely.get_coordinates(shapely.centroid(part.array))
        columns = {
            "latitude": middle[:, 1],
            "longitude": middle[:, 0],
            "geometry": part.to_wkt(rounding_precision=12),
        }
        pd.DataFrame(columns).to_csv(tmp_path / f"{tile}.csv.gz", index=False)
    for suffix in ("parquet", "csv.gz"):
        stack = stack_of(tmp_path, {"b": {"buildings": str(tmp_path / f"*.{suffix}")}})
        assert row(stack, "b_footprint") == pytest.approx([200, 200, 200, 200, 0], rel=1e-5)


def test_zones_with_no_buildings_or_far_too_few_are_named_but_not_towers(tmp_path):
    zones, points = squares(5, 6), scattered(np.random.default_rng(0), 4000, PLANE)
    gone = shapely.within(
        points, shapely.union_all([zones[3].buffer(6), box(12, 12, 6, 5.6), zones[20]])
    )
    outlines = [*shapely.buffer(points[~gone], 5, quad_segs=1), zones[20].centroid.buffer(50)]
    census = counts(tmp_path / "z.parquet", zones, [500] * 25)
    stack = stack_of(
        tmp_path, {"b": {"buildings": saved(tmp_path / "b.parquet", outlines)}}, census=census
    )
    stack.field("b_footprint", NOW)
    _, empty, crowded = stack.notes.texts
    assert "no buildings: z3." in empty and "a building: z12." in crowded


def test_tokyos_outlines_keep_their_footprint_and_volume(tmp_path, cases):
    file = cases / "tokyo" / "outlines.parquet"
    outlines = gpd.read_parquet(file)
    census = counts(
        tmp_path / "z.parquet", [shapely.box(*outlines.total_bounds)], [1], crs=outlines.crs
    )
    layers = {"b": {"buildings": str(file), "height": "height_m"}}
    recipe = {"grid": {"resolution": 100}, "census": [census], "layers": layers}
    paths = write_layers(recipe, out=tmp_path).paths
    assert read(paths["b_footprint"]).sum() == pytest.approx(outlines.area.sum(), rel=1e-4)
    assert read(paths["b_volume"]).sum() == pytest.approx(
        outlines.area @ outlines.height_m, rel=1e-4
    )


@pytest.mark.parametrize(
    ("recipe", "people"), [("tokyo/raw.toml", 9_272_271), ("cambridge/tracts.toml", 101_355)]
)
def test_the_recipes_of_raw_files_run_as_they_stand(tmp_path, cases, recipe, people):
    map_population(cases / recipe, out=tmp_path, report=False)
    assert np.nansum(read(next(tmp_path.glob("population_*.tif")))) == pytest.approx(
        people, rel=1e-6
    )


def test_columns_of_the_usual_names_give_heights_unasked(tmp_path):
    file = saved(
        tmp_path / "b.parquet",
        [box(1, 1, 0.1, 0.1), box(5, 5, 0.1, 0.1)],
        Height=[10, None],
        num_floors=[1, 2],
    )
    stack = stack_of(tmp_path, {"b": {"buildings": file}})
    assert stack.field("b_volume", NOW).read().sum() == pytest.approx(100 * 10 + 100 * 6, rel=1e-3)
    assert "'height', 'num_floors'" in stack.notes.texts[0]
