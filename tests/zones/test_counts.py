import struct

import geopandas as gpd
import numpy as np
import pyarrow as pa
import pyogrio
import pytest
import shapely

from dwellgrid.errors import InputError
from dwellgrid.jobs.vocabulary import VOCABULARY
from dwellgrid.read.vectors import VectorSource
from dwellgrid.recipe.load import load_recipe
from dwellgrid.when import When
from dwellgrid.zones.counts import read_counts
from dwellgrid.zones.polygons import read_zones

IDS = ["01001", "01002", "02001", "02002"]
ROWS = "code,people\n01001,10\n01002,25\n02001,300\n02002,4000\n"
PEOPLE = [10, 25, 300, 4000]


def squares(number):
    west = 1000 * np.arange(number)
    return list(shapely.box(west, 0, west + 1000, 1000))


@pytest.fixture
def read(tmp_path):
    def read(table=None, ids=IDS, shapes=None, columns=None, role="census", **keys):
        frame = gpd.GeoDataFrame(
            {"code": ids, **(columns or {})}, geometry=shapes or squares(len(ids)), crs=32633
        )
        frame.to_parquet(tmp_path / "zones.parquet")
        block = {"zones": tmp_path / "zones.parquet", "id": "code", "count": "people", "year": 2020}
        if table is not None:
            (tmp_path / "table.csv").write_text(table, "utf-8")
            block["table"] = tmp_path / "table.csv"
        block = {key: value for key, value in (block | keys).items() if value is not None}
        recipe = load_recipe(
            {"grid": {"resolution": 100}, role: [block]}, tmp_path, VOCABULARY
        ).recipe
        return read_counts(getattr(recipe, role)[0], role)

    return read


@pytest.mark.parametrize(
    ("zones", "rows"),
    [
        (["01001", "01002"], ["1001", "1002.0"]),
        ([1001.0, 1002.0], ["01001", " 01002 "]),
        (["AB 1", "Zürich"], ["ab1", "ZU\u0308RICH"]),
        (["01", "1"], ["01", "1"]),
        (["Fuente Obejuna", "Source Bay"], ["Fuente Obejuna", "Source Bay"]),
        (["NA", "NULL"], ["NA", "NULL"]),
        ([2**53 + 1, 2**53 + 2], [str(2**53 + 1), str(2**53 + 2)]),
    ],
)
def test_ids_join_however_they_were_written(read, zones, rows):
    assert read(f"code,people\n{rows[1]},2\n{rows[0]},1\n", zones)[0].count.tolist() == [1, 2]


def test_ids_do_not_join_where_that_would_make_two_equal(read):
    with pytest.raises(InputError, match=r"(?s)no zone: 001 .*no count: 01, 1\."):
        read("code,people\n001,5\n2,6\n", ["01", "1", "2"])


@pytest.mark.parametrize(
    "table",
    [
        ROWS + "Total,4335\n",
        ROWS.replace("01001", ",4335\n01001"),
        ROWS + "01,35\n02,4300\n00,4335\n",
        "code,year,people\n" + ROWS[12:].replace(",", ",2020,") + "01,2020,35\nTotal,,4335\n",
        ROWS + "01000,35\n02000,4300\n",
        "code,people\n1001,10\n2001,300\n1002,25\n2002,4000\n1,35\n2000,4300\n",
        (
            "code,people\n01001,10\n01002,25\nSubtotal,35\n"
            "02001,300\n02002,4000\nSubtotal,4300\nAll,4335\n"
        ),
    ],
)
def test_totals_and_subtotals_are_left_out(read, table):
    (counts,) = read(table)
    assert counts.count.tolist() == PEOPLE and "subtotals" in counts.notes[0]


@pytest.mark.parametrize(
    "row", ["City,777", "01,36", "Total,4336", "03001,4300", "03002,4000", ",9"]
)
def test_any_other_row_with_no_zone_is_named_with_its_people(read, row):
    name, people = row.split(",")
    with pytest.raises(
        InputError, match=rf"table.csv.*{name or 'no id'} \(row 6: {int(people):,}\).*unmatched"
    ):
        read(ROWS + row)
    (counts,) = read(ROWS + row, unmatched="ignore")
    assert counts.count.tolist() == PEOPLE and f"{int(people):,} people" in counts.notes[0]


def test_totals_that_include_a_stray_row_are_not_blamed_with_it(read):
    with pytest.raises(InputError, match=r"1 row with 7 people and no zone: 01009 \(row 6: 7\)\."):
        read(ROWS + "01009,7\n01,42\n02,4300\nTotal,4342\n")


def test_rows_of_zones_that_where_leaves_out_are_not_strays(read):
    assert read(ROWS, where="code < '02'")[0].count.tolist() == [10, 25]


@pytest.mark.parametrize(
    "row", ["", "01002,-\n", "01002,x\n", "01002,\n", "01002\n", "01002,suppressed\n"]
)
def test_a_zone_with_no_count_is_named_or_skipped(read, row):
    table = ROWS.replace("01002,25\n", row)
    with pytest.raises(
        InputError, match=r'1 zone with no row or no count: 01002.*missing = "skip"'
    ):
        read(table)
    for (counts,) in (read(table, missing="skip"), read(table, role="validation")):
        np.testing.assert_array_equal(counts.count, [10, np.nan, 300, 4000])
        assert "1 zone" in counts.notes[0]


def test_repeated_rows_and_negative_counts_are_named_together(read):
    with pytest.raises(
        InputError,
        match=r"(?s)01001 \(row 2: 10\), 01001 \(row 6: 11\).*negative.*01002 \(row 3: -25\)",
    ):
        read(ROWS.replace("25", "-25") + "01001,11\n")


def test_counts_may_be_zero_or_beyond_32_bits(read):
    (counts,) = read(
        ids=["a", "b", "c"], columns={"people": np.array([0, 2**31 - 1, 2**31 - 1], np.int32)}
    )
    assert counts.count.sum() == 2**32 - 2
    assert read("code,people\na,0\n", ["a"])[0].count.tolist() == [0]


def test_features_that_share_an_id_are_one_zone_only_with_a_table(read):
    (counts,) = read("code,people\na,5\nb,7\n", ["a", "b", "a"])
    assert (counts.ids.tolist(), counts.geometry.area.tolist()) == (["a", "b"], [2e6, 1e6])
    with pytest.raises(
        InputError, match=r"same id: a \(row 1: 5\), a \(row 3: 5\).*repeats or parts"
    ):
        read(ids=["a", "b", "a"], columns={"people": [5, 7, 5]})


@pytest.mark.parametrize("over", [(0, 0, 2000, 1000), (400, 0, 1300, 1000), (0, 0, 1000, 1000)])
def test_a_zone_mostly_inside_another_is_refused(read, over):
    keys = {
        "ids": ["a", "b", "top"],
        "shapes": [*squares(2), shapely.box(*over)],
        "columns": {"people": [1, 2, 3]},
    }
    with pytest.raises(InputError, match=r"mostly inside another.*a in top.*`where`"):
        read(**keys)
    assert read(**keys, where="code != 'top'")[0].count.tolist() == [1, 2]


def test_slivers_and_enclaves_keep_their_counts(read):
    enclave = shapely.box(400, 400, 600, 600)
    shapes = [
        shapely.box(0, 0, 1050, 1000) - enclave,
        shapely.box(1000, 0, 1990, 1000),
        squares(3)[2],
        enclave,
    ]
    assert read(ROWS, shapes=shapes)[0].count.tolist() == PEOPLE


@pytest.mark.parametrize(
    "empty", [None, shapely.Polygon(), shapely.Polygon([(0, 0), (1, 1), (2, 2)])]
)
def test_an_empty_geometry_is_an_error_only_with_people(read, empty):
    with pytest.raises(InputError, match=r"empty geometry: 02002 \(4,000 people\)"):
        read(ROWS, shapes=[*squares(3), empty])
    (counts,) = read(ROWS.replace("4000", "0"), shapes=[*squares(3), empty])
    assert counts.ids.tolist() == IDS[:3] and len(counts.geometry) == 3


def test_the_order_of_the_features_changes_nothing(read):
    ids, people = ["z10", "z9", "a", "z1"], [1, 2, 3, 4]
    (counts,) = read(ids=ids, columns={"people": people, "kind": list("pqrs")}, by="kind")
    (again,) = read(ids=ids[::-1], shapes=squares(4)[::-1], columns={"people": people[::-1]})
    assert counts.ids.tolist() == again.ids.tolist() == ["a", "z1", "z9", "z10"]
    assert counts.count.tolist() == again.count.tolist() == [
        3,
        4,
        2,
        1,
    ] and counts.by.tolist() == list("rsqp")
    assert (
        counts.geometry.bounds.minx.tolist()
        == again.geometry.bounds.minx.tolist()
        == [2000, 3000, 1000, 0]
    )


def test_points_are_no_zones(read):
    with pytest.raises(InputError, match="holds no polygons"):
        read(ROWS, shapes=list(shapely.centroid(squares(4))))


@pytest.mark.parametrize(
    "keys",
    [
        {"table": "code,year,people\nb,2020,4\na,2010,1\nb,2010,2\na,2020,3\n"},
        {"table": "code,2010,2020,2030\nb,2,4,\na,1,3,\n", "count": None},
        {"table": "code,2000,2010,2020\nb,9,2,4\na,9,1,3\n", "table_where": "year > 2000"},
        {"columns": {"people2010": [1, 2], "people2020": [3, 4]}},
    ],
)
def test_years_share_their_zones(read, keys):
    first, second = read(ids=["a", "b"], year=None, **keys)
    assert [(c.when, c.count.tolist()) for c in (first, second)] == [
        (When(2010), [1, 2]),
        (When(2020), [3, 4]),
    ]
    assert first.geometry is second.geometry
    assert [counts.count.tolist() for counts in read(ids=["a", "b"], **keys)] == [[3, 4]]
    with pytest.raises(InputError, match="no rows for 1999"):
        read(ids=["a", "b"], year=1999, **keys)


def test_each_year_may_have_its_own_boundaries(read):
    shapes = [shapely.box(0, 0, 2000, 1000), *squares(2)]
    old, new = read(
        ids=["a", "a", "b"],
        shapes=shapes,
        columns={"year": [1900, 2020, 2020], "people": [1, 2, 3]},
        year=None,
    )
    assert (old.geometry.area.tolist(), new.count.tolist()) == ([2e6], [2, 3])


def test_an_ssp_table_needs_one_model(read):
    table = "Model,Scenario,Region,Variable,Unit,2050\n" + "".join(
        f"{model},{scenario},a,Population,million,{people}\n"
        for model, scenario, people in [("A", "SSP1", 1.5), ("A", "SSP2", 2.5), ("B", "SSP1", 9)]
    )
    keys = {
        "table": table,
        "ids": ["a"],
        "role": "totals",
        "table_id": "Region",
        "count": "population",
        "year": None,
    }
    with pytest.raises(
        InputError, match=r"2050 \(SSP1\).*row 2.*row 4.*differ in 'Model'.*`table_where`"
    ):
        read(**keys)
    for zones in ({}, {"zones": None, "id": None}):
        found = [
            (counts.when, *counts.count)
            for counts in read(**keys, **zones, table_where="Model == 'A'")
        ]
        assert found == [(When(2050, "SSP1"), 1.5e6), (When(2050, "SSP2"), 2.5e6)]


def test_a_total_may_be_a_plain_number(read):
    (counts,) = read(role="totals", zones=None, id=None, count=5_000_000_000)
    assert (counts.geometry, counts.count.tolist()) == (None, [5e9])
    assert read(ids=["a", "a"], role="totals", count=7)[0].geometry.area.tolist() == [2e6]
    with pytest.raises(InputError, match="one number, and zones\\.parquet has 4 zones"):
        read(role="totals", count=2020)


def test_groups_and_by_follow_their_zones(read):
    table = "code,people,women\nb,10,6\na,20,9\nc,0,-\n"
    (counts,) = read(
        table, ["a", "b", "c"], columns={"kind": ["x", None, "y"]}, groups=["women"], by="kind"
    )
    assert (counts.groups["women"].tolist(), counts.by.tolist()) == (
        [9, 6, 0],
        ["x", "(none)", "y"],
    )
    with pytest.raises(InputError, match="no 'women': b"):
        read(table.replace("6", "x"), ["a", "b", "c"], groups=["women"])


def test_zones_without_counts_are_joined_by_id(tmp_path):
    gpd.GeoDataFrame({"code": [1, 2, 1, 3]}, geometry=[*squares(3), None], crs=32633).to_file(
        tmp_path / "z.gpkg"
    )
    source = VectorSource((str(tmp_path / "z.gpkg"),))
    zones = read_zones(source, "code")
    assert (zones.ids.tolist(), zones.geometry.area.tolist()) == (["1", "2"], [2e6, 1e6])
    assert (
        read_zones(source).ids.tolist() == read_zones(source, "fid").ids.tolist() == ["1", "2", "3"]
    )


def test_the_china_yearbook_names_its_43_missing_counties_and_gives_the_rest(cases):
    counties = gpd.read_file(cases / "china/counties.gpkg", ignore_geometry=True)
    keys = {"zones": cases / "china/counties.gpkg", "table_id": "区划代码", "count": "人口数_合计"}
    book = {
        "grid": {"resolution": 1000},
        "census": [keys | {"id": "code", "year": 2020, "table": cases / "china/census_2020.xlsx"}],
    }
    block = load_recipe(book, None, VOCABULARY).recipe.census[0]
    with pytest.raises(InputError, match="43 zones with no row") as raised:
        read_counts(block, "census")
    (counts,) = read_counts(
        block.model_copy(update={"missing": "skip", "unmatched": "ignore"}), "census"
    )
    skipped = np.isnan(counts.count)
    assert (
        f"43 rows with {1_409_778_724 - np.nansum(counts.count):,.0f} people and no zone"
        in counts.notes[1]
    )
    assert skipped.sum() == 43 and all(code in str(raised.value) for code in counts.ids[skipped])
    # The two sources give different codes to two of Lhasa's industrial parks.
    assert set(
        counts.ids[~skipped & (counts.count != counties.set_index("code").population[counts.ids])]
    ) == {
        "540172",
        "540173",
    }


@pytest.mark.parametrize("ids", [("q", "q"), ("910", "9100")])
def test_two_equal_stray_rows_are_not_each_others_subtotal(read, ids):
    with pytest.raises(InputError, match="2 rows with 14 people and no zone"):
        read(ROWS + "".join(f"{id},7\n" for id in ids))


def test_an_unquoted_thousands_comma_is_refused_though_the_last_column_is_empty(read):
    with pytest.raises(InputError, match="row 5 has more cells"):
        read("code,people,note\n01001,10,\n01002,25,\n02001,300,\n02002,4,000,\n")


def test_a_zone_counted_in_another_year_is_not_dropped_in_silence(read):
    columns = {"people": PEOPLE, "year": [2020, 2020, 2020, 2019]}
    with pytest.raises(InputError, match=r"1 zone whose `year` is another.*02002"):
        read(columns=columns)
    assert read(columns=columns, missing="skip")[0].count.tolist() == PEOPLE[:3]
    twice = read(
        ids=IDS[:2] * 2,
        shapes=squares(2) * 2,
        columns={"people": PEOPLE, "year": [2010, 2010, 2020, 2020]},
    )
    assert twice[0].count.tolist() == PEOPLE[2:]


@pytest.mark.parametrize(("saved", "named"), [("t.shp", "t.dbf"), ("t.gpkg", "t.gpkg")])
def test_the_table_may_be_the_attributes_of_a_gis_file(read, tmp_path, saved, named):
    gpd.GeoDataFrame({"code": IDS, "people": PEOPLE}, geometry=squares(4), crs=32633).to_file(
        tmp_path / saved
    )
    read(columns={"people": [0] * 4})
    block = {
        "zones": tmp_path / "zones.parquet",
        "table": tmp_path / named,
        "id": "code",
        "count": "people",
    }
    recipe = load_recipe(
        {"grid": {"resolution": 100}, "census": block | {"year": 2020}}, tmp_path, VOCABULARY
    ).recipe
    assert read_counts(recipe.census[0], "census")[0].count.tolist() == PEOPLE


def test_a_geojson_feature_with_a_misspelt_type_is_not_lost(tmp_path):
    gpd.GeoDataFrame({"code": IDS}, geometry=squares(4), crs=32633).to_file(
        file := tmp_path / "z.geojson"
    )
    file.write_text(file.read_text().replace('"Feature"', '"Featur"', 1))
    with pytest.raises(InputError, match="lists 4 features, and only 3"):
        read_zones(VectorSource((str(file),)))


def test_arcs_are_read_as_short_lines(tmp_path):
    disc = struct.pack("<BII", 1, 10, 1) + struct.pack(
        "<BII10d", 1, 8, 5, -9, 0, 0, 9, 9, 0, 0, -9, -9, 0
    )
    table = pa.table({"code": ["square", "disc"], "shape": [squares(3)[2].wkb, disc]})
    pyogrio.write_arrow(
        table, tmp_path / "z.gpkg", geometry_name="shape", geometry_type="Unknown", crs="EPSG:32633"
    )
    zones = read_zones(VectorSource((str(tmp_path / "z.gpkg"),)), "code")
    assert zones.geometry.area.tolist() == pytest.approx([1e6, np.pi * 81], rel=2e-3)


def test_zones_that_are_too_crowded_to_be_in_metres_are_in_degrees(read):
    keys = {"ids": ["a"], "shapes": [shapely.box(-70, -30, -40, 0)]}
    with pytest.raises(InputError, match=r"seems to be in degrees.*Set `crs`"):
        read(columns={"people": [2e8]}, **keys)
    assert read(columns={"people": [200]}, **keys)[0].count == [200]


@pytest.mark.parametrize(
    "where", ["scenario == 'SSP2'", "Scenario == 'SSP2_v9_130115'", "scenario != 'SSP1'"]
)
def test_a_filter_knows_a_scenario_by_either_name(read, where):
    table = "SCENARIO,year,people\nSSP1_v9_130115,2050,10\nSSP2_v9_130115,2050,20\n"
    (counts,) = read(table, role="totals", zones=None, id=None, year=None, table_where=where)
    assert (counts.when, *counts.count) == (When(2050, "SSP2"), 20)
