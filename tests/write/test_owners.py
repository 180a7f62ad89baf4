"""No command replaces, moves or deletes a file that it did not write."""

import json
import os
import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st

import dwellgrid
from dwellgrid.errors import OutputError, RecipeError
from dwellgrid.jobs import map as map_job
from dwellgrid.jobs.demo import write_inputs
from dwellgrid.sources import stamp
from dwellgrid.write.publish import staged
from dwellgrid.write.table import require_free_table, write_table
from tests import made

NAMES = ["a", "A", "b", "summary.json"]
TABLE = pd.DataFrame({"zone": ["a", "b"], "people": [1.0, 2.0]})


def publish(out, command, files):
    with staged(out, command) as folder:
        for name, text in files.items():
            (folder / name).write_text(text)


def contents(out):
    files = (
        path
        for path in out.rglob("*")
        if path.is_file() and not {".runs", ".cache"} & set(path.parts)
    )
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in files}


def mapped(recipe, out, **options):
    return dwellgrid.map_population(
        recipe, model="proportional", out=out, **{"report": False} | options
    )


runs = st.tuples(st.sampled_from(["map", "grow"]), st.sets(st.sampled_from(NAMES), min_size=1))
saves = st.tuples(
    st.just("user"), st.sets(st.sampled_from([*NAMES, "earlier/a", "earlier/map_summary.json"]))
)


@given(st.lists(runs | saves, min_size=4, max_size=10))
def test_in_any_history_a_run_is_refused_exactly_when_it_would_cost_another_a_file(
    tmp_path_factory, history
):
    out = tmp_path_factory.mktemp("out")
    (out / "earlier").mkdir()
    if (out / "EARLIER").exists():
        pytest.skip("this file system ignores letter case")
    held = {}  # The writer and the text of each file.
    for step, (writer, names) in enumerate(history):
        files = {name: f"{writer} {step} {name}" for name in names}
        others = {name: held[name][0] for name in names if name in held and held[name][0] != writer}
        if writer == "user":
            for name, text in files.items():
                (out / name).write_text(text)
        elif any(other == "user" or name != "summary.json" for name, other in others.items()):
            before = contents(out)
            with pytest.raises(OutputError, match="not its own"):
                publish(out, writer, files)
            assert contents(out) == before
            continue
        else:
            publish(out, writer, files)
            held = {name: entry for name, entry in held.items() if entry[0] != writer}
        held |= {name: (writer, text) for name, text in files.items()}
        assert {name: (out / name).read_text() for name in held} == {
            name: text for name, (_, text) in held.items()
        }


def test_a_copied_folder_reruns_and_an_edit_of_the_same_size_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(stamp, "_ALWAYS_READ_BYTES", 0)
    publish(tmp_path / "out", "map", {"a": "old"})
    shutil.copytree(tmp_path / "out", tmp_path / "copy", copy_function=shutil.copyfile)
    os.utime(tmp_path / "copy/a", (1, 1))
    publish(tmp_path / "copy", "map", {"a": "new"})
    assert contents(tmp_path / "copy") == {"a": b"new"}
    (tmp_path / "out/a").write_text("own")
    os.utime(tmp_path / "out/a", (1, 1))
    with pytest.raises(OutputError, match="changed since"):
        publish(tmp_path / "out", "map", {"a": "new"})


def test_links_and_what_they_lead_to_stay(tmp_path):
    out = tmp_path / "out"
    publish(out, "map", {"a": "old"})
    (tmp_path / "backup").hardlink_to(out / "a")
    publish(out, "map", {"a": "new"})
    assert (tmp_path / "backup").read_text() == "old"
    (out / "b").symlink_to("on an unplugged disk")
    with pytest.raises(OutputError, match="a link"):
        publish(out, "map", {"b": "new"})
    assert (out / "b").is_symlink()


def test_sidecars_of_our_files_go_aside_and_those_of_others_stay(tmp_path):
    publish(tmp_path, "map", {"a.tif": "old"})
    for name in ("a.tif.aux.xml", "b.tif.ovr"):
        (tmp_path / name).write_text("from a GIS")
    with pytest.raises(OutputError, match=r"your b\.tif\.ovr"):
        publish(tmp_path, "map", {"b.tif": "new"})
    publish(tmp_path, "map", {"a.tif": "new"})
    assert contents(tmp_path).keys() == {"a.tif", "b.tif.ovr", "earlier/a.tif.aux.xml.stale"}


def test_a_users_own_runs_folder_stays(tmp_path):
    mine = [tmp_path / ".runs" / name for name in ("run-1/notes", "tuning.json", "map.json")]
    mine[0].parent.mkdir(parents=True)
    for path in mine:
        path.write_text("mine")
    publish(tmp_path, "map", {"a": "new"})
    assert [path.read_text() for path in mine] == ["mine"] * 3


def test_shared_land_stays_until_no_command_needs_it(tmp_path):
    for command in ("map", "grow", "map"):
        publish(tmp_path, command, {"land_1.parquet": command})
    publish(tmp_path, "map", {"land_2.parquet": "map"})
    assert contents(tmp_path).keys() == {"land_1.parquet", "land_2.parquet"}
    publish(tmp_path, "grow", {"land_2.parquet": "grow"})
    assert contents(tmp_path).keys() == {"earlier/land_1.parquet", "land_2.parquet"}


def test_a_taken_name_is_refused_before_a_model_is_fitted(tmp_path, monkeypatch):
    recipe = made.town(tmp_path)
    monkeypatch.delattr(map_job, "write_people")
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(OutputError, match=r"report\.html"):
        mapped(recipe, tmp_path, report=True)


def test_an_old_output_that_is_now_an_input_stays(tmp_path):
    recipe, out = made.town(tmp_path), tmp_path / "out"
    mapped(recipe, out, density=True)
    recipe["layers"]["before"] = {"raster": str(out / "density_2020.tif"), "kind": "level"}
    mapped(recipe, out)
    assert (out / "density_2020.tif").exists()
    with pytest.raises(OutputError, match="one of the inputs"):
        mapped(recipe, out, density=True)


@pytest.mark.parametrize(
    "ledger", ["first release", b"", b'[{"name": "summ', b"\xff\x00", b'{"a": 1}']
)
def test_outputs_with_no_sound_ledger_are_rerun_and_kept(tmp_path, ledger):
    recipe, out = made.town(tmp_path), tmp_path / "out"
    names = mapped(recipe, out, report=ledger == "first release").summary["outputs"]
    dwellgrid.write_layers(recipe, out=out)
    before = contents(out)
    if ledger == "first release":
        (out / ".runs/ledger").unlink()
        (out / ".runs/map.json").write_text(json.dumps(names))
    else:
        (out / ".runs/ledger").write_bytes(ledger)
    with pytest.raises(OutputError, match="written by `dwellgrid map`"):
        publish(out, "grow", {"population_2020.tif": "grown"})
    for _ in range(2):
        mapped(recipe, out)
        dwellgrid.write_layers(recipe, out=out)
    assert contents(out / "earlier") == before


def test_an_edited_raster_of_the_first_release_is_the_users(tmp_path):
    recipe, out = made.town(tmp_path), tmp_path / "out"
    mapped(recipe, out)
    (out / ".runs/ledger").unlink()
    with rasterio.open(out / "population_2020.tif", "r+", IGNORE_COG_LAYOUT_BREAK="YES") as file:
        file.write(np.random.default_rng(0).random(file.shape, "float32"), 1)
        file.update_tags(edited="by the user")
    with pytest.raises(OutputError, match=r"population_2020\.tif"):
        mapped(recipe, out)


def test_an_edit_that_leaves_no_mark_on_a_raster_of_the_first_release_is_kept(tmp_path):
    recipe, out = made.town(tmp_path), tmp_path / "out"
    mapped(recipe, out)
    (out / ".runs/ledger").unlink()
    path = out / "population_2020.tif"
    with rasterio.open(path) as file:
        first_block = int(file.get_tag_item("BLOCK_OFFSET_0_0", "TIFF", bidx=1))
    edited = bytearray(path.read_bytes())
    edited[first_block + 20] ^= 1
    path.write_bytes(edited)
    mapped(recipe, out)
    assert (out / "earlier/population_2020.tif").read_bytes() == edited


@pytest.mark.parametrize("name", ["table.csv", "table.gpkg"])
def test_a_table_replaces_only_its_own_unedited_self(tmp_path, tmp_path_factory, monkeypatch, name):
    path, zones = (
        tmp_path / name,
        gpd.GeoDataFrame(TABLE, geometry=made.squares(2, 1)[:2], crs=made.CRS),
    )
    write_table(zones, path)
    # The first release kept no receipts.
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    write_table(zones, path)
    write_table(zones.assign(people=7.0), path)
    assert contents(tmp_path).keys() == {name, f"earlier/{name}"}
    if name.endswith(".gpkg"):
        zones.to_file(path, layer="mine")
    else:
        path.write_text(path.read_text() + '"mine",3\n')
    before = contents(tmp_path)
    with pytest.raises(OutputError, match="changed since"):
        require_free_table(path)
    with pytest.raises(OutputError, match="changed since"):
        write_table(zones, path)
    assert contents(tmp_path) == before


def test_a_users_geopackage_is_refused_and_nothing_is_left_beside_it(tmp_path):
    gpd.GeoDataFrame(geometry=made.squares(2, 1), crs=made.CRS).to_file(tmp_path / "project.gpkg")
    with pytest.raises(OutputError, match=r"project\.gpkg"):
        require_free_table(tmp_path / "project.gpkg")
    assert [path.name for path in tmp_path.iterdir()] == ["project.gpkg"]


def test_map_leaves_the_futures_of_a_growth_recipe_to_grow(tmp_path):
    recipe = made.town(tmp_path)
    (tmp_path / "totals.csv").write_text("scenario,year,people\nboom,2050,15000\n")
    recipe["totals"] = [{"table": str(tmp_path / "totals.csv"), "count": "people"}]
    recipe["growth"] = {"start": 2020, "urban": "built", "demand": str(tmp_path / "totals.csv")}
    summary = mapped(recipe | {"years": [2020, 2050]}, tmp_path / "out").summary
    assert [year["file"] for year in summary["years"]] == ["population_2020.tif"]
    assert any(
        "left to `dwellgrid grow`: 2050 (boom)" in warning for warning in summary["warnings"]
    )
    with pytest.raises(RecipeError, match="dwellgrid grow"):
        mapped(recipe | {"years": [2050]}, tmp_path / "out")


def test_init_and_demo_spare_links_and_hidden_files(tmp_path):
    zones = made.town(tmp_path)["census"][0]["zones"]
    (tmp_path / "recipe.toml").symlink_to("on an unplugged disk")
    (tmp_path / ".demo").write_bytes(b"my notes \xff")
    with pytest.raises(OutputError, match="already there"):
        dwellgrid.init(zones, out=tmp_path)
    with pytest.raises(OutputError, match=r"your \.demo, recipe\.toml"):
        write_inputs(tmp_path)


def test_two_commands_of_the_first_release_that_share_their_land_both_rerun(tmp_path):
    recipe, out = made.town(tmp_path), tmp_path / "out"
    names = mapped(recipe, out).summary["outputs"]
    land = next(out.glob("land_*")).name
    shutil.copyfile(out / "population_2020.tif", out / "population_2050_a.tif")
    (out / ".runs/ledger").unlink()
    (out / ".runs/map.json").write_text(json.dumps([name for name in names if name != land]))
    (out / ".runs/grow.json").write_text(json.dumps([land, "population_2050_a.tif"]))
    mapped(recipe, out)
    publish(out, "grow", {"population_2050_a.tif": "grown"})
    assert (out / "population_2050_a.tif").read_text() == "grown"
    assert (out / land).exists()
