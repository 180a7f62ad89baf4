"""The made-up census: blocks, the districts that they make up, and exact counts of both."""

from collections.abc import Mapping

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from dwellgrid.synthetic.terrain import GRID, TOWNS, Terrain, X, Y

_BLOCKS, _DISTRICTS = 600, 48
_SPOTS = (np.stack(np.meshgrid(*[np.arange(4)] * 2), axis=-1).reshape(-1, 2) - 1.5) / 4 * GRID.dx


def take_census(
    terrain: Terrain, people: Mapping[int, np.ndarray], random: np.random.Generator
) -> tuple[gpd.GeoDataFrame, gpd.GeoDataFrame, pd.DataFrame]:
    """Give the blocks and the districts with their last counts, and a table of the districts' counts by year."""
    middles = _middles(terrain, people[max(people)], random)
    district = KDTree(_relaxed(middles, _DISTRICTS, random)).query(middles)[1]
    district = np.unique(district, return_inverse=True)[1]
    cells = shapely.voronoi_polygons(
        shapely.multipoints(middles), extend_to=terrain.border, ordered=True
    )
    blocks = gpd.GeoDataFrame(
        {
            "code": [f"B{number + 1:03}" for number in range(len(middles))],
            "district": [f"D{d + 1:02}" for d in district],
        },
        geometry=shapely.intersection(shapely.get_parts(cells), terrain.border),
        crs=GRID.crs,
    )
    districts = (
        blocks[["district", "geometry"]].dissolve("district").rename_axis("code").reset_index()
    )
    seats = KDTree([(X.flat[town.cell], Y.flat[town.cell]) for town in TOWNS])
    towns = pd.Series([TOWNS[k].name for k in seats.query(districts.centroid.get_coordinates())[1]])
    districts["name"], districts["town"] = (
        towns + " " + (towns.groupby(towns).cumcount() + 1).astype(str),
        towns,
    )
    blocks["town"] = towns[district].to_numpy()
    tables = []
    for year, residents in people.items():
        blocks["population"] = _count(residents, middles, random)
        count = np.bincount(district, blocks.population).astype(int)
        women, over_64 = (
            random.binomial(count, 0.51),
            random.binomial(count, random.uniform(0.1, 0.25, len(count))),
        )
        columns = {"population": count, "women": women, "men": count - women, "over_64": over_64}
        tables.append(districts[["code", "name"]].assign(year=year, **columns))
    return blocks, districts.assign(**columns), pd.concat(tables)


def _middles(terrain: Terrain, people: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Blocks are small where people are dense, as a census draws them."""
    chance = (terrain.buildable * (people + 0.8)).ravel()
    cells = random.choice(people.size, 12 * _BLOCKS, p=chance / chance.sum())
    places = np.column_stack([X.flat[cells], Y.flat[cells]]) + random.uniform(
        -40, 40, (len(cells), 2)
    )
    middles = _relaxed(places, _BLOCKS, random)
    return middles[shapely.contains_xy(terrain.border, *middles.T)]


def _relaxed(places: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """A few rounds of k-means, which even out the zones' shapes."""
    middles = places[random.choice(len(places), count, replace=False)]
    for _ in range(3):
        middles = pd.DataFrame(places).groupby(KDTree(middles).query(places)[1]).mean().to_numpy()
    return middles


def _count(people: np.ndarray, middles: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Give each resident one of 16 spots in their cell, and count them in the block that holds it."""
    lived_in = people > 0
    spots = np.column_stack([X[lived_in], Y[lived_in]])[:, None] + _SPOTS
    at_spot = random.multinomial(people[lived_in], np.full(len(_SPOTS), 1 / len(_SPOTS)))
    return np.bincount(
        KDTree(middles).query(spots)[1].ravel(), at_spot.ravel(), len(middles)
    ).astype(int)
