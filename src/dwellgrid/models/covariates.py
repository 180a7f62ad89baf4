"""Which layers a model sees, and their values in a tile's habitable cells."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dwellgrid.errors import LimitError
from dwellgrid.expression.expression import Expression
from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.field import Field
from dwellgrid.layers.stack import Stack
from dwellgrid.models.methods import METHODS
from dwellgrid.models.sample import Cells, Column
from dwellgrid.recipe.schema import ModelSection
from dwellgrid.store import key_of
from dwellgrid.when import When
from dwellgrid.zones.placed import Placed

# Each class is a column of its own. A layer with more is most likely a measure, of the wrong kind.
MAX_CODES = 64


def covariate_layers(stack: Stack, section: ModelSection) -> list[str]:
    """List the layers that a recipe offers a model to learn from.

    Parameters
    ----------
    stack : Stack
        The recipe's layers.
    section : ModelSection
        The recipe's `[model]`, which may list them.

    Returns
    -------
    list of str
        Their names. By default they are all but those marked `covariate = false`.
    """
    if section.covariates is not None:
        return list(dict.fromkeys(section.covariates))
    return [name for name, spec in stack.graph.specs.items() if spec.covariate]


def _covariates_read(stack: Stack, section: ModelSection) -> list[str]:
    return covariate_layers(stack, section) if METHODS[section.method].reads_layers else []


def layers_read(stack: Stack, section: ModelSection) -> list[str]:
    """List every layer that a map rests on.

    Parameters
    ----------
    stack : Stack
        The recipe's layers.
    section : ModelSection
        The recipe's `[model]`.

    Returns
    -------
    list of str
        The covariates, the prior and the layers of the mask, each named once.
    """
    names = _covariates_read(stack, section)
    if section.prior:
        names.append(section.prior)
    if section.mask:
        names.extend(section.mask.names)
    return list(dict.fromkeys(names))


def choose_columns(stack: Stack, section: ModelSection, census: Placed) -> tuple[Column, ...]:
    """Choose the columns of a census's sample.

    Parameters
    ----------
    stack : Stack
        The recipe's layers.
    section : ModelSection
        The recipe's `[model]`.
    census : Placed
        The census, in whose zones and at whose date a class layer's codes are looked for.

    Returns
    -------
    tuple of Column
        One for each covariate, or for each code of a class, and one for the prior.
    """
    columns = []
    for name in _covariates_read(stack, section):
        field = stack.field(name, census.when)
        if field.kind == "class":
            for code in _codes(name, field, stack, census):
                columns.append(Column(f"{name}={_code_text(code)}", name, amount=False, code=code))
        else:
            columns.append(Column(name, name, amount=field.kind == "amount"))
    prior = section.prior
    if prior is not None and prior not in [column.name for column in columns]:
        amount = stack.field(prior, census.when).kind == "amount"
        columns.append(Column(prior, prior, amount, learn=False))
    return tuple(columns)


def _code_text(code: float) -> str:
    """Write every figure of a code, so that no two columns share a name.

    >>> _code_text(1100101.0), _code_text(float(np.float32(0.1)))
    ('1100101', '0.1')
    """
    return str(int(code)) if code.is_integer() else str(np.float32(code))


def _codes(name: str, field: Field, stack: Stack, census: Placed) -> list[float]:
    """The codes that a class layer has in a census's zones, ascending."""
    zoning = census.zoning

    def codes_in(tile: Tile) -> np.ndarray:
        return np.unique(field.peek(tile)[zoning.coverage(tile).reached()])

    codes = np.empty(0, np.float32)
    for found in stack.engine.map(codes_in, zoning.tiles(stack.engine), f"Classes of {name}"):
        codes = np.union1d(codes, found[~np.isnan(found)])
        if len(codes) > MAX_CODES:
            raise LimitError(
                f"The layer {name!r} has over {MAX_CODES} classes. If it measures something, its "
                '`kind` is "level" or "amount". If not, set `covariate = false`, or group its '
                "classes with `cover`."
            )
    return codes.tolist()


@dataclass(frozen=True)
class Covariates:
    """The columns' fields and the mask at one date.

    Attributes
    ----------
    grid : Grid
        The grid that they lie on.
    columns : tuple of Column
        What each field is.
    fields : tuple of Field
        The columns' values, in the same order.
    mask : Field or None
        It is positive where people can live. With none, they can live everywhere.
    """

    grid: Grid
    columns: tuple[Column, ...]
    fields: tuple[Field, ...]
    mask: Field | None

    @classmethod
    def at(
        cls, stack: Stack, columns: Sequence[Column], mask: Expression | None, when: When
    ) -> "Covariates":
        """Resolve columns and a mask at a date.

        Parameters
        ----------
        stack : Stack
            The layers to read.
        columns : sequence of Column
            The covariates that are wanted.
        mask : Expression or None
            The condition that holds where people can live.
        when : When
            The date at which to read the layers.

        Returns
        -------
        Covariates
            Their fields.
        """
        fields = []
        for column in columns:
            if column.code is None:
                fields.append(stack.field(column.layer, when))
            else:
                fields.append(stack.share(column.layer, column.code, when))
        habitable = None if mask is None else stack.holds(mask, when)
        return cls(stack.grid, tuple(columns), tuple(fields), habitable)

    @property
    def key(self) -> str:
        """A hash of all that the values rest on."""
        return key_of(self.grid, [field.key for field in self.fields], self.mask and self.mask.key)

    def habitable(self, tile: Tile) -> np.ndarray:
        """Read the mask.

        Parameters
        ----------
        tile : Tile
            The part of the grid to read.

        Returns
        -------
        numpy.ndarray
            Booleans of the tile's shape: whether people can live in each cell.
        """
        return np.ones(tile.shape, bool) if self.mask is None else self.mask.read(tile) > 0

    def places_km(self, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        """Place a tile's cells, as if all had the size of those in the grid's middle row.

        Parameters
        ----------
        tile : Tile
            The part of the grid to place.

        Returns
        -------
        x_km, y_km : numpy.ndarray
            How far each of its columns is east, and each of its rows north, of the grid's middle.
        """
        grid = self.grid
        width_m, height_m = grid.cell_size_m(Tile(grid.height // 2, 0, 1, 1))
        cells_east = tile.col + np.arange(tile.width) + 0.5 - grid.width / 2
        cells_north = grid.height / 2 - 0.5 - tile.row - np.arange(tile.height)
        return cells_east * width_m.item() / 1000, cells_north * height_m.item() / 1000

    def cells(self, tile: Tile, flat: np.ndarray) -> Cells:
        """Read some of a tile's cells.

        Parameters
        ----------
        tile : Tile
            The part of the grid to read.
        flat : numpy.ndarray
            The cells' flat indices within it.

        Returns
        -------
        Cells
            Their values, areas and places.
        """
        values = np.empty((len(self.fields), len(flat)), np.float32)
        for index, field in enumerate(self.fields):
            field.peek(tile).take(flat, out=values[index], mode="clip")
        rows = flat // tile.width
        cols = flat - rows * tile.width
        x_km, y_km = self.places_km(tile)
        return Cells(values, self.grid.cell_areas_km2(tile, flat), x_km[cols], y_km[rows])
