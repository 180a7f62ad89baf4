"""Tables that invite a plausible wrong reading. Each gives the right people, or is refused."""

import geopandas as gpd
import openpyxl
import pytest
import shapely
import xlwt
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import CoveredTableCell, Table, TableCell, TableRow
from odf.text import P

from dwellgrid.errors import InputError
from dwellgrid.recipe.schema import CountsBlock
from dwellgrid.zones.counts import read_counts

ROWS = "a1,15\nb2,20\nc3,700\n"
PEOPLE = [15, 20, 700]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    squares = [shapely.box(1000 * at, 0, 1000 * at + 1000, 1000) for at in range(3)]
    zones = gpd.GeoDataFrame({"code": ["a1", "b2", "c3"]}, geometry=squares, crs=32633)
    zones.to_parquet(folder / "zones.parquet")

    def read(table, **keys):
        if isinstance(table, str):
            (folder / "t.csv").write_text(table, "utf-8")
            table = "t.csv"
        block = {"zones": "zones.parquet", "table": table, "id": "code", "count": "pop"}
        context = {"base": folder, "spill": folder}
        block = CountsBlock.model_validate(block | {"year": 2020} | keys, context=context)
        return read_counts(block, "census")[0]

    return read


def times(factor):
    return [factor * people for people in PEOPLE]


@pytest.mark.parametrize(
    ("title", "factor"),
    [
        ("Population in thousands by district", 1e3),
        ("Bevölkerung in 1000 nach Kreisen", 1e3),
        ("Población por provincia en miles", 1e3),
        ("Ludność (tys. osób)", 1e3),
        ("Đơn vị tính: Nghìn người", 1e3),
        ("Numbers in thousands¹. Civilian population", 1e3),
        ("Cities of over 1 million, by urban area (thousands)", 1e3),
        ("Unit: 1000", 1e3),
        ("单位:万户,万人", 1e4),
        ("Scale 1:100,000", 1),
        ("Tel: 0800 000 000", 1),
        ("Population by county (MN)", 1),
        ("Population and distance (miles)", 1),
        ("Places between 1,000 and 10,000 people", 1),
        ("Population; GDP in millions of euros", 1),
        ("경기도 과천", 1),
    ],
)
def test_a_unit_is_told_from_a_name_a_threshold_and_a_scale(read, title, factor):
    counts = read(f'"{title}"\ncode,pop\n{ROWS}')
    assert counts.count.tolist() == times(factor)
    assert any("times" in note for note in counts.notes) == (factor > 1)


@pytest.mark.parametrize(
    ("name", "factor"),
    [("PopThousands", 1e3), ("pop_thousands_2020", 1e3), ("Einwohner Tsd.", 1e3), ("P_000", 1)],
)
def test_a_unit_may_stand_anywhere_in_a_columns_name(read, name, factor):
    assert read(f"code,{name}\n{ROWS}", count=name).count.tolist() == times(factor)


def test_a_unit_under_the_first_of_some_quarters_is_that_of_all(read):
    table = "code,Q1 2020,Q3 2020\n,Thousands,\n" + ROWS.replace(",", ",9,")
    assert read(table, count="Q3 2020").count.tolist() == times(1000)


def beside(heading, *cells):
    rows = zip(ROWS.split(), cells * 3, strict=False)
    return f"code,pop,{heading}\n" + "".join(f"{row},{cell}\n" for row, cell in rows)


@pytest.mark.parametrize(
    ("table", "factor"),
    [
        (beside("unit", "million USD"), 1),
        (beside("unit", "thousand km2"), 1),
        (beside("units", 100, 10, 77), 1),
        (beside("unit", "Thousand Oaks", "Mil", "Oslo"), 1),
        (beside("Scale", "Thousands"), 1e3),
        (beside("Unit", "1000 No"), 1e3),
        (beside("men\n,1000,1000", 7), 1e3),
        (beside("men\n,000,000", 7), 1e3),
        (",,(thousands)\n" + beside("men", 7), 1e3),
        (beside("year\n---,---,----", 2020), 1),
        (f"code,pop\n{ROWS}\nNote: all figures in thousands; totals may not add up\n", 1e3),
        (f"code,pop\n{ROWS}\nNote: the city passed 1 million people in 2010\n", 1),
    ],
)
def test_a_unit_in_a_column_a_row_or_a_note_must_be_that_of_the_people(read, table, factor):
    assert read(table).count.tolist() == times(factor)


def long_table(sexes, ages):
    return "code,sex,age,pop\n" + "".join(
        f"{code},{sex},{age},{people * of_sex * of_age}\n"
        for code, people in zip(("a1", "b2", "c3"), PEOPLE, strict=True)
        for sex, of_sex in sexes.items()
        for age, of_age in ages.items()
    )


SEXES = {"Male": 2, "Female": 3}
LONG = {"sex": "sex", "age": "age"}
THOUSANDS = "code,pop (thousands),women\na1,1.5,0.7\nb2,2,0.9\nc3,3,1.4\n"


@pytest.mark.parametrize(
    ("sexes", "ages", "everybody", "children"),
    [
        (SEXES, {"0-14": 2, "15-64": 5, "65+": 3, "Total working age": 5}, 50, 10),
        (SEXES, {"Children total": 2, "Total": 10, "0-14": 2, "15+": 8}, 50, 10),
        (SEXES, {"0-14": 2, "15+": 7, "": 1}, 50, 10),
        (SEXES, {"0-14": 2, "15+": 8, "": 10}, 50, 10),
        (SEXES, {"0-11 months": 1, "1-<15": 2, ">14": 7, "Median age": 1}, 50, 15),
        (SEXES, {"14 and under": 2, "15-99": 7, "Y_OPEN": 1}, 50, 10),
        ({"1": 200, "2": 201, "9": 1}, {"0-14": 2, "15+": 8}, 4020, 804),
    ],
)
def test_no_part_is_taken_for_the_total_of_a_long_table(read, sexes, ages, everybody, children):
    counts = read(long_table(sexes, ages), **LONG, groups={"young": {"age": "0-14"}})
    assert counts.count.tolist() == times(everybody)
    assert counts.groups["young"].tolist() == times(children)


@pytest.mark.parametrize(
    ("table", "keys", "cause"),
    [
        (f"Population (mil)\ncode,pop\n{ROWS}", {}, "may not be that of the people"),
        (f"Population and budget (millions)\ncode,pop\n{ROWS}", {}, "may not be that of"),
        ("Idadi (elfu)\ncode,pop\na1,1.5\nb2,2.1\nc3,7.3\n", {}, "seem to be in thousands"),
        (THOUSANDS, {"groups": ["women"]}, "seems to be in the same"),
        (beside("women", 70000), {"groups": ["women"], "unit": 1000}, "far more people"),
        (beside("pop_km2", 7), {"count": "pop_km2"}, "named as a rate"),
        (beside("pct_a,pct_b", "7,8"), {"count": "pct_a + pct_b"}, "named as a rate"),
        (beside("n_total,n_0,n_5", "9,1,2"), {"count": "sum(n_*)"}, "named as a total"),
        (beside("F_60,F_6_pct", "9,1"), {"count": "sum(F_6*)"}, "named as a rate"),
        (beside("F_60_64,F_65plus,F_70_74", "4,9,2"), {"count": "sum(F_6*, F_7*)"}, "F_65plus"),
        (long_table(SEXES, {"0-14": 2, "15-64": 5, "65-74": 3}), LONG, "make up everybody"),
        (long_table({"Male": 2, "Unknown": 1}, {"Total": 1}), LONG, "make up everybody"),
        (long_table({"Male": 2, "Wote": 5}, {"Total": 1}), LONG, "make up everybody"),
        (
            long_table({"H": 2, "M": 3}, {"Total": 1}),
            LONG | {"groups": {"men": {"sex": "male"}}},
            "Choose from: H, M",
        ),
        (long_table(SEXES, {"Urban": 1, "Total": 3}), {"sex": "sex", "repeats": "sum"}, "twice"),
        (long_table(SEXES, {"0-64": 7, "65+": 3, "80+": 1}), {"repeats": "sum"}, "twice"),
    ],
)
def test_what_could_be_read_in_two_ways_is_refused(read, table, keys, cause):
    with pytest.raises(InputError, match=cause):
        read(table, **keys)


@pytest.mark.parametrize("district", ["a1", "..a1", "a1*"])
@pytest.mark.parametrize("repeats", ["error", "sum"])
def test_a_province_is_told_from_its_district_of_the_same_name(read, district, repeats):
    table = f"code,pop\nAll,735\na1,35\n{district},15\nb2,20\nSouth,700\nc3,700\n"
    assert read(table, repeats=repeats).count.tolist() == PEOPLE


@pytest.mark.parametrize("cell", ["", "suppressed"])
def test_a_first_place_with_no_figure_is_no_row_of_labels(read, cell):
    table = f"code,name,pop\na1,Alfa,{cell}\nb2,Beta,20\nc3,Gama,700\n"
    assert read(table, empty="zero").count.tolist() == [0, 20, 700]


def test_blocks_whose_numbers_look_like_ages_are_summed(read):
    table = long_table({"All": 1}, {"1-1": 1, "1-2": 2, "2-2": 4})
    assert read(table, repeats="sum").count.tolist() == times(7)


def test_a_mark_that_some_rows_have_is_not_filled_down(read):
    table = "status,code,pop\nOld,a1,1\n,a1,15\nOld,b2,2\n,b2,20\n,c3,700\n"
    assert read(table, table_where="status != 'Old'").count.tolist() == PEOPLE


def save_xlsx(path, rows, merges):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for top, left, bottom, right in merges:
        book.active.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    book.save(path)


def save_xls(path, rows, merges):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Counts", cell_overwrite_ok=True)
    for top, left, bottom, right in merges:
        sheet.merge(top, bottom, left, right)
    for top, row in enumerate(rows):
        for left, cell in enumerate(row):
            sheet.write(top, left, cell)
    book.save(str(path))


def save_ods(path, rows, merges):
    """Every empty cell is a covered one here."""
    spans = {
        (top, left): {"numberrowsspanned": bottom - top + 1, "numbercolumnsspanned": end - left + 1}
        for top, left, bottom, end in merges
    }
    sheet = Table(name="Counts")
    for top, row in enumerate(rows):
        line = TableRow(parent=sheet)
        for left, cell in enumerate(row):
            if cell is None:
                CoveredTableCell(parent=line)
            else:
                span = spans.get((top, left), {})
                P(text=cell, parent=TableCell(valuetype="string", parent=line, **span))
    book = OpenDocumentSpreadsheet()
    book.spreadsheet.addElement(sheet)
    book.save(str(path))


@pytest.mark.parametrize(
    ("suffix", "save"), [("xlsx", save_xlsx), ("xls", save_xls), ("ods", save_ods)]
)
def test_a_merged_cell_stands_for_just_the_cells_that_it_covers(read, tmp_path, suffix, save):
    rows = [
        ["year", "code", "Homes", "Jobs", "pop"],
        [None, None, "(thousands)", None, "all"],
        [2010, "a1", 1, 1, 1],
        [2020, "a1", 2, 3, 15],
        [None, "b2", 2, 4, 20],
        [None, "c3", 2, 5, 700],
    ]
    path = tmp_path / f"t.{suffix}"
    save(path, rows, [(0, 0, 1, 0), (0, 1, 1, 1), (1, 2, 1, 3), (3, 0, 5, 0)])
    assert read(path).count.tolist() == PEOPLE
    assert read(path, count="Jobs").count.tolist() == [3000, 4000, 5000]
