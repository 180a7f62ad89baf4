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

MAX_CODES = 64


def covariate_layers(stack: Stack, section: ModelSection) -> list[str]:
    """The layers to learn from: by default all but those marked `covariate = false`."""
    if section.covariates is not None:
        return list(dict.fromkeys(section.covariates))
    return [name for name, spec in stack.graph.specs.items() if spec.covariate]


def layers_read(stack: Stack, section: ModelSection) -> list[str]:
    """Every layer that a map rests on: the covariates, the prior and those of the mask."""
    covariates = covariate_layers(stack, section) if METHODS[section.method].reads_layers else []
    return list(
        dict.fromkeys(
            [
                *covariates,
                *filter(None, [section.prior]),
                *(section.mask.names if section.mask else ()),
            ]
        )
    )


def choose_columns(stack: Stack, section: ModelSection, census: Placed) -> tuple[Column, ...]:
    """Give a column for each covariate, one for each code of a class, and one for the prior."""
    names = covariate_layers(stack, section) if METHODS[section.method].reads_layers else []
    columns = []
    for name in names:
        field = stack.field(name, census.when)
        if field.kind == "class":
            codes = _codes(name, field, stack, census)
            columns += [Column(f"{name}={_code_text(code)}", name, False, code) for code in codes]
        else:
            columns.append(Column(name, name, field.kind == "amount"))
    if section.prior is not None and section.prior not in [column.name for column in columns]:
        amount = stack.field(section.prior, census.when).kind == "amount"
        columns.append(Column(section.prior, section.prior, amount, learn=False))
    return tuple(columns)


def _code_text(code: float) -> str:
    """Write every figure of a code, so that no two columns share a name.

    >>> _code_text(1100101.0), _code_text(float(np.float32(0.1)))
    ('1100101', '0.1')
    """
    return str(int(code)) if code.is_integer() else str(np.float32(code))


def _codes(name: str, field: Field, stack: Stack, census: Placed) -> list[float]:
    zoning, codes = census.zoning, np.empty(0, np.float32)

    def chunk(tile: Tile) -> np.ndarray:
        return np.unique(field.read(tile)[zoning.coverage(tile).spread() > 0])

    for found in stack.engine.map(chunk, zoning.tiles(stack.engine), f"Classes of {name}"):
        codes = np.union1d(codes, found[~np.isnan(found)])
        if len(codes) > MAX_CODES:
            raise LimitError(
                f'The layer {name!r} has over {MAX_CODES} classes. If it measures something, its `kind` is "level" or '
                '"amount". If not, set `covariate = false`, or group its classes with `cover`.'
            )
    return codes.tolist()


@dataclass(frozen=True)
class Covariates:
    """The columns' fields and the mask at one date."""

    grid: Grid
    columns: tuple[Column, ...]
    fields: tuple[Field, ...]
    mask: Field | None

    @classmethod
    def at(
        cls, stack: Stack, columns: Sequence[Column], mask: Expression | None, when: When
    ) -> "Covariates":
        fields = (
            stack.field(column.layer, when)
            if column.code is None
            else stack.share(column.layer, column.code, when)
            for column in columns
        )
        return cls(
            stack.grid,
            tuple(columns),
            tuple(fields),
            None if mask is None else stack.holds(mask, when),
        )

    @property
    def key(self) -> str:
        return key_of(self.grid, [field.key for field in self.fields], self.mask and self.mask.key)

    def habitable(self, tile: Tile) -> np.ndarray:
        return np.ones(tile.shape, bool) if self.mask is None else self.mask.read(tile) > 0

    def places_km(self, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        """How far each column is east, and each row north, of the grid's middle."""
        grid = self.grid
        width_m, height_m = (
            size.item() for size in grid.cell_size_m(Tile(grid.height // 2, 0, 1, 1))
        )
        east = tile.col + np.arange(tile.width) + 0.5 - grid.width / 2
        north = grid.height / 2 - 0.5 - tile.row - np.arange(tile.height)
        return east * width_m / 1000, north * height_m / 1000

    def cells(self, tile: Tile, flat: np.ndarray) -> Cells:
        """Take some of a tile's cells by flat index."""
        table = np.empty((len(self.fields), len(flat)), np.float32)
        for index, field in enumerate(self.fields):
            field.read(tile).take(flat, out=table[index], mode="clip")
        rows = flat // tile.width
        x_km, y_km = self.places_km(tile)
        return Cells(
            table, self.grid.cell_areas_km2(tile, flat), x_km[flat - rows * tile.width], y_km[rows]
        )
