"""Nobody lives on sea that a raster stores as nodata.

Nor is anybody moved off land that it merely does not know.
"""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

import dwellgrid
from dwellgrid.errors import InputError
from tests import made

ROWS, COLS = np.indices((48, 48))
SEA = COLS - 2 * np.sin(ROWS / 3) >= 43
VOID = (abs(ROWS - 20) < 3) & (abs(COLS - 20) < 3)


def lights_of(seed=0):
    return np.exp(gaussian_filter(np.random.default_rng(seed).normal(size=SEA.shape), 2) * 8) * 5


def layer(folder, name, values, kind="level", **keys):
    return {
        "raster": made.raster(folder / f"{name}.tif", values.astype("float32")),
        "kind": kind,
        **keys,
    }


def mapped(folder, layers, truth, shapes=None, people=None, tile_size=512, **model):
    people = made.square_sums(truth, 8).round() if people is None else people
    census = made.counts(folder / "zones.parquet", shapes or made.squares(6, 8), people)
    recipe = {
        "grid": {"crs": made.CRS, "resolution": 100},
        "census": [census],
        "layers": layers,
        "model": model,
    }
    dwellgrid.map_population(
        recipe, out=folder / "out", report=False, tile_size=tile_size, workers=1
    )
    cells = made.read(folder / "out/population_2020.tif")
    assert np.nansum(cells) == pytest.approx(sum(people))
    return cells


@pytest.mark.parametrize("method", ["auto", "proportional", "forest", "xgboost", "linear"])
def test_no_model_puts_people_at_sea_though_other_layers_are_known_there(tmp_path, method):
    lights = lights_of()
    layers = {
        "lights": layer(tmp_path, "lights", np.where(SEA, np.nan, lights)),
        "shops": layer(tmp_path, "shops", (lights > 20) & ~SEA, "amount"),
        "to_shop": {"distance": "shops"},
        "shops_nearby": {"focal": "shops", "window": 9},
        "warmth": layer(tmp_path, "warmth", 20 + ROWS / 10),
    }
    params = {"n_estimators": 20} if method in ("forest", "xgboost") else {}
    assert mapped(tmp_path, layers, lights * ~SEA, method=method, params=params)[SEA].sum() == 0


@pytest.mark.parametrize(
    "derived",
    [
        {"focal": "source", "window": 15},
        {"formula": "source * 2"},
        {"slope": "source"},
        {"distance": "source"},
        {"cover": "source", "classes": 2},
    ],
)
def test_the_sea_is_known_through_derived_layers_and_classes(tmp_path, derived):
    classes = np.digitize(lights_of(), [4, 10])
    kind = "class" if "cover" in derived else "level"
    source = layer(tmp_path, "source", np.where(SEA, np.nan, classes), kind, covariate=False)
    cells = mapped(
        tmp_path,
        {"source": source, "derived": derived},
        (10 * classes + 1) * ~SEA,
        method="proportional",
    )
    assert cells[SEA].sum() == 0


@settings(max_examples=5)
@given(st.integers(0, 99), st.sampled_from(["amount", "level"]), st.integers(20, 48))
def test_a_void_over_a_known_town_keeps_its_people_for_any_tiles(
    tmp_path_factory, seed, kind, tile_size
):
    folder, truth = tmp_path_factory.mktemp("void"), (lights_of(seed) + 50 * VOID) * ~SEA
    layers = {
        "town": layer(folder, "town", truth, kind),
        "height": layer(folder, "height", np.where(SEA | VOID, np.nan, ROWS)),
    }
    cells = mapped(folder, layers, truth, tile_size=tile_size)
    assert cells[SEA].sum() == 0
    assert cells[VOID].sum() == pytest.approx(truth[VOID].sum(), rel=0.2)


def test_a_zone_that_is_unknown_but_for_slivers_keeps_its_people_spread_out(tmp_path):
    lights = np.where(COLS >= 40, np.nan, lights_of())
    shapes = [made.box(0, 0, 48, 39.7), made.box(0, 39.7, 48, 8.3)]
    layers = {
        "lights": layer(tmp_path, "lights", lights),
        "rows": layer(tmp_path, "rows", ROWS + 1),
    }
    cells = mapped(
        tmp_path, layers, None, shapes, [100_000, 50], method="proportional", prior="rows"
    )
    assert cells[:, 40:].sum() == pytest.approx(50 * 8 / 8.3)


@pytest.mark.parametrize("said_by", ["fill", "formula"])
def test_nodata_that_the_recipe_explains_is_land(tmp_path, said_by):
    lights = lights_of()
    layers = {"lights": layer(tmp_path, "lights", np.where(SEA, np.nan, lights))}
    if said_by == "fill":
        layers["lights"]["fill"] = "unknown"
    else:
        layers["lights"]["covariate"] = False
        layers["filled"] = {"formula": "coalesce(lights, 5)"}
    assert (mapped(tmp_path, layers, lights)[SEA] > 0).all()


def test_nodata_on_which_the_counts_show_people_is_land(tmp_path):
    # A flood depth is nodata where it is dry. Every zone has the same people, however
    # little of it is wet.
    wet = ROWS % 8 <= COLS // 12
    layers = {"depth": layer(tmp_path, "depth", np.where(wet, lights_of(), np.nan))}
    assert mapped(tmp_path, layers, np.ones(wet.shape))[~wet].mean() > 0.5


def test_one_zone_is_not_crowded_into_the_little_that_a_raster_knows(tmp_path):
    layers = {"depth": layer(tmp_path, "depth", np.where(COLS < 5, lights_of(), np.nan))}
    assert mapped(tmp_path, layers, None, [made.box(0, 0, 48, 48)], [48 * 48]) == pytest.approx(1)


@pytest.mark.parametrize("seed", range(3))
def test_towns_that_a_soil_map_leaves_out_keep_their_people(tmp_path, seed):
    truth = lights_of(seed)
    inland = (abs(ROWS - 24) < 20) & (abs(COLS - 24) < 20)
    towns = inland & (truth > np.quantile(truth[inland], 0.9))
    layers = {"soil": layer(tmp_path, "soil", np.where(towns, np.nan, lights_of(9)))}
    assert mapped(tmp_path, layers, truth, tile_size=20)[towns].sum() > 0.3 * truth[towns].sum()


def test_a_lake_that_the_counts_show_empty_gets_nobody(tmp_path):
    lake = np.hypot(ROWS - 24, COLS - 24) < 7
    layers = {"height": layer(tmp_path, "height", np.where(lake, np.nan, lights_of()))}
    assert mapped(tmp_path, layers, 10.0 * ~lake)[lake].sum() == 0


@pytest.mark.parametrize("kind", ["amount", "level", "glow"])
def test_coarse_pixels_and_glow_do_not_people_the_sea(tmp_path, kind):
    truth = lights_of() * ~SEA
    coarse = made.square_sums(truth, 8).reshape(6, 6).astype("float32")
    other = {"raster": made.raster(tmp_path / "coarse.tif", coarse, 800.0), "kind": kind}
    if kind == "glow":
        other = layer(tmp_path, "glow", gaussian_filter(truth, 2))
    layers = {"height": layer(tmp_path, "height", np.where(SEA, np.nan, ROWS)), "other": other}
    assert mapped(tmp_path, layers, truth)[SEA].sum() == 0


def test_nodata_that_may_be_sea_or_a_town_at_the_edge_is_refused_until_the_recipe_says(tmp_path):
    truth = np.where(SEA, 50.0, 10.0)
    layers = {"height": layer(tmp_path, "height", np.where(SEA, np.nan, lights_of()))}
    with pytest.raises(InputError, match=r"'height'.*`fill`.*known\(height\)"):
        mapped(tmp_path, layers, truth)
    assert mapped(tmp_path, layers, truth, mask="known(height)")[SEA].sum() == 0
