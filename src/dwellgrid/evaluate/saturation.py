"""People against building volume. A map that has not seen heights levels off in the tallest cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dwellgrid.evaluate.scores import brief
from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.models.sample import Column
from dwellgrid.tiles import Engine

BINS = 20
_MOST_TILES, _MOST_CELLS, _FEWEST_A_BIN = 32, 1_000_000, 3


def volume_layer(columns: Sequence[Column], prior: str | None) -> str | None:
    """The amount to plot against: one that is named a volume, or else the prior, or else the first."""
    amounts = [column.layer for column in columns if column.amount]
    return min(
        amounts, key=lambda name: ("volume" not in name.lower(), name != prior), default=None
    )


def saturation(
    engine: Engine, amount: Field, people: Field, tiles: Sequence[Tile]
) -> dict[str, Any] | None:
    """The mean and quartiles of people a cell, in even steps of the amount, from an even part of the tiles."""
    tiles = tiles[:: -(-len(tiles) // _MOST_TILES)]
    step = -(-sum(tile.size for tile in tiles) // _MOST_CELLS)

    def chunk(tile: Tile) -> np.ndarray:
        pairs = np.array([amount.read(tile).ravel(), people.read(tile).ravel()])
        return pairs[:, (pairs[0] > 0) & (pairs[1] >= 0)][:, ::step]

    x, y = np.hstack(list(engine.map(chunk, tiles))).astype(np.float64)
    if not len(x):
        return None
    number = np.minimum(x / np.quantile(x, 0.999) * BINS, BINS - 1).astype(int)
    bins = [number == k for k in np.flatnonzero(np.bincount(number) >= _FEWEST_A_BIN)]
    rows = np.array(
        [[x[own].mean(), y[own].mean(), *np.quantile(y[own], [0.25, 0.75])] for own in bins]
    )
    return (
        dict(zip(("amount", "people", "low", "high"), map(brief, rows.T), strict=True))
        if bins
        else None
    )
