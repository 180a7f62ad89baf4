"""The made-up census: blocks, the districts that they make up, and exact counts of both.

A block is the land that is nearer to its middle than to any other block's.
"""

from collections.abc import Mapping

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from dwellgrid.synthetic.terrain import GRID, TOWNS, Terrain, X, Y

# About this many. A model learns from the districts, and is judged on the far finer blocks.
_BLOCKS = 600
_DISTRICTS = 48

# The blocks' middles are those of clusters of places, which are drawn where people live.
_PLACES_A_BLOCK = 12
_EMPTY_CELL_PEOPLE = 0.8  # Added to each cell's chance, so that the countryside has blocks too.
_JITTER_M = 40  # It keeps places within their cell, but off the lattice of the cells' centres.
_RELAXING_ROUNDS = 3  # A few even out the zones' shapes, and leave them irregular.

# Residents stand on a square of spots in their cell, so that a border can divide a cell's people.
_SPOTS_A_SIDE = 4
_SPOT_OFFSETS_M = (np.arange(_SPOTS_A_SIDE) - (_SPOTS_A_SIDE - 1) / 2) / _SPOTS_A_SIDE * GRID.dx
_SPOTS_M = np.stack(np.meshgrid(_SPOT_OFFSETS_M, _SPOT_OFFSETS_M), axis=-1).reshape(-1, 2)

_WOMEN_SHARE = 0.51
_OVER_64_SHARES = (0.1, 0.25)  # Each district's share in each year is drawn between these.


def take_census(
    terrain: Terrain, people: Mapping[int, np.ndarray], random: np.random.Generator
) -> tuple[gpd.GeoDataFrame, gpd.GeoDataFrame, pd.DataFrame]:
    """Draw the zones, and count their people.

    Parameters
    ----------
    terrain : Terrain
        The land, whose border the zones fill.
    people : mapping of int to numpy.ndarray
        The residents of each cell in each census year, from the earliest year to the latest.
    random : numpy.random.Generator
        The region's one source of chance.

    Returns
    -------
    blocks, districts : geopandas.GeoDataFrame
        The zones, with their last counts.
    census : pandas.DataFrame
        The districts' counts, with a row for each district in each year.
    """
    middles = _block_middles(terrain, people[max(people)], random)
    district_of_block = _group_blocks(middles, random)
    blocks = _draw_blocks(middles, district_of_block, terrain.border)
    districts = _draw_districts(blocks)
    blocks["town"] = districts["town"][district_of_block].to_numpy()
    tables = []
    for year, residents in people.items():
        blocks["population"] = _count_blocks(residents, middles, random)
        count = np.bincount(district_of_block, blocks["population"]).astype(int)
        columns = _with_groups(count, random)
        tables.append(districts[["code", "name"]].assign(year=year, **columns))
    return blocks, districts.assign(**columns), pd.concat(tables)


def _block_middles(terrain: Terrain, people: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Make blocks small where people are dense, as a census draws them."""
    chance = np.where(terrain.buildable, people + _EMPTY_CELL_PEOPLE, 0).ravel()
    cells = random.choice(people.size, _PLACES_A_BLOCK * _BLOCKS, p=chance / chance.sum())
    jitter_m = random.uniform(-_JITTER_M, _JITTER_M, (len(cells), 2))
    places = np.column_stack([X.flat[cells], Y.flat[cells]]) + jitter_m
    middles = _cluster_middles(places, _BLOCKS, random)
    return middles[shapely.contains_xy(terrain.border, *middles.T)]


def _group_blocks(middles: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Give each block's district. Their numbers start at 0, and have no gaps."""
    district_middles = _cluster_middles(middles, _DISTRICTS, random)
    _, district_of_block = np.unique(_nearest(district_middles, middles), return_inverse=True)
    return district_of_block


def _cluster_middles(places: np.ndarray, clusters: int, random: np.random.Generator) -> np.ndarray:
    """Run a few rounds of k-means."""
    middles = places[random.choice(len(places), clusters, replace=False)]
    for _ in range(_RELAXING_ROUNDS):
        middles = pd.DataFrame(places).groupby(_nearest(middles, places)).mean().to_numpy()
    return middles


def _nearest(middles: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Give the position of the middle that is nearest to each place."""
    _, nearest = KDTree(middles).query(places)
    return nearest


def _draw_blocks(
    middles: np.ndarray, district_of_block: np.ndarray, border: shapely.Polygon
) -> gpd.GeoDataFrame:
    voronoi = shapely.voronoi_polygons(shapely.multipoints(middles), extend_to=border, ordered=True)
    polygons = shapely.intersection(shapely.get_parts(voronoi), border)
    columns = {
        "code": [f"B{block + 1:03}" for block in range(len(middles))],
        "district": [f"D{district + 1:02}" for district in district_of_block],
    }
    return gpd.GeoDataFrame(columns, geometry=polygons, crs=GRID.crs)


def _draw_districts(blocks: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Join each district's blocks, and name it after the nearest town, as in "Westmere 2"."""
    districts = blocks[["district", "geometry"]].dissolve("district")
    districts = districts.rename_axis("code").reset_index()
    town_centres = np.array([(X.flat[town.cell], Y.flat[town.cell]) for town in TOWNS])
    nearest_towns = _nearest(town_centres, districts.centroid.get_coordinates().to_numpy())
    towns = pd.Series([TOWNS[town].name for town in nearest_towns])
    number_in_town = towns.groupby(towns).cumcount() + 1
    districts["name"] = towns + " " + number_in_town.astype(str)
    districts["town"] = towns
    return districts


def _count_blocks(
    people: np.ndarray, middles: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Give each resident one of the spots in their cell, and count them in that spot's block."""
    lived_in = people > 0
    spots = np.column_stack([X[lived_in], Y[lived_in]])[:, None] + _SPOTS_M
    even_chances = np.full(len(_SPOTS_M), 1 / len(_SPOTS_M))
    people_at_spot = random.multinomial(people[lived_in], even_chances).ravel()
    block_of_spot = _nearest(middles, spots).ravel()
    return np.bincount(block_of_spot, people_at_spot, minlength=len(middles)).astype(int)


def _with_groups(count: np.ndarray, random: np.random.Generator) -> dict[str, np.ndarray]:
    """Give the columns of one census: the districts' people, and their sexes and ages."""
    women = random.binomial(count, _WOMEN_SHARE)
    over_64_share = random.uniform(*_OVER_64_SHARES, len(count))
    over_64 = random.binomial(count, over_64_share)
    return {"population": count, "women": women, "men": count - women, "over_64": over_64}
