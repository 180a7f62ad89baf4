import pytest

from dwellgrid.errors import InputError
from tests.features import NOW, layer, saved, stack_of
from tests.made import box


def write(path, **columns):
    """Outlines of 100 m2 and 10 m high, all on one spot."""
    rows = len(next(iter(columns.values())))
    path.parent.mkdir(parents=True, exist_ok=True)
    return saved(path, [box(1.1, 1.1, 0.1, 0.1)] * rows, height=[10.0] * rows, **columns)


def buildings(folder, path):
    """The number of buildings, once it is seen that their footprint and volume agree with it."""
    stack = stack_of(folder, {"b": {"buildings": str(path)}})
    count, footprint, volume = (
        stack.field(f"b_{part}", NOW).read().sum() for part in ("count", "footprint", "volume")
    )
    assert (footprint, volume) == pytest.approx((100 * count, 1000 * count))
    return round(count)


@pytest.mark.parametrize("pattern", ["", "*/*.parquet", "**/*"])
def test_the_parts_in_a_theme_folder_are_left_out_of_every_kind_of_layer(tmp_path, pattern):
    theme = tmp_path / "theme=buildings"
    write(theme / "type=building/0.parquet", has_parts=[True])
    write(theme / "type=building_part/0.parquet", building_id=["a", "a"])
    assert buildings(tmp_path, theme / pattern) == 1
    assert layer(tmp_path, {"sum": str(theme / pattern)}).sum() == pytest.approx(1)


def test_parts_alone_are_no_buildings_and_can_be_summed(tmp_path):
    file = write(tmp_path / "type=building_part/0.parquet", building_id=["a", "a"])
    with pytest.raises(InputError, match="only parts of buildings"):
        buildings(tmp_path, file)
    assert layer(tmp_path, {"sum": file}).sum() == pytest.approx(2)


def test_a_file_of_parts_is_known_by_its_columns(tmp_path):
    write(tmp_path / "in/a.parquet", id=["p", "q"], building_id=["a", "a"])
    write(tmp_path / "in/b.parquet", id=["a"], has_parts=[True])
    assert buildings(tmp_path, tmp_path / "in/*.parquet") == 1


def test_a_register_may_call_its_own_ids_building_id(tmp_path):
    write(tmp_path / "in/a.parquet", id=[1, 2], building_id=[2, 1])
    write(tmp_path / "in/b.parquet", id=[3])
    assert buildings(tmp_path, tmp_path / "in/*.parquet") == 3


@pytest.mark.filterwarnings("ignore:Column names longer", "ignore:Normalized/laundered")
@pytest.mark.parametrize("suffix", ["parquet", "gpkg", "shp"])
@pytest.mark.parametrize(
    "columns",
    [
        {"type": ["building", None, "building_part"]},
        {"is_underground": [False, None, True]},
        {"isUnderground": [False, False, True]},
        {"id": ["a", "b", "p"], "building_id": [None, None, "a"]},
        {"id": ["a", "b", "p"], "building_id": [None, None, "z"], "has_parts": [True, False, None]},
        {"building": ["yes", "house", None], "building:part": [None, "yes", "yes"]},
        {"location": [None, "roof", "underground"]},
        {
            "building": ["yes"] * 3,
            "other_tags": [None, '"building:part"=>"yes"', '"location"=>"underground"'],
        },
    ],
    ids=lambda columns: "+".join(columns),
)
def test_rows_that_are_parts_or_underground_add_nothing(tmp_path, columns, suffix):
    assert buildings(tmp_path, write(tmp_path / f"a.{suffix}", **columns)) == 2


@pytest.mark.parametrize(
    "columns",
    [
        {"building_part": ["A", "1"]},
        {"id": [1, 2], "building_id": [11, 12], "version": [1, 1], "sources": ["a", "a"]},
    ],
)
def test_a_register_is_not_taken_for_parts(tmp_path, columns):
    assert buildings(tmp_path, write(tmp_path / "a.parquet", **columns)) == 2
