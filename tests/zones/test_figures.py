"""Units, expressions, long tables and ids of several parts, in each kind of block."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from dwellgrid.errors import DwellgridError, InputError
from dwellgrid.growth.demand.figures import figures
from dwellgrid.jobs.vocabulary import VOCABULARY
from dwellgrid.read.tables import read_table
from dwellgrid.recipe.load import load_recipe
from dwellgrid.when import When
from dwellgrid.zones.counts import read_counts
from dwellgrid.zones.join import match_ids
from dwellgrid.zones.subtotals import find_subtotals


@pytest.fixture
def read(tmp_path):
    def read(table, role="census", columns=None, **keys):
        squares = [shapely.box(0, 0, 1000, 1000), shapely.box(1000, 0, 2000, 1000)]
        zones = gpd.GeoDataFrame(columns or {"code": ["a", "b"]}, geometry=squares, crs=32633)
        zones.to_parquet(tmp_path / "zones.parquet")
        (tmp_path / "t.csv").write_text(table, "utf-8")
        block = {"zones": tmp_path / "zones.parquet", "table": tmp_path / "t.csv"}
        block |= {"id": "code", "count": "pop", "year": 2020} | keys
        block = {key: value for key, value in block.items() if value is not None}
        loaded = load_recipe({"grid": {"resolution": 100}, role: [block]}, tmp_path, VOCABULARY)
        return read_counts(getattr(loaded.recipe, role)[0], role)

    return read


ROWS = "a,1.5\nb,20\n"


@pytest.mark.parametrize(
    ("top", "factor"),
    [
        ("Population, mid-year (thousands)\ncode,pop", 1e3),
        ("Bevölkerung in 1 000\ncode,pop", 1e3),
        ("Población en miles de personas\ncode,pop", 1e3),
        (",单位：万人\ncode,pop", 1e4),
        ("Unit: 10 000 persons\ncode,pop", 1e4),
        ("Population; figures in millions\ncode,pop", 1e6),
        ("code,pop (x 1000)", 1e3),
        ("code,pop\n,'000", 1e3),
        ("Households (thousands) and people\ncode,pop (persons)", 1),
        ("Towns of over 10 thousand people\ncode,pop", 1),
        ("Table 1000: Thousand Oaks, 千代田区, 万州区\ncode,pop", 1),
        ("People, births per 1000, and area (thousand km2)\ncode,pop", 1),
        ("People, rounded to the nearest thousand; distance in miles\ncode,pop", 1),
    ],
)
def test_a_unit_is_multiplied_out_only_where_it_is_written_as_one(read, top, factor):
    assert read(f"{top}\n{ROWS}")[0].count.tolist() == [1.5 * factor, 20 * factor]


@pytest.mark.parametrize("role", ["census", "totals", "validation"])
def test_the_unit_key_overrides_the_table_in_every_block(read, role):
    table = "People (thousands)\ncode,pop\n" + ROWS
    for unit, first in ((None, 1500), (1, 1.5), ("million", 1.5e6), (10_000, 15_000)):
        assert read(table, role, unit=unit)[0].count[0] == first


def test_each_row_may_have_its_own_unit_and_a_note_may_give_one(read):
    table = "code,unit,pop\na,10 thousand persons,0.12\nb,persons,7\n"
    assert read(table)[0].count.tolist() == [1200, 7]
    assert read(f"code,pop\n{ROWS}Note: figures in thousands\n")[0].count[0] == 1500


@pytest.mark.parametrize(
    ("table", "keys", "cause"),
    [
        ("People (thousands), area (millions)\ncode,pop\n" + ROWS, {}, "several units.*`unit`"),
        ("People, and GDP (thousands)\ncode,pop\n" + ROWS, {}, "may not be that of the people"),
        ("code,pop\na,7127.595\nb,35.127\nc,9.001\n", {}, "seem to be in thousands"),
        ("code,pop\na,0.05\nb,0.4\n", {}, "rates or shares"),
        ("code,pop_density\na,120\nb,3400\n", {"count": "pop_density"}, "named as a rate"),
        ("code,pop,old (%)\na,50,12\nb,70,15\n", {"groups": ["old (%)"]}, "named as a rate"),
        ("Density\ncode,2020\na,12.5\nb,3.4\n", {"count": None}, "named as a rate"),
        ("code,Series,pop\na,Birth rate,12\nb,Birth rate,9\n", {}, "named as a rate"),
        ("code,unit,pop\na,%,45\nb,%,55\n", {}, "a figure in percent"),
        ("(thousands)\ncode,pop\n" + ROWS, {"count": "pop * 1000"}, "multiplied out already"),
        ("(millions)\ncode,pop\na,120000\nb,5\n", {}, "more than the world"),
        ("code,pop\na,1.2 m\nb,5\n", {}, "'1.2 m' in 'pop' in row 2"),
        ("code,pop,note\na,1,937\nb,2,045\n", {}, "1,937 in row 2 seems to be one number"),
        ("code,F_1,F_2,F_TL\na,1,2,3\nb,4,5,9\n", {"count": "sum(F_*)"}, "takes in 'F_TL'"),
        ("code,F_1,F_2\na,1,2\nb,4,5\n", {"count": "sum(M_*)"}, "no column that matches"),
        ("code,F_1,F_2\na,1,2\nb,4,5\n", {"count": "2 * `F_*`"}, "several columns"),
        ("code,2020,\n,Men,Women\na,1,2\nb,4,5\n", {"count": "2020"}, "'2020 Men', '2020 Women'"),
        ("code,pop\n" + ROWS, {"unit": "dozen"}, "`unit` is 'dozen'"),
        ("code,pop\n" + ROWS, {"groups": {"old": {"age": "65+"}}}, "set `age`"),
    ],
)
def test_what_may_not_be_people_is_refused_with_the_cause(read, table, keys, cause):
    with pytest.raises(DwellgridError, match=cause):
        read(table, **keys)


@pytest.mark.parametrize("count", [None, "2020", "Total", "2020 Total", "Male + Female"])
def test_a_year_over_both_sexes_and_their_total_gives_the_total(read, count):
    table = (
        "code,2010,,,2020,,\n,Male,Female,Total,Male,Female,Total\na,1,2,3,4,5,9\nb,2,2,4,3,7,10\n"
    )
    (counts,) = read(table, count=count, groups={"women": "2020 Female"})
    assert (counts.count.tolist(), counts.groups["women"].tolist()) == ([9, 10], [5, 7])


def test_groups_follow_the_years_of_a_wide_table(read):
    header = "code,pop2010,pop2020,F_60_2010,F_65_2010,F_60_2020,F_65_2020\n"
    table = header + "a,9,19,1,2,3,4\nb,8,18,0,1,2,3\n"
    dated = read(table, year=None, groups={"old": "sum(F_6*)"})
    assert [counts.groups["old"].tolist() for counts in dated] == [[3, 1], [7, 5]]


def test_counts_and_groups_may_be_expressions_with_wildcards(read):
    table = "code,households,F_05,F_60,F_65,F_70,F_80plus\na,10,9,1,2,3,4\nb,20,9,5,-,7,8\n"
    groups = {"old": "sum(F_6*, F_7*, F_80plus, *_60)"}
    (counts,) = read(table, count="households * 5.2", groups=groups, empty="zero")
    assert (counts.count.tolist(), counts.groups["old"].tolist()) == ([52, 104], [10, 20])
    with pytest.raises(InputError, match="no 'old': b"):
        read(table, count="households * 5.2", groups=groups)


def test_a_titles_unit_counts_once_in_an_expression(read):
    table = "(thousands)\ncode,pop,urban\na,2,50\nb,4,25\n"
    assert read(table, count="pop * urban / 100")[0].count.tolist() == [1000, 1000]


@pytest.mark.parametrize("cell", ["1200 p", "1200 bep", "1200*", "1200¹", "1 200 (r)", "1200E"])
def test_a_flag_is_no_part_of_a_figure(read, cell):
    assert read(f"code,pop\na,{cell}\nb,5\n")[0].count.tolist() == [1200, 5]


def test_a_cell_that_cannot_be_read_matters_only_if_it_is_used(read):
    table = "code,2010,2020\na,1?2,5\nb,6,7\nelsewhere,8,see 3\n"
    assert read(table, count=None)[0].count.tolist() == [5, 7]
    with pytest.raises(InputError, match=r"2010: no count can be read from '1\?2'.*row 2"):
        read(table, count=None, year=None, unmatched="ignore")


AGES = {"0-4": 1, "5-14": 2, "15-64": 4, "65-79": 8, "80+": 16}


def long_table(totals):
    """Zone b has ten times the people of a, and women twice those of men."""
    ages = AGES | ({"Total": 31, "0-14": 3, "Median age": 40} if totals else {})
    sexes = {"Men": 1, "Women": 2} | ({"Both sexes": 3} if totals else {})
    return "code,sex,age,pop\n" + "".join(
        f"{code},{sex},{age},{size * times * people}\n"
        for code, size in (("a", 1), ("b", 10))
        for sex, times in sexes.items()
        for age, people in ages.items()
    )


@pytest.mark.parametrize("totals", [False, True])
def test_a_long_table_is_gathered_into_wider_bands_with_nobody_twice(read, totals):
    groups = {
        "girls": {"sex": "female", "age": "0-14"},
        "old": {"age": "65+"},
        "men": {"sex": "Men"},
    }
    (counts,) = read(long_table(totals), sex="sex", age="age", groups=groups)
    assert counts.count.tolist() == [93, 930]
    assert [figures.tolist() for figures in counts.groups.values()] == [
        [6, 60],
        [72, 720],
        [31, 310],
    ]
    keys = {"zones": None, "id": None, "table_where": "code == 'b'"}
    assert read(long_table(totals), "totals", sex="sex", age="age", **keys)[0].count == [930]
    with pytest.raises(InputError, match=r"do not make up '60\+'"):
        read(long_table(totals), sex="sex", age="age", groups={"old": {"age": "60+"}})


def test_repeated_rows_are_summed_only_when_the_user_says_so(read):
    with pytest.raises(InputError, match='repeats = "sum"'):
        read(long_table(totals=False))
    groups = {"women": "where(sex == 'Women', pop, 0)"}
    (counts,) = read(long_table(totals=False), repeats="sum", groups=groups)
    assert (counts.count.tolist(), counts.groups["women"].tolist()) == ([93, 930], [62, 620])
    for table in (long_table(totals=True), "code,pop\na,1\na,2\na,3\nb,9\nb,4\nb,5\n"):
        with pytest.raises(InputError, match="count those people twice"):
            read(table, repeats="sum")


@pytest.mark.parametrize(
    "keys",
    [
        {"table_id": ["state", "county"]},
        {"table_id": "state * 1000 + county"},
        {"table_id": "concat(state, pad(county, 3))"},
        {"table_id": "right(geo, 5)"},
        {"table_id": "geo"},
        {"id": ["S", "C"], "table_id": ["state", "county"]},
        {"id": ["S", "C"], "table_id": "geo", "where": "S != '99'"},
    ],
)
def test_ids_may_be_made_of_several_columns(read, keys):
    columns = {"code": ["01011", "11001"], "S": ["01", "11"], "C": ["011", "001"]}
    table = "state,county,geo,pop\n11,1,0500000US11001,7\n1,11,0500000US01011,5\n"
    assert read(table, columns=columns, **keys)[0].count.tolist() == [5, 7]


def test_a_sum_for_the_whole_area_loses_no_empty_row(read):
    keys = {"role": "totals", "zones": None, "id": None, "repeats": "sum"}
    assert read("code,pop\na,5\nb,7\n", **keys)[0].count == [12]
    with pytest.raises(InputError, match="some rows of its count are empty"):
        read("code,pop\na,5\nb,x\n", **keys)


def test_a_prefix_is_dropped_only_if_it_is_the_one_that_fits():
    assert match_ids(["13101", "13102", "14101", "14102"], ["101", "102"]).max() == -1
    assert match_ids(["CF11", "CF12"], ["TD11", "TD12"]).max() == -1
    assert match_ids(["11", "12"], ["BR12", "BR11"]).tolist() == [1, 0]


trees = st.recursive(
    st.none(), lambda parts: st.lists(parts, min_size=1, max_size=4), max_leaves=15
)


@given(st.lists(trees, min_size=2, max_size=4), st.booleans(), st.integers(0, 99))
def test_subtotals_of_any_depth_are_known_and_a_lost_row_is_not_among_them(tree, closing, seed):
    random = np.random.default_rng(seed)

    def outline(branch):
        if branch is None:
            return [(int(random.integers(1000, 10**6)), True)]
        rows = [row for part in branch for row in outline(part)]
        return [(sum(people for people, is_zone in rows if is_zone), False), *rows]

    rows = outline(tree)[:: -1 if closing else 1]
    counts, matched = (np.array(column) for column in zip(*rows, (777, False), strict=True))
    ids = np.array([f"{random.integers(10**9)}x" for _ in counts], object)
    assert find_subtotals(ids, counts.astype(float), matched).tolist() == [*~matched[:-1], False]


def test_regions_that_are_listed_apart_or_rounded_are_subtotals():
    ids = np.array(["north", "south", "a", "b", "c", "d"], object)
    matched = np.arange(6) > 1
    counts = np.array([4001e3, 6000e3, 1000e3, 2000e3, 3000e3, 4000e3])
    assert find_subtotals(ids, counts, matched).tolist() == (~matched).tolist()


def test_a_scenario_that_is_written_once_runs_on_but_not_into_the_past(read):
    table = "scenario,year,pop\nlow,2040,5\n,2050,6\nhigh,2040,7\n,2010,3\n"
    dated = read(table, "totals", zones=None, id=None, year=None)
    expected = [When(2010), When(2040, "high"), When(2040, "low"), When(2050, "low")]
    assert [counts.when for counts in dated] == expected


def test_a_first_row_is_data_though_its_figures_look_like_years_or_ages(read):
    assert read("code,pop,men\na,2020,1010\nb,5,2\n")[0].count.tolist() == [2020, 5]
    assert read("code,x,y,pop\na,1,2,3\nb,4,5,6\n")[0].count.tolist() == [3, 6]
    past, _ = read(
        "scenario,year,pop\n,2010,2000\nlow,2040,5\n", "totals", zones=None, id=None, year=None
    )
    assert (past.when, *past.count) == (When(2010), 2000)


def test_headings_and_a_total_of_all_years_are_no_rows_of_zones(read):
    table = "code,year,pop\na,,\na,2010,1\nb,2010,2\nNorth,,\na,2020,3\nb,2020,4\nTotal,,10\n"
    assert [counts.count.tolist() for counts in read(table, year=None)] == [[1, 2], [3, 4]]
    assert read("code,pop\na,\na,5\nb,7\n")[0].count.tolist() == [5, 7]


def test_a_demand_table_is_read_by_the_same_rules(tmp_path):
    (tmp_path / "d.csv").write_text(
        "Projections\nscenario,region,year,volume_m3 (millions)\n"
        "low,a,2030,1.5 p\n,a,2050,2\n,elsewhere,2050,2?1\nSource: a model\n"
    )
    rows = figures(read_table(str(tmp_path / "d.csv"), ["year"]), "volume_m3", ["a"], others=True)
    expected = {"scenario": "low", "year": [2030, 2050], "region": 0, "value": [1.5e6, 2e6]}
    pd.testing.assert_frame_equal(rows, pd.DataFrame(expected))
