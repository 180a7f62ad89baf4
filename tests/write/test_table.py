"""Tables in each format: whole or absent, with text as text, and replaced only by their writer."""

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pytest

from dwellgrid.errors import LimitError, OutputError, RecipeError
from dwellgrid.write.table import OUTPUT_SUFFIXES, csv_text, require_free_table, write_table
from tests import made

NAMES = ["01001", "=1+1", "1e5", "http://a.example", "<r>東京</r>", "{=A1}"]
each_suffix = pytest.mark.parametrize("suffix", OUTPUT_SUFFIXES)


@pytest.fixture
def zones():
    columns = {"zone": NAMES, "people": [1.5, np.nan, 3, 4, 5, 6], "fid": [7] * 6}
    return gpd.GeoDataFrame(columns, geometry=made.squares(3, 1)[:6], crs=made.CRS)


@pytest.mark.parametrize(
    ("suffix", "read"), [(".gpkg", gpd.read_file), (".parquet", gpd.read_parquet)]
)
def test_spatial_formats_keep_every_column_and_shape(tmp_path, zones, suffix, read):
    write_table(zones, tmp_path / f"t{suffix}")
    back = read(tmp_path / f"t{suffix}")
    pd.testing.assert_frame_equal(back.drop(columns="geometry"), zones.drop(columns="geometry"))
    assert back.crs == zones.crs
    assert back.geom_equals(zones).all()


def test_a_workbook_holds_names_and_long_codes_as_text(tmp_path, zones):
    write_table(zones.assign(code=2**60 + 1), tmp_path / "t.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "t.xlsx").active.rows
    assert [cell.value for cell in header] == ["zone", "people", "fid", "code"]
    assert [(row[0].value, row[0].data_type) for row in rows] == [(name, "s") for name in NAMES]
    assert [row[1].value for row in rows] == [1.5, None, 3, 4, 5, 6]
    assert rows[0][3].value == str(2**60 + 1)


def test_csv_keeps_whole_numbers_whole_beside_a_missing_one():
    table = pd.DataFrame({"year": pd.array([2020, None], "Int64"), "zone": ["=1", None]})
    assert csv_text(table) == '"year","zone"\n2020,"\'=1"\n"",""\n'


@each_suffix
def test_a_table_replaces_its_own_and_leaves_nothing_else(tmp_path, zones, suffix):
    path = tmp_path / f"t{suffix}"
    write_table(zones, path)
    first = path.read_bytes()
    write_table(pd.DataFrame({"zone": ["a"]}), path)
    assert path.read_bytes() != first
    assert set(tmp_path.iterdir()) == {path, tmp_path / ".runs"}


@each_suffix
def test_an_edited_table_and_another_commands_are_refused(tmp_path, zones, suffix):
    path = tmp_path / f"t{suffix}"
    write_table(zones, path, "assign")
    with pytest.raises(OutputError, match="written by `dwellgrid assign`"):
        write_table(zones, path)
    edited = path.read_bytes() + b"\n"
    path.write_bytes(edited)
    with pytest.raises(OutputError, match="changed since"):
        write_table(zones, path, "assign")
    assert path.read_bytes() == edited


def test_a_table_that_cannot_be_written_leaves_the_old_one(tmp_path, zones):
    path = tmp_path / "t.xlsx"
    write_table(zones, path)
    before = path.read_bytes()
    with pytest.raises(LimitError, match=r"1,048,576 rows.*\.parquet"):
        write_table(pd.DataFrame({"people": np.zeros(2**20)}), path)
    assert path.read_bytes() == before
    assert set(tmp_path.iterdir()) == {path, tmp_path / ".runs"}


def test_a_table_replaces_its_own_in_a_moved_folder_with_no_home(tmp_path, zones, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "absent"))
    write_table(zones, tmp_path / "here" / "t.xlsx", "assign")
    moved = (tmp_path / "here").rename(tmp_path / "there")
    write_table(zones[:2], moved / "t.xlsx", "assign")
    assert len(pd.read_excel(moved / "t.xlsx", engine="openpyxl")) == 2
    assert list(tmp_path.iterdir()) == [moved]


def test_a_geopackage_keeps_the_kind_of_shape(tmp_path, zones):
    write_table(zones.set_geometry(zones.centroid), tmp_path / "points.gpkg")
    assert set(gpd.read_file(tmp_path / "points.gpkg").geom_type) == {"Point"}
    zones.loc[0, "geometry"] = zones.geometry[0].union(zones.geometry[2])
    write_table(zones, tmp_path / "zones.gpkg")
    assert set(gpd.read_file(tmp_path / "zones.gpkg").geom_type) == {"MultiPolygon"}


@pytest.mark.parametrize(
    ("suffix", "read"), [(".gpkg", gpd.read_file), (".parquet", gpd.read_parquet)]
)
def test_a_named_index_mixed_values_and_second_shapes_are_kept(tmp_path, zones, suffix, read):
    frame = zones.assign(mixed=[1, "a"] * 3, middle=zones.centroid).set_index("zone")
    frame[2020] = 1
    write_table(frame, tmp_path / f"t{suffix}")
    back = read(tmp_path / f"t{suffix}")
    assert back["zone"].tolist() == NAMES
    assert back["2020"].sum() == len(NAMES)
    assert back["mixed"].tolist() == ["1", "a"] * 3
    assert str(back["middle"][0]) == zones.centroid[0].wkt


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(RecipeError, match=r"\.xlsx"):
        require_free_table(tmp_path / "t.shp")
