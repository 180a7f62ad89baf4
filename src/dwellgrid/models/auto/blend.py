"""What one fit learns, and the densities that can be blended from it."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dwellgrid.kernels.symmetric import SymmetricTrees
from dwellgrid.models.auto.learn import learn_trees
from dwellgrid.models.auto.start import Start, fit_start
from dwellgrid.models.auto.weigh import ROUNDS
from dwellgrid.models.model import Settings
from dwellgrid.models.sample import Cells, Sample

_NEGLIGIBLE = 1e-3  # Trees with a smaller power are not worth evaluating.


@dataclass(frozen=True)
class Blend:
    """A geometric mean of the fitted start and the prior, times the exponential of the trees."""

    start: Start
    prior_power: float
    start_power: float
    trees: SymmetricTrees
    log_scale: float

    def people(self, cells: Cells) -> np.ndarray:
        """The cells must have no unknown values."""
        fitted, prior = self.start.log_densities(cells)
        log_start = self.start_power * fitted + self.prior_power * prior + self.log_scale
        return np.exp(log_start + self.trees(cells.values)) * cells.area_km2


class Learned(NamedTuple):
    start: Start
    trees: SymmetricTrees

    @classmethod
    def of(cls, sample: Sample, settings: Settings, cells: int) -> "Learned":
        if (
            not sample.count.any()
        ):  # A fold may hold out all the people. What is left then says only "by area".
            sample = replace(sample, count=sample.area_km2)
        start = fit_start(sample, settings)
        density = np.exp(start.log_densities(sample.cells)[0])
        return cls(start, learn_trees(sample, density, ROUNDS[-1], cells, settings.seed))

    def sums(self, sample: Sample, powers: np.ndarray) -> np.ndarray:
        """The zones' sums for each row of `powers`, each up to a factor of its own."""
        fitted, prior = self.start.log_densities(sample.cells)
        runs = [self.trees[first:last](sample.cells.values) for first, last in pairwise(ROUNDS)]
        logs = np.einsum("kp,pc->kc", powers, np.array([prior, fitted, *runs], np.float64))
        return np.array([sample.totals(np.exp(each) * sample.cells.area_km2) for each in logs])

    def blend(self, powers: np.ndarray, sample: Sample) -> Blend:
        """Scale the blend so that it houses the sample's people."""
        by_tree = np.repeat(powers[2:], np.diff(ROUNDS))
        trees = self.trees.scaled(by_tree)[by_tree > _NEGLIGIBLE]
        blend = Blend(self.start, float(powers[0]), float(powers[1]), trees, 0.0)
        housed = sample.totals(blend.people(sample.cells)).sum()
        return replace(blend, log_scale=float(np.log((sample.count.sum() or 1) / housed)))
