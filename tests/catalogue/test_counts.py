"""Counts by name give the people that were published, in the right zones and years."""

import http.server
import io
import json
import threading
import zipfile
from functools import partial

import geopandas as gpd
import pandas as pd
import pytest
import shapely

from dwellgrid.errors import InputError, RecipeError
from dwellgrid.growth.demand.economy import read_economy
from dwellgrid.jobs.vocabulary import VOCABULARY
from dwellgrid.recipe.load import load_recipe
from dwellgrid.study.supplier import Supplier
from dwellgrid.when import When
from dwellgrid.zones.counts import read_counts
from tests.catalogue import published

HALVES = [shapely.box(9, 5, 9.1, 5.1), shapely.box(9.1, 5, 9.2, 5.1)]
HDX = {"source": "hdx", "country": "XYZ", "level": 1}


def supplied(tables, supplier=None):
    loaded = load_recipe({"grid": {"resolution": 1000}, **tables}, None, VOCABULARY)
    return (supplier or Supplier()).with_counts(loaded).recipe


def counts_of(block, role="census", supplier=None):
    return read_counts(getattr(supplied({role: block}, supplier), role)[0], role)


def old_shapefiles(folder):
    """Older data sets have all levels in one zip, beside the lines of their borders."""
    zones = gpd.GeoDataFrame({"admin1Pcod": ["01", "02"]}, geometry=HALVES, crs=4326)
    zones.to_file(folder / "xyz_admbnda_adm1_ocha.shp")
    zones.set_geometry(zones.boundary).to_file(folder / "xyz_admbndl_adm1.shp")
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for path in folder.glob("xyz_*"):
            archive.write(path, path.name)
    return {"xyz_adm_ocha_SHP.zip": ("SHP", content.getvalue())}


@pytest.fixture
def country(mirror, tmp_path):
    published.hdx(mirror.folder, "cod-ab-xyz", old_shapefiles(tmp_path))
    header = "ADM1_FR,ADM1_PCODE,F_TL,M_TL,T_TL,F_00_04,T_00_04,T_80Plus\n"
    rows = 'Kémo,01,600,400,"1,000",50,100,NA\nOuaka,02,1200,800,"2,000",90,200,7\n'
    tables = {
        "xyz_admpop_adm1_2021.csv": ("CSV", (header + rows).encode("latin-1")),
        "xyz_admpop_adm1_2009.csv": ("CSV", "ADM1_PCODE,T_TL\n01,5\n02,6\n".encode("utf-8-sig")),
    }
    published.hdx(mirror.folder, "cod-ps-xyz", tables)
    return mirror


def test_hdx_gives_the_latest_counts_with_their_whole_groups_and_credit(country):
    supplier = Supplier()
    (counts,) = counts_of(HDX, supplier=supplier)
    assert (counts.when, list(counts.ids), list(counts.count)) == (
        When(2021),
        ["01", "02"],
        [1000, 2000],
    )
    assert list(counts.groups) == ["F_TL", "M_TL", "T_00_04"]
    (record,) = supplier.records
    assert (record.version, record.licence) == ("2024-01-02", "CC BY-IGO")
    assert record.credit == "Makers of cod-ab-xyz; Makers of cod-ps-xyz; OCHA, HDX"


def test_the_users_keys_come_first_and_a_year_chooses_but_never_relabels(country):
    assert list(counts_of(HDX | {"count": "F_TL"})[0].count) == [600, 1200]
    assert not counts_of(HDX | {"groups": []})[0].groups
    assert list(counts_of(HDX | {"year": 2009})[0].count) == [5, 6]
    with pytest.raises(RecipeError, match="is of 2021"):
        counts_of(HDX | {"year": 2015})
    with pytest.raises(InputError, match="no counts of XYZ at level 2"):
        counts_of(HDX | {"level": 2})


def test_a_pinned_version_outlives_a_refresh_and_no_other_takes_its_place(country):
    counts_of(HDX)
    revised = {"xyz_admpop_adm1_2021.csv": ("CSV", b"ADM1_PCODE,T_TL\n01,8\n02,9\n")}
    published.hdx(country.folder, "cod-ps-xyz", revised, modified="2025-05-05T00:00:00")
    assert counts_of(HDX)[0].count.sum() == 3000
    assert counts_of(HDX, supplier=Supplier(refresh=True))[0].count.sum() == 17
    country.requests.clear()
    assert counts_of(HDX | {"version": "2024-01-02"})[0].count.sum() == 3000
    assert not country.requests
    with pytest.raises(InputError, match="now has the version '2025-05-05'"):
        counts_of(HDX | {"version": "2020-01-01"})


@pytest.mark.parametrize("body", [b"[]", b'{"success": false}', b'{"success": true}', b"Down"])
def test_an_odd_answer_is_an_error_and_is_asked_for_again(country, body):
    country.faults["package_show"] = [(200, {}, body)]
    with pytest.raises(InputError, match="package_show"):
        counts_of(HDX)
    assert counts_of(HDX)[0].count.sum() == 3000


def test_geoboundaries_gives_zones_for_a_table_at_a_url(mirror, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    published.geoboundaries(mirror.folder, "XYZ", 1, HALVES, ["West", "East"])
    published.place(mirror.folder, "host.test/t.csv").write_text("name,people\nEast,2\nWest,1\n")
    zones = {"source": "geoboundaries", "country": "XYZ", "level": 1}
    own = {"table": "https://host.test/t.csv", "table_id": "name", "count": "people", "year": 2020}
    for block in (zones | own, {"zones": zones, **own}):
        (counts,) = counts_of([block])
        assert dict(zip(counts.ids, counts.count, strict=True)) == {"West": 1, "East": 2}


def test_wpp_is_in_people_and_several_variants_are_scenarios(mirror):
    published.wpp(mirror.folder, "XYZ", lambda year: year - 2000 + 0.5)
    block = {"source": "un/wpp", "country": "XYZ"}
    medium = {each.when: each.count.item() for each in counts_of(block, "totals")}
    assert medium == {When(year): 1000 * (year - 2000) + 500 for year in range(2010, 2031)}
    both = counts_of(block | {"variants": ["Medium", "High"]}, "totals")
    people = {each.when: each.count.item() for each in both}
    assert people[When(2023)] == 23_500
    assert (people[When(2030, "Medium")], people[When(2030, "High")]) == (30_500, 33_550)
    with pytest.raises(RecipeError, match="Did you mean 'High'"):
        counts_of(block | {"variants": "high"}, "totals")
    with pytest.raises(InputError, match="no country ABC"):
        counts_of(block | {"country": "ABC"}, "totals")
    assert len(mirror.requests) == 1


def test_the_world_bank_gives_every_page_of_the_history_of_demand(mirror, tmp_path):
    years = range(2000, 2021)
    series = {
        "SP.POP.TOTL": {year: 1000 * year for year in years},
        "NY.GDP.MKTP.PP.KD": {year: None if year < 2005 else 3e6 * year for year in years},
        "SP.URB.TOTL.IN.ZS": dict.fromkeys(years, 40.0),
    }
    for code, by_year in series.items():
        published.worldbank(mirror.folder, "XYZ", code, by_year, rows_a_page=8)
    future = {"scenario": "SSP2", "year": [2030], "population": 3e6, "gdp": 1e10, "urban_share": 50}
    pd.DataFrame(future).to_csv(tmp_path / "ssp.csv", index=False)
    demand = {
        "history": "volume",
        "table": {"source": "worldbank", "country": "XYZ"},
        "scenarios": str(tmp_path / "ssp.csv"),
    }
    recipe = supplied({"growth": {"start": 2020, "urban": "urban", "demand": demand}})
    past = read_economy(recipe.growth.demand, ["XYZ"], 2020, None).past(2020, years)
    assert past.population.tolist() == [1000 * year for year in years]
    assert past.gdp_per_person.dropna().tolist() == [3000] * 16
    assert set(past.urban_share) == {0.4}


def test_futures_in_other_prices_are_put_in_the_world_banks(mirror, tmp_path):
    series = {"SP.POP.TOTL": 1e6, "NY.GDP.MKTP.PP.KD": 3e9, "SP.URB.TOTL.IN.ZS": 40}
    for code, value in series.items():
        published.worldbank(mirror.folder, "XYZ", code, dict.fromkeys(range(2010, 2025), value))
    future = {"scenario": "SSP2", "year": [2020, 2030], "population": 1e6, "gdp": [2e9, 4e9]}
    pd.DataFrame(future).to_csv(tmp_path / "ssp.csv", index=False)
    table = {"source": "worldbank", "country": "XYZ"}
    demand = {"history": "volume", "table": table, "scenarios": str(tmp_path / "ssp.csv")}
    recipe = supplied({"growth": {"start": 2020, "urban": "urban", "demand": demand}})
    economy = read_economy(recipe.growth.demand, ["XYZ"], 2020, None)
    assert economy.future("SSP2", 2020).gdp_per_person.tolist() == [3000, 6000]


def test_a_plain_server_of_a_mirrors_folder_answers_queries_and_final_slashes(country, monkeypatch):
    published.geoboundaries(country.folder, "XYZ", 1, HALVES, ["West", "East"])
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=country.folder.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("DWELLGRID_MIRROR", f"http://127.0.0.1:{server.server_port}/mirror")
        try:
            assert counts_of(HDX)[0].count.sum() == 3000
            block = HDX | {"source": "geoboundaries", "count": "people", "year": 2020}
            assert len(gpd.read_file(supplied({"census": block}).census[0].zones[0])) == 2
            with pytest.raises(InputError, match="no data set cod-ab-abc"):
                counts_of(HDX | {"country": "ABC"})
        finally:
            server.shutdown()


def test_hdx_reads_past_a_row_of_tags(country):
    text = b"ADM1_PCODE,F_TL,T_TL\n#adm1+code,#population+f,#population+total\n01,3,8\n02,4,9\n"
    published.hdx(country.folder, "cod-ps-xyz", {"xyz_admpop_adm1_2021.csv": ("CSV", text)})
    (counts,) = counts_of(HDX)
    assert list(counts.count) == [8, 9]
    assert list(counts.groups["F_TL"]) == [3, 4]


@pytest.mark.parametrize(
    "answer",
    [
        [{"message": [{"value": "Invalid value"}]}],
        [{"page": 0, "pages": 0, "total": 0}, None],
        [{"page": 1, "pages": 1, "total": 2, "lastupdated": ""}, [{"date": "2020", "value": 1}]],
        [{"page": 1, "pages": 2, "total": 2, "lastupdated": ""}, [{"date": "2020", "value": 1}]],
    ],
    ids=["error", "empty", "short", "first page again"],
)
def test_a_partial_or_empty_series_is_refused(mirror, answer):
    mirror.faults["SP.POP.TOTL"] = [(200, {}, json.dumps(answer).encode())] * 2
    with pytest.raises(InputError, match=r"SP\.POP\.TOTL"):
        counts_of({"source": "worldbank", "country": "XYZ"}, "totals")


def test_the_real_samples_give_their_published_figures(samples):
    (caf,) = counts_of({"source": "hdx", "country": "CAF", "level": 1})
    assert (caf.when.year, len(caf.ids), caf.count.sum()) == (2015, 17, 4_953_014)
    assert caf.groups["T_TF"].sum() + caf.groups["T_TM"].sum() == pytest.approx(4_953_014, abs=20)
    table = {"source": "hdx", "country": "VCT", "level": 0}
    (vct,) = counts_of({"table": table}, "totals")
    assert (vct.when.year, vct.count.item(), len(vct.groups)) == (2022, 103_938, 19)
    (belarus,) = counts_of({"source": "un/wpp", "country": "BLR", "year": 1950}, "totals")
    assert belarus.count.item() == 7_127_595
    assert counts_of({"source": "worldbank", "country": "MAR"}, "totals")[-1].count == 38_430_770
    zones = {"source": "geoboundaries", "country": "DJI", "level": 1}
    recipe = supplied({"census": zones | {"count": "people", "year": 2020}})
    assert len(gpd.read_file(recipe.census[0].zones[0])) == 6
