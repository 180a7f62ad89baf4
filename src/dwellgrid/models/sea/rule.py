"""The rule by which one census's model tells sea from land, at any date."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.layers.stack import Stack
from dwellgrid.models.covariates import Covariates
from dwellgrid.models.sample import Column
from dwellgrid.store import key_of
from dwellgrid.when import When
from dwellgrid.zones.zoning import Zoning


class NodataSource(NamedTuple):
    """A raster layer whose nodata may be sea.

    Attributes
    ----------
    raster : str
        The layer's name.
    formula : str or None
        The formula layer, if any, through which the model reads it, and which may fill it.
    """

    raster: str
    formula: str | None

    def fields(self, stack: Stack, when: When) -> list[Field]:
        """Resolve its layers at a date.

        Parameters
        ----------
        stack : Stack
            The layers to read.
        when : When
            The date at which to read them.

        Returns
        -------
        list of Field
            The raster's, and then the formula's if there is one.
        """
        return [stack.field(name, when) for name in self if name is not None]


def void_cells(fields: Sequence[Field], tile: Tile) -> np.ndarray:
    """Find where a raster is unknown, and so is the formula that reads it.

    Parameters
    ----------
    fields : sequence of Field
        Those of a `NodataSource`.
    tile : Tile
        The part of the grid to read.

    Returns
    -------
    numpy.ndarray
        Booleans of the tile's shape.
    """
    void = np.isnan(fields[0].peek(tile))
    if len(fields) > 1 and void.any():
        void &= np.isnan(fields[-1].peek(tile))
    return void


class Water(NamedTuple):
    """A source whose open nodata is sea.

    Attributes
    ----------
    source : NodataSource
        The raster.
    inland : Field or None
        It is 1 on the inland patches of its nodata, if it has any.
    lakes : bool
        Whether those patches are water too.
    """

    source: NodataSource
    inland: Field | None
    lakes: bool


class Sign(NamedTuple):
    """A sign of life, which makes nodata land after all.

    Attributes
    ----------
    column : Column
        The layer, or the share of a class, that shows it.
    least : float
        People may live where the column is above this.
    sharp : bool
        If not, it spills over a coast, and so counts only on lakes.
    """

    column: Column
    least: float
    sharp: bool


@dataclass(frozen=True)
class Sea:
    """The nodata that is water, and the exceptions to that.

    Attributes
    ----------
    waters : tuple of Water
        The rasters that mark it.
    signs : tuple of Sign
        What shows a cell to be land after all.
    sways_the_fit : bool
        Whether there is so much of it in the zones that the land must be sampled again alone.
    spared : Zoning or None
        Peopled zones that have no land to speak of, and so are land throughout.
    """

    waters: tuple[Water, ...]
    signs: tuple[Sign, ...]
    sways_the_fit: bool
    spared: Zoning | None = None

    def land(self, stack: Stack, when: When) -> Field:
        """Apply the rule to one date's layers.

        Parameters
        ----------
        stack : Stack
            The layers to read.
        when : When
            The date at which to read them.

        Returns
        -------
        Field
            It is 1 on land and 0 at sea.
        """
        sources = [water.source.fields(stack, when) for water in self.waters]
        signs = Covariates.at(stack, [sign.column for sign in self.signs], None, when).fields

        def compute(tile: Tile) -> np.ndarray:
            return ~self._water(tile, sources, signs)

        field_keys = []
        for fields in (*sources, signs):
            field_keys.append([field.key for field in fields])
        patches = [(water.inland and water.inland.key, water.lakes) for water in self.waters]
        limits = [(sign.least, sign.sharp) for sign in self.signs]
        key = key_of(field_keys, patches, limits, self.spared and self.spared.key)
        return Field(key, stack.grid, "class", compute)

    def _water(
        self, tile: Tile, sources: Sequence[Sequence[Field]], signs: Sequence[Field]
    ) -> np.ndarray:
        """A tile's sea and lakes, given the fields of each of the waters and signs."""
        sea = np.zeros(tile.shape, bool)
        lakes = np.zeros(tile.shape, bool)
        for water, fields in zip(self.waters, sources, strict=True):
            void = void_cells(fields, tile)
            if water.inland is None or not void.any():
                sea |= void
                continue
            inland = water.inland.read(tile) > 0
            sea |= void & ~inland
            if water.lakes:
                lakes |= void & inland
        for sign, field in zip(self.signs, signs, strict=True):
            if lakes.any() or (sign.sharp and sea.any()):
                lifeless = ~(field.peek(tile) > sign.least)
                lakes &= lifeless
                if sign.sharp:
                    sea &= lifeless
        sea |= lakes
        if self.spared is not None and sea.any():
            sea &= ~self.spared.coverage(tile).reached()
        return sea

    def left_out(self, covariates: Covariates, stack: Stack, when: When) -> Covariates:
        """Take the sea out of a mask.

        Parameters
        ----------
        covariates : Covariates
            A model's columns and mask at a date.
        stack : Stack
            The layers that the rule reads.
        when : When
            That date.

        Returns
        -------
        Covariates
            The same, with the sea outside their mask.
        """
        land = self.land(stack, when)
        mask = covariates.mask
        if mask is None:
            return replace(covariates, mask=land)

        def compute(tile: Tile) -> np.ndarray:
            return land.read(tile) * mask.read(tile)

        both = Field(key_of(land.key, mask.key), land.grid, "class", compute)
        return replace(covariates, mask=both)
