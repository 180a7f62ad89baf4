"""A model fitted to one census, and the field of weights that it gives at any date."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.layers.stack import Stack
from dwellgrid.models.covariates import Covariates, choose_columns
from dwellgrid.models.gather import gather
from dwellgrid.models.methods import fit
from dwellgrid.models.model import Model, Settings
from dwellgrid.models.sample import Sample
from dwellgrid.models.sea import Sea, find_sea
from dwellgrid.models.tune import tuned
from dwellgrid.recipe.schema import ModelSection
from dwellgrid.store import key_of
from dwellgrid.when import When
from dwellgrid.zones.coverage import Zoning
from dwellgrid.zones.placed import Placed


@dataclass(frozen=True)
class FittedModel:
    census: Placed
    section: ModelSection
    sample: Sample
    settings: Settings
    model: Model
    sea: Sea | None = None
    key: str = field(default_factory=lambda: uuid.uuid4().hex)  # Weights are kept for one run only.

    @classmethod
    def of(cls, stack: Stack, census: Placed, section: ModelSection, seed: int) -> Self:
        covariates = Covariates.at(
            stack, choose_columns(stack, section, census), section.mask, census.when
        )
        sample = gather(stack.engine, covariates, census, seed)
        sea = find_sea(stack, covariates, sample, census, section.prior)
        if sea is not None and sea.sways_the_fit:
            sample = gather(
                stack.engine, sea.left_out(covariates, stack, census.when), census, seed
            )
        settings = Settings(section.prior, section.params, seed, stack.engine.workers)
        if section.tune:
            settings = tuned(section.method, sample, settings)
        return cls(census, section, sample, settings, fit(section.method, sample, settings), sea)

    @property
    def layers(self) -> list[str]:
        return list(dict.fromkeys(column.layer for column in self.sample.columns))

    def covariates(self, stack: Stack, when: When) -> Covariates:
        covariates = Covariates.at(stack, self.sample.columns, self.section.mask, when)
        return covariates if self.sea is None else self.sea.left_out(covariates, stack, when)

    def weights(self, stack: Stack, when: When, zonings: Sequence[Zoning]) -> Field:
        """The model's weights on one date's layers: zero outside the mask, at sea, and where no zone reaches."""
        covariates, model = self.covariates(stack, when), self.model

        def compute(tile: Tile) -> np.ndarray:
            weights = np.zeros(tile.size, np.float32)
            if len(flat := inhabitable(covariates, zonings, tile)):
                weights[flat] = np.fmax(model.weights(covariates.cells(tile, flat)), 0)
            return weights.reshape(tile.shape)

        return Field(
            key_of(self.key, covariates.key, [zoning.key for zoning in zonings]),
            stack.grid,
            "amount",
            compute,
        )


def inhabitable(covariates: Covariates, zonings: Sequence[Zoning], tile: Tile) -> np.ndarray:
    """The flat indices of a tile's cells that lie in the mask and in some zone."""
    reached = np.logical_or.reduce([zoning.coverage(tile).spread() > 0 for zoning in zonings])
    return np.flatnonzero(reached & covariates.habitable(tile) if reached.any() else reached)
