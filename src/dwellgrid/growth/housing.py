"""Choose the population model's layers so that future people follow what has grown."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dwellgrid.errors import RecipeError, listed
from dwellgrid.growth.sites.land import Land
from dwellgrid.growth.sites.sites import Sites, values_of
from dwellgrid.layers.field import Field
from dwellgrid.layers.stack import Stack
from dwellgrid.models.covariates import covariate_layers
from dwellgrid.models.methods import FEWEST_TO_FIT, METHODS
from dwellgrid.recipe.schema import ModelSection
from dwellgrid.when import When

MOST_UNHOUSED = 0.1
"""The share of new building on which a mask, or a layer with a frozen part, may be zero or unknown."""


@dataclass(frozen=True)
class Housing:
    """A stack with the grown layers in place, and the last date of each scenario in it."""

    land: Land
    sites: Sites
    stack: Stack
    ends: Sequence[When]

    def model(self, section: ModelSection) -> tuple[ModelSection, list[str]]:
        """The recipe's model without frozen layers, which would house nobody on new land; and notes on the change."""
        growth, notes = self.land.section, self._checked_mask(section)
        if not METHODS[section.method].reads_layers:
            return section, notes
        given = covariate_layers(self.stack, section)
        kept = [name for name in given if self._follows(name)]
        grows = {growth.urban, growth.volume} & set(self.stack.graph.lineage(kept))
        if not grows or (growth.volume and self._has_amount(given) and not self._has_amount(kept)):
            kept = list(dict.fromkeys([*kept, growth.volume or growth.urban]))
        prior = self._prior(section.prior)
        if frozen := [
            name
            for name in dict.fromkeys([*given, section.prior])
            if name not in (*kept, prior, None)
        ]:
            notes.append(
                f"Future people are mapped without the layers that cannot follow growth: {listed(frozen, 30)}."
            )
        return section.model_copy(update={"covariates": tuple(kept), "prior": prior}), notes

    def _has_amount(self, names: list[str]) -> bool:
        return any(
            self.stack.field(name, When(self.land.section.start)).kind == "amount" for name in names
        )

    def _prior(self, given: str | None) -> str | None:
        """With too few zones to learn from and no volume, people would be spread by area, wherever the city grew."""
        growth, census = self.land.section, self.stack.census
        prior = given if given is None or self._follows(given) else growth.volume
        few = census is not None and np.count_nonzero(census.count) < FEWEST_TO_FIT
        return growth.urban if few and not (prior or growth.volume) else prior

    def _follows(self, name: str) -> bool:
        """A layer such as ``volume * share`` follows growth only if its frozen part reaches the new land."""
        moving = self._sources_move(name)
        if all(moving) or not any(moving):
            return all(moving)
        return all(
            self._unhoused(self.stack.field(name, when), when) <= MOST_UNHOUSED
            for when in self.ends
        )

    def _sources_move(self, name: str) -> set[bool]:
        """For each source that a layer is made from, whether it keeps changing until the last year."""
        grown = {self.land.section.urban, self.land.section.volume}
        moving: set[bool] = set()
        for layer in self.stack.graph.lineage([name], ends=grown):
            if layer in grown:
                moving.add(True)
            elif not self.stack.graph.spec(layer).parents:
                for when in self.ends:
                    moving.add(
                        any(
                            year >= when.year
                            for year in self.stack.graph.dates(layer, when.scenario)
                        )
                    )
        return moving

    def _checked_mask(self, section: ModelSection) -> list[str]:
        if (mask := section.mask) is None:
            return []
        share, when = max(
            (self._unhoused(self.stack.holds(mask, when), when), when) for when in self.ends
        )
        text = (
            f'[model] mask = "{mask}" lets nobody live on {share:.0%} of what is built by {when}.'
        )
        if share > MOST_UNHOUSED:
            name = self.land.section.volume or self.land.section.urban
            raise RecipeError(
                f'{text} Use a mask that follows growth, such as "{name} > 0", or keep growth off that land with '
                "[growth] `exclude`."
            )
        return [text] if share >= 0.005 else []

    def _unhoused(self, field: Field, when: When) -> float:
        """The share of the new urban cells, or of the new volume if greater, where a field is zero or unknown."""
        growth, sites = self.land.section, self.sites
        grown = [
            self.stack.field(name, when) for name in filter(None, (growth.urban, growth.volume))
        ]
        values, *after = sites.gather(self.stack.engine, values_of(field, *grown))
        gains = (
            np.fmax(now - then, 0)
            for now, then in zip(after, (sites.urban, sites.volume_m3), strict=False)
        )
        return max(float(gain[~(np.abs(values) > 0)].sum() / max(gain.sum(), 1)) for gain in gains)
