"""MECA-3D: a network gives each cell's suitability and height, and a roulette picks new land."""

from functools import partial
from importlib.util import find_spec

import numpy as np

from dwellgrid.errors import RecipeError
from dwellgrid.evaluate.growth import Errors, roc
from dwellgrid.grid import Tile
from dwellgrid.growth.automaton import NEIGHBOURS, roulette
from dwellgrid.growth.meca.patches import Patches, predict_cells, sample_patches
from dwellgrid.growth.method import GrowthMethod, Offer, Period, Realisation
from dwellgrid.growth.sites.land import Land
from dwellgrid.growth.sites.nearby import REACH, nearby
from dwellgrid.growth.sites.unknown import require_known
from dwellgrid.layers.field import Field
from dwellgrid.layers.focal import focal_of
from dwellgrid.layers.stack import Stack
from dwellgrid.summary.growth import GrowthModelRecord, HeightErrorRecord, SkillRecord
from dwellgrid.when import When

# A new cell gets at least the mean urban volume over this, or demand could be out of reach.
_MEAN_OVER_LEAST_GAIN = 10
# The land keeps five sites for each cell of mean volume that is needed. As a new cell gets at least
# a tenth of that volume, twice as many are sure to be enough.
_SITES_OVER_USUAL = 2

# The roulette divides by a suitability, so it is kept above zero.
_LEAST_SUITABILITY = 1e-6

# With no drivers given, means of the start's city in windows of this many cells stand in for the
# paper's distance to city centres. They are broad, so as not to give the cell's own state away.
_STAND_IN_WINDOWS = (15, 45)


class Meca(GrowthMethod):
    """Learns where cities are in the start year, and builds on new land only.

    It is fitted when it is made.

    Parameters
    ----------
    land : Land
        The layers and the regions, with the recipe's ``[growth]`` table.
    by_volume : bool
        Whether demand is cubic metres of building, or else square kilometres of urban land.
    need : numpy.ndarray
        The most that each region must gain in any future, which decides how many sites are kept.
    seed : int
        The seed of everything random in the fit.

    Raises
    ------
    RecipeError
        If torch is not installed.
    """

    def __init__(self, land: Land, by_volume: bool, need: np.ndarray, seed: int) -> None:
        if find_spec("torch") is None:
            raise RecipeError(
                '[growth] method = "meca" needs torch: install dwellgrid with its `deep` extra.'
            )
        from dwellgrid.growth.meca.training import train

        self._land = land
        self._by_volume = by_volume
        start = land.section.start
        require_known(land, [start])
        new_cells = land.survey(start).cells_for(need, by_volume)
        self.sites = land.sites(start, _SITES_OVER_USUAL * new_cells)

        drivers = self._drivers(land.stack, When(start))
        training, held_out = sample_patches(land, self.sites, drivers, seed).split()
        self._network = train(
            training.drivers, training.urban, training.height_m, land.section.epochs, seed
        )
        self.model = GrowthModelRecord(
            learned_from="present", dates=[start], losses=self._network.losses
        )
        self.check = self._skill_on(held_out) if len(held_out) else None
        self._neighbours = self._count_urban_neighbours()

    def predict(
        self, stack: Stack, period: Period, need: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Apply the network to the drivers of one period.

        Parameters
        ----------
        stack : Stack
            The layers, with what has grown until the period began.
        period : Period
            The years to predict for. The drivers are those of its end.
        need : numpy.ndarray
            What each region must gain in the period. The network has no use for it.

        Returns
        -------
        rank : numpy.ndarray
            Each site's suitability for urban land, above 0 and at most 1.
        gain_m3 : numpy.ndarray
            The volume that would bring it to its predicted height, and at least make it urban.
        """
        sites = self.sites
        drivers = self._drivers(stack, period.ends)
        predict_tile = partial(predict_cells, self._network.predict, drivers)
        suitability, height_m = sites.gather(stack.engine, predict_tile, "Predicting growth")

        mean_urban_m3 = float(sites.volume_m3[sites.urban].mean())
        least_m3 = max(sites.urban_from_m3, mean_urban_m3 / _MEAN_OVER_LEAST_GAIN)
        gain_m3 = np.maximum(height_m * sites.area_m2 - sites.volume_m3, least_m3)
        return np.maximum(suitability, _LEAST_SUITABILITY), gain_m3

    def step(
        self, run: Realisation, offer: Offer, need: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """Turn open sites urban by roulette, one region after another.

        Parameters
        ----------
        run : Realisation
            The state to build on, which is changed in place.
        offer : Offer
            The period's prediction.
        need : numpy.ndarray
            What each region has yet to gain, in the demand's unit.
        random : numpy.random.Generator
            The source of the draws.

        Returns
        -------
        numpy.ndarray
            What each region gained in this step, in the demand's unit.
        """
        sites = self.sites
        cost = offer.gain_m3 if self._by_volume else sites.area_km2
        if run.neighbours is None:
            run.neighbours = self._neighbours.copy()

        gained = np.zeros(len(need))
        for region, rows in sites.by_region.items():
            if not need[region] > 0:
                continue
            open_rows = rows[~run.urban[rows]]
            if not len(open_rows):
                continue
            new_rows = roulette(
                rows=open_rows,
                cells=sites.ids,
                width=sites.grid.width,
                suitability=offer.rank,
                cost=cost,
                neighbours=run.neighbours,
                need=need[region],
                random=random,
            )
            run.turn_urban(new_rows, offer)
            gained[region] = cost[new_rows].sum(dtype=float)
        return gained

    def _drivers(self, stack: Stack, when: When) -> list[Field]:
        """Give the recipe's drivers at one date, or else broad means of the start's city."""
        land = self._land
        section = land.section
        if section.drivers:
            return [stack.field(name, when) for name in section.drivers]

        layers = [land.urban(section.start)]
        if section.volume:
            layers.append(land.volume(section.start))
        means = []
        for layer in layers:
            for window in _STAND_IN_WINDOWS:
                means.append(focal_of(layer, window).stored(stack.store))
        return means

    def _skill_on(self, patches: Patches) -> SkillRecord:
        """Score the network on patches that it was not trained on."""
        suitability, predicted_m = self._network.predict(patches.drivers)
        urban = patches.urban == 1
        height_errors = None
        if self._land.section.volume:
            built = urban & ~np.isnan(patches.height_m)
            measures = Errors.of(patches.height_m[built], predicted_m[built]).measures("m")
            height_errors = None if measures is None else HeightErrorRecord(**measures)

        known = ~np.isnan(patches.urban)
        ranking = roc(suitability[known], urban[known])
        return SkillRecord(
            kind="held-out patches", auc=ranking["auc"], roc=ranking["roc"], height=height_errors
        )

    def _count_urban_neighbours(self) -> np.ndarray:
        """Count how many of each site's eight neighbours are urban at the start."""
        urban = self._land.urban(self._land.section.start)

        def urban_share(tile: Tile, flat: np.ndarray) -> np.ndarray:
            # The first disc is the eight neighbours.
            return nearby(urban.read(tile.padded(REACH)), tile, flat)[0]

        shares = self.sites.gather(self._land.stack.engine, urban_share)
        return np.rint(NEIGHBOURS * shares).astype(np.int8)
