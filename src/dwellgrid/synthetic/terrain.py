"""The made-up land: a bay, hills, a river, towns, and the roads between them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely
from rasterio import features
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra
from shapely.geometry import shape

from dwellgrid.grid import Grid

GRID = Grid(
    "EPSG:32727", 480_000, 6_700_000, 100, 100, 240, 340
)  # The open South Atlantic: nobody's home.
X, Y = np.meshgrid(*GRID.centres(GRID.whole))
EAST_KM, SOUTH_KM = (X - GRID.left) / 1000, (GRID.top - Y) / 1000


class Town(NamedTuple):
    name: str
    east_km: float
    south_km: float
    reach_km: float

    @property
    def away_km(self) -> np.ndarray:
        return np.hypot(EAST_KM - self.east_km, SOUTH_KM - self.south_km)

    @property
    def cell(self) -> int:
        return int(self.away_km.argmin())


TOWNS = (
    Town("Harbourne", 18.5, 13.2, 3.0),
    Town("Westmere", 7.0, 16.0, 1.3),
    Town("Highford", 12.0, 5.5, 1.0),
    Town("Eastcliff", 28.0, 9.5, 1.2),
    Town("Fellby", 5.0, 8.5, 0.6),
    Town("Northgate", 22.0, 4.5, 0.7),
)
_ROADS = ((0, 1), (0, 2), (0, 3), (0, 5), (1, 4), (2, 4), (2, 5), (3, 5))


@dataclass(frozen=True)
class Terrain:
    """Arrays on `GRID`, and shapes in its CRS."""

    elevation_m: np.ndarray
    above_water_m: np.ndarray  # Above the river or the sea.
    slope_degrees: np.ndarray
    water: np.ndarray
    border: shapely.Polygon
    roads: list[shapely.LineString]

    @property
    def to_road_km(self) -> np.ndarray:
        return _away_km(features.rasterize(self.roads, X.shape, transform=GRID.transform) > 0)

    @property
    def buildable(self) -> np.ndarray:
        return (
            shapely.contains_xy(self.border.buffer(-GRID.dx), X, Y)
            & ~self.water
            & (self.slope_degrees < 14)
        )


def noise(random: np.random.Generator, cells: float) -> np.ndarray:
    """A smooth random surface of unit variance, with bumps about that many cells wide."""
    surface = ndimage.gaussian_filter(random.standard_normal(X.shape), cells, mode="wrap")
    return (surface - surface.mean()) / surface.std()


def make_terrain(random: np.random.Generator) -> Terrain:
    bay_km = 4.5 * np.exp(-(((EAST_KM - 21) / 3.2) ** 2))
    inland_km = (
        22.5
        - 0.13 * EAST_KM
        - bay_km
        - SOUTH_KM
        + 0.5 * noise(random, 14)
        + 0.12 * noise(random, 3)
    )
    course_km = 8.6 + 0.82 * SOUTH_KM + 0.7 * np.sin(SOUTH_KM / 1.1) + 0.2 * np.sin(SOUTH_KM * 2.3)
    river, sea = np.abs(EAST_KM - course_km) < 0.09 + 0.005 * SOUTH_KM, inland_km < 0
    ridges = np.exp(0.45 * noise(random, 16) + 0.2 * noise(random, 6) + 0.04 * noise(random, 2))
    plains = np.prod(
        [1 - 0.9 * np.exp(-((town.away_km / (1.6 * town.reach_km)) ** 2)) for town in TOWNS], axis=0
    )
    above_water_m = (
        520
        * ridges
        * plains
        * np.tanh(inland_km.clip(0) / 12)
        * np.tanh(_away_km(river) / 3) ** 1.5
    )
    elevation_m = above_water_m + 2.5 * inland_km.clip(0)
    slope = np.degrees(np.arctan(np.hypot(*np.gradient(elevation_m, GRID.dx))))
    rim = (
        np.abs(EAST_KM / 17 - 1) ** 3.5 + np.abs(SOUTH_KM / 13 - 1) ** 3.5 + 0.07 * noise(random, 9)
    )
    border = _outline(~sea & (rim < 0.78))
    return Terrain(
        elevation_m,
        above_water_m,
        slope,
        river | sea,
        border,
        _roads(1 + (slope / 4) ** 2 + 500 * sea),
    )


def _away_km(cells: np.ndarray) -> np.ndarray:
    return ndimage.distance_transform_edt(~cells) * GRID.dx / 1000


def _outline(cells: np.ndarray) -> shapely.Polygon:
    patches = [
        shape(patch)
        for patch, _ in features.shapes(cells.astype("uint8"), cells, transform=GRID.transform)
    ]
    return shapely.Polygon(max(patches, key=shapely.area).exterior).simplify(GRID.dx)


def _roads(effort: np.ndarray) -> list[shapely.LineString]:
    """The paths of least effort between towns, so that they wind along the valleys."""
    cells = np.arange(effort.size).reshape(effort.shape)[:-2, 2:-2].ravel()
    steps = [(0, 1), (1, 0), (1, 1), (1, -1), (1, 2), (1, -2), (2, 1), (2, -1)]
    first, second = (
        np.tile(cells, len(steps)),
        np.concatenate([cells + row * GRID.width + col for row, col in steps]),
    )
    lengths = np.repeat(np.hypot(*np.transpose(steps)), len(cells))
    graph = sparse.csr_matrix(
        (lengths * (effort.flat[first] + effort.flat[second]), (first, second)), [effort.size] * 2
    )
    starts = sorted({start for start, _ in _ROADS})
    _, before = dijkstra(
        graph, False, [TOWNS[start].cell for start in starts], return_predecessors=True
    )
    roads = []
    for start, end in _ROADS:
        path = [TOWNS[end].cell]
        while path[-1] != TOWNS[start].cell:
            path.append(before[starts.index(start), path[-1]])
        roads.append(
            shapely.LineString(np.column_stack([X.flat[path], Y.flat[path]])).simplify(GRID.dx / 2)
        )
    return roads
