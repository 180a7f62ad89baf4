"""The default method, which builds upward as well as outward.

It learns from observed change, or else from the present.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from dwellgrid.growth.auto.blend import TREES, first_blend, weighed
from dwellgrid.growth.auto.change import Change
from dwellgrid.growth.auto.forecast import Forecast
from dwellgrid.growth.auto.hindcast import Hindcast, replay_change
from dwellgrid.growth.auto.learner import SiteSample, fit_chance, fit_size
from dwellgrid.growth.auto.place import add_land, add_projects, add_volume, rank_and_gain
from dwellgrid.growth.auto.view import CityView
from dwellgrid.growth.method import GrowthMethod, Offer, Period, Realisation
from dwellgrid.growth.sites.land import Land
from dwellgrid.growth.sites.sites import Sites
from dwellgrid.growth.sites.unknown import require_known
from dwellgrid.layers.stack import Stack
from dwellgrid.summary.growth import GrowthModelRecord
from dwellgrid.when import When

# Only the latest changes are learned from. The number is a choice, with no recorded derivation.
_MOST_CHANGES = 3
# Dates are this far apart where there is a choice, since yearly maps differ mostly by noise.
_LEAST_YEARS_APART = 5
# A hindcast needs one change to learn from, and another to replay.
_DATES_FOR_HINDCAST = 3

# An urban cell is given at least this height, so that it counts as built on with no volume.
_LEAST_URBAN_HEIGHT_M = 1e-3


class AutoGrowth(GrowthMethod):
    """Places growth by a blend of boosted trees and simple rules. It is fitted when it is made.

    The map takes the likeliest sites, and the other runs draw lots.

    Parameters
    ----------
    land : Land
        The layers and the regions, with the recipe's ``[growth]`` table.
    by_volume : bool
        Whether demand is cubic metres of building, or else square kilometres of urban land.
    need : numpy.ndarray
        The most that each region must gain in any future, which decides how many sites are kept.
    seed : int
        The seed of everything random in the fit.
    """

    def __init__(self, land: Land, by_volume: bool, need: np.ndarray, seed: int) -> None:
        self._land = land
        self._by_volume = by_volume
        self._seed = seed
        self._engine = land.stack.engine
        self._layer = land.measured(by_volume)
        self._dates = self._past_dates()
        require_known(land, self._dates)

        start = land.section.start
        new_cells = land.survey(start).cells_for(need, by_volume)
        self.sites = land.sites(start, new_cells)
        changes = [self._observe(years) for years in pairwise(self._dates)]

        from_change = self._learn_from_change(changes)
        self._forecast = self._completed(from_change)
        self._sizes_m3 = self._project_sizes(changes)
        dates_learned = 1 if from_change is None else len(self._dates)
        self._blend = first_blend(dates_learned, by_volume=by_volume)
        self.check = None
        if hindcast := self._hindcast(changes):
            self._blend = weighed(self._blend, hindcast.merits)
            self.check = hindcast.skill
        if self._forecast.chance is None:
            without_trees = {name: self._blend[name] for name in self._blend if name != TREES}
            self._blend = weighed(without_trees, dict.fromkeys(without_trees, 1.0))
        self.model = self._describe(saw_change=from_change is not None)

    def predict(
        self, stack: Stack, period: Period, need: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Predict where the city grows in one period, from what has grown before it.

        Parameters
        ----------
        stack : Stack
            The layers, with what has grown until the period began.
        period : Period
            The years to predict for. The drivers are those of its end.
        need : numpy.ndarray
            What each region must gain in the period, in the demand's unit.

        Returns
        -------
        rank : numpy.ndarray
            The logarithm of each site's chance of growing.
        gain_m3 : numpy.ndarray
            By volume, its share of the need. By area, its gain if it grows, which makes it urban.
        """
        if period.before is None:
            view = self._past_view(stack, self._dates[-1], drivers_at=period.ends)
        else:
            view = self._view(stack, period.began, period.before, drivers_at=period.ends)
        predicted = self._forecast.predict(self._engine, view, self.sites)
        return rank_and_gain(self.sites, predicted, self._blend, need, by_volume=self._by_volume)

    def step(
        self, run: Realisation, offer: Offer, need: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """Build the likeliest outcome in the map's run, and draw lots in the others.

        Parameters
        ----------
        run : Realisation
            The state to build on, which is changed in place.
        offer : Offer
            The period's prediction.
        need : numpy.ndarray
            What each region has yet to gain, in the demand's unit.
        random : numpy.random.Generator
            The source of the draws.

        Returns
        -------
        numpy.ndarray
            What each region gained in this step, in the demand's unit.
        """
        is_map = run.number == 0
        if not self._by_volume:
            return add_land(self.sites, run, offer, need, None if is_map else random)
        if is_map or not len(self._sizes_m3):
            return add_volume(self.sites, run, offer, need)
        return add_projects(self.sites, run, offer, need, self._sizes_m3, random)

    def _project_sizes(self, changes: list[Change]) -> np.ndarray:
        """Give the gains of the latest change that has enough, or else the volumes that stand."""
        for change in reversed(changes):
            if change.examples.enough:
                return change.gain[change.grew]
        return self.sites.volume_m3[self.sites.volume_m3 > 0]

    def _past_dates(self) -> list[int]:
        """Choose the years to learn from: the layer's latest until the start, in rising order."""
        known = self._land.stack.graph.dates(self._layer)
        start = self._land.section.start
        # A layer that ends before the start is held, so its last date stands in for the start.
        last = min(start, max(known, default=start))
        earlier = [year for year in known if year < last]

        spaced = [last]
        for year in reversed(earlier):
            if spaced[0] - year >= _LEAST_YEARS_APART:
                spaced.insert(0, year)
        if len(spaced) >= _DATES_FOR_HINDCAST:
            earlier = spaced[:-1]

        latest = earlier[-_MOST_CHANGES:]
        with_a_city = [year for year in latest if self._land.survey(year).urban_cells.any()]
        return [*with_a_city, last]

    def _view(self, stack: Stack, when: When, before: When | None, drivers_at: When) -> CityView:
        """See the city at one date, with its trend since `before` if there is such a date."""
        drivers = tuple(stack.field(name, drivers_at) for name in self._land.section.drivers)
        urban_from_m3 = self.sites.urban_from_m3 if self._by_volume else None
        if before is None:
            return CityView(stack.field(self._layer, when), drivers, urban_from_m3)

        built_before = stack.field(self._layer, before)
        built = stack.field(self._layer, when)
        years_since = when.year - before.year
        return CityView(built, drivers, urban_from_m3, built_before, years_since)

    def _past_view(self, stack: Stack, year: int, drivers_at: When) -> CityView:
        """See the city at one of the past dates, with its trend since the one before."""
        earlier = [date for date in self._dates if date < year]
        before = When(max(earlier)) if earlier else None
        return self._view(stack, When(year), before, drivers_at)

    def _observe(self, years: tuple[int, int]) -> Change:
        """Find what was built between two past dates, beside the drivers of the first."""
        view = self._past_view(self._land.stack, years[0], drivers_at=When(years[0]))
        return Change.observed(self._land, view, years, self._seed, by_volume=self._by_volume)

    def _hindcast(self, changes: list[Change]) -> Hindcast | None:
        """Replay the last change with what the others teach, if there are enough examples."""
        forecast = self._learn_from_change(changes[:-1])
        if forecast is None or not changes[-1].examples.enough:
            return None
        last = changes[-1]
        if self._likes_present:
            present = self._learn_from_present(last.view, last.sites)
            forecast = replace(forecast, presence=present.chance)
        blend = first_blend(len(self._dates) - 1, by_volume=self._by_volume)
        return replay_change(self._engine, last, forecast, blend)

    def _learn_from_change(self, changes: list[Change]) -> Forecast | None:
        """Learn which cells grew and by how much, if the changes hold enough examples."""
        if not changes:
            return None
        examples = SiteSample.joined([change.examples for change in changes])
        if not examples.enough:
            return None

        # One model sees the state and one the trend too, since a trend can be a plan under way or a
        # flaw of the maps. The first change has no trend.
        available = changes[0].view.widths()
        widths = [available.state]
        if len(changes) > 1:
            widths.append(available.with_trend)
        if not self._by_volume:
            return Forecast(
                fit_chance(self._engine, examples, widths, self._seed, shallow=True), None
            )
        chance = fit_chance(self._engine, examples, widths, self._seed)
        size = fit_size(self._engine, examples, widths, self._seed)
        return Forecast(chance, size)

    def _learn_from_present(self, view: CityView, sites: Sites) -> Forecast:
        """Learn where cities are and how tall like cells are, as far as there are examples."""
        section = self._land.section
        height_m = sites.volume_m3 / sites.area_m2
        outcome = sites.urban * np.maximum(height_m, _LEAST_URBAN_HEIGHT_M)
        every_row = np.arange(len(sites))
        examples = SiteSample.drawn(self._engine, view, sites, every_row, outcome, self._seed)

        # The outcome is the cell's own state, which the close features would give away.
        widths = [view.widths().wide]
        chance = None
        size = None
        if examples.enough:
            chance = fit_chance(self._engine, examples, widths, self._seed)
            if section.volume:
                size = fit_size(self._engine, examples, widths, self._seed)
        mean_height_m = float(height_m[sites.urban].mean())
        return Forecast(chance, size, mean_height_m, fill_gaps=self._by_volume)

    def _completed(self, from_change: Forecast | None) -> Forecast:
        """Learn from the present whatever the changes did not teach."""
        section = self._land.section
        # New land that is demanded by area is given the height of like land.
        needs_heights = section.volume and not self._by_volume
        if from_change is not None and not (needs_heights or self._likes_present):
            return from_change

        view = self._past_view(self._land.stack, self._dates[-1], drivers_at=When(section.start))
        present = self._learn_from_present(view, self.sites)
        if from_change is None:
            return present
        presence = present.chance if self._likes_present else None
        return replace(present, chance=from_change.chance, presence=presence)

    @property
    def _likes_present(self) -> bool:
        """Whether the present joins in the chance of growth, even where change has been seen.

        Few cells turn urban in a period, and all the urban cells show better what drivers favour.
        """
        return bool(self._land.section.drivers) and not self._by_volume

    def _describe(self, *, saw_change: bool) -> GrowthModelRecord:
        """Say what the forecast was learned from, for the summary."""
        learned_from = "change"
        dates = self._dates
        if not saw_change:
            learned_from = "nearness" if self._forecast.chance is None else "present"
            dates = [self._land.section.start]
        return GrowthModelRecord(
            learned_from=learned_from,
            dates=dates,
            blend=self._blend.get(TREES, 0.0),
            weights=dict(self._blend),
        )
