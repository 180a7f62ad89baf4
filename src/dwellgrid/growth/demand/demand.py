"""Demand: the stock that each region must reach, by scenario and year."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from dwellgrid.errors import InputError, RecipeError, listed
from dwellgrid.summary.growth import EstimateRecord
from dwellgrid.when import file_safe


@dataclass(frozen=True)
class Demand:
    """The stocks that the regions must reach. A stock is the whole amount, and not its growth.

    Attributes
    ----------
    by_volume : bool
        Whether stocks are m³ of buildings, and not km² of urban land.
    paths : dict of str to pandas.DataFrame
        Each scenario's stocks, as years by regions. The first row is the start, with the base map's
        own stock.
    margins : dict of str to pandas.DataFrame
        Half the width of each path's 95% interval, if it is estimated.
    history : pandas.DataFrame or None
        The past stocks that an estimate was fitted to, as years by regions.
    estimate : EstimateRecord or None
        The regression behind an estimate.
    notes : tuple of str
        What the user should know of how the demand was made.
    cautions : tuple of str
        Why the maps may mean little.
    """

    by_volume: bool
    paths: dict[str, pd.DataFrame]
    margins: dict[str, pd.DataFrame] = field(default_factory=dict)
    history: pd.DataFrame | None = None
    estimate: EstimateRecord | None = None
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        file_names = {scenario: file_safe(scenario).casefold() for scenario in self.paths}
        uses = Counter(file_names.values())
        alike = [repr(scenario) for scenario, name in file_names.items() if uses[name] > 1]
        if alike:
            raise InputError(
                f"The scenarios {listed(alike)} would get the same file names. Rename them."
            )

    @property
    def unit(self) -> Literal["m3", "km2"]:
        """The unit of the stocks."""
        return "m3" if self.by_volume else "km2"

    @property
    def most_needed(self) -> np.ndarray:
        """What each region must gain, in the scenario and year that ask most of it."""
        gains = [path.max() - path.iloc[0] for path in self.paths.values()]
        return np.max(gains, axis=0)

    def years(self, scenario: str, wanted: tuple[int, ...] | None) -> list[int]:
        """Choose the years to write, and refuse those that the demand does not reach.

        Parameters
        ----------
        scenario : str
            The name of one of the `paths`.
        wanted : tuple of int or None
            The recipe's `years`; None for the demand's own.

        Returns
        -------
        list of int
            Those after the start. The others are the past, and are left out.
        """
        start, *known = self.paths[scenario].index.tolist()
        years = [year for year in wanted or known if year > start]
        if not years or years[-1] > known[-1]:
            raise RecipeError(
                f"`years` has {listed(wanted or ())}, but the demand of {scenario!r} lets cities "
                f"grow only from {start + 1} to {known[-1]}. Change `years`, or extend the demand."
            )
        return years


def in_year(path: pd.DataFrame, year: int) -> np.ndarray:
    """Read a path in any year, on the straight line between its own years.

    Parameters
    ----------
    path : pandas.DataFrame
        Figures as years by regions.
    year : int
        A year from the path's first to its last.

    Returns
    -------
    numpy.ndarray
        Each region's figure.

    Examples
    --------
    >>> in_year(pd.DataFrame([[10, 0], [20, 4]], index=[2020, 2030]), 2025).tolist()
    [15.0, 2.0]
    """
    return np.array([np.interp(year, path.index, column) for column in path.to_numpy().T])
