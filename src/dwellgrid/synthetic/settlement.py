"""The made-up buildings and their residents, decade by decade."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from dwellgrid.synthetic.terrain import GRID, TOWNS, Terrain, Town, noise

_BUILT_SHARE = {
    1990: 0.075,
    2000: 0.1,
    2010: 0.13,
    2020: 0.165,
}  # Of the land that can be built on.
_OFFICES, _DOCKS = Town("", 18.0, 13.0, 0.75), Town("", 22.8, 13.6, 1.0)


@dataclass(frozen=True)
class Settlement:
    """One year's cells."""

    footprint_m2: np.ndarray
    height_m: np.ndarray
    use: np.ndarray  # "home", "office" or "industry"
    people: np.ndarray
    lights: np.ndarray

    @property
    def volume_m3(self) -> np.ndarray:
        return self.footprint_m2 * self.height_m


def settle(terrain: Terrain, random: np.random.Generator) -> dict[int, Settlement]:
    """Towns spread along roads and over flat land, and thicken as they age. Few live in offices or at the docks."""
    buildable = terrain.buildable
    pull = sum(town.reach_km**0.6 * np.exp(-town.away_km / town.reach_km) for town in TOWNS)
    appeal = (
        np.log(pull + 0.06)
        + 0.75 * np.exp(-terrain.to_road_km / 0.3)
        - 0.05 * terrain.slope_degrees
    )
    appeal += 0.2 * noise(random, 4) + 0.22 * noise(random, 1.2)
    open_land = buildable & (noise(random, 2) < 1.75)  # The rest is parks.
    hamlets = noise(random, 1.1) - 0.08 * terrain.slope_degrees > 1.9
    office = (_OFFICES.away_km + 0.15 * noise(random, 1)) < _OFFICES.reach_km
    industry = (_DOCKS.away_km + 0.2 * noise(random, 2)) < _DOCKS.reach_km
    use = np.select([office, industry], ["office", "industry"], "home")
    plot, storeys, crowding = noise(random, 0.6), noise(random, 0.9), noise(random, 12)
    m3_a_head = np.select(
        [office, industry], [4000, 6000], 230 * np.exp(0.12 * crowding - 0.25 * pull)
    )
    years = {}
    for year, share in _BUILT_SHARE.items():
        age = (appeal - np.quantile(appeal[open_land], 1 - share)).clip(0)
        cover = np.select([industry, age > 0], [0.45, 0.1 + 0.3 * np.tanh(age)], 0.035 * hamlets)
        footprint_m2 = (open_land * cover * np.exp(0.2 * plot) * GRID.dx * GRID.dy).round()
        height_m = np.select([office, industry], [25 + 25 * age, 11], 5 + 5.5 * age**1.5) * np.exp(
            0.25 * storeys
        )
        height_m = height_m.round(1)
        people = random.poisson(footprint_m2 * height_m / m3_a_head)
        glow = ndimage.gaussian_filter(footprint_m2 * np.where(use == "home", 1, 3), 3) / 40
        years[year] = Settlement(footprint_m2, height_m, use, people, glow.round(1))
    return years
