"""Grow one scenario.

The map is grown period by period, each predicted from the last. Further runs then draw lots from
the same predictions, and the share of runs in which a cell turns urban is its likelihood.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dwellgrid.grid import Tile
from dwellgrid.growth.demand.demand import Demand, in_year
from dwellgrid.growth.method import GrowthMethod, Offer, Period, Realisation
from dwellgrid.growth.sites.land import Land
from dwellgrid.growth.sites.sites import in_tile, values_of
from dwellgrid.layers.field import Field
from dwellgrid.layers.stack import Stack
from dwellgrid.store import Store, atomic, key_of
from dwellgrid.when import When

DECADE = 10
"""The usual length of a period in years, after which the prediction is renewed."""

# A period is stretched to this length to end on one of the demand's years, and so leave no stub.
_LONGEST_PERIOD = 1.5 * DECADE
# A need below this share of what is wanted, plus this amount, is rounding and no demand.
_ROUNDING_SHARE = 1e-6
_ROUNDING_AMOUNT = 1e-9
# A seed cannot be negative, and a year can, so the year is taken modulo this.
_SEED_RANGE = 2**32

Grown = dict[str, dict[When, Field]]
"""The field of each grown date, by the layer's name."""


@dataclass(frozen=True)
class Future:
    """One scenario, as it has been grown.

    Attributes
    ----------
    scenario : str
        Its name.
    grown : dict
        The field of each date, by the name of the layer that has grown.
    likelihood : dict of int to Field
        By year, the share of the runs in which each cell is urban.
    stock, shortfall : dict of int to numpy.ndarray
        By year, what each region has reached, and what it had no room for, in the demand's unit.
    kept : list of dict
        The grown layers of each run that is kept, from run 1 on.
    """

    scenario: str
    grown: Grown
    likelihood: dict[int, Field]
    stock: dict[int, np.ndarray]
    shortfall: dict[int, np.ndarray]
    kept: list[Grown]


class Step(NamedTuple):
    """A year in which a run stops.

    Attributes
    ----------
    year : int
        The end of a period, or a year within one that is to be written.
    wanted : numpy.ndarray
        What each region must have gained since the start, in the demand's unit.
    period : Period
        The period that the year lies in.
    saved : Path
        The period's offer. It waits on disk, so that memory does not follow the number of decades.
    """

    year: int
    wanted: np.ndarray
    period: Period
    saved: Path

    @property
    def offer(self) -> Offer:
        """The period's prediction, read from disk."""
        return Offer(*np.load(self.saved))


def periods(scenario: str, demanded: Sequence[int], until: int) -> Iterator[Period]:
    """Cut the future into about decades, on the demand's own years where they allow.

    Parameters
    ----------
    scenario : str
        The name of the future.
    demanded : sequence of int
        The demand's years, in order. The first is the start.
    until : int
        The year that the last period must reach.

    Yields
    ------
    Period
        Each period in turn.

    Examples
    --------
    >>> demanded = [2015, 2020, 2025, 2030, 2045, 2080]
    >>> [period.ends.year for period in periods("a", demanded, until=2070)]
    [2025, 2030, 2045, 2055, 2065, 2080]
    """
    before = None
    began = When(demanded[0], scenario)
    while began.year < until:
        ends = When(_period_end(began.year, demanded), scenario)
        yield Period(began, ends, before)
        before = began
        began = ends


def _period_end(began: int, demanded: Sequence[int]) -> int:
    later = [year for year in demanded if year > began]
    within_decade = [year for year in later if year <= began + DECADE]
    if within_decade:
        return within_decade[-1]
    if later[0] <= began + _LONGEST_PERIOD:
        return later[0]
    return began + DECADE


@dataclass(frozen=True)
class Simulation:
    """A fitted method, and the demand that it must meet.

    Attributes
    ----------
    land : Land
        The land as it was observed.
    method : GrowthMethod
        Predicts where to build, and builds there.
    demand : Demand
        The stock that each region must reach.
    seed : int
        The seed of the runs' lots.
    scratch : Store
        Where predictions and grown cells wait on disk.
    """

    land: Land
    method: GrowthMethod
    demand: Demand
    seed: int
    scratch: Store

    def future(self, scenario: str, years: Sequence[int]) -> Future:
        """Grow one scenario.

        Parameters
        ----------
        scenario : str
            One of the demand's scenarios.
        years : sequence of int
            The years to be written, in order. Growth stops at the last.

        Returns
        -------
        Future
            The maps of those years, and how far each region met its demand.
        """
        path = self.demand.paths[scenario]
        base = path.iloc[0].to_numpy()
        run = self._new_run(0)
        grown = self._base_layers(scenario)
        steps = []
        stock = {}
        shortfall = {}
        for period in periods(scenario, path.index.tolist(), years[-1]):
            saved = self._save_offer(run, grown, period, _peak(path, period) - base)
            last_stop = min(period.ends.year, years[-1])
            earlier_stops = [year for year in years if period.began.year < year < last_stop]
            for year in [*earlier_stops, last_stop]:
                step = Step(year, in_year(path, year) - base, period, saved)
                steps.append(step)
                self._advance(run, step)
                self._add_layers(run, grown, When(year, scenario))
                if year in years:
                    stock[year] = base + run.gained
                    shortfall[year] = self._shortfall(run, step)
        likelihood = self._likelihood(self.land.stack.rebound(grown), scenario, years, steps)
        kept_numbers = range(1, self.land.section.keep_runs + 1)
        kept = [self._kept_run(number, scenario, years, steps) for number in kept_numbers]
        return Future(scenario, grown, likelihood, stock, shortfall, kept)

    def _kept_run(
        self, number: int, scenario: str, years: Sequence[int], steps: list[Step]
    ) -> Grown:
        """Replay one of the runs that draw lots, and keep its layers of the years to be written."""
        run = self._new_run(number)
        grown = self._base_layers(scenario)
        for step in steps:
            self._advance(run, step)
            if step.year in years:
                self._add_layers(run, grown, When(step.year, scenario))
        return grown

    def _new_run(self, number: int) -> Realisation:
        return Realisation.start(number, self.method.sites, len(self.land.regions))

    def _base_layers(self, scenario: str) -> Grown:
        """Begin the grown layers with the base maps.

        From the start on, a scenario sees what it has grown, never a later observed map. An urban
        layer that is made from the volume is left to follow it.
        """
        land = self.land
        section = land.section
        start = When(section.start, scenario)
        grown: Grown = {}
        if section.volume:
            grown[section.volume] = {start: land.volume(start.year)}
        if not (self.demand.by_volume and land.urban_follows_volume):
            grown[section.urban] = {start: land.urban(start.year)}
        return grown

    def _save_offer(
        self, run: Realisation, grown: Grown, period: Period, wanted: np.ndarray
    ) -> Path:
        """Predict a period from what has grown so far, and give the file of its `Offer`."""
        saved = self.scratch.folder("offers") / f"{period.ends.year}.npy"
        with atomic(saved) as partial:
            need = np.maximum(wanted - run.gained, 0)
            rank, gain_m3 = self.method.predict(self.land.stack.rebound(grown), period, need)
            np.save(partial, np.array([rank, gain_m3, run.added_m3], np.float32))
        return saved

    def _advance(self, run: Realisation, step: Step) -> None:
        """Build what a run still needs by a step's year."""
        period_seed = step.period.ends.year % _SEED_RANGE
        random = np.random.default_rng([self.seed, run.number, period_seed])
        run.gained += self.method.step(run, step.offer, _need(run, step), random)

    def _shortfall(self, run: Realisation, step: Step) -> np.ndarray:
        """What is still needed. Less than half a cell is no shortfall while open land is left."""
        sites = self.method.sites
        need = _need(run, step)
        cell_gain = step.offer.gain_m3 if self.demand.by_volume else sites.area_km2
        for region, rows in sites.by_region.items():
            open_rows = rows[~run.urban[rows]]
            half_cell = cell_gain[open_rows].max(initial=0) / 2
            if not need[region] > half_cell:
                need[region] = 0
        return need

    def _add_layers(self, run: Realisation, grown: Grown, when: When) -> None:
        """Add a run's present state to the grown layers, as those of one date."""
        sites = self.method.sites
        section = self.land.section
        if section.volume:
            rows = np.flatnonzero(run.added_m3)
            volume_m3 = sites.volume_m3[rows] + run.added_m3[rows]
            base = self.land.volume(section.start)
            grown[section.volume][when] = patched(base, sites.ids[rows], volume_m3, self.scratch)
        if section.urban in grown:
            ids = sites.ids[run.urban & ~sites.urban]
            base = self.land.urban(section.start)
            grown[section.urban][when] = patched(base, ids, np.ones(len(ids)), self.scratch)

    def _likelihood(
        self, stack: Stack, scenario: str, years: Sequence[int], steps: list[Step]
    ) -> dict[int, Field]:
        """By year, the share of the runs in which each cell is urban."""
        sites = self.method.sites
        section = self.land.section
        counts = self._count_urban_runs(stack, scenario, years, steps)
        base = self.land.urban(section.start)
        fields = {}
        for year, count in counts.items():
            rows = np.flatnonzero((count > 0) & ~sites.urban)
            fields[year] = patched(base, sites.ids[rows], count[rows] / section.runs, self.scratch)
        return fields

    def _count_urban_runs(
        self, stack: Stack, scenario: str, years: Sequence[int], steps: list[Step]
    ) -> dict[int, np.ndarray]:
        """By year, count the runs in which each site is urban. The first is the map in `stack`."""
        sites = self.method.sites
        section = self.land.section
        counts = {}
        for year in years:
            urban = stack.field(section.urban, When(year, scenario))
            is_urban = sites.gather(stack.engine, values_of(urban))[0] == 1
            counts[year] = is_urban.astype(np.uint16)

        # The other runs reuse the map's predictions, so each costs only its automaton.
        def replay(number: int) -> dict[int, np.ndarray]:
            run = self._new_run(number)
            urban_bits = {}
            for step in steps:
                self._advance(run, step)
                urban_bits[step.year] = np.packbits(run.urban)
            return urban_bits

        other_runs = range(1, section.runs)
        for urban_bits in stack.engine.local.map(replay, other_runs, f"Runs of {scenario}"):
            for year in years:
                counts[year] += np.unpackbits(urban_bits[year], count=len(sites))
        return counts


def _peak(path: pd.DataFrame, period: Period) -> np.ndarray:
    """The most that is demanded of each region in any year of a period."""
    within = [year for year in path.index if period.began.year < year < period.ends.year]
    return np.max([in_year(path, year) for year in [*within, period.ends.year]], axis=0)


def _need(run: Realisation, step: Step) -> np.ndarray:
    """What each region must still gain by a step's year."""
    need = step.wanted - run.gained
    rounding = _ROUNDING_SHARE * np.abs(step.wanted) + _ROUNDING_AMOUNT
    return np.where(need > rounding, need, 0)


def patched(base: Field, ids: np.ndarray, values: np.ndarray, store: Store) -> Field:
    """Give some of a field's cells other values.

    Parameters
    ----------
    base : Field
        The values of all the other cells.
    ids : numpy.ndarray
        The ids of the cells to change, in order.
    values : numpy.ndarray
        Their new values.
    store : Store
        Where those wait on disk, so that many futures take no memory.

    Returns
    -------
    Field
        A field of the same kind, with the changes.
    """
    key = key_of(base.key, ids, values)
    grid = base.grid
    ids_path = store.folder(key) / "ids.npy"
    values_path = store.folder(key) / "values.npy"
    with atomic(ids_path) as partial:
        np.save(partial, ids)
    with atomic(values_path) as partial:
        np.save(partial, values.astype(np.float32))

    def compute(tile: Tile) -> np.ndarray:
        cells = base.read(tile).copy()
        saved_ids = np.load(ids_path, mmap_mode="r")
        saved_values = np.load(values_path, mmap_mode="r")
        positions, flat = in_tile(saved_ids, grid, tile)
        cells.put(flat, saved_values[positions])
        return cells

    return Field(key, grid, base.kind, compute)


def grown_layers(scenarios: Iterable[Grown]) -> Grown:
    """Gather the grown layers of all the scenarios.

    Parameters
    ----------
    scenarios : iterable of dict
        The grown layers of one run of each scenario.

    Returns
    -------
    dict
        The field of each date, by the layer's name.
    """
    layers: Grown = {}
    for grown in scenarios:
        for name, by_date in grown.items():
            layers.setdefault(name, {}).update(by_date)
    return layers
