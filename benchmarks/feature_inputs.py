"""The inputs of `features`: a region, census tables as people save them, and public sources.

Each function fills a folder, and at ten times the `scale` it writes ten times as much.
"""

import itertools
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
import xarray as xr
import xlsxwriter
from affine import Affine
from scipy import ndimage
from scipy.spatial import KDTree

from tests.catalogue import published

CRS = "EPSG:32633"
LEFT = 300_000
TOP = 5_500_000
CELL_M = 100
SEXES = ("Female", "Male")
AGES = (*(f"{first}-{first + 4}" for first in range(0, 85, 5)), "85+")
GROUPS = [f"{sex}_{age}" for sex in SEXES for age in ("0_14", "15_39", "40_64", "65_plus")]

# What a scale of one holds.
CELLS = 100_000
CENSUS_ZONES = 100
FINE_ZONES = 1_000
TABLE_ZONES = 1_000
SURVEY_COLUMNS = 100
BUILDINGS = 50_000


def write_region(folder: Path, scale: int) -> None:
    """Towns that grow over three dates, their censuses by sex and age, and their futures."""
    rng = np.random.default_rng(scale)
    side = round((CELLS * scale) ** 0.5)
    hills = _smooth(rng, side, 12)
    appeal = _smooth(rng, side, 6) - 0.3 * hills
    roughness = rng.gamma(3, 1 / 3, hills.shape)
    volumes_m3 = {}
    for year, threshold in ((2000, 0.9), (2010, 0.75), (2020, 0.6)):
        volumes_m3[year] = 30_000 * np.maximum(appeal - threshold, 0) * roughness
        _write_raster(folder / f"volume_{year}.tif", volumes_m3[year])
    _write_raster(folder / "elevation.tif", 500 + 100 * hills)
    _write_netcdf(folder / "climate.nc", 12 - 2 * hills)

    people_per_m3 = np.exp(0.3 * hills + 0.3 * _smooth(rng, side, 3)) / 300
    fine, fine_of_cell = _zones(rng, side, FINE_ZONES * scale)
    fine["population"] = _sums(fine_of_cell, volumes_m3[2020] * people_per_m3)
    fine["quarter"] = np.arange(len(fine)) % 4
    fine.to_file(folder / "fine.gpkg")
    zones, zone_of_cell = _zones(rng, side, CENSUS_ZONES * scale)
    zones.to_file(folder / "zones.gpkg")
    censuses = []
    for year in (2010, 2020):
        counts = _sums(zone_of_cell, volumes_m3[year] * people_per_m3)
        shares = rng.dirichlet(np.full(len(GROUPS), 20), len(counts))
        groups = pd.DataFrame(rng.multinomial(counts, shares), columns=GROUPS)
        censuses.append(groups.assign(code=zones["code"], year=year, people=counts))
    pd.concat(censuses).to_csv(folder / "census.csv", index=False)

    places = rng.uniform(0, side * CELL_M, (20 * scale, 1, 2)) * (1, -1) + (LEFT, TOP)
    roads = shapely.linestrings(places + rng.normal(0, 300, (len(places), 30, 2)).cumsum(axis=1))
    gpd.GeoSeries(roads, crs=CRS).to_file(folder / "roads.gpkg")
    row, col = np.nonzero(volumes_m3[2020])
    cell = rng.integers(0, len(row), BUILDINGS * scale)
    x = LEFT + CELL_M * (col[cell] + rng.random(len(cell)))
    y = TOP - CELL_M * (row[cell] + rng.random(len(cell)))
    outlines = shapely.box(x - 5, y - 4, x + 5, y + 4)
    buildings = gpd.GeoDataFrame({"height": rng.gamma(4, 2, len(x))}, geometry=outlines, crs=CRS)
    buildings.to_parquet(folder / "buildings.parquet")
    _write_futures(folder, counts.sum(), volumes_m3[2020].sum())


def write_tables(folder: Path, scale: int) -> None:
    """One census three times: with a row for each sex and age, in a German CSV, and in Excel."""
    rng = np.random.default_rng(scale)
    zones, _ = _zones(rng, round((CELLS * scale) ** 0.5), TABLE_ZONES * scale)
    zones.to_file(folder / "zones.gpkg")
    long = _by_sex_and_age(rng, zones["code"], rng.lognormal(10, 1, len(zones)).astype(int))
    long.assign(year=2020).to_csv(folder / "long.csv", index=False)

    wide = long.pivot(index="code", columns=["sex", "age"], values="people")
    lines = ["Bevölkerung 2020", "", ";".join(["code", *map("_".join, wide.columns)])]
    for code, figures in wide.iterrows():
        cells = [f"{figure:,}".replace(",", ".") for figure in figures]
        lines.append(";".join([code, *cells]))
    lines += ["", "Quelle: synthetisch"]
    (folder / "wide.csv").write_text("\n".join(lines), "cp1252")

    with xlsxwriter.Workbook(folder / "wide.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "Population by sex and age, 2020")
        sheet.merge_range(2, 0, 3, 0, "code")
        bands = len(AGES) + 1
        for first in range(0, wide.shape[1], bands):
            sheet.merge_range(2, first + 1, 2, first + bands, wide.columns[first][0])
        sheet.write_row(3, 1, wide.columns.get_level_values("age"))
        for row, (code, figures) in enumerate(wide.iterrows(), start=4):
            sheet.write_row(row, 0, [code, *figures])


def write_survey(folder: Path, scale: int) -> None:
    """A table that grows in its columns, of which only one is the people."""
    rng = np.random.default_rng(scale)
    zones, _ = _zones(rng, round(CELLS**0.5), TABLE_ZONES)
    zones.to_file(folder / "zones.gpkg")
    names = [f"B{column:05}E" for column in range(SURVEY_COLUMNS * scale)]
    table = pd.DataFrame(rng.integers(0, 5000, (len(zones), len(names))), zones["code"], names)
    table.rename(columns={names[0]: "population"}).to_csv(folder / "survey_2020.csv")


def write_sources(folder: Path, scale: int) -> None:
    """A mirror of the public sources over one country, and that country's census in it."""
    rng = np.random.default_rng(scale)
    degrees = 0.5 * scale**0.5
    box = (9.1, 3.1, 9.1 + degrees, 3.1 + degrees)

    def noise(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.maximum(rng.normal(-500, 1000, (len(y), len(x))), 0)

    margin = np.array([-0.1, -0.1, 0.1, 0.1])
    for product in ("BUILT_V", "BUILT_S"):
        published.ghsl(folder, product, 2020, box + margin, noise)
    published.worldcover(folder, 9, 3, lambda x, y: 10 + 40 * (noise(x, y) > 900), side=6000)
    for west, south in itertools.product((9, 10), (3, 4)):
        published.dem(folder, 90, west, south, noise, side=1200)

    places = rng.uniform(box[:2], box[2:], (BUILDINGS * scale, 2))
    x, y = places[np.argsort(places[:, 1])].T
    buildings = {
        "geometry": shapely.box(x, y, x + 1e-4, y + 1e-4),
        "height": rng.gamma(4, 2, len(x)),
    }
    published.overture(folder, "2026-09-23.1", [("buildings/building", buildings)], 10_000)

    edges = np.linspace(0, degrees, round((CENSUS_ZONES * scale) ** 0.5) + 1)
    x, y = np.meshgrid(box[0] + edges, box[1] + edges)
    shapes = shapely.box(x[:-1, :-1], y[:-1, :-1], x[1:, 1:], y[1:, 1:]).ravel()
    codes = [f"CM{number:05}" for number in range(len(shapes))]
    counts = pd.DataFrame({"adm1_pcode": codes, "year": 2020})
    counts["T_TL"] = rng.integers(1000, 9000, len(codes))
    boundaries = published.geojson(shapes, adm1_pcode=codes)
    published.hdx(folder, "cod-ab-cmr", {"cmr_admin1.geojson": ("GeoJSON", boundaries)})
    table = counts.to_csv(index=False).encode()
    published.hdx(folder, "cod-ps-cmr", {"cmr_admpop_adm1_2020.csv": ("CSV", table)})


def _smooth(rng: np.random.Generator, side: int, cells: float) -> np.ndarray:
    values = ndimage.gaussian_filter(rng.normal(size=(side, side)), cells)
    return values / values.std()


def _zones(rng: np.random.Generator, side: int, number: int) -> tuple[gpd.GeoDataFrame, np.ndarray]:
    """Give zones that tile the region, and the zone of each cell's centre."""
    side_m = side * CELL_M
    extent = shapely.box(LEFT, TOP - side_m, LEFT + side_m, TOP)
    seeds = rng.uniform(0, side_m, (number, 2)) * (1, -1) + (LEFT, TOP)
    cells = shapely.voronoi_polygons(shapely.multipoints(seeds), extend_to=extent, ordered=True)
    shapes = shapely.clip_by_rect(shapely.get_parts(cells), *extent.bounds)
    codes = [f"Z{zone:06}" for zone in range(number)]
    row, col = np.indices((side, side)).reshape(2, -1) + 0.5
    centres = np.column_stack([LEFT + CELL_M * col, TOP - CELL_M * row])
    _, zone_of_cell = KDTree(seeds).query(centres)
    return gpd.GeoDataFrame({"code": codes}, geometry=shapes, crs=CRS), zone_of_cell


def _sums(zone_of_cell: np.ndarray, people: np.ndarray) -> np.ndarray:
    return np.bincount(zone_of_cell, people.ravel()).round().astype(int)


def _by_sex_and_age(rng: np.random.Generator, codes: pd.Series, counts: np.ndarray) -> pd.DataFrame:
    """Split each count into a row for each sex and age, with rows of their totals."""
    shares = rng.dirichlet(np.full(len(SEXES) * len(AGES), 20), len(counts))
    people = rng.multinomial(counts, shares).reshape(len(counts), len(SEXES), len(AGES))
    for axis in (1, 2):
        people = np.concatenate([people.sum(axis, keepdims=True), people], axis)
    labels = [codes, ("Total", *SEXES), ("Total", *AGES)]
    index = pd.MultiIndex.from_product(labels, names=["code", "sex", "age"])
    return pd.DataFrame({"people": people.ravel()}, index).reset_index()


def _write_raster(path: Path, values: np.ndarray) -> None:
    place = CRS, Affine(CELL_M, 0, LEFT, 0, -CELL_M, TOP)
    layout = {"tiled": True, "compress": "deflate"}
    with rasterio.open(path, "w", "GTiff", *values.shape, 1, *place, "float32", **layout) as file:
        file.write(values, 1)


def _write_netcdf(path: Path, mean: np.ndarray) -> None:
    """Twelve months in packed integers, with the rows from south to north."""
    centres_m = CELL_M * (np.arange(len(mean)) + 0.5)
    months = mean[::-1] + np.arange(12)[:, None, None]
    axes = {
        "time": ("time", np.arange(12), {"units": "months since 2020-01-01"}),
        "y": ("y", (TOP - centres_m)[::-1], {"units": "m", "axis": "Y"}),
        "x": ("x", LEFT + centres_m, {"units": "m", "axis": "X"}),
    }
    packing = {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -32767}
    cube = xr.DataArray(months, axes, ("time", "y", "x"), "heat")
    cube.to_netcdf(path, engine="scipy", encoding={"heat": packing})


def _write_futures(folder: Path, people: float, volume_m3: float) -> None:
    """The people, wealth and built volume of the past, and of two futures."""
    rows = []
    for scenario, pace in (("steady", 0.05), ("boom", 0.15)):
        for year in (2000, 2005, 2010, 2015, 2020, 2030, 2040):
            decades = (year - 2020) / 10
            growth = (1 + (pace if decades > 0 else 0.2)) ** decades
            row = {
                "scenario": scenario,
                "year": year,
                "population": round(people * growth),
                "gdp": round(20_000 * people * growth * 1.2**decades),
                "urban_share": round(0.7 + 0.03 * decades - 0.004 * decades**2, 2),
                "volume_m3": round(volume_m3 * growth * 1.03**decades),
            }
            rows.append(row)
    futures = pd.DataFrame(rows)
    futures.to_csv(folder / "economy.csv", index=False)
    futures[futures["year"] > 2020].to_csv(folder / "futures.csv", index=False)
