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

# Trees with a smaller power are not worth evaluating.
_NEGLIGIBLE_POWER = 1e-3


@dataclass(frozen=True)
class Blend:
    """A geometric mean of the fitted start and the prior, times the exponential of the trees.

    Attributes
    ----------
    start : Start
        The fitted density and the prior's.
    prior_power, start_power : float
        The factors of their logs.
    trees : SymmetricTrees
        The trees, already multiplied by their powers.
    log_scale : float
        The log of the factor that makes it house the census's people.
    """

    start: Start
    prior_power: float
    start_power: float
    trees: SymmetricTrees
    log_scale: float

    def people(self, cells: Cells) -> np.ndarray:
        """Apply the blend.

        Parameters
        ----------
        cells : Cells
            Cells with no unknown values.

        Returns
        -------
        numpy.ndarray
            The people expected in each.
        """
        fitted, prior = self.start.log_densities(cells)
        log_start = self.start_power * fitted + self.prior_power * prior + self.log_scale
        return np.exp(log_start + self.trees(cells.values)) * cells.area_km2


class Learned(NamedTuple):
    """The parts from which every candidate is made.

    Attributes
    ----------
    start : Start
        The fitted density and the prior's.
    trees : SymmetricTrees
        As many trees as the largest candidate has.
    """

    start: Start
    trees: SymmetricTrees

    @classmethod
    def of(cls, sample: Sample, settings: Settings, cells: int) -> "Learned":
        """Fit the start, and then the trees that correct it.

        Parameters
        ----------
        sample : Sample
            Zones that each have sampled cells, with no unknown values.
        settings : Settings
            The prior, if one is named, and the seed.
        cells : int
            About how many cells the trees learn from.

        Returns
        -------
        Learned
            Both parts.
        """
        if not sample.count.any():
            # A fold may hold out all the people. What is left then says only "by area".
            sample = replace(sample, count=sample.area_km2)
        start = fit_start(sample, settings)
        log_start, _ = start.log_densities(sample.cells)
        trees = learn_trees(sample, np.exp(log_start), ROUNDS[-1], cells, settings.seed)
        return cls(start, trees)

    def sums(self, sample: Sample, powers: np.ndarray) -> np.ndarray:
        """Predict some zones by each of several candidates.

        Parameters
        ----------
        sample : Sample
            The zones, with no unknown values in their cells.
        powers : numpy.ndarray
            A row for each candidate, as in `Candidates`.

        Returns
        -------
        numpy.ndarray
            (candidates, zones): the zones' people, each row up to a factor of its own.
        """
        cells = sample.cells
        fitted, prior = self.start.log_densities(cells)
        runs = [self.trees[first:last](cells.values) for first, last in pairwise(ROUNDS)]
        parts = np.array([prior, fitted, *runs], np.float64)
        log_densities = np.einsum("kp,pc->kc", powers, parts)
        return np.array([sample.totals(np.exp(each) * cells.area_km2) for each in log_densities])

    def blend(self, powers: np.ndarray, sample: Sample) -> Blend:
        """Mix the parts, and scale the mix so that it houses a sample's people.

        Parameters
        ----------
        powers : numpy.ndarray
            One row, as in `Candidates`.
        sample : Sample
            The zones that the parts were fitted to.

        Returns
        -------
        Blend
            The mix, without its negligible trees.
        """
        by_tree = np.repeat(powers[2:], np.diff(ROUNDS))
        trees = self.trees.scaled(by_tree)[by_tree > _NEGLIGIBLE_POWER]
        unscaled = Blend(self.start, float(powers[0]), float(powers[1]), trees, log_scale=0.0)
        housed = sample.totals(unscaled.people(sample.cells)).sum()
        counted = sample.count.sum() or 1
        return replace(unscaled, log_scale=float(np.log(counted / housed)))
