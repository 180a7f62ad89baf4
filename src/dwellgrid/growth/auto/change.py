"""Observed change, which the default method learns from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.growth.auto.learner import SiteSample
from dwellgrid.growth.auto.view import CityView
from dwellgrid.growth.sites.land import Land
from dwellgrid.growth.sites.sites import Sites, values_of
from dwellgrid.layers.field import Field
from dwellgrid.store import key_of
from dwellgrid.when import When

# Maps of volume creep up almost everywhere. The least gains, which together make this share of all
# that was gained, are not taken for growth.
_CREEP_SHARE = 0.01


@dataclass(frozen=True)
class Change:
    """What was built between two past dates, on the sites of the first.

    Attributes
    ----------
    years : tuple of int
        The first date and the second.
    by_volume : bool
        Whether the change is in building volume, or else in urban land.
    view : CityView
        The city at the first date.
    sites : Sites
        The cells that could change then.
    gain : numpy.ndarray
        The cubic metres that each site gained, or 1 where it turned urban.
    grew : numpy.ndarray
        Whether each site's gain counts as growth.
    gain_elsewhere : float
        The summed gain of the regions' cells that are not sites.
    examples : SiteSample
        A sample of the sites that were open to growth, to learn from.
    """

    years: tuple[int, int]
    by_volume: bool
    view: CityView
    sites: Sites
    gain: np.ndarray
    grew: np.ndarray
    gain_elsewhere: float
    examples: SiteSample

    @classmethod
    def observed(
        cls, land: Land, view: CityView, years: tuple[int, int], seed: int, *, by_volume: bool
    ) -> Self:
        """Compare the maps of two dates.

        Parameters
        ----------
        land : Land
            The layers and the regions.
        view : CityView
            The city at the first date.
        years : tuple of int
            The first date and the second.
        seed : int
            Decides which sites are sampled.
        by_volume : bool
            Whether to compare building volume, or else urban land.

        Returns
        -------
        Change
            What each site gained. A loss counts as no gain.
        """
        first_year, last_year = years
        engine = land.stack.engine
        after = land.stack.field(land.measured(by_volume), When(last_year))
        gains = _gains_between(view.built, after)
        region_gains = land.sums(gains)
        if by_volume:
            new_cells = land.survey(first_year).cells_for(region_gains, by_volume=True)
        else:
            new_cells = region_gains
        sites = land.sites(first_year, new_cells)
        gain = sites.gather(engine, values_of(gains))[0]

        rising_gains = np.sort(gain)
        running_sums = rising_gains.cumsum(dtype=float)
        gain_on_sites = running_sums[-1]
        least_growth = rising_gains[np.searchsorted(running_sums, _CREEP_SHARE * gain_on_sites)]
        grew = (gain > 0) & (gain >= least_growth)

        size = gain / sites.area_m2 if by_volume else gain
        open_rows = np.flatnonzero(sites.open(by_volume))
        examples = SiteSample.drawn(engine, view, sites, open_rows, outcome=grew * size, seed=seed)
        return cls(
            years=years,
            by_volume=by_volume,
            view=view,
            sites=sites,
            gain=gain,
            grew=grew,
            gain_elsewhere=region_gains.sum() - gain_on_sites,
            examples=examples,
        )


def _gains_between(before: Field, after: Field) -> Field:
    """Make the field of what each cell gained. It is zero for a loss, or if a date is unknown."""

    def compute(tile: Tile) -> np.ndarray:
        return np.fmax(after.read(tile) - before.read(tile), 0)

    return Field(key_of(before.key, after.key, "gain"), before.grid, "amount", compute)
