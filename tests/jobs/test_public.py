"""From a country's code to a credited map, through a mirror on loopback."""

import json
import re
import tomllib
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import shapely
from click.testing import CliRunner

import dwellgrid
from dwellgrid.catalogue.registry import CATALOGUE
from dwellgrid.cli import main
from dwellgrid.errors import InputError, RecipeError
from dwellgrid.jobs.vocabulary import VOCABULARY
from dwellgrid.recipe.load import load_recipe
from tests import made
from tests.catalogue import published

AROUND = (9.0, 5.0, 9.3, 5.2)
ZONES = [shapely.box(9.1 + 0.02 * step, 5.1, 9.12 + 0.02 * step, 5.13) for step in range(4)]
CODES = ["A", "B", "C", "D"]


def built(x, y):
    """Only every other strip of a kilometre is built on."""
    return 1000 * (y // 1000 % 2)


@pytest.fixture
def country(mirror, tmp_path, monkeypatch):
    """Its finest level has a row with no zone."""
    monkeypatch.chdir(tmp_path)
    root = mirror.folder
    boundaries = {
        f"xyz_adm{level}.geojson": (
            "GeoJSON",
            published.geojson(ZONES, **{f"adm{level}_pcode": CODES}),
        )
        for level in (1, 2)
    }
    published.hdx(root, "cod-ab-xyz", boundaries)
    tables = {
        "xyz_admpop_adm1_2020.csv": (
            "CSV",
            b"ADM1_PCODE,T_TL,F_TL\nA,10,5\nB,20,9\nC,30,9\nD,40,9",
        ),
        "xyz_admpop_adm2_2020.csv": ("CSV", b"ADM2_PCODE,T_TL\nA,10\nB,20\nC,30\nD,35\nE,5"),
    }
    published.hdx(root, "cod-ps-xyz", tables)
    published.ghsl(root, "BUILT_V", 2020, AROUND, built)
    published.ghsl(root, "BUILT_V_NRES", 2020, AROUND, lambda x, y: built(x, y) / 10)
    published.ghsl(root, "BUILT_S", 2020, AROUND, lambda x, y: built(x, y) / 4)
    published.dem(root, 90, 9, 5, lambda lon, lat: 100 * lon)
    published.wpp(root, "XYZ", lambda year: 50 + year - 2020)
    return mirror


def run(command):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_two_commands_give_a_credited_map_and_a_second_run_asks_nothing(country):
    drafted = run("init --country xyz")
    assert re.search(r"level = 1.*Level 2 is passed over.*no zone: E", drafted)
    assert all(span for path, span in country.requests if "GHS_" in path)
    tiles_kb = sum(path.stat().st_size for path in country.folder.rglob("*V_E2020*.zip")) / 1000
    assert f"layers.volume: ghsl/volume R2023A, {tiles_kb:.3g} kB in 1 piece" in run(
        "check recipe.toml"
    )

    run("map recipe.toml")
    people = made.read("out/population_2020.tif")
    assert np.nansum(people) == pytest.approx(100)
    assert 0.3 < np.mean(people[np.isfinite(people)] == 0) < 0.6
    sources = json.loads(Path("out/summary.json").read_text("utf-8"))["sources"]
    assert [each["name"] for each in sources][:2] == ["hdx", "ghsl/volume"]
    report = Path("out/report.html").read_text("utf-8")
    assert all(each[key] in report for each in sources for key in ("version", "fetched", "credit"))

    country.requests.clear()
    assert "To download" not in run("check recipe.toml")
    run("map recipe.toml --no-report --out elsewhere")
    assert not country.requests


def test_fetch_serves_every_command_and_map_leaves_the_published_grid(country):
    published.ghsl(country.folder, "POP", 2020, AROUND, lambda x, y: built(x, y) / 1000)
    recipe = {
        "years": [2030],
        "grid": {"resolution": 250},
        "census": [{"source": "hdx", "country": "XYZ", "level": 1}],
        "totals": [{"source": "un/wpp", "anchor": True}],
        "layers": {"volume": {"source": "ghsl/volume"}},
        "model": {"method": "proportional"},
        "compare": {"models": ["proportional"], "rasters": {"ghs": {"source": "ghsl/population"}}},
    }
    mapped = dwellgrid.map_population(recipe, out="map", report=False)
    assert mapped.summary["years"][0]["people"] == pytest.approx(100 * 60 / 50)
    assert not country.paths("GHS_POP")
    assert "ghsl/population R2023A: CC BY 4.0" in str(dwellgrid.fetch(recipe))
    country.requests.clear()
    ranking = dwellgrid.compare(recipe, out="compare", report=False).table
    assert ranking.name.str.contains("ghs").any()
    assert not country.requests


def test_fetch_takes_the_urls_of_layers_in_every_scenario(country):
    for name in ("past", "Medium", "High"):
        made.raster(published.place(country.folder, f"host.test/{name}.tif"), np.ones((2, 2)))
    paths = {2020: "https://host.test/past.tif", 2030: "https://host.test/{scenario}.tif"}
    recipe = {
        "grid": {"resolution": 250},
        "census": [{"source": "hdx", "country": "XYZ", "level": 1}],
        "totals": [{"source": "un/wpp", "variants": ["Medium", "High"]}],
        "layers": {"x": {"raster": paths, "kind": "level"}},
    }
    dwellgrid.fetch(recipe)
    assert len(country.paths("host.test")) == 3


def test_check_names_each_source_that_fails_and_still_checks_the_rest(country):
    published.overture(
        country.folder, "2026-09-23.1", [("buildings/building", {"geometry": ZONES})]
    )
    layers = {
        "height": {"source": "ghsl/height"},
        "houses": {"source": "overture/buildings", "use": "subtype"},
        "near": {"formula": "houses_volume_residential + houses_count + heigt"},
    }
    census = {"source": "hdx", "country": "XYZ", "level": 1}
    totals = {"source": "worldbank", "country": "XYZ"}
    result = dwellgrid.check(
        {"grid": {"resolution": 250}, "census": census, "totals": [totals], "layers": layers}
    )
    keys = [problem.partition(":")[0] for problem in result.problems]
    assert keys == ["totals[1]", "layers.height", "layers.near"]
    assert "layers.houses: overture/buildings 2026-09-23.1" in result.downloads[1]


def test_another_year_follows_the_uns_growth_and_a_missing_layer_is_left_out(country):
    next(country.folder.rglob("*NRES*.zip")).unlink()
    result = dwellgrid.init(country="XYZ", year=2025)
    recipe = tomllib.loads(result.path.read_text("utf-8"))
    assert not result.problems
    assert recipe["years"] == [2025] and recipe["totals"][0]["source"] == "un/wpp"
    assert list(recipe["layers"]) == ["volume", "nearby", "surface", "elevation", "slope"]
    assert recipe["model"] == {"prior": "volume"}


def test_a_draft_makes_do_with_the_layers_and_the_epoch_that_a_mirror_has(country):
    for path in country.folder.rglob("GHS_BUILT_V_E*.zip"):
        path.unlink()
    result = dwellgrid.init(country="XYZ", year=2012)
    recipe = tomllib.loads(result.path.read_text("utf-8"))
    assert not result.problems
    assert recipe["layers"]["surface"] == {"source": "ghsl/surface", "years": [2020]}
    assert recipe["model"] == {"prior": "surface"}
    assert {"volume", "homes"}.isdisjoint(recipe["layers"])


@pytest.mark.parametrize("year", [2020, 2021])
def test_a_level_that_joins_but_covers_only_the_capital_is_passed_over(country, year):
    whole = published.geojson(ZONES, adm1_pcode=CODES)
    capital = published.geojson(ZONES[:1], adm2_pcode=["A1"])
    boundaries = {"xyz_adm1.geojson": ("GeoJSON", whole), "xyz_adm2.geojson": ("GeoJSON", capital)}
    tables = {
        "xyz_admpop_adm1_2020.csv": ("CSV", b"ADM1_PCODE,T_TL\nA,10\nB,20\nC,30\nD,40"),
        f"xyz_admpop_adm2_{year}.csv": ("CSV", b"ADM2_PCODE,T_TL\nA1,10"),
    }
    published.hdx(country.folder, "cod-ab-xyz", boundaries)
    published.hdx(country.folder, "cod-ps-xyz", tables)
    review = dwellgrid.init(country="XYZ").reviews[1]
    assert re.match(r"level = 1.*Level 2 is passed over: it has only 10 people", review)


def test_a_copy_that_its_server_did_not_confirm_is_in_the_summary(country):
    published.place(country.folder, "host.test/t.csv").write_text("code,n\nA,1\nB,2\nC,3\nD,4")
    points = published.geojson(shapely.centroid(ZONES), name=CODES)
    published.place(country.folder, "host.test/p.geojson").write_bytes(points)
    zones = gpd.GeoDataFrame({"code": CODES}, geometry=ZONES, crs=4326)
    table = "https://host.test/t.csv"
    recipe = {
        "grid": {"resolution": 500},
        "census": {"zones": zones, "id": "code", "table": table, "count": "n", "year": 2020},
        "layers": {"x": {"sum": "https://host.test/p.geojson"}},
        "model": {"method": "proportional"},
    }

    def doubts():
        warnings = dwellgrid.map_population(recipe, out="out", report=False).summary["warnings"]
        return [text for text in warnings if "so its copy of" in text]

    dwellgrid.fetch(recipe, out="out")
    country.faults["host.test"] = [503] * 2
    assert len(doubts()) == 2
    assert not doubts()


def test_a_failing_server_never_gives_a_coarser_level(country):
    country.faults["adm2_2020"] = [503] * 5
    with pytest.raises(InputError, match=r"adm2_2020.*503"):
        dwellgrid.init(country="XYZ")


def test_a_country_that_hdx_lacks_gets_the_uns_total(country):
    (country.folder / "data.humdata.org/api/3/action/package_show/id=cod-ps-xyz").unlink()
    with pytest.raises(InputError, match="No public counts of XYZ"):
        dwellgrid.init(country="XYZ")
    published.geoboundaries(country.folder, "XYZ", 0, [shapely.union_all(ZONES)], ["Xyzia"])
    result = dwellgrid.init(country="XYZ")
    assert not result.problems
    assert "53,000 people in 1 zone, in 2023" in result.reviews[1]


def test_fetch_adds_public_layers_to_a_users_own_files(country):
    gpd.GeoDataFrame({"code": CODES}, geometry=ZONES, crs=4326).to_file("districts.gpkg")
    Path("census_2020.csv").write_text("code,population\nA,1\nB,2\nC,3\nD,4\n")
    assert "Next: dwellgrid map" in run("init districts.gpkg census_2020.csv --fetch")
    recipe = tomllib.loads(Path("recipe.toml").read_text("utf-8"))
    assert recipe["census"][0]["table"] == "census_2020.csv"
    assert recipe["layers"]["volume"] == {"source": "ghsl/volume"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "Give ZONES"),
        ({"country": "Chad"}, "three letters"),
        ({"zones": "a.gpkg", "country": "TCD"}, "--fetch"),
    ],
)
def test_init_refuses_arguments_that_do_not_go_together(tmp_path, arguments, words):
    with pytest.raises(RecipeError, match=words):
        dwellgrid.init(**arguments, out=tmp_path)


def test_every_source_is_listed_with_its_licence_and_is_in_the_manual():
    listed = run("sources")
    manual = (Path(__file__).parents[2] / "docs" / "sources.md").read_text("utf-8")
    for name, source in CATALOGUE.items():
        assert name in listed and source.credit.licence in listed
        assert f"`{name}`" in manual


def test_the_example_that_needs_a_network_is_valid():
    example = Path(__file__).parents[2] / "examples/public/recipe.toml"
    assert load_recipe(example, None, VOCABULARY).mentions


def test_the_manuals_recipes_run(country):
    """Each is given what it lacks, and the made-up country in place of its own."""
    root = country.folder
    published.ghsl(root, "POP", 2020, AROUND, lambda x, y: built(x, y) / 1000)
    published.worldcover(root, 9, 3, lambda lon, lat: np.where(lon > 9.14, 50, 10))
    outlines = {
        "geometry": shapely.buffer(shapely.centroid(ZONES), 1e-4),
        "height": [5.0] * 4,
        "num_floors": [2] * 4,
        "subtype": ["residential"] * 4,
    }
    roads = {"geometry": shapely.boundary(ZONES), "subtype": ["road"] * 4, "class": ["trunk"] * 4}
    files = [("buildings/building", outlines), ("transportation/segment", roads)]
    published.overture(root, "2026-09-23.1", files)
    published.geoboundaries(root, "XYZ", 1, ZONES, CODES)
    Path("census.csv").write_text("region,people\nA,10\nB,20\nC,30\nD,40\n")

    manual = (Path(__file__).parents[2] / "docs" / "sources.md").read_text("utf-8")
    snippets = re.findall(r"^```text\n(\[.*?)^```", manual, re.MULTILINE | re.DOTALL)
    assert snippets
    usual = {"grid": {"resolution": 500}, "census": {"source": "hdx", "country": "XYZ", "level": 1}}
    for number, text in enumerate(snippets):
        tables = usual | tomllib.loads(re.sub("CAF|DJI", "XYZ", text))
        assert load_recipe(tables, None, VOCABULARY).mentions
        tables.pop("growth", None)  # It needs the user's own futures.
        tables["model"] = {"method": "area"}
        mapped = dwellgrid.map_population(tables, out=f"out_{number}", report=False)
        assert mapped.summary["years"][0]["people"] > 0
        assert not dwellgrid.check(tables, out=f"out_{number}").problems
