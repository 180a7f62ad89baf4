"""The default method: learn from observed change, or else from the present; build upward as well as outward."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from dwellgrid.growth.auto.change import Change
from dwellgrid.growth.auto.forecast import EVEN, Forecast, blended
from dwellgrid.growth.auto.learner import Examples, fit_chance, fit_size
from dwellgrid.growth.auto.place import spend_need
from dwellgrid.growth.auto.view import CityView
from dwellgrid.growth.method import GrowthMethod, Offer, Period, Realisation
from dwellgrid.growth.sites.land import Land
from dwellgrid.growth.sites.nearby import REACH
from dwellgrid.growth.sites.unknown import require_known
from dwellgrid.layers.stack import Stack
from dwellgrid.when import When

MOST_DATES = 4
LEAST_YEARS = 5  # Between dates, where there is a choice: yearly maps differ mostly by noise.


class AutoGrowth(GrowthMethod):
    """Ranks sites by a `Forecast`. The map takes the likeliest; the other runs draw lots."""

    def __init__(self, land: Land, by_volume: bool, need: np.ndarray, seed: int) -> None:
        self._land, self._by_volume, self._seed, self._engine = (
            land,
            by_volume,
            seed,
            land.stack.engine,
        )
        self._layer, start = land.measured(by_volume), land.section.start
        self._dates = self._past_dates()
        require_known(land, self._dates)
        self.sites = land.sites(start, land.survey(start).cells_for(need, by_volume))
        changes = [
            Change.observed(
                land,
                self._past_view(land.stack, first, When(first)),
                (first, last),
                by_volume,
                seed,
            )
            for first, last in pairwise(self._dates)
        ]
        self._blend, self.check = EVEN, None
        if (earlier := self._from_change(changes[:-1])) and changes[-1].examples.enough:
            best, self.check = changes[-1].hindcast(self._engine, earlier)
            self._blend = (
                EVEN + best
            ) / 2  # One replay is weak evidence, so it moves the blend only halfway.
        learned = self._from_change(changes)
        if learned and (by_volume or not land.section.volume):
            self._forecast = learned
        else:  # New land that is demanded by area is given the height of like land.
            present = self._from_present()
            self._forecast = replace(present, chance=learned.chance) if learned else present
        self.model = {
            "learned_from": "change"
            if learned
            else "present"
            if self._forecast.chance
            else "nearness",
            "dates": self._dates if learned else [start],
            "blend": self._blend if self._forecast.chance else 0.0,
        }

    def predict(self, stack: Stack, period: Period) -> tuple[np.ndarray, np.ndarray]:
        if period.before is None:
            view = self._past_view(stack, self._dates[-1], period.ends)
        else:
            view = self._view(stack, period.began, period.before, period.ends)
        sites = self.sites
        parts = self._forecast.parts(self._engine, view, sites)
        rank = blended(
            parts, self._blend, sites.distance_m / np.float32(REACH * sites.grid.resolution_m)
        )
        gain_m3 = parts[-1] * sites.area_m2
        return rank, np.maximum(gain_m3, 1 if self._by_volume else sites.urban_from_m3)

    def step(
        self, run: Realisation, offer: Offer, need: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        if run.number:  # With Gumbel noise, the best ranks are the draws of a roulette wheel.
            draws = random.standard_exponential(len(self.sites), np.float32)
            offer = offer._replace(rank=offer.rank - np.log(draws + 1e-12))
        return spend_need(self.sites, run, offer, need, self._by_volume)

    def _past_dates(self) -> list[int]:
        """The latest dates until the start. A layer that ends before the start is held, so its last date stands in."""
        known, start = self._land.stack.graph.dates(self._layer), self._land.section.start
        last = min(start, max(known, default=start))
        every, spaced = [year for year in known if year < last], [last]
        for year in reversed(every):
            if spaced[0] - year >= LEAST_YEARS:
                spaced.insert(0, year)
        earlier = (spaced[:-1] if len(spaced) >= 3 else every)[1 - MOST_DATES :]
        return [*(year for year in earlier if self._land.survey(year).urban_cells.any()), last]

    def _view(self, stack: Stack, when: When, before: When | None, drivers_at: When) -> CityView:
        drivers = tuple(stack.field(name, drivers_at) for name in self._land.section.drivers)
        urban_from_m3 = self.sites.urban_from_m3 if self._by_volume else None
        earlier = (
            (stack.field(self._layer, before), when.year - before.year) if before else (None, 1)
        )
        return CityView(stack.field(self._layer, when), drivers, urban_from_m3, *earlier)

    def _past_view(self, stack: Stack, year: int, drivers_at: When) -> CityView:
        before = max((When(date) for date in self._dates if date < year), default=None)
        return self._view(stack, When(year), before, drivers_at)

    def _from_change(self, changes: list[Change]) -> Forecast | None:
        """One model sees the state and one the trend too: a trend can be a plan under way, or a flaw of the maps."""
        if (
            not changes
            or not (examples := Examples.joined([change.examples for change in changes])).enough
        ):
            return None
        arguments = (
            self._engine,
            examples,
            changes[0].view.widths()[1 : 3 if len(changes) > 1 else 2],
            self._seed,
        )
        return Forecast(fit_chance(*arguments), fit_size(*arguments) if self._by_volume else None)

    def _from_present(self) -> Forecast:
        sites, section = self.sites, self._land.section
        view = self._past_view(self._land.stack, self._dates[-1], When(section.start))
        height_m = sites.volume_m3 / sites.area_m2
        outcome = sites.urban * np.maximum(height_m, 1e-3)
        examples = Examples.drawn(
            self._engine, view, sites, np.arange(len(sites)), outcome, self._seed
        )
        arguments = self._engine, examples, view.widths()[:1], self._seed
        chance = fit_chance(*arguments) if examples.enough else None
        size = fit_size(*arguments) if examples.enough and section.volume else None
        return Forecast(
            chance, size, float(height_m[sites.urban].mean()), fill_gaps=self._by_volume
        )
