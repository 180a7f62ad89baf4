"""The made-up buildings and their residents, decade by decade."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from dwellgrid.synthetic.terrain import GRID, TOWNS, Bumps, Terrain, Town

# How much of the land that can be built on is town, in each year.
_BUILT_SHARE = {1990: 0.075, 2000: 0.1, 2010: 0.13, 2020: 0.165}

# A cell's appeal is the log of the towns' pull, raised near roads and lowered on slopes.
_PULL_POWER = 0.6  # Of a town's reach, so that a wide town also pulls harder at its centre.
_LEAST_PULL = 0.06  # With this, roads and slopes decide far from any town.
_ROAD_APPEAL = 0.75
_ROAD_REACH_KM = 0.3
_APPEAL_LOST_A_DEGREE = 0.05
_DISTRICT_APPEAL = Bumps(4, size=0.2)
_STREET_APPEAL = Bumps(1.2, size=0.22)

# Parks and hamlets lie where a random surface is above a level. Hamlets keep off the slopes.
_PARKS = Bumps(2)
_PARK_LEVEL = 1.75
_HAMLETS = Bumps(1.1)
_HAMLET_LEVEL = 1.9
_HAMLET_LEVEL_A_DEGREE = 0.08

# Harbourne's offices and docks are ragged discs. They have much volume and few residents, so that
# volume alone does not explain where people live.
_OFFICES = Town("", 18.0, 13.0, reach_km=0.75)
_OFFICES_EDGE_KM = Bumps(1, size=0.15)
_DOCKS = Town("", 22.8, 13.6, reach_km=1.0)
_DOCKS_EDGE_KM = Bumps(2, size=0.2)

# The share of a cell that buildings cover. In a town it grows with age, by up to the added share.
_INDUSTRY_COVER = 0.45
_NEW_TOWN_COVER = 0.1
_ADDED_TOWN_COVER = 0.3
_HAMLET_COVER = 0.035
_LOG_COVER = Bumps(0.6, size=0.2)

# Offices rise in step with their age, and homes faster than that.
_NEW_OFFICE_M = 25
_OFFICE_RISE_M = 25
_INDUSTRY_M = 11
_NEW_HOME_M = 5
_HOME_RISE_M = 5.5
_HOME_RISE_POWER = 1.5
_LOG_HEIGHT = Bumps(0.9, size=0.25)

# The built volume for each resident. Homes are more crowded where the towns' pull is strong.
_OFFICE_M3_A_HEAD = 4000
_INDUSTRY_M3_A_HEAD = 6000
_HOME_M3_A_HEAD = 230
_LOG_ROOM = Bumps(12, size=0.12)
_LOG_ROOM_LOST_TO_PULL = 0.25

# Night lights are the footprints, blurred as a satellite sees them. Workplaces outshine homes.
_WORKPLACE_BRIGHTNESS = 3
_GLOW_CELLS = 3
_M2_A_UNIT_OF_LIGHT = 40


@dataclass(frozen=True)
class Settlement:
    """One year's cells, as arrays on `GRID`.

    Attributes
    ----------
    footprint_m2 : numpy.ndarray
        The ground that buildings cover.
    height_m : numpy.ndarray
        The height of any buildings there.
    use : numpy.ndarray of str
        "home", "office" or "industry".
    people : numpy.ndarray of int
        The residents.
    lights : numpy.ndarray
        Brightness at night, in no real unit.
    """

    footprint_m2: np.ndarray
    height_m: np.ndarray
    use: np.ndarray
    people: np.ndarray
    lights: np.ndarray

    @property
    def volume_m3(self) -> np.ndarray:
        """The built volume of each cell."""
        return self.footprint_m2 * self.height_m


@dataclass(frozen=True)
class _Plots:
    """What stays the same in each cell from one decade to the next."""

    appeal: np.ndarray
    open_land: np.ndarray
    hamlet: np.ndarray
    office: np.ndarray
    industry: np.ndarray
    cover_factor: np.ndarray
    height_factor: np.ndarray
    m3_a_head: np.ndarray


def settle(terrain: Terrain, random: np.random.Generator) -> dict[int, Settlement]:
    """Build the towns, and house their people.

    Towns spread along roads and over flat land, and thicken as they age. Few live in offices or at
    the docks.

    Parameters
    ----------
    terrain : Terrain
        The land to build on.
    random : numpy.random.Generator
        The region's one source of chance.

    Returns
    -------
    dict of int to Settlement
        The cells of each decade from 1990 to 2020.
    """
    plots = _draw_plots(terrain, random)
    return {year: _build(plots, share, random) for year, share in _BUILT_SHARE.items()}


def _draw_plots(terrain: Terrain, random: np.random.Generator) -> _Plots:
    pull = sum(town.reach_km**_PULL_POWER * np.exp(-town.away_km / town.reach_km) for town in TOWNS)
    by_road = _ROAD_APPEAL * np.exp(-terrain.to_road_km / _ROAD_REACH_KM)
    appeal = np.log(pull + _LEAST_PULL) + by_road - _APPEAL_LOST_A_DEGREE * terrain.slope_degrees
    appeal += _DISTRICT_APPEAL.draw(random) + _STREET_APPEAL.draw(random)

    open_land = terrain.buildable & (_PARKS.draw(random) < _PARK_LEVEL)
    hamlet = _HAMLETS.draw(random) - _HAMLET_LEVEL_A_DEGREE * terrain.slope_degrees > _HAMLET_LEVEL
    office = _OFFICES.away_km + _OFFICES_EDGE_KM.draw(random) < _OFFICES.reach_km
    industry = _DOCKS.away_km + _DOCKS_EDGE_KM.draw(random) < _DOCKS.reach_km

    cover_factor = np.exp(_LOG_COVER.draw(random))
    height_factor = np.exp(_LOG_HEIGHT.draw(random))
    home_m3 = _HOME_M3_A_HEAD * np.exp(_LOG_ROOM.draw(random) - _LOG_ROOM_LOST_TO_PULL * pull)
    m3_a_head = np.select([office, industry], [_OFFICE_M3_A_HEAD, _INDUSTRY_M3_A_HEAD], home_m3)
    return _Plots(
        appeal=appeal,
        open_land=open_land,
        hamlet=hamlet,
        office=office,
        industry=industry,
        cover_factor=cover_factor,
        height_factor=height_factor,
        m3_a_head=m3_a_head,
    )


def _build(plots: _Plots, built_share: float, random: np.random.Generator) -> Settlement:
    """Make a town of the most appealing share of the open land."""
    # The further a cell's appeal is above that of the town's edge, the earlier it was built.
    edge_appeal = np.quantile(plots.appeal[plots.open_land], 1 - built_share)
    age = (plots.appeal - edge_appeal).clip(0)
    footprint_m2 = _footprint_m2(plots, age)
    height_m = _height_m(plots, age)
    use = np.select([plots.office, plots.industry], ["office", "industry"], "home")
    people = random.poisson(footprint_m2 * height_m / plots.m3_a_head)
    lit_m2 = footprint_m2 * np.where(use == "home", 1, _WORKPLACE_BRIGHTNESS)
    lights = ndimage.gaussian_filter(lit_m2, _GLOW_CELLS) / _M2_A_UNIT_OF_LIGHT
    return Settlement(footprint_m2, height_m, use, people, lights.round(1))


def _footprint_m2(plots: _Plots, age: np.ndarray) -> np.ndarray:
    town_cover = _NEW_TOWN_COVER + _ADDED_TOWN_COVER * np.tanh(age)
    cover = np.select(
        [~plots.open_land, plots.industry, age > 0, plots.hamlet],
        [0.0, _INDUSTRY_COVER, town_cover, _HAMLET_COVER],
    )
    return (cover * plots.cover_factor * GRID.dx * GRID.dy).round()


def _height_m(plots: _Plots, age: np.ndarray) -> np.ndarray:
    office_m = _NEW_OFFICE_M + _OFFICE_RISE_M * age
    home_m = _NEW_HOME_M + _HOME_RISE_M * age**_HOME_RISE_POWER
    height_m = np.select([plots.office, plots.industry], [office_m, _INDUSTRY_M], home_m)
    return (height_m * plots.height_factor).round(1)
