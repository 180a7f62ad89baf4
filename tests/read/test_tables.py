import numpy as np
import pandas as pd
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st

from dwellgrid.errors import InputError
from dwellgrid.expression.expression import Expression
from dwellgrid.read.tables import read_table
from dwellgrid.read.years import by_year, read_years

CLEAN = "code,people\n01,1234\n02,56\n03,1234567.5\n"


def read(tmp_path, text, codec="utf-8", **keys):
    (tmp_path / "t.csv").write_bytes(text.encode(codec))
    return read_table(str(tmp_path / "t.csv"), ["code", "people"], **keys)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "code;people\r\n01;1234\r\n02;56\r\n03;1234567,5\r\n",
        "code\tpeople\n01\t1.234\n02\t56\n03\t1.234.567,5\n",
        'code,people\n01,"1,234"\n02,56\n03,"1,234,567.5"\n',
        "code;people\n01;1 234\n02;56\n03;1\xa0234\u202f567,5\n",
        "code|people\n01|1’234\n02|５６\n03|12,34,567.5",
        "sep=;\n Code ;PEOPLE;;\n 01 ;1234;;\n02; 56 \n03;1.2345675E+06;;\n",
        "Census of 2020, by district, final\nPrinted:,2021\n\n"
        + CLEAN.replace("\n02", "\n,\n\n02"),
        CLEAN
        + "\nSource: the office of statistics, table 5, 2020\n* provisional\nAll rights reserved\n",
        CLEAN.replace("02,", "# second page\ncode,people\n02,").replace("\n", "\r"),
    ],
    ids=range(10),
)
def test_a_table_is_the_same_however_it_was_saved(tmp_path, text):
    table = read(tmp_path, text)
    assert table.text("code").tolist() == ["01", "02", "03"]
    assert table.numbers("people", people=True).tolist() == [1234, 56, 1234567.5]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('code,people\na,"1,234"\nb,"2,345"\n', [1234, 2345]),
        ("code,people\na,1.234\nb,2.345\n", None),
        (
            "code,people\na,1.234\nb,2.345\nc,1.001\nd,3.118\ne,2.007\n",
            [1234, 2345, 1001, 3118, 2007],
        ),
        ("code;people;lat\na;1.937;45.1234\nb;567;45.2\nc;1.230;45.25\n", [1937, 567, 1230]),
        ("code;people\na;1,234\nb;2,5\n", [1.234, 2.5]),
        ("code;people\na;1.230\nb;567\n", [1230, 567]),
        ("code;people;area\na;1.234;0,5\nb;2.345;12,25\n", [1234, 2345]),
        ("code;people\na;1,234\nb;2,345\n", None),
        ("code;people\n1.01;1.234\n1.02;2.345\n", None),
        ("code,people\na,1.234\nb,567\n", None),
    ],
)
def test_a_separator_is_read_from_the_evidence_or_called_ambiguous(tmp_path, text, expected):
    if expected is None:
        with pytest.raises(
            InputError, match=r"t.csv: '1.234' in column 'people', row 2, is ambiguous"
        ):
            read(tmp_path, text).numbers("people", people=True)
        assert {read(tmp_path, text, decimal=mark).numbers("people", True)[0] for mark in ".,"} == {
            1234,
            1.234,
        }
    else:
        assert read(tmp_path, text).numbers("people", people=True).tolist() == expected


@settings(max_examples=60)
@given(
    st.lists(st.integers(0, 10**7), min_size=1, max_size=5),
    st.sampled_from(
        [(",", ",", "."), ("\t", ",", "."), (";", ".", ","), (";", " ", ","), (";", "'", ".")]
    ),
    st.sampled_from([0, 1, 2]),
)
def test_formatted_counts_are_read_right_or_refused_but_never_misread(
    tmp_path, people, style, places
):
    delimiter, thousands, decimal = style
    cells = [f"{n:,.{places}f}".translate({ord(","): thousands, ord("."): decimal}) for n in people]
    table = read(
        tmp_path, f"code{delimiter}people\n" + "".join(f'z{delimiter}"{cell}"\n' for cell in cells)
    )
    try:
        assert table.numbers("people", people=True).tolist() == people
    except InputError as error:
        assert "ambiguous" in str(error) and places == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("code,people\na,5\nb,12x4\n", "'12x4' in row 3"),
        ("code;people\na;1,5\nb;2.5\n", "mixes '2.5' and '1,5'"),
        ("code,people\na,1,234\nb,5\n", "row 2 has more cells"),
        ("code,people,people\na,1,2\n", "several columns named 'people'"),
        ("code,poeple\na,1\n", "no column 'people'. Did you mean 'poeple'"),
        ("code,people\na,north\n", "should hold numbers"),
        ("code,people\n", "no rows"),
        ("", "empty"),
    ],
)
def test_a_broken_table_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"t.csv.*{cause}"):
        read(tmp_path, text).numbers("people", people=True)


@pytest.mark.parametrize(
    ("codec", "names"),
    [
        ("utf-8-sig", ["Zürich", "東京"]),
        ("utf-8", ["Bevölkerung", "Moë Tägé-Beçsâdö"]),
        ("cp1252", ["Köln", "Bonn"]),
        ("utf-16", ["Zürich", "東京"]),
        ("gbk", ["东城区", "西城区", "朝阳区"]),
        ("shift_jis", ["千代田区", "中央区", "さいたま市"]),
        ("cp1252", ["Zürich", "Genève", "São Paulo"]),
    ],
)
def test_encodings_are_detected(tmp_path, codec, names):
    text = "code,people\n" + "".join(f"{name},1\n" for name in names)
    assert read(tmp_path, text, codec).text("code").tolist() == names


def test_the_encoding_key_overrides_detection(tmp_path):
    assert (
        read(tmp_path, "code,people\nМосква,1\n", "cp1251", encoding="cp1251").text("code")[0]
        == "Москва"
    )
    with pytest.raises(InputError, match="not utf-8 text"):
        read(tmp_path, "code,people\nМосква,1\n", "cp1251", encoding="utf-8")


def workbook(path, sheets):
    if path.suffix == ".xls":
        book = xlwt.Workbook()
        for name, rows in sheets.items():
            sheet = book.add_sheet(name)
            for (row, column), cell in np.ndenumerate(np.array(rows, object)):
                sheet.write(row, column, cell)
        book.save(path)
    else:
        with pd.ExcelWriter(path) as writer:
            for name, rows in sheets.items():
                pd.DataFrame(rows).to_excel(writer, sheet_name=name, header=False, index=False)
    return str(path)


@pytest.mark.parametrize("suffix", [".xlsx", ".xls", ".ods"])
def test_spreadsheets_are_read_and_sheet_picks_among_several(tmp_path, suffix):
    rows = [
        ["Census", None],
        [None, None],
        ["code", "people"],
        [1001, 1.234],
        ["01002", "2 000"],
        ["NA", "-"],
    ]
    cover = {"About": [["Notes", "none"]]}
    table = read_table(
        workbook(tmp_path / f"one{suffix}", cover | {"2020": rows}), ["code", "people"]
    )
    assert table.text("code").tolist() == ["1001", "01002", "NA"] and table.rows.tolist() == [
        4,
        5,
        6,
    ]
    np.testing.assert_array_equal(table.numbers("people", people=True), [1.234, 2000, np.nan])
    two = workbook(tmp_path / f"two{suffix}", cover | {"2010": rows[:4], "2020": rows})
    assert [len(read_table(two, ["code"], sheet)) for sheet in ("2010", 2020, 3)] == [1, 3, 3]
    with pytest.raises(InputError, match=r"several sheets .*2010, 2020. Set `sheet`"):
        read_table(two, ["code"])


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.gz"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"PK\x03\x04 cut short")
    with pytest.raises(InputError, match=f"Cannot read .*{name}"):
        read_table(str(tmp_path / name))


def test_a_filter_reads_decimal_commas_and_lists_the_values_when_nothing_matches(tmp_path):
    table = read(tmp_path, "code;people;kind\na;9,5;town\nb;10,5;city\n")
    assert table.where(Expression("people > 10")).text("code").tolist() == ["b"]
    with pytest.raises(InputError, match="'kind' holds: town, city"):
        table.where(Expression("kind == 'City'"))


@pytest.mark.parametrize(
    "text",
    [
        "code,Year,people\na,2010-11-01,1500000\na,2020.0,2000000\n",
        "code,2010,2020\na,1500000,2000000\n",
        "code,2010 [YR2010],2020 [YR2020]\na,1500000,2000000\n",
        "code,area_2010,people_2010,people2020\na,3,1500000,2000000\n",
        "Model,Scenario,Region,Variable,Unit,2010,2020\n"
        "m,s,a,People,million,1.5,2\nm,s,a,GDP,billion US$,7,8\n",
        "Model,Scenario,Region,Variable,Unit,Year,Value\n"
        "m,s,a,People,million,2010,1.5\nm,s,a,People,thousand,2020,2000",
    ],
)
def test_every_shape_of_years_becomes_long(tmp_path, text):
    long = by_year(read(tmp_path, text), "people", people=True)
    assert (read_years(long).tolist(), long.numbers("people").tolist()) == (
        [2010, 2020],
        [1.5e6, 2e6],
    )


def test_iamc_units_are_multiplied_out_or_refused(tmp_path):
    table = read(
        tmp_path,
        "Region,Variable,Unit,2020\na,Urban,%,45\na,GDP,billion US$2005/yr,2\na,People,dozen,3\n",
    )
    assert [by_year(table, name).numbers(name)[0] for name in ("Urban", "GDP")] == [0.45, 2e9]
    with pytest.raises(InputError, match="unit 'dozen' is unknown"):
        by_year(table, "People")
