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

# It lies in the open South Atlantic, which is nobody's home.
GRID = Grid("EPSG:32727", left=480_000, top=6_700_000, dx=100, dy=100, height=240, width=340)

# Each cell's centre: in the grid's CRS, and from the grid's top left corner.
X, Y = np.meshgrid(*GRID.centres(GRID.whole))
EAST_KM = (X - GRID.left) / 1000
SOUTH_KM = (GRID.top - Y) / 1000


class Town(NamedTuple):
    """A centre that draws buildings to it.

    Attributes
    ----------
    name : str
        What its districts are called after.
    east_km, south_km : float
        Where it is, from the grid's top left corner.
    reach_km : float
        The distance over which its pull falls by a factor of e.
    """

    name: str
    east_km: float
    south_km: float
    reach_km: float

    @property
    def away_km(self) -> np.ndarray:
        """Each cell's distance from it."""
        return np.hypot(EAST_KM - self.east_km, SOUTH_KM - self.south_km)

    @property
    def cell(self) -> int:
        """The cell that it is in, counted row by row."""
        return int(self.away_km.argmin())


class Bumps(NamedTuple):
    """A kind of smooth random surface, whose mean is 0.

    Attributes
    ----------
    width_cells : float
        About how wide its bumps are.
    size : float
        Its standard deviation, in the unit of whatever it is added to.
    """

    width_cells: float
    size: float = 1.0

    def draw(self, random: np.random.Generator) -> np.ndarray:
        """Draw one such surface.

        Parameters
        ----------
        random : numpy.random.Generator
            The region's one source of chance.

        Returns
        -------
        numpy.ndarray
            A value for each cell of `GRID`.
        """
        noise = random.standard_normal(X.shape)
        surface = ndimage.gaussian_filter(noise, self.width_cells, mode="wrap")
        return self.size * ((surface - surface.mean()) / surface.std())


TOWNS = (
    Town("Harbourne", 18.5, 13.2, reach_km=3.0),
    Town("Westmere", 7.0, 16.0, reach_km=1.3),
    Town("Highford", 12.0, 5.5, reach_km=1.0),
    Town("Eastcliff", 28.0, 9.5, reach_km=1.2),
    Town("Fellby", 5.0, 8.5, reach_km=0.6),
    Town("Northgate", 22.0, 4.5, reach_km=0.7),
)

# The coast is a line that runs a little north of east, with a bay at Harbourne and a ragged edge.
_COAST_SOUTH_KM = 22.5
_COAST_TILT = 0.13
_BAY_EAST_KM = 21
_BAY_DEPTH_KM = 4.5
_BAY_WIDTH_KM = 3.2
_HEADLANDS_KM = Bumps(14, size=0.5)
_COVES_KM = Bumps(3, size=0.12)

# The river runs south-east into the bay, in bends and smaller wiggles, and widens as it goes.
_SOURCE_EAST_KM = 8.6
_RIVER_TILT = 0.82
_BEND_KM = 0.7
_BEND_KM_A_RADIAN = 1.1
_WIGGLE_KM = 0.2
_WIGGLE_RADIANS_A_KM = 2.3
_RIVER_HALF_WIDTH_KM = 0.09
_RIVER_WIDENING = 0.005

# Hills have ridges of three sizes. They sink to a plain around each town, and rise from the sea
# and from the river over these distances.
_HILLS_M = 520
_LOG_RIDGES = (Bumps(16, size=0.45), Bumps(6, size=0.2), Bumps(2, size=0.04))
_PLAIN_FLATTENING = 0.9
_PLAIN_REACHES = 1.6
_COAST_RISE_KM = 12
_VALLEY_RISE_KM = 3
_VALLEY_POWER = 1.5  # Above 1, so that the valley has a flat floor.
_RIVER_FALL_M_A_KM = 2.5

# The region is the land within a ragged oval with full corners: |x|^power + |y|^power < level.
_OVAL_HALF_WIDTH_KM = 17
_OVAL_HALF_HEIGHT_KM = 13
_OVAL_POWER = 3.5
_OVAL_LEVEL = 0.78
_OVAL_BUMPS = Bumps(9, size=0.07)

_STEEPEST_BUILT_DEGREES = 14  # Nothing is built on a steeper slope.

# Roads join these pairs of `TOWNS`. A flat cell takes an effort of 1 to cross.
_ROADS = ((0, 1), (0, 2), (0, 3), (0, 5), (1, 4), (2, 4), (2, 5), (3, 5))
_DOUBLE_EFFORT_DEGREES = 4
_SEA_EFFORT = 500  # So high that roads go around the bay.

# A road steps by rows and columns, forwards or backwards. The knight's moves let it run at more
# angles than eight.
_ROAD_STEPS = ((0, 1), (1, 0), (1, 1), (1, -1), (1, 2), (1, -2), (2, 1), (2, -1))


@dataclass(frozen=True)
class Terrain:
    """The land, as arrays on `GRID` and shapes in its CRS.

    Attributes
    ----------
    elevation_m : numpy.ndarray
        Height above the sea.
    above_water_m : numpy.ndarray
        Height above the river or the sea.
    slope_degrees : numpy.ndarray
        The steepest slope in each cell.
    water : numpy.ndarray of bool
        The river and the sea.
    border : shapely.Polygon
        The region that the census covers.
    roads : list of shapely.LineString
        The main roads between towns.
    """

    elevation_m: np.ndarray
    above_water_m: np.ndarray
    slope_degrees: np.ndarray
    water: np.ndarray
    border: shapely.Polygon
    roads: list[shapely.LineString]

    @property
    def to_road_km(self) -> np.ndarray:
        """Each cell's distance from the nearest road."""
        on_road = features.rasterize(self.roads, X.shape, transform=GRID.transform) > 0
        return _away_km(on_road)

    @property
    def buildable(self) -> np.ndarray:
        """The cells that are well inside the border, dry, and not steep."""
        inside = shapely.contains_xy(self.border.buffer(-GRID.dx), X, Y)
        return inside & ~self.water & (self.slope_degrees < _STEEPEST_BUILT_DEGREES)


def make_terrain(random: np.random.Generator) -> Terrain:
    """Make the land.

    Parameters
    ----------
    random : numpy.random.Generator
        The region's one source of chance.

    Returns
    -------
    Terrain
        The land and its roads, with no buildings yet.
    """
    inland_km = _inland_km(random)
    sea = inland_km < 0
    river = _river()
    above_water_m = _above_water_m(inland_km, river, random)
    elevation_m = above_water_m + _RIVER_FALL_M_A_KM * inland_km.clip(0)
    gradient = np.hypot(*np.gradient(elevation_m, GRID.dx))
    slope_degrees = np.degrees(np.arctan(gradient))
    border = _outline(~sea & _oval(random))
    effort = 1 + (slope_degrees / _DOUBLE_EFFORT_DEGREES) ** 2 + np.where(sea, _SEA_EFFORT, 0)
    return Terrain(elevation_m, above_water_m, slope_degrees, river | sea, border, _roads(effort))


def _inland_km(random: np.random.Generator) -> np.ndarray:
    """Give how far north of the coast each cell is, which is negative at sea."""
    from_bay = (EAST_KM - _BAY_EAST_KM) / _BAY_WIDTH_KM
    bay_km = _BAY_DEPTH_KM * np.exp(-(from_bay**2))
    coast_km = _COAST_SOUTH_KM - _COAST_TILT * EAST_KM - bay_km
    return coast_km - SOUTH_KM + _HEADLANDS_KM.draw(random) + _COVES_KM.draw(random)


def _river() -> np.ndarray:
    bends_km = _BEND_KM * np.sin(SOUTH_KM / _BEND_KM_A_RADIAN)
    wiggles_km = _WIGGLE_KM * np.sin(SOUTH_KM * _WIGGLE_RADIANS_A_KM)
    course_km = _SOURCE_EAST_KM + _RIVER_TILT * SOUTH_KM + bends_km + wiggles_km
    half_width_km = _RIVER_HALF_WIDTH_KM + _RIVER_WIDENING * SOUTH_KM
    return np.abs(EAST_KM - course_km) < half_width_km


def _above_water_m(
    inland_km: np.ndarray, river: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    ridges = np.exp(sum(bumps.draw(random) for bumps in _LOG_RIDGES))
    plains = np.ones(X.shape)
    for town in TOWNS:
        from_town = town.away_km / (_PLAIN_REACHES * town.reach_km)
        plains *= 1 - _PLAIN_FLATTENING * np.exp(-(from_town**2))
    rise_from_sea = np.tanh(inland_km.clip(0) / _COAST_RISE_KM)
    rise_from_river = np.tanh(_away_km(river) / _VALLEY_RISE_KM) ** _VALLEY_POWER
    return _HILLS_M * ridges * plains * rise_from_sea * rise_from_river


def _oval(random: np.random.Generator) -> np.ndarray:
    across = np.abs(EAST_KM / _OVAL_HALF_WIDTH_KM - 1) ** _OVAL_POWER
    down = np.abs(SOUTH_KM / _OVAL_HALF_HEIGHT_KM - 1) ** _OVAL_POWER
    return across + down + _OVAL_BUMPS.draw(random) < _OVAL_LEVEL


def _away_km(marked: np.ndarray) -> np.ndarray:
    """Give each cell's distance from the nearest marked one."""
    return ndimage.distance_transform_edt(~marked) * GRID.dx / 1000


def _outline(marked: np.ndarray) -> shapely.Polygon:
    """Draw the largest patch of marked cells, without its holes and its stair steps."""
    traced = features.shapes(marked.astype("uint8"), marked, transform=GRID.transform)
    largest = max((shape(patch) for patch, _ in traced), key=shapely.area)
    return shapely.Polygon(largest.exterior).simplify(GRID.dx)


def _roads(effort: np.ndarray) -> list[shapely.LineString]:
    """Find the paths of least effort between towns, so that they wind along the valleys."""
    starts = sorted({start for start, _ in _ROADS})
    start_cells = [TOWNS[start].cell for start in starts]
    graph = _steps_graph(effort)
    _, predecessors = dijkstra(graph, directed=False, indices=start_cells, return_predecessors=True)
    roads = []
    for start, end in _ROADS:
        towards_start = predecessors[starts.index(start)]
        path = [TOWNS[end].cell]
        while path[-1] != TOWNS[start].cell:
            path.append(towards_start[path[-1]])
        road = shapely.LineString(np.column_stack([X.flat[path], Y.flat[path]]))
        roads.append(road.simplify(GRID.dx / 2))
    return roads


def _steps_graph(effort: np.ndarray) -> sparse.csr_matrix:
    """Give the cost of each step between two cells: its length times the effort at its ends."""
    # From these cells, every step stays on the grid.
    cells = np.arange(effort.size).reshape(effort.shape)[:-2, 2:-2].ravel()
    origins = np.tile(cells, len(_ROAD_STEPS))
    targets = np.concatenate([cells + row * GRID.width + col for row, col in _ROAD_STEPS])
    lengths = np.repeat(np.hypot(*np.transpose(_ROAD_STEPS)), len(cells))
    costs = lengths * (effort.flat[origins] + effort.flat[targets])
    return sparse.csr_matrix((costs, (origins, targets)), shape=(effort.size, effort.size))
