"""People in any year. `map` and `grow` both fill cells through `Series.allocation`."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Self

import numpy as np

from dwellgrid.errors import InputError, listed
from dwellgrid.grid import Tile
from dwellgrid.layers.field import Field, blend
from dwellgrid.layers.stack import Stack
from dwellgrid.models.fitting import FittedModel
from dwellgrid.population.allocate import Allocation, allocate
from dwellgrid.population.carry import carried, remembered, usual_rate
from dwellgrid.population.mix import Composed, Contribution
from dwellgrid.recipe.schema import ModelSection
from dwellgrid.store import Store, key_of
from dwellgrid.study.calendar import Calendar, Term
from dwellgrid.study.study import Study
from dwellgrid.when import When, bracket
from dwellgrid.zonal.survey import people_by_zone
from dwellgrid.zones.coverage import Zoning
from dwellgrid.zones.placed import Placed, nearest_census

_MOST_UNCOUNTED = (
    0.001  # The share of anchored totals that may lie in zones where the census has nobody.
)


@dataclass
class Series:
    """One model a census, fitted when first needed. `dataclasses.replace` gives a fresh series of another model."""

    stack: Stack
    calendar: Calendar
    section: ModelSection
    scratch: Store  # Keeps weights until the run ends.
    seed: int = 0
    carry: bool = True
    fits: dict[int, FittedModel] = field(default_factory=dict, init=False)
    _counted: dict[int, Allocation] = field(default_factory=dict, init=False)
    _within: dict[tuple[int, str], float] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, study: Study, section: ModelSection, scratch: Store) -> Self:
        """Start a study's series. No model is fitted yet.

        Parameters
        ----------
        study : Study
            The layers and the counts. Its recipe gives the seed, and says whether to carry.
        section : ModelSection
            The method and its settings: the recipe's own, or others.
        scratch : Store
            Where to keep weights until the run ends.

        Returns
        -------
        Series
            The series.
        """
        recipe = study.recipe
        return cls(study.stack, study.calendar, section, scratch, recipe.seed, recipe.series.carry)

    def fit(self, census: Placed) -> FittedModel:
        if census.when.year not in self.fits:
            self.fits[census.when.year] = FittedModel.of(
                self.stack, census, self.section, self.seed
            )
        return self.fits[census.when.year]

    def allocation(self, when: When) -> Allocation:
        """The year's people: its census, else its totals, else the total interpolated between two censuses."""
        if census := self.calendar.census(when.year):
            return self._census(census)
        target = self.calendar.counts(when)
        if self.calendar.total(when):
            return self._of_totals(target, when)
        zoning = target.zoning.merged(np.zeros(len(target.zoning), np.int64))
        around = self.calendar.around(when.year)
        count = np.array([sum(share * self._people_within(each, target) for each, share in around)])
        return allocate(self.stack.engine, self._expected(when), zoning, count, f"Weighing {when}")

    def weights(self, census: Placed, when: When) -> Field:
        """One census's model in a year: interpolated between the layers' dates, within that year's mask."""
        fit = self.fit(census)
        dates = self.stack.graph.dates(fit.layers, when.scenario)
        around = (
            bracket(when.year, dates)
            if dates and dates[0] < when.year < dates[-1]
            else [(when.year, 1.0)]
        )
        dated = [
            (fit.weights(self.stack, when._replace(year=year), self._zonings), share)
            for year, share in around
        ]
        weights = blend([(each.stored(self.scratch), share) for each, share in dated])
        if self.section.mask is None or len(around) == 1:
            return weights
        mask = self.stack.holds(self.section.mask, when)
        return Field(
            key_of(weights.key, mask.key),
            mask.grid,
            "amount",
            lambda t: weights.read(t) * mask.read(t),
        )

    @cached_property
    def _zonings(self) -> list[Zoning]:
        dated = (*self.calendar.censuses, *self.calendar.totals)
        return list({id(placed.zoning.rings): placed.zoning for placed in dated}.values())

    def _census(self, census: Placed) -> Allocation:
        if (year := census.when.year) not in self._counted:
            weights = self.weights(census, census.when)
            self._counted[year] = allocate(
                self.stack.engine, weights, census.zoning, census.count, f"Weighing {year}"
            )
        return self._counted[year]

    def _expected(self, when: When) -> Field:
        """The weights for a year with no census of its own."""
        model = nearest_census(self.calendar.censuses, when.year)
        if not self.carry or not self.calendar.kept or model.when.year == when.year:
            return self.weights(model, when)
        parts = []
        for census, share in self.calendar.around(when.year):
            counted, weights = self._census(census), self.weights(census, when)
            held = remembered(when.year - census.when.year)
            corrected = carried(counted, weights)
            if (
                weights.key == counted.weights.key
            ):  # Where no layer changes, every year shares this field.
                corrected = corrected.stored(self.scratch)
            parts += [
                (corrected, share * held),
                (weights, share * (1 - held) * usual_rate(counted)),
            ]
        return blend([part for part in parts if part[1] > 0])

    def _of_totals(self, totals: Placed, when: When) -> Composed:
        parts = tuple(self._part(term, totals) for term in self.calendar.terms(when))
        count = np.sum([part.count for part in parts], axis=0)
        plain = allocate(
            self.stack.engine, self._expected(when), totals.zoning, count, f"Weighing {when}"
        )
        return Composed(
            **{each.name: getattr(plain, each.name) for each in fields(plain) if each.init},
            parts=parts,
        )

    def _part(self, term: Term, totals: Placed) -> Contribution:
        given = term.totals.count
        if term.census is None:
            return Contribution(term, term.share * given)
        people = self._people_in_zones(term.census, totals)
        if term.base is not None:  # A zone that the totals leave empty needs no base.
            people = people * np.divide(
                given, term.base.count, out=np.zeros(len(given)), where=given > 0
            )
        return Contribution(term, term.share * people, self._census(term.census))

    def _people_in_zones(self, census: Placed, totals: Placed) -> np.ndarray:
        """A census's people in each zone of the totals. A zone that it does not count has nobody to grow from."""
        if totals.counts.geometry is None:
            return np.array(
                [
                    self._people_within(
                        census, nearest_census(self.calendar.censuses, totals.when.year)
                    )
                ]
            )
        people = np.nan_to_num(
            people_by_zone(self.stack.engine, self._census(census).map, totals.zoning)
        )
        if totals.count[people == 0].sum() > _MOST_UNCOUNTED * totals.count.sum():
            raise InputError(
                f"`anchor` grows the census of {census.when}, which has nobody in {listed(totals.ids[people == 0])} of "
                f"{totals.counts.source}. Leave those zones out with `where`, or set `anchor = false`."
            )
        return people

    def _people_within(self, census: Placed, area: Placed) -> float:
        """A census's people in another's territory, with the model's estimate for any part that it did not count."""
        if census is area:
            return float(census.count.sum())
        if (key := (census.when.year, area.zoning.key)) not in self._within:
            counted, own, other = self._census(census), census.zoning, area.zoning
            people, weights, rate = counted.people, counted.weights, usual_rate(counted)

            def differences(tile: Tile) -> float:
                # Only whole cells count as a change of territory: two drawings of one coast always differ a little.
                here, there = own.coverage(tile).spread(), other.coverage(tile).spread()
                lost, gained = (there == 0) & (here > 0.999), (here == 0) & (there > 0.999)
                if not (lost.any() or gained.any()):
                    return 0.0
                return rate * weights.read(tile)[gained].sum(dtype=float) - people.read(tile)[
                    lost
                ].sum(dtype=float)

            engine = self.stack.engine
            self._within[key] = census.count.sum() + sum(
                engine.map(differences, engine.tiles(self.stack.grid))
            )
        return self._within[key]
