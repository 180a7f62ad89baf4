"""Grow one scenario: the map period by period, each predicted from the last, and then the runs for the likelihood."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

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

Grown = dict[str, dict[When, Field]]


@dataclass(frozen=True)
class Future:
    """One scenario's grown layers, and by year its likelihood of urban land and each region's stock and shortfall."""

    scenario: str
    grown: Grown
    likelihood: dict[int, Field]
    stock: dict[int, np.ndarray]
    shortfall: dict[int, np.ndarray]


class Step(NamedTuple):
    """A year in which a run stops, and what each region must have gained since the start."""

    year: int
    wanted: np.ndarray
    period: Period
    saved: Path  # The period's offer. It waits on disk, so that memory does not follow the number of decades.

    @property
    def offer(self) -> Offer:
        return Offer(*np.load(self.saved))


def periods(scenario: str, demanded: Sequence[int], until: int) -> Iterator[Period]:
    """Cut the future into about decades, on the demand's own years where they allow. The first year is the start.

    >>> [period.ends.year for period in periods("a", [2015, 2020, 2025, 2030, 2045, 2080], until=2070)]
    [2025, 2030, 2045, 2055, 2065, 2080]
    """
    before, began = None, When(demanded[0], scenario)
    while (year := began.year) < until:
        later = [date for date in demanded if date > year]
        within = [date for date in later if date <= year + DECADE]
        ends = When(
            within[-1]
            if within
            else later[0]
            if later[0] <= year + 1.5 * DECADE
            else year + DECADE,
            scenario,
        )
        yield Period(began, ends, before)
        before, began = began, ends


@dataclass(frozen=True)
class Simulation:
    """A fitted method, and the demand that it must meet."""

    land: Land
    method: GrowthMethod
    demand: Demand
    seed: int
    scratch: Store

    def future(self, scenario: str, years: Sequence[int]) -> Future:
        """Grow until the last of the `years`."""
        land, path = self.land, self.demand.paths[scenario]
        run, grown = (
            Realisation.start(0, self.method.sites, len(land.regions)),
            self._bound(scenario),
        )
        base, steps, stock, shortfall = path.iloc[0].to_numpy(), [], {}, {}
        for period in periods(scenario, path.index.tolist(), years[-1]):
            saved = self.scratch.folder("offers") / f"{period.ends.year}.npy"
            with atomic(saved) as partial:
                np.save(
                    partial,
                    np.array(
                        [*self.method.predict(land.stack.rebound(grown), period), run.added_m3],
                        "f4",
                    ),
                )
            stop = min(period.ends.year, years[-1])
            for year in [*(year for year in years if period.began.year < year < stop), stop]:
                steps.append(step := Step(year, in_year(path, year) - base, period, saved))
                self._advance(run, step)
                self._record(run, grown, When(year, scenario))
                if year in years:
                    stock[year], shortfall[year] = base + run.gained, self._shortfall(run, step)
        likelihood = self._likelihood(land.stack.rebound(grown), scenario, years, steps)
        return Future(scenario, grown, likelihood, stock, shortfall)

    def _bound(self, scenario: str) -> Grown:
        """From the start on, a scenario sees what it has grown, never a later observed map.

        An urban layer that is made from the volume is left to follow it.
        """
        land, section, when = self.land, self.land.section, When(self.land.section.start, scenario)
        grown = {section.volume: {when: land.volume(when.year)}} if section.volume else {}
        if not (self.demand.by_volume and land.urban_follows_volume):
            grown[section.urban] = {when: land.urban(when.year)}
        return grown

    def _need(self, run: Realisation, step: Step) -> np.ndarray:
        need = step.wanted - run.gained
        return np.where(need > 1e-6 * np.abs(step.wanted) + 1e-9, need, 0)  # Rounding is no demand.

    def _advance(self, run: Realisation, step: Step) -> None:
        random = np.random.default_rng([self.seed, run.number, step.period.ends.year % 2**32])
        run.gained += self.method.step(run, step.offer, self._need(run, step), random)

    def _shortfall(self, run: Realisation, step: Step) -> np.ndarray:
        """What is still needed. Less than half a cell is no shortfall while open land is left."""
        sites, need = self.method.sites, self._need(run, step)
        cost = step.offer.gain_m3 if self.demand.by_volume else sites.area_km2
        for region, rows in sites.by_region.items():
            need[region] *= need[region] > cost[rows[~run.urban[rows]]].max(initial=0) / 2
        return need

    def _record(self, run: Realisation, grown: Grown, when: When) -> None:
        land, sites, section = self.land, self.method.sites, self.land.section
        if section.volume:
            rows = np.flatnonzero(run.added_m3)
            volume_m3 = sites.volume_m3[rows] + run.added_m3[rows]
            grown[section.volume][when] = patched(
                land.volume(section.start), sites.ids[rows], volume_m3, self.scratch
            )
        if section.urban in grown:
            ids = sites.ids[run.urban & ~sites.urban]
            grown[section.urban][when] = patched(
                land.urban(section.start), ids, np.ones(len(ids)), self.scratch
            )

    def _likelihood(
        self, stack: Stack, scenario: str, years: Sequence[int], steps: list[Step]
    ) -> dict[int, Field]:
        """The other runs reuse the map's predictions, so each costs only its automaton."""
        land, sites, runs = self.land, self.method.sites, self.land.section.runs
        counts = {}
        for year in years:
            urban = stack.field(land.section.urban, When(year, scenario))
            counts[year] = (sites.gather(stack.engine, values_of(urban))[0] == 1).astype(np.uint16)

        def replay(number: int) -> dict[int, np.ndarray]:
            run, turned = Realisation.start(number, sites, len(land.regions)), {}
            for step in steps:
                self._advance(run, step)
                turned[step.year] = np.packbits(run.urban)
            return turned

        for turned in stack.engine.local.map(replay, range(1, runs), f"Runs of {scenario}"):
            for year in years:
                counts[year] += np.unpackbits(turned[year], count=len(sites))
        base, fields = land.urban(land.section.start), {}
        for year, count in counts.items():
            rows = np.flatnonzero((count > 0) & ~sites.urban)
            fields[year] = patched(base, sites.ids[rows], count[rows] / runs, self.scratch)
        return fields


def patched(base: Field, ids: np.ndarray, values: np.ndarray, store: Store) -> Field:
    """A field with other values in some cells, by sorted id. They wait on disk, so many futures take no memory."""
    key, grid = key_of(base.key, ids, values), base.grid
    paths = [store.folder(key) / name for name in ("ids.npy", "values.npy")]
    for path, array in zip(paths, (ids, values.astype(np.float32)), strict=True):
        with atomic(path) as partial:
            np.save(partial, array)

    def compute(tile: Tile) -> np.ndarray:
        cells, (ids, values) = (
            base.read(tile).copy(),
            (np.load(path, mmap_mode="r") for path in paths),
        )
        positions, flat = in_tile(ids, grid, tile)
        cells.put(flat, values[positions])
        return cells

    return Field(key, grid, base.kind, compute)


def grown_layers(futures: Sequence[Future]) -> Grown:
    """Gather the grown layers of all the scenarios.

    Parameters
    ----------
    futures : sequence of Future
        The scenarios, which all grow the same layers.

    Returns
    -------
    dict
        The field of each date, by the layer's name.
    """
    layers: Grown = {}
    for future in futures:
        for name, by_date in future.grown.items():
            layers.setdefault(name, {}).update(by_date)
    return layers
