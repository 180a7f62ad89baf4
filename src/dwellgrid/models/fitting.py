"""A model fitted to one census, and the field of weights that it gives at any date."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from dwellgrid.expression.expression import Expression
from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field
from dwellgrid.layers.stack import Stack
from dwellgrid.models.completeness import incomplete_layers
from dwellgrid.models.covariates import Covariates, choose_columns
from dwellgrid.models.gather import gather
from dwellgrid.models.methods import fit
from dwellgrid.models.model import Model, Settings
from dwellgrid.models.sample import Column, Sample
from dwellgrid.models.saved.applied import AppliedModel, columns_of_fit, nearest_fit
from dwellgrid.models.saved.definitions import require_kinds
from dwellgrid.models.saved.scarce import check_scarce_layers
from dwellgrid.models.saved.schema import SavedFit
from dwellgrid.models.saved.sea import sea_as_saved
from dwellgrid.models.saved.section import LoadedSection
from dwellgrid.models.saved.units import check_units
from dwellgrid.models.sea.find import find_sea
from dwellgrid.models.sea.rule import Sea
from dwellgrid.models.section import LearnerSection
from dwellgrid.models.tune import tuned
from dwellgrid.recipe.schema import ModelSection
from dwellgrid.store import key_of
from dwellgrid.summary.models import ModelRecord
from dwellgrid.when import When
from dwellgrid.zones.placed import Placed
from dwellgrid.zones.zoning import Zoning


@dataclass(frozen=True)
class FittedModel:
    """A model with all that it needs to weigh cells at any date.

    It predicts without `census`, `section` or `sample`, which are kept beside it for evaluation.

    Attributes
    ----------
    model : Model
        What turns the columns' values into weights.
    columns : tuple of Column
        The covariates that the model reads, in its order.
    mask : Expression or None
        Where people can live, if not everywhere.
    sea : Sea or None
        The rule that tells the sea, if any raster's nodata is taken for it.
    settings : Settings
        What the model was fitted with, after any search.
    census : Placed
        The counts that it was fitted to.
    section : ModelSection
        What the recipe asked for.
    sample : Sample
        That census's zone sums and sampled cells.
    key : str
        Its part of a store key. It is random, so weights are kept for one run only.
    saved : SavedFit or None
        What it was loaded from, if it was. It has then not been fitted to `census`.
    """

    model: Model
    columns: tuple[Column, ...]
    mask: Expression | None
    sea: Sea | None
    settings: Settings
    census: Placed
    section: ModelSection
    sample: Sample
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    saved: SavedFit | None = None

    @classmethod
    def of(cls, stack: Stack, census: Placed, section: ModelSection, seed: int) -> Self:
        """Gather a census's sample, find the sea, and fit the recipe's method or load its model.

        Parameters
        ----------
        stack : Stack
            The layers, which are read at the census's date.
        census : Placed
            The counts to learn from, with their zones on the grid.
        section : ModelSection
            The recipe's `[model]`.
        seed : int
            The seed of the sample and of the fit.

        Returns
        -------
        FittedModel
            The model, with its sample beside it.
        """
        if isinstance(section, LoadedSection):
            return cls._loaded(stack, census, section, seed)
        columns = choose_columns(stack, section, census)
        sample, sea = _sample_on_land(stack, census, section, columns, seed)
        learner = section.learner if isinstance(section, LearnerSection) else None
        settings = Settings(section.prior, section.params, seed, stack.engine.workers, learner)
        if section.tune:
            settings = tuned(section.method, sample, settings)
        model = fit(section.method, sample, settings)
        return cls(model, columns, section.mask, sea, settings, census, section, sample)

    @classmethod
    def _loaded(cls, stack: Stack, census: Placed, section: LoadedSection, seed: int) -> Self:
        """Take a saved model as it is. The census shows only where the sea is, and the error."""
        require_kinds(section.saved, stack, census.when)
        saved = nearest_fit(section.saved, census.when.year)
        columns = columns_of_fit(saved)
        knows_sea = None if section.counted else saved
        sample, sea = _sample_on_land(stack, census, section, columns, seed, knows_sea)
        check_units(saved, section, stack, sample)
        settings = Settings(section.prior, section.params, seed, stack.engine.workers)
        model = AppliedModel.of(section.saved, saved, stack.grid)
        check_scarce_layers(saved, model, section, stack, sample)
        return cls(
            model, columns, section.mask, sea, settings, census, section, sample, saved=saved
        )

    @property
    def layers(self) -> list[str]:
        """The layers that the columns are read from, each named once."""
        return list(dict.fromkeys(column.layer for column in self.columns))

    def describe(self) -> ModelRecord:
        """Say what was fitted, and to which census, for the summary."""
        own_fields = self.model.describe()
        prior = own_fields.get("prior", self.section.prior)
        is_named = self.section.prior is not None
        return ModelRecord(
            year=self.census.when.year,
            zones=len(self.sample),
            covariates=[column.name for column in self.columns if column.learn],
            incomplete=incomplete_layers(self.sample, self.census.ids, prior, is_named),
            **own_fields,
        )

    def covariates(self, stack: Stack, when: When) -> Covariates:
        """Resolve the model's columns and mask at a date.

        Parameters
        ----------
        stack : Stack
            The layers to read.
        when : When
            The date at which to read them.

        Returns
        -------
        Covariates
            Their fields, with any sea outside the mask.
        """
        covariates = Covariates.at(stack, self.columns, self.mask, when)
        return covariates if self.sea is None else self.sea.left_out(covariates, stack, when)

    def weights(self, stack: Stack, when: When, zonings: Sequence[Zoning]) -> Field:
        """Apply the model to one date's layers.

        Parameters
        ----------
        stack : Stack
            The layers to read.
        when : When
            The date at which to read them.
        zonings : sequence of Zoning
            The sets of zones in whose cells weights are needed.

        Returns
        -------
        Field
            Each cell's weight: zero outside the mask, at sea, and where no zone reaches.
        """
        covariates = self.covariates(stack, when)
        # A cluster pickles `compute`, which must therefore not hold the sample through `self`.
        model = self.model

        def compute(tile: Tile) -> np.ndarray:
            weights = np.zeros(tile.size, np.float32)
            flat = inhabitable(covariates, zonings, tile)
            if len(flat):
                weights[flat] = np.fmax(model.weights(covariates.cells(tile, flat)), 0)
            return weights.reshape(tile.shape)

        key = key_of(self.key, covariates.key, [zoning.key for zoning in zonings])
        return Field(key, stack.grid, "amount", compute)


def _sample_on_land(
    stack: Stack,
    census: Placed,
    section: ModelSection,
    columns: tuple[Column, ...],
    seed: int,
    knows_sea: SavedFit | None = None,
) -> tuple[Sample, Sea | None]:
    """Gather a sample without the sea, which the counts show unless a saved model has to."""
    covariates = Covariates.at(stack, columns, section.mask, census.when)
    sample = gather(stack.engine, covariates, census, seed)
    if knows_sea is None:
        sea = find_sea(stack, covariates, sample, census, section.prior)
    else:
        sea = sea_as_saved(knows_sea, stack, covariates, sample, census, section.prior)
    if sea is not None and sea.sways_the_fit:
        on_land = sea.left_out(covariates, stack, census.when)
        sample = gather(stack.engine, on_land, census, seed)
    return sample, sea


def inhabitable(covariates: Covariates, zonings: Sequence[Zoning], tile: Tile) -> np.ndarray:
    """Find the cells of a tile that lie in the mask and in some zone.

    Parameters
    ----------
    covariates : Covariates
        Its mask is read, unless no zone reaches the tile.
    zonings : sequence of Zoning
        The sets of zones, of which any one will do.
    tile : Tile
        The part of the grid to look at.

    Returns
    -------
    numpy.ndarray
        Those cells' flat indices within the tile.
    """
    reached = np.logical_or.reduce([zoning.coverage(tile).reached() for zoning in zonings])
    if reached.any():
        reached &= covariates.habitable(tile)
    return np.flatnonzero(reached)
