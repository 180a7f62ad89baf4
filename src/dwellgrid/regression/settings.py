"""The settings that GWR and MGWR take, and their checks."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from dwellgrid.errors import RecipeError, listed, suggestion
from dwellgrid.regression.design import Design, numbers
from dwellgrid.regression.kernels import KERNELS
from dwellgrid.regression.search import CRITERIA

# A message that lists the terms names up to this many, so that it shows all of any usual model's.
MOST_TERMS_LISTED = 30


@dataclass(eq=False)
class LocalRegressionSettings:
    """What a user chooses of a local regression. :class:`GWR` describes each choice in full.

    Attributes
    ----------
    bandwidth : float or sequence of float, optional
        The kernel's reach, for all the terms or for each. By default it is searched for.
    kernel : str
        How weights fall with distance.
    fixed : bool
        Whether a bandwidth is a distance, and not a number of neighbours.
    criterion : str
        What the search judges bandwidths by.
    spherical : bool
        Whether coordinates are longitude and latitude.
    intercept : bool
        Whether to add a local intercept.
    workers : int, optional
        How many threads to use.
    """

    bandwidth: Any = None
    _: KW_ONLY
    kernel: str = "bisquare"
    fixed: bool = False
    criterion: str = "aicc"
    spherical: bool = False
    intercept: bool = True
    workers: int | None = None

    def _check_settings(self) -> None:
        """Check all but the bandwidth, whose limits depend on the data."""
        for key, known in (("kernel", KERNELS), ("criterion", CRITERIA)):
            value = getattr(self, key)
            if value not in known:
                hint = suggestion(str(value).lower(), known)
                raise RecipeError(f"There is no {key} {value!r}. {hint}")
        for key in ("fixed", "spherical", "intercept"):
            value = getattr(self, key)
            if not isinstance(value, bool):
                raise RecipeError(f"{key} is {value!r}. Give true or false.")
        if self.workers is not None and not (isinstance(self.workers, int) and self.workers > 0):
            raise RecipeError(
                f"workers is {self.workers!r}. Give a count of threads, or None for all processors."
            )

    def _given_bandwidths(self, design: Design) -> np.ndarray | None:
        """Check the bandwidth, and give one for each term, or None if they must be searched for."""
        if self.bandwidth is None:
            return None
        points, terms = design.X.shape
        given = numbers(np.ravel(self.bandwidth), "bandwidth")[:, 0]
        if len(given) not in (1, terms):
            names = listed(design.names, MOST_TERMS_LISTED)
            raise RecipeError(f"bandwidth has {len(given)} values for {terms} terms: {names}.")
        if self.fixed and (given <= 0).any():
            raise RecipeError(
                f"bandwidth is {self.bandwidth}. A fixed bandwidth is a distance above 0."
            )
        is_count = (given % 1 == 0) & (given >= 2) & (given <= points)
        if not self.fixed and not is_count.all():
            raise RecipeError(
                f"bandwidth is {self.bandwidth}. An adaptive bandwidth is a whole number of "
                f"neighbours, from 2 to {points:,}. For a distance, set fixed=True."
            )
        return np.resize(given, terms)
