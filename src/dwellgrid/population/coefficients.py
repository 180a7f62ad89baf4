"""The local coefficients of a spatial regression, cell by cell."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.models.covariates import Covariates
from dwellgrid.models.fitting import inhabitable
from dwellgrid.models.model import Model
from dwellgrid.tiles import Engine
from dwellgrid.zones.zoning import Zoning


@dataclass(frozen=True)
class LocalCoefficients:
    """A model's coefficients over the zones that it was fitted to.

    Attributes
    ----------
    model : Model
        A model whose coefficients vary with place.
    covariates : Covariates
        Its layers and mask in the year of its census.
    zoning : Zoning
        The zones of that census.
    """

    model: Model
    covariates: Covariates
    zoning: Zoning

    @property
    def names(self) -> list[str]:
        """The term that each band is the coefficient of."""
        return list(self.model.coefficient_names())

    def tiles(self, engine: Engine) -> Iterator[tuple[Tile, np.ndarray]]:
        """Compute the coefficients a tile at a time.

        Parameters
        ----------
        engine : Engine
            What runs the tiles.

        Returns
        -------
        iterator of (Tile, numpy.ndarray)
            Each tile's values by (term, flat cell). They are NaN where nobody can live.
        """
        return engine.map(self._of_tile, self.zoning.tiles(engine), "Coefficients")

    def _of_tile(self, tile: Tile) -> tuple[Tile, np.ndarray]:
        bands = np.full((len(self.names), tile.size), np.nan, np.float32)
        habitable = inhabitable(self.covariates, [self.zoning], tile)
        if len(habitable):
            cells = self.covariates.cells(tile, habitable)
            bands[:, habitable] = self.model.coefficients(cells)
        return tile, bands
