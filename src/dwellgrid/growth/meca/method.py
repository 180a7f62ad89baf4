"""MECA-3D: a network gives each cell's suitability and height, and a roulette picks the new urban land."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from dwellgrid.errors import RecipeError
from dwellgrid.evaluate.growth import Errors, roc
from dwellgrid.grid import Tile
from dwellgrid.growth.automaton import roulette
from dwellgrid.growth.method import GrowthMethod, Offer, Period, Realisation
from dwellgrid.growth.sites.land import Land
from dwellgrid.growth.sites.nearby import REACH, nearby
from dwellgrid.growth.sites.unknown import require_known
from dwellgrid.layers.field import Field
from dwellgrid.layers.focal import focal_of
from dwellgrid.layers.stack import Stack
from dwellgrid.when import When

if TYPE_CHECKING:
    from dwellgrid.growth.meca.network import Network

PATCH = 64
MOST_PATCHES = 640
_STRIDE = PATCH // 2
_RAMP = (
    np.minimum(np.arange(PATCH) + 0.5, PATCH - 0.5 - np.arange(PATCH)).astype(np.float32) / _STRIDE
)
_TENT = np.outer(
    _RAMP, _RAMP
)  # The four patches over a cell have weights that add up to 1, so no seam shows.


class Meca(GrowthMethod):
    """Learns where cities are in the start year, and builds on new land only."""

    def __init__(self, land: Land, by_volume: bool, need: np.ndarray, seed: int) -> None:
        if find_spec("torch") is None:
            raise RecipeError(
                '[growth] method = "meca" needs torch: install dwellgrid with its `deep` extra.'
            )
        from dwellgrid.growth.meca.network import train

        self._land, self._by_volume, section = land, by_volume, land.section
        require_known(land, [section.start])
        # A new cell gets at least a tenth of the mean volume, so twice the usual sites are sure to be enough.
        self.sites = land.sites(
            section.start, 2 * land.survey(section.start).cells_for(need, by_volume)
        )
        patches = self._patches(seed)
        # Every fifth patch in order of urban share is held out, so that even a small city is tested on some of it.
        held = np.argsort(np.argsort(-np.nansum(patches[1], axis=(1, 2)), kind="stable")) % 5 == 2
        drivers, urban, height_m = (part[~held] for part in patches)
        self._network = train(drivers, urban, height_m, section.epochs, seed)
        self.model = {
            "learned_from": "present",
            "dates": [section.start],
            "losses": self._network.losses,
        }
        self.check = self._checked(*(part[held] for part in patches)) if held.any() else None
        start = land.urban(section.start)
        shares = self.sites.gather(
            land.stack.engine,
            lambda tile, flat: nearby(start.read(tile.padded(REACH)), tile, flat)[0],
        )
        self._neighbours = np.rint(8 * shares).astype(np.int8)

    def predict(self, stack: Stack, period: Period) -> tuple[np.ndarray, np.ndarray]:
        sites, network, drivers = self.sites, self._network, self._drivers(stack, period.ends)
        suitability, height_m = sites.gather(
            stack.engine,
            lambda tile, flat: _predicted(network, drivers, tile, flat),
            "Predicting growth",
        )
        least_m3 = max(sites.urban_from_m3, float(sites.volume_m3[sites.urban].mean()) / 10)
        gain_m3 = np.maximum(height_m * sites.area_m2 - sites.volume_m3, least_m3)
        return np.maximum(suitability, 1e-6), gain_m3

    def step(
        self, run: Realisation, offer: Offer, need: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        sites, gained = self.sites, np.zeros(len(need))
        cost = offer.gain_m3 if self._by_volume else sites.area_km2
        run.neighbours = self._neighbours.copy() if run.neighbours is None else run.neighbours
        for region, rows in sites.by_region.items():
            if need[region] > 0 and len(rows := rows[~run.urban[rows]]):
                rows = roulette(
                    rows,
                    sites.ids,
                    sites.grid.width,
                    offer.rank,
                    cost,
                    run.neighbours,
                    need[region],
                    random,
                )
                run.turn_urban(rows, offer)
                gained[region] = cost[rows].sum(dtype=float)
        return gained

    def _drivers(self, stack: Stack, when: When) -> list[Field]:
        """With none given, broad means of the start's city stand in for the paper's distance to city centres."""
        land = self._land
        if land.section.drivers:
            return [stack.field(name, when) for name in land.section.drivers]
        layers = [land.urban(land.section.start), land.volume(land.section.start)][
            : 2 if land.section.volume else 1
        ]
        return [
            focal_of(layer, window).stored(stack.store) for layer in layers for window in (15, 45)
        ]

    def _patches(self, seed: int) -> list[np.ndarray]:
        """Drivers, urban land and height, in a sample of the patches that hold sites."""
        land, grid, start = self._land, self.sites.grid, self._land.section.start
        drivers, urban, volume = (
            self._drivers(land.stack, When(start)),
            land.urban(start),
            land.volume(start),
        )
        corners = _corners(*np.divmod(self.sites.ids, grid.width), PATCH)
        corners = corners[
            np.sort(np.random.default_rng(seed).permutation(len(corners))[:MOST_PATCHES])
        ]

        def read(corner: np.ndarray) -> tuple[np.ndarray, ...]:
            patch = Tile(int(corner[0]), int(corner[1]), PATCH, PATCH)
            inside, (on, height_m) = (
                patch & grid.whole,
                np.full((2, PATCH, PATCH), np.nan, np.float32),
            )
            on[inside.within(patch)] = urban.read(inside)
            height_m[inside.within(patch)] = volume.read(inside) / (grid.area_km2(inside) * 1e6)
            return np.stack([driver.read(patch) for driver in drivers]), on, height_m

        return [
            np.stack(part)
            for part in zip(*land.stack.engine.map(read, list(corners), "Patches"), strict=True)
        ]

    def _checked(
        self, drivers: np.ndarray, urban: np.ndarray, height_m: np.ndarray
    ) -> dict[str, Any]:
        suitability, predicted_m = self._network.predict(drivers)
        known, built = ~np.isnan(urban), (urban == 1) & ~np.isnan(height_m)
        errors = (
            Errors.of(height_m[built], predicted_m[built]).measures("m")
            if self._land.section.volume
            else None
        )
        return {
            "kind": "held-out patches",
            **roc(suitability[known], urban[known] == 1),
            "height": errors,
        }


def _corners(rows: np.ndarray, cols: np.ndarray, side: int) -> np.ndarray:
    """The first row and column of each square of a lattice that holds some of the cells."""
    squares = np.unique((rows // side << 32) + cols // side)
    return np.column_stack(np.divmod(squares, 1 << 32)) * side


def _predicted(
    network: "Network", drivers: list[Field], tile: Tile, flat: np.ndarray
) -> np.ndarray:
    """Suitability and height from overlapping patches, which lie on one lattice whatever the tile."""
    rows, cols = np.divmod(flat, tile.width)
    squares = _corners(rows + tile.row, cols + tile.col, _STRIDE)
    corners = np.unique(
        (squares[:, None] - _STRIDE * np.array([[0, 0], [0, 1], [1, 0], [1, 1]])).reshape(-1, 2),
        axis=0,
    )
    first, last = corners.min(axis=0), corners.max(axis=0)
    window = Tile(*first.tolist(), *(last - first + PATCH).tolist())
    values = np.stack([driver.read(window) for driver in drivers])
    places = [(..., *Tile(row, col, PATCH, PATCH).within(window)) for row, col in corners.tolist()]
    blend = np.zeros((2, *window.shape), np.float32)
    for place, *tasks in zip(
        places, *network.predict(np.stack([values[place] for place in places])), strict=True
    ):
        blend[place] += np.stack(tasks) * _TENT
    return blend[:, rows + tile.row - window.row, cols + tile.col - window.col]
