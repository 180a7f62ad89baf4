import copy
import json
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import rioxarray  # noqa: F401 (gives arrays their .rio)
import shapely
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from dwellgrid.errors import DwellgridError, RecipeError
from dwellgrid.jobs.vocabulary import VOCABULARY
from dwellgrid.recipe.load import load_recipe
from dwellgrid.recipe.schema import CountsBlock, ModelSection, Recipe
from dwellgrid.zones.counts import read_counts

TEXT = """\
# Bevölkerung der Städte und Gemeinden, für die ganze Fläche
[grid]
resolution = 100

[[census]]
year = 2020
zones = "data/zones.gpkg"
count = "Bevölkerung"
"""


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "recipe.toml").write_bytes(text.encode(encoding))
    return load_recipe(tmp_path / "recipe.toml", None, VOCABULARY).recipe


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TEXT, "utf-8-sig"),
        (TEXT, "utf-16"),
        (TEXT, "cp1252"),
        (TEXT.replace("\n", "\r\n"), "utf-8"),
        (TEXT.replace("\n", "\r"), "utf-8"),
        (TEXT.replace('"data/zones.gpkg"', r"'data\zones.gpkg'"), "utf-8"),
        (TEXT.replace("[[census]]", "[census]"), "utf-8"),
        (TEXT.replace("2020", '"2020"'), "utf-8"),
    ],
    ids=range(8),
)
def test_a_recipe_is_the_same_however_it_was_saved(tmp_path, text, encoding):
    (block,) = load(tmp_path, text, encoding).census
    assert (block.zones, block.count, block.year) == (
        (str(tmp_path / "data/zones.gpkg"),),
        "Bevölkerung",
        2020,
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("resolution", "resolutoin", "grid.resolutoin: unknown key. Did you mean 'resolution'"),
        ("[grid]", "[Grid]", "Did you mean 'grid'"),
        ("100", "100 m", "line 3.*without its unit"),
        ("100", "true", "grid.resolution: should be a number"),
        ("data/", "data\\", "write / for"),
        ("data/zones", "data\\new", "Write / for"),
        ('"Bevölkerung"', "“people”", "straight quotes"),
        ('"Bevölkerung"', "2020", r'census\[1\]: .*a column is "2020"'),
        ("zones =", "table =", "only totals may leave them out"),
        ("year = 2020", 'table = "t.csv"', "give `id`"),
        ("year = 2020", "anchor = true", "`anchor` is for totals"),
        ("year = 2020", 'table_where = "a > 1"', "needs a `table`"),
        ("100", "[" * 5000, "too deeply nested"),
    ],
    ids=range(13),
)
def test_a_slip_is_named_with_its_remedy(tmp_path, old, new, cause):
    with pytest.raises(RecipeError, match=f"recipe.toml: .*{cause}"):
        load(tmp_path, TEXT.replace(old, new))


def test_all_faults_are_listed_at_once(tmp_path):
    layers = (
        "[layers]\n"
        'a = { raster = "a.tif" }\n'
        'b = { density = "b.csv", bandwidth = "wide", wehre = "x" }\n'
    )
    with pytest.raises(RecipeError) as raised:
        load(tmp_path, TEXT + layers)
    keys = [line.split(": ")[1] for line in str(raised.value).splitlines()]
    assert keys == ["layers.a", "layers.b.bandwidth", "layers.b.wehre"]
    assert "`kind` is missing" in str(raised.value) and "Did you mean 'where'" in str(raised.value)


def test_a_dict_is_shown_as_it_was_written(tmp_path):
    text = load_recipe(
        {"grid": {"resolution": 100}, "layers": {"a": {"sum": tmp_path / "a.csv"}}},
        None,
        VOCABULARY,
    ).text
    assert json.loads(text)["layers"] == {"a": {"sum": [str(tmp_path / "a.csv")]}}


def test_a_missing_recipe_is_our_error(tmp_path):
    with pytest.raises(RecipeError, match="Cannot read the recipe"):
        load_recipe(tmp_path / "absent.toml", None, VOCABULARY)


def test_frames_stand_for_files_and_are_stored_once(tmp_path):
    zones = gpd.GeoDataFrame(
        {"id": ["a", 2]}, geometry=shapely.box([0, 1], 0, [1, 2], 1), crs=4326
    ).set_index("id")

    def block(people):
        table = pd.DataFrame({"id": [2, "a"], 2020: people})
        recipe = {
            "grid": {"resolution": 100},
            "census": [{"zones": zones, "id": "id", "table": table}],
        }
        return load_recipe(recipe, tmp_path, VOCABULARY).recipe.census[0]

    first = block([5, 7])
    stamp = Path(first.table).stat().st_ctime_ns
    (counts,) = read_counts(first, "census")
    assert (counts.when.year, counts.ids.tolist(), counts.count.tolist()) == (
        2020,
        ["2", "a"],
        [5, 7],
    )
    assert block([5, 7]) == first and Path(first.table).stat().st_ctime_ns == stamp
    assert block([5, 8]).table != first.table


def test_an_xarray_stands_for_a_raster(tmp_path):
    coords = {"lon": [10.5, 11.5, 12.5], "lat": [1.5, 0.5]}
    array = xr.DataArray(np.arange(6.0).reshape(3, 2), coords, dims=("lon", "lat"))
    with pytest.raises(RecipeError, match="write_crs"):
        load_recipe({"grid": {"like": array}}, tmp_path, VOCABULARY)
    with rasterio.open(
        load_recipe(
            {"grid": {"like": array.rio.write_crs(4326)}}, tmp_path, VOCABULARY
        ).recipe.grid.like
    ) as file:
        assert tuple(file.bounds) == (10, 0, 13, 2)
        np.testing.assert_array_equal(file.read(1), array.values.T)


VALID = {
    "years": {"from": 2000, "to": 2010},
    "grid": {"resolution": 100, "crs": "EPSG:3857"},
    "census": [{"year": 2020, "zones": "z.gpkg", "id": "id", "count": "people"}],
    "totals": [{"year": 2010, "count": 5}],
    "layers": {
        "a": {"raster": {"2000": "a.tif"}, "kind": "amount"},
        "b": {"distance": "a"},
        "c": {"sum": "c.csv"},
    },
    "model": {"mask": "a > 0"},
    "growth": {"start": 2020, "urban": "a", "demand": {"history": "a", "table": "t.csv"}},
}
keys = st.sampled_from(
    sorted(
        {
            key
            for kind in (Recipe, CountsBlock, ModelSection, *VOCABULARY.families)
            for key in kind.model_fields
        }
    )
)
scalars = (
    st.booleans()
    | st.integers()
    | st.floats()
    | st.dates()
    | st.text(max_size=8)
    | st.just("{year}.tif")
)
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2)
)


def tables_of(value):
    children = (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    )
    return [value] * isinstance(value, dict) + [
        table for child in children for table in tables_of(child)
    ]


@settings(max_examples=300)
@given(st.data())
def test_generated_recipes_load_or_raise_our_error(tmp_path, data):
    recipe = copy.deepcopy(VALID)
    assert load_recipe(recipe, tmp_path, VOCABULARY).recipe.growth.start == 2020
    table = data.draw(st.sampled_from(tables_of(recipe)))
    table[data.draw(st.sampled_from(sorted(table)) | keys)] = data.draw(values)
    try:
        load_recipe(recipe, tmp_path, VOCABULARY)
    except DwellgridError as error:
        assert all(line.startswith("the recipe: ") for line in str(error).split("\n")[:1])
