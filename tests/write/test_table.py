"""Tables in each format: whole or absent, with text as text, and with nothing left beside them."""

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
    assert list(tmp_path.iterdir()) == [path]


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
    assert list(tmp_path.iterdir()) == [path]


def test_a_table_is_written_even_where_no_receipt_can_be_kept(tmp_path, zones, monkeypatch):
    (tmp_path / "state").write_text("a file")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    write_table(zones, tmp_path / "t.csv")
    assert len(pd.read_csv(tmp_path / "t.csv")) == len(zones)


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(RecipeError, match=r"\.xlsx"):
        require_free_table(tmp_path / "t.shp")
