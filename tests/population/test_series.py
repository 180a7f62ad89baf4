import numpy as np
import pandas as pd
import pytest

import dwellgrid
from dwellgrid.errors import InputError, RecipeError
from tests import made

SIDE = 24


def run(recipe, folder, model="proportional"):
    summary = dwellgrid.map_population(
        recipe, model=model, out=folder / "out", report=False
    ).summary
    maps = {
        (each["year"], each["scenario"]): made.read(folder / "out" / each["file"])
        for each in summary["years"]
    }
    return {
        year if scenario is None else (year, scenario): people
        for (year, scenario), people in maps.items()
    }, summary


def table(path, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)
    return str(path)


@pytest.fixture
def city(tmp_path):
    """A synthetic city that grows from 2000 to 2020, whose districts differ as no layer shows."""
    rng = np.random.default_rng(0)
    built_in = np.where(
        rng.random((SIDE, SIDE)) < 0.5, 1990, rng.integers(2001, 2030, (SIDE, SIDE))
    )
    volume = rng.uniform(1000, 3000, (SIDE, SIDE)).astype("float32")
    crowding = np.kron(rng.uniform(0.005, 0.02, (4, 4)), np.ones((6, 6)))
    truth = {year: volume * crowding * (built_in <= year) for year in range(2000, 2021)}
    for year in truth:
        made.raster(tmp_path / f"volume_{year}.tif", volume * (built_in <= year))
    source = str(tmp_path / "volume_{year}.tif")
    recipe = {
        "years": {"from": 2000, "to": 2020},
        "grid": {"like": str(tmp_path / "volume_2000.tif")},
        "census": [
            made.counts(
                tmp_path / f"{year}.parquet",
                made.squares(SIDE // cells, cells),
                made.square_sums(truth[year], cells),
                year,
            )
            for year, cells in ((2000, 6), (2010, 4), (2020, 3))
        ],
        "layers": {
            "volume": {
                "raster": source,
                "years": {"from": 2000, "to": 2020, "step": 5},
                "kind": "amount",
            },
            "built": {
                "raster": source,
                "years": {"from": 2000, "to": 2020},
                "kind": "amount",
                "covariate": False,
            },
        },
        "model": {"mask": "built > 0"},
    }
    return recipe, truth


def jumps(maps):
    return {year: np.abs(maps[year] - maps[year - 1]).sum() for year in range(2001, 2021)}


@pytest.mark.parametrize("model", ["proportional", "auto"])
def test_a_series_does_not_jump_at_a_census_and_nobody_lives_on_unbuilt_land(tmp_path, city, model):
    recipe, truth = city
    maps, summary = run(recipe, tmp_path, model)
    change = jumps(maps)
    at_census = [change.pop(year) for year in (2001, 2010, 2011, 2020)]
    assert np.mean(at_census) <= 1.1 * np.mean(list(change.values()))
    assert max(at_census) <= 1.1 * max(change.values())
    assert all((maps[year][truth[year] == 0] == 0).all() for year in truth)
    assert maps[2004].sum() == pytest.approx(
        0.6 * truth[2000].sum() + 0.4 * truth[2010].sum(), rel=1e-6
    )
    assert [each["basis"] for each in summary["years"][:2]] == ["census", "between censuses"]
    np.testing.assert_allclose(
        made.read(tmp_path / "out/change_2000_2020.tif"), maps[2020] - maps[2000], atol=1e-4
    )


def test_the_papers_way_jumps_and_is_further_from_the_truth(tmp_path, city):
    recipe, truth = city
    recipe["years"] = [2010, 2011]
    ours, theirs = (
        run(recipe | {"series": {"carry": carry}}, tmp_path)[0] for carry in (True, False)
    )
    for reference in (ours[2010], truth[2011]):
        assert np.abs(ours[2011] - reference).sum() < 0.7 * np.abs(theirs[2011] - reference).sum()


def test_a_year_outside_the_censuses_needs_totals_and_then_holds_the_nearest_layers(tmp_path, city):
    recipe = city[0] | {"years": [2025]}
    with pytest.raises(RecipeError, match=r"2025.*\[\[totals\]\]"):
        run(recipe, tmp_path)
    maps, summary = run(
        recipe | {"years": [2020, 2025], "totals": [{"year": 2025, "count": 9000}]}, tmp_path
    )
    np.testing.assert_allclose(maps[2025], maps[2020] * 9000 / maps[2020].sum(), rtol=1e-5)
    assert summary["years"][1]["held_layers"] == {"volume": 2020, "built": 2020}


@pytest.mark.parametrize("wide", [False, True])
def test_every_province_keeps_its_total_and_the_census_wins_its_own_year(tmp_path, wide):
    recipe = made.town(tmp_path) | {"years": [2010, 2020]}
    provinces = made.counts(tmp_path / "provinces.parquet", made.squares(2, 20), [0] * 4)["zones"]
    codes, people = ["z0", "z1", "z2", "z3"], [100, 2000, 300, 4000]
    long = {"code": codes * 2, "year": [2010] * 4 + [2020] * 4, "n": people * 2}
    source = table(
        tmp_path / "t.csv", **({"code": codes, "2010": people, "2020": people} if wide else long)
    )
    recipe["totals"] = [
        {"zones": provinces, "id": "code", "table": source} | ({} if wide else {"count": "n"})
    ]
    maps, summary = run(recipe, tmp_path)
    np.testing.assert_allclose(made.square_sums(maps[2010], 20), people, rtol=1e-6)
    assert summary["years"][1]["totals_gap"] == pytest.approx(6400 - maps[2020].sum(), rel=1e-5)
    recipe["census"][0]["keep"] = False
    np.testing.assert_allclose(
        made.square_sums(run(recipe, tmp_path)[0][2020], 20), people, rtol=1e-6
    )


@pytest.mark.parametrize("zoned", [False, True])
def test_anchored_totals_give_growth_rates_from_the_last_census(tmp_path, zoned):
    recipe = made.town(tmp_path) | {"years": [2020, 2030]}
    rows = {
        "code": "z0",
        "scenario": ["low", "low", "high", "high"],
        "year": [2015, 2030, 2020, 2030],
        "n": [40, 70, 50, 100],
    }
    block = {"table": table(tmp_path / "t.csv", **rows), "count": "n", "anchor": True}
    if zoned:
        block |= {
            "zones": made.counts(tmp_path / "all.parquet", made.squares(1, 40), [0])["zones"],
            "id": "code",
        }
    maps, _ = run(recipe | {"totals": [block]}, tmp_path)
    np.testing.assert_allclose(maps[2030, "high"], 2 * maps[2020], rtol=1e-5)
    np.testing.assert_allclose(maps[2030, "low"], 1.4 * maps[2020], rtol=1e-5)
    block["table"] = table(tmp_path / "t.csv", code=["z0"], year=[2030], n=[70])
    with pytest.raises(InputError, match="census year 2020"):
        run(recipe | {"totals": [block]}, tmp_path)


def test_a_zone_counted_empty_stays_empty_until_it_is_built_on(tmp_path):
    dates = {2020: [[5, 5, 5, 0]], 2030: [[5, 5, 5, 5]]}
    paths = {
        year: made.raster(tmp_path / f"{year}.tif", np.array(values, "float32"))
        for year, values in dates.items()
    }
    recipe = {
        "years": [2030],
        "grid": {"like": paths[2020]},
        "census": [
            made.counts(
                tmp_path / "z.parquet", [made.box(0, 0, 1, 2), made.box(0, 2, 1, 2)], [90, 0]
            )
        ],
        "totals": [{"year": 2030, "count": 100}],
        "layers": {"built": {"raster": paths, "kind": "amount"}},
    }
    np.testing.assert_allclose(run(recipe, tmp_path)[0][2030], [[45, 45, 0, 10]], rtol=1e-5)


def test_the_distant_past_follows_its_own_layers_and_territory_not_the_modern_towns(tmp_path):
    modern, old = np.ones((2, 8), "float32"), np.array([[1, 1, 2, 2, 1, 1, 9, 9]] * 2, "float32")
    paths = {
        2000: made.raster(tmp_path / "2000.tif", modern),
        1820: made.raster(tmp_path / "1820.tif", old),
    }
    recipe = {
        "years": [1820],
        "grid": {"like": paths[2000]},
        "census": [
            made.counts(
                tmp_path / "z.parquet",
                [made.box(0, 0, 2, 2), made.box(0, 2, 2, 2)],
                [9000, 10],
                2000,
            )
        ],
        "totals": [made.counts(tmp_path / "old.parquet", [made.box(0, 0, 2, 8)], [520], 1820)],
        "layers": {"fields": {"raster": paths, "kind": "amount"}},
    }
    maps, summary = run(recipe, tmp_path)
    np.testing.assert_allclose(maps[1820], old * 10, rtol=1e-5)
    assert summary["years"][0]["share_unseen"] == 0.5


def test_between_censuses_of_different_territories_nobody_is_crowded_into_the_smaller(tmp_path):
    halves = [made.box(0, 0, 2, 2), made.box(0, 2, 2, 2)]
    censuses = [made.counts(tmp_path / "a.parquet", halves[:1], [100], 2000)]
    censuses += [made.counts(tmp_path / "b.parquet", halves, [100, 100], 2010)]
    maps, _ = run(
        {"years": [2004, 2006], "grid": {"resolution": 100, "crs": made.CRS}, "census": censuses},
        tmp_path,
    )
    np.testing.assert_allclose(maps[2004], [[25, 25, np.nan, np.nan]] * 2, rtol=1e-6)
    np.testing.assert_allclose(maps[2006], 25, rtol=1e-6)


def test_groups_keep_their_zone_counts_and_add_up_to_the_map_in_every_year(tmp_path):
    recipe = made.town(tmp_path) | {
        "years": [2020, 2025],
        "totals": [{"year": 2025, "count": 5000}],
    }
    people = np.arange(16) * 100.0
    men = (people * np.random.default_rng(0).uniform(0.3, 0.7, 16)).round()
    census = made.counts(
        tmp_path / "z.parquet",
        made.squares(4, 10),
        people,
        men=men,
        women=people - men,
        old=people / 4,
    )
    maps, _ = run(recipe | {"census": [census | {"groups": ["men", "women", "old"]}]}, tmp_path)
    for year in (2020, 2025):
        bands = made.read(tmp_path / f"out/groups_{year}.tif", [1, 2, 3])
        np.testing.assert_allclose(bands[0] + bands[1], maps[year], rtol=1e-6)
        np.testing.assert_allclose(
            made.square_sums(bands[0], 10), men * maps[year].sum() / people.sum(), rtol=1e-5
        )


def test_a_national_total_does_not_move_people_into_a_desert_that_a_raster_misses(tmp_path):
    source = made.raster(tmp_path / "built.tif", np.ones((2, 2), "float32"))
    recipe = {
        "years": [2025],
        "grid": {"like": source},
        "census": [
            made.counts(
                tmp_path / "z.parquet", [made.box(0, 0, 2, 2), made.box(0, 2, 2, 20)], [9999, 1]
            )
        ],
        "totals": [{"year": 2025, "count": 20_000}],
        "layers": {"built": {"raster": source, "kind": "amount"}},
    }
    assert run(recipe, tmp_path)[0][2025][:, 2:].sum() == pytest.approx(2)


def test_anchored_totals_between_two_censuses_meet_both(tmp_path):
    zones = made.squares(1, 2)
    censuses = [
        made.counts(tmp_path / f"{year}.parquet", zones, [n], year)
        for year, n in ((2000, 100), (2010, 300))
    ]
    estimates = pd.DataFrame({"year": [2000, 2009, 2010, 2020], "n": [10, 19, 20, 30]})
    recipe = {
        "years": [2009, 2020],
        "grid": {"resolution": 100, "crs": made.CRS},
        "census": censuses,
    }
    maps, _ = run(
        recipe | {"totals": [{"table": estimates, "count": "n", "anchor": True}]}, tmp_path
    )
    assert maps[2009].sum() == pytest.approx(0.1 * 190 + 0.9 * 285)
    assert maps[2020].sum() == pytest.approx(450)


def test_an_anchor_allows_an_uninhabited_zone_and_refuses_one_that_the_census_missed(tmp_path):
    halves = [made.box(0, 0, 2, 2), made.box(0, 2, 2, 2)]
    provinces = made.counts(tmp_path / "provinces.parquet", halves, [0, 0])["zones"]

    def anchored(second):
        rows = pd.DataFrame({"code": ["z0", "z1"], "2020": [10, second], "2030": [20, second]})
        recipe = {
            "years": [2030],
            "grid": {"resolution": 100, "crs": made.CRS},
            "census": [made.counts(tmp_path / "z.parquet", halves[:1], [100])],
            "totals": [{"zones": provinces, "id": "code", "table": rows, "anchor": True}],
        }
        return run(recipe, tmp_path)[0][2030]

    np.testing.assert_allclose(anchored(0), [[50, 50, 0, 0]] * 2, rtol=1e-6)
    with pytest.raises(InputError, match="has nobody in z1"):
        anchored(10)


def test_a_census_that_is_not_kept_still_gives_its_mix_of_groups(tmp_path):
    census = made.counts(
        tmp_path / "z.parquet", made.squares(2, 20), [100] * 4, old=[10, 20, 30, 40]
    )
    recipe = made.town(tmp_path) | {"census": [census | {"groups": ["old"], "keep": False}]}
    maps, _ = run(recipe | {"totals": [{"year": 2020, "count": 900}]}, tmp_path)
    old = made.square_sums(made.read(tmp_path / "out/groups_2020.tif"), 20)
    np.testing.assert_allclose(
        old / made.square_sums(maps[2020], 20), [0.1, 0.2, 0.3, 0.4], rtol=1e-5
    )
