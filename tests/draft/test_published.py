"""Made-up tables in the layouts of statistics offices: `init` must draft a right recipe for each.

Every table gives the three zones 1,200, 3,400 and 560 people in 2020.
"""

import json
import tomllib
import zipfile

import geopandas as gpd
import openpyxl
import pytest
import shapely

import dwellgrid
from dwellgrid.draft.inputs import other_files, zones_source
from dwellgrid.draft.recipe import DraftRecipe
from dwellgrid.errors import DwellgridError
from dwellgrid.jobs.vocabulary import VOCABULARY
from dwellgrid.recipe.load import load_recipe
from dwellgrid.zones.counts import read_counts

PEOPLE = [1200, 3400, 560]
CODES = ["09101", "09103", "09207"]
NAMES = ["Alfa", "Beta", "Gama"]
ZONES = list(zip(CODES, NAMES, PEOPLE, strict=True))
WOMEN = [0.75 * people for people in PEOPLE]


def each(template):
    """Write some lines for each zone. A quarter of its people are men, and a tenth are old."""
    return "".join(
        template.format(
            code=code,
            name=name,
            n=n,
            k=n / 1000,
            state=int(code[:2]),
            county=int(code[2:]),
            **{f"p{percent}": n * percent // 100 for percent in range(5, 100, 5)},
        )
        + "\n"
        for code, name, n in ZONES
    )


@pytest.fixture
def draft(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def draft(*files, year=None, **columns):
        columns = columns or {"code": CODES, "label": NAMES}
        number = len(next(iter(columns.values())))
        squares = [shapely.box(1000 * at, 0, 1000 * at + 1000, 1000) for at in range(number)]
        gpd.GeoDataFrame(columns, geometry=squares, crs=32633).to_parquet("zones.parquet")
        source = zones_source("zones.parquet", tmp_path, None, None)
        recipe = DraftRecipe.guessed(source, other_files(files, tmp_path, source), year)
        recipe.write(tmp_path / "recipe.toml", tmp_path)
        return tomllib.loads((tmp_path / "recipe.toml").read_text("utf-8"))["census"][0]

    return draft


def counted():
    return read_counts(load_recipe("recipe.toml", None, VOCABULARY).recipe.census[0], "census")[-1]


def save(text, name="t.csv"):
    with open(name, "w", encoding="utf-8") as file:  # noqa: PTH123
        file.write(text)
    return name


TEXTS = {
    "blank header over the ids, and dates": "Tabelle: 1-0001\nBevölkerung: Kreise;;;\n"
    ";;Stichtag;Stichtag\n;;31.12.2019;31.12.2020\n"
    + each("{code};{name};{p90};{n}")
    + "__________\n© Amt, 2024\nStand: 01.02.2024 / 10:00:00\n",
    "three rows of header": "Bevölkerung;;;;;;;\n;;31.12.2019;;;31.12.2020;;\n"
    ";;Geschlecht;;;Geschlecht;;\n"
    ";;männlich;weiblich;Insgesamt;männlich;weiblich;Insgesamt\n"
    + each("{code};{name};{p20};{p70};{p90};{p25};{p75};{n}"),
    "centred years": ",,2019,,,2020,\nArea,Male,Female,Total,Male,Female,Total\n"
    + each("{name},{p20},{p70},{p90},{p25},{p75},{n}"),
    "sexes over years": "Area,Men,,Women,,Both sexes,\n,2019,2020,2019,2020,2019,2020\n"
    + each("{name},{p20},{p25},{p70},{p75},{p90},{n}"),
    "years in sections": "Einwohner;;;;\n;;männlich;weiblich;Insgesamt\n31.12.2019;;;;\n"
    + each("{code};{name};{p20};{p70};{p90}")
    + "31.12.2020;;;;\n"
    + each("{code};{name};{p25};{p75};{n}"),
    "dates down the side": "Kreise;;;\n;;;Bevölkerungsstand\n;;;Anzahl\n"
    + each("31.12.2019;{code};{name};{p90}")
    + each("31.12.2020;{code};{name};{n}"),
    "a legend": '"Tabela 1 - População residente"\n"Variável - População residente (Pessoas)"\n'
    '"Cód.";"Município";"Ano"\n"Cód.";"Município";"2020"\n'
    + each('"{code}";"{name} (XX)";"{n}"')
    + '"Fonte: inventada"\n\n"Legenda"\n"Símbolo";"Significado"\n"-";"Zero"\n"09101";"Nota 1"\n',
    "code and name in one cell": '"Population, by region and year"\n\n"region","2019","2020"\n'
    '"09 Delta",4644,5160\n' + each('"{code} {name}",{p90},{n}'),
    "packed keys and flags": "freq,unit,sex,age,geo\\TIME_PERIOD\t2019 \t2020 \t2021 \n"
    + each(
        "A,NR,F,TOTAL,{code}\t{p70} e\t{p75} p\t: \nA,NR,M,TOTAL,{code}\t: c\t{p25} bep\t: \n"
        "A,NR,T,TOTAL,{code}\t{p90} \t{n} p\t: \nA,PC,T,TOTAL,{code}\t100 \t100 \t: "
    ),
    "a label row and a prefix": "GEO_ID,NAME,B01_001E,B01_001M,B01_002E,B01_026E,\n"
    "Geography,Area Name,Estimate!!Total:,Margin of Error!!Total:,Estimate!!Total:!!Male:,"
    "Estimate!!Total:!!Female:,\n0400000US09,State,5160,*****,1290,3870,\n"
    + each('0500000US{code},"{name} County, X",{n},12,{p25},{p75},'),
    "a code in two parts": "NAME,P1_001N,state,county\n"
    + each("{name} County,{n},{state},{county}"),
    "totals among localities": "ENTIDAD,NOM_ENT,MUN,NOM_MUN,LOC,NOM_LOC,POBTOT,POBFEM,POBMAS\n"
    + each(
        "{state:02},X,{county:03},El {name},0000,Total del Municipio,{n},{p75},{p25}\n"
        "{state:02},X,{county:03},El {name},0001,{name}ville,{p90},*,*"
    ),
    "labels in a second row": "KEY_CODE,HYOSYO,CITYNAME,T001,T002,T003,T004\n"
    ",,,人口総数,男,女,世帯総数\n" + each("{code},1,{name},{n},{p25},{p75},{p40}"),
    "hashtags": "ADM2_EN,ADM2_PCODE,F_TL,M_TL,T_TL\n"
    "#adm2+name,#adm2+code,#population+f,#population+m,#population+total\n"
    + each("{name},{code},{p75},{p25},{n}"),
    "a title in ten thousands": "数据库：分省年度数据\n"
    "指标：年末常住人口(万人)\n地区,2020年,2019年\n"
    "Alfa,0.12,0.11\nBeta,0.34,0.33\nGama,0.056,0.05\n注：抽样调查推算数。\n",
    "a row of units": "Estimated resident population\n,,2019,2020\nCode,Area,'000,'000\n"
    + each("{code},{name},0.5,{k}"),
    "a column of multiples": "REF_DATE,GEO,DGUID,Sex,Age group,UOM,SCALAR_FACTOR,VECTOR,VALUE\n"
    + each(
        "2020,{name} X,2021A0005{code},Both sexes,All ages,Persons,thousands,v{code}1,{k}\n"
        "2020,{name} X,2021A0005{code},Both sexes,Median age,Years,units,v{code}2,41.5\n"
        "2020,{name} X,2021A0005{code},Both sexes,0 to 4 years,Persons,units,v{code}3,{p5}\n"
        "2020,{name} X,2021A0005{code},Males,All ages,Persons,units,v{code}4,{p25}"
    ),
    "SDMX": "REF_AREA,MEASURE,TIME_PERIOD,OBS_VALUE,UNIT_MULT\n"
    + each("{code},Population,2020,{k},3\n{code},Births,2020,{p5},0"),
    "several indicators": '"Data Source","Indicators",\n\n"Last Updated Date","2024-06-28",\n\n'
    '"Country Name","Country Code","Indicator Name","Indicator Code","2019","2020","2021",\n'
    + each(
        '"{name}","{code}","Urban population","SP.URB","{p40}","{p50}","",\n'
        '"{name}","{code}","Population, total","SP.POP","{p90}","{n}","",'
    ),
    "no unit but the UN's": "LocID,Location,VarID,Variant,Time,PopMale,PopTotal,PopDensity\n"
    + each("{code},{name},2,Medium,2020,0.1,{k},35.127"),
    "single years of age": "Code,Name,0,1,2,3,4+\n"
    + each("{code},{name},{p10},{p20},{p30},{p5},{p35}"),
    "numbered columns": "Code,Name,Households,Population\n1,2,3,4\n"
    + each("{code},{name},{p40},{n}"),
    "indented names": "table with row headers in column A\n"
    "Geographic Area,Base,Estimate (July 1),\n"
    ',,2019,2020\nDelta,5000,"4,644","5,160"\n' + each('.{name},{p95},"{p90:,}","{n:,}"'),
    "labels written once": "Area,Sex,Age,2020\n"
    + each("{name},Men,0-64,{p20}\n,,65+,{p5}\n,Women,0-64,{p70}\n,,65+,{p5}"),
    "years in two digits": "CODGEO;P14_POP;P20_POP;P20_POP0014\n" + each("{code};9{n};{n};{p20}"),
    "a part that is named for people": "code,Count_Persons_abroad,Tot_P_P\n"
    + each("{code},{p5},{n}"),
    "parts of a code that lie apart": "Recensement de 2020\n"
    "dep,canton,com,Population municipale,Population totale\n"
    + each("{state},08,{county},{n},9{n}"),
    "a unit under the first year": ",Both sexes,\nGeography,2019,2020\n,Thousands,\n"
    + each("{name} 3,0.5,{k}"),
    "a unit in the indicator": "code,Year,Series,Value\n"
    + each("{code},2020,Population (thousands),{k}\n{code},2020,Population density,55.2"),
    "urban and rural": "code,year,Urban population,Rural population\n"
    + each("{code},2020,{p25},{p75}"),
    "coded sexes": "code,year,SEXE,AGE,NB\n"
    + each(
        "{code},2020,1,0-64,{p20}\n{code},2020,1,65+,{p5}\n{code},2020,2,0-64,{p70}\n"
        "{code},2020,2,65+,{p5}"
    ),
    "flags in columns": "Dataset:,Population\n"
    "Unit of measure,,Thousand persons\n\nTIME,2019,,2020,\n"
    "GEO (Labels),,,,\n" + each("{name},0.5,e,{k},p") + "\nSpecial value\n:,not available\n",
}
UNDATED = {
    "a part that is named for people",
    "a label row and a prefix",
    "a code in two parts",
    "totals among localities",
    "labels in a second row",
    "hashtags",
    "single years of age",
    "numbered columns",
}
WITH_SEXES = {
    "three rows of header",
    "centred years",
    "sexes over years",
    "years in sections",
    "packed keys and flags",
    "a label row and a prefix",
    "totals among localities",
    "labels in a second row",
    "hashtags",
    "labels written once",
}


@pytest.mark.parametrize("layout", TEXTS)
def test_init_drafts_a_right_recipe_for_a_table_as_it_was_published(draft, layout):
    draft(save(TEXTS[layout]), year=2020 if layout in UNDATED else None)
    counts = counted()
    assert (counts.when.year, counts.count.tolist()) == (2020, PEOPLE)
    if layout in WITH_SEXES:
        assert counts.groups["women"].tolist() == WOMEN


def test_merged_cells_give_columns_and_rows_their_whole_names(draft):
    book = openpyxl.Workbook()
    book.active.append(["About this workbook"])
    sheet = book.create_sheet("Estimates")
    sheet.append(["Total population, 1 July (thousands)"])
    sheet.append(["Code", "Age", 2019, None, None, 2020, None, None, "Area"])
    sheet.append([None, None, "Male", "Female", "Total", "Male", "Female", "Total", None])
    for code, _, people in ZONES:
        for age, share in (("Under 15", 0.2), ("15-64", 0.7), ("65 and over", 0.1)):
            part = share * people / 1000
            sheet.append([int(code), age, 1, 1, 2, part / 4, 3 * part / 4, part, 7])
        sheet.merge_cells(f"A{sheet.max_row - 2}:A{sheet.max_row}")
    for cells in ("A1:I1", "A2:A3", "B2:B3", "C2:E2", "F2:H2", "I2:I3"):
        sheet.merge_cells(cells)
    book.save("t.xlsx")
    census = draft("t.xlsx")
    assert (census["count"], census["age"]) == ("2020 Total", "Age")
    assert counted().count.tolist() == PEOPLE
    assert counted().groups["age_65_plus"].tolist() == [120, 340, 56]


def test_a_text_in_a_zip_is_found_among_its_documentation(draft):
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("tbl.txt", "KEY_CODE,population\n" + each("{code},{n}"))
        archive.writestr("README.txt", "Read me, please.")
        archive.writestr("Metadata_tbl.csv", "KEY_CODE,founded\n" + each("{code},1850"))
    assert draft("t.zip", year=2020)["table"] == "t.zip/tbl.txt"
    assert counted().count.tolist() == PEOPLE


def test_columns_of_sex_and_age_become_groups_only_if_they_add_up(draft):
    header = "code,T_TL,Literate_F,Literate_M,F_00_14,F_15_64,F_65Plus,M_00_14,M_15_64,M_65Plus\n"
    census = draft(
        save(header + each("{code},{n},{p50},{p20},{p15},{p55},{p5},{p5},{p15},{p5}")), year=2020
    )
    assert list(census["groups"]) == ["women", "men", "age_0_14", "age_15_64", "age_65_plus"]
    assert census["groups"]["age_65_plus"] == "sum(F_65Plus, M_65Plus)"
    assert counted().groups["women"].tolist() == WOMEN


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("name,district\nAlfa,11001\nBeta,11002\nGama,11005\n", "count"),
        ("name,ward\nAlfa,012\nBeta,340\nGama,056\n", "count"),
        ("code,pop_20,pop_25,pop_30\n" + each("{code},{p10},{p5},{p15}"), "count"),
        ("Population aged 65 and over\ncode,Total\n" + each("{code},{p10}"), "count"),
        ("Households by district\ncode,2020\n" + each("{code},{p40}"), "count"),
        ("code,Indicator,Total\n" + each("{code},Male population,{p25}"), "count"),
        ("code,pop_65\n" + each("{code},{p10}"), "count"),
        ("code,Population 0-14,Population 15-64\n" + each("{code},{p20},{p70}"), "count"),
        ("code,Population density,Total households\n" + each("{code},{p10},{p40}"), "count"),
        ("code,sex,population\n" + each("{code},Women,{p75}"), "sex"),
        ("code,age,population\n" + each("{code},65+,{p10}"), "age"),
        ("code,kind,population\n" + each("{code},town,{p10}\n{code},farm,{p90}"), "table_where"),
    ],
)
def test_what_init_cannot_know_stops_the_map_at_the_key_to_set(draft, text, key):
    draft(save(text), year=2020)
    with pytest.raises(DwellgridError, match=f"`{key}`"):
        counted()


def test_an_unknown_year_is_left_unset(draft):
    assert "year" not in draft(code=CODES, population=PEOPLE)
    with pytest.raises(DwellgridError, match="Set `year`"):
        counted()


def test_counts_that_both_files_have_are_no_ids(draft):
    save("code,year,pop,women\n" + each("{code},2010,{p90},{p5}") + each("{code},2020,{n},{p10}"))
    assert draft("t.csv", women=[120, 340, 56], m49=CODES)["id"] == "m49"


def test_row_numbers_are_no_ids(draft):
    # The table is in another order, which only the names show.
    save("id,name,pop\n1,Gama,560\n2,Alfa,1200\n3,Beta,3400\n")
    assert draft("t.csv", year=2020, id=[1, 2, 3], name=NAMES)["id"] == "name"
    save("OBJECTID,pop\n1,560\n2,1200\n3,3400\n")
    assert "table" not in draft("t.csv", year=2020, OBJECTID=[1, 2, 3])


def test_a_repeated_name_is_an_id_only_with_its_province(draft):
    save("province,town,pop\nNorth,Alfa,1200\nNorth,Beta,3400\nSouth,Alfa,560\n")
    towns = ["Alfa", "Beta", "Alfa"]
    assert draft("t.csv", year=2020, P=["North", "North", "South"], T=towns)["id"] == ["P", "T"]
    assert counted().count.tolist() == PEOPLE
    assert "id" not in draft("t.csv", year=2020, T=towns)


def test_an_island_that_repeats_its_zones_count_is_counted_once(draft):
    draft(year=2020, code=[*CODES, CODES[0]], population=[*PEOPLE, PEOPLE[0]])
    assert counted().count.tolist() == PEOPLE


def test_a_geojson_features_own_number_is_its_id(draft):
    squares = [shapely.box(15 + at / 100, 45, 15.01 + at / 100, 45.01) for at in range(3)]
    features = [
        {"type": "Feature", "id": int(code), "properties": {}, "geometry": square.__geo_interface__}
        for code, square in zip(CODES, squares, strict=True)
    ]
    save(json.dumps({"type": "FeatureCollection", "features": features}), "z.geojson")
    dwellgrid.init("z.geojson", save("code,pop\n" + each("{code},{n}")), year=2020)
    assert counted().count.tolist() == PEOPLE


def test_points_in_geoarrow_become_a_layer(draft):
    points = gpd.GeoDataFrame(geometry=shapely.points([500, 1500], [500, 500]), crs=32633)
    points.to_parquet("towns.parquet", geometry_encoding="geoarrow")
    draft("towns.parquet", year=2020, code=CODES, population=PEOPLE)
    assert list(load_recipe("recipe.toml", None, VOCABULARY).recipe.layers) == ["towns"]


def test_init_and_check_show_the_table_as_it_was_understood(draft):
    text = (
        "Population (thousands)\ncode,2020\nAll,5.16\n"
        + each("{code},{k}")
        + "999,0.07\nSource: X\n"
    )
    draft(save(text))
    result = dwellgrid.init("zones.parquet", "t.csv", force=True)
    assert "has 1 row with people and no zone" in str(result)
    for shown in (str(result), str(dwellgrid.check("recipe.toml"))):
        assert "Header (row 2): 'code', '2020'" in shown
        assert "times 1,000, as the title or a note says 'thousands'" in shown
        assert "Row 4: 09101 has 1,200 people" in shown
        assert "Total of 2020: 5,160 people in 3 rows" in shown
        assert "Left out as totals: All (row 3: 5,160 people)" in shown
        assert "Left out as they have no zone: 999 (row 7: 70 people)" in shown
        assert "Notes, left out (row 8): Source: X" in shown


@pytest.mark.parametrize(
    "text",
    [
        "code,Q1 2020,Q3 2020\n,Persons,\n" + each("{code},{p95},{n}"),
        "code,hogares\n" + each("{code},{n}"),
        "code,Bevölkerung ab 18\n" + each("{code},{n}"),
        "Population 65 years and over\ncode,Total\n" + each("{code},{n}"),
        "Employed persons by district\ncode,Total\n" + each("{code},{n}"),
        "Women by district\ncode,2019,2020\n" + each("{code},{p90},{n}"),
        "code,year,residence,value\n" + each("{code},2020,Urban,{n}"),
        "code,Urban,,Rural,\n,Persons,Men,Persons,Men\n" + each("{code},{p75},{p25},{p25},{p5}"),
    ],
)
def test_no_count_is_drafted_unless_one_column_has_everybody(draft, text):
    assert not draft(save(text)).get("count")


@pytest.mark.parametrize("rival", ["province_population", "daytime population", "Población"])
def test_the_plainest_column_of_people_wins_over_a_larger_one(draft, rival):
    text = f"code,{rival},population\n" + each("{code},2{code},{n}")
    assert draft(save(text))["count"] == "population"


@pytest.mark.parametrize(
    "top",
    [
        "Population, mid-2020\nBased on the 2011 Census\ncode,Population\n",
        "Bevölkerung am 31.12.2020\ncode,Bevölkerung auf Grundlage des Zensus 2011\n",
    ],
)
def test_the_census_that_an_estimate_is_based_on_does_not_date_it(draft, top):
    assert draft(save(top + each("{code},{n}")))["year"] == 2020


def test_a_group_with_an_empty_cell_is_only_offered(draft, tmp_path):
    text = "code,pop,women,men\n09101,1200,900,300\n09103,3400,2550,850\n09207,5,5,\n"
    assert draft(save(text), year=2020)["groups"] == {"women": "women"}
    assert '# groups.men = "men"' in (tmp_path / "recipe.toml").read_text("utf-8")
