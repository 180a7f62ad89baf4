"""The first principal component of several layers, on their correlations, and never negative."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from dwellgrid.errors import InputError
from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.recipe.layers import PcaSpec
from dwellgrid.store import key_of
from dwellgrid.tiles import TILE_SIZE, Engine, tiles_over
from dwellgrid.when import When

if TYPE_CHECKING:
    from dwellgrid.layers.stack import Stack


def pca(spec: PcaSpec, stack: "Stack", when: When) -> Field:
    """The loadings are those of the census's year, or else of the last date, so that years can be compared."""
    reference = stack.census.when if stack.census else When(max(stack.dates(spec.pca), default=0))
    known, parents = ([stack.field(name, date) for name in spec.pca] for date in (reference, when))
    key = key_of([field.key for field in known], "pca")
    found = stack.cache.arrays(key, lambda: _prepared(known, stack.engine))
    factors, lowest, name = found["factors"], found["lowest"], stack.name_of(spec)
    if not factors.any():
        raise InputError(
            f"The `pca` {name!r} has no component: its layers do not vary where all of them are known."
        )
    stack.note(
        f"The `pca` {name!r} holds {found['explained']:.0%} of the variance of its {len(parents)} layers."
    )

    def compute(tile: Tile) -> np.ndarray:
        return np.maximum(_scores(parents, factors, tile) - lowest, 0)

    return Field(
        key_of(key, [field.key for field in parents]), stack.grid, "level", compute, stack.store
    )


def moments_of(values: np.ndarray) -> np.ndarray:
    """The sums of products of (1, the layers), given a row of known cells for each layer. They add up over tiles."""
    rows = np.vstack([np.ones(values.shape[1]), values])
    return rows @ rows.T


def first_component(moments: np.ndarray) -> tuple[np.ndarray, float]:
    """Give the factor of each layer (its loading over its deviation), and the share of the variance explained."""
    means = moments / max(moments[0, 0], 1)
    covariance = means[1:, 1:] - np.outer(means[0, 1:], means[0, 1:])
    varies = covariance.diagonal() > 1e-12 * means.diagonal()[1:]
    scales = np.where(varies, covariance.diagonal(), np.inf) ** -0.5
    variances, vectors = np.linalg.eigh(covariance * np.outer(scales, scales))
    loadings = vectors[:, -1]
    # Most layers rise with the component; where they cancel, the first does.
    sign = np.sign(loadings.sum().round(6) or loadings[varies.argmax()])
    return sign * loadings * scales, variances[-1] / max(varies.sum(), 1)


def _prepared(fields: Sequence[Field], engine: Engine) -> dict[str, np.ndarray]:
    tiles = tiles_over(
        fields[0].grid, TILE_SIZE
    )  # Not the engine's own: their size would show in the last bits.

    def chunk(tile: Tile) -> np.ndarray:
        values = np.stack([field.read(tile).ravel() for field in fields])
        return moments_of(values[:, ~np.isnan(values).any(axis=0)])

    factors, explained = first_component(
        sum(engine.map(chunk, tiles, "Principal component"), np.zeros(1))
    )
    factors = factors.astype(np.float32).astype(np.float64)
    # Scores are not centred, so that the component of densities is zero where there are no points.
    lowest = min(
        engine.map(
            lambda tile: np.fmin.reduce(_scores(fields, factors, tile), None, initial=0), tiles
        )
    )
    return {"factors": factors, "lowest": np.array(lowest), "explained": np.array(explained)}


def _scores(fields: Sequence[Field], factors: np.ndarray, tile: Tile) -> np.ndarray:
    return np.asarray(
        sum(field.read(tile) * factor for field, factor in zip(fields, factors, strict=True))
    )
