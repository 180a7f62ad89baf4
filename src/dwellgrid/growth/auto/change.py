"""Observed change: what the default method learns from, and replays to check itself."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dwellgrid.evaluate.growth import Errors, Overlap, roc
from dwellgrid.growth.auto.forecast import EVEN, Forecast, blended
from dwellgrid.growth.auto.learner import Examples
from dwellgrid.growth.auto.place import spend_need
from dwellgrid.growth.auto.view import CityView
from dwellgrid.growth.method import Offer, Realisation
from dwellgrid.growth.sites.land import Land
from dwellgrid.growth.sites.sites import Sites, values_of
from dwellgrid.layers.field import Field
from dwellgrid.store import key_of
from dwellgrid.tiles import Engine
from dwellgrid.when import When

BLENDS = (EVEN, 0.25, 0.75, 0.0, 1.0)  # The earlier wins a tie.


@dataclass(frozen=True)
class Change:
    """What was built between two past dates, on the sites of the first."""

    years: tuple[int, int]
    by_volume: bool
    view: CityView
    sites: Sites
    gain: np.ndarray  # Cubic metres, or whether the site turned urban.
    events: np.ndarray  # Where the gain counts as growth.
    elsewhere: float  # The gain of the regions' other cells.
    examples: Examples

    @classmethod
    def observed(
        cls, land: Land, view: CityView, years: tuple[int, int], by_volume: bool, seed: int
    ) -> Self:
        engine, before = land.stack.engine, view.built
        after = land.stack.field(land.measured(by_volume), When(years[1]))
        key = key_of(before.key, after.key, "gain")
        gains = Field(
            key,
            before.grid,
            "amount",
            lambda tile: np.fmax(after.read(tile) - before.read(tile), 0),
        )
        totals = land.sums(gains)
        sites = land.sites(
            years[0], land.survey(years[0]).cells_for(totals, by_volume) if by_volume else totals
        )
        gain = sites.gather(engine, values_of(gains))[0]
        # Maps of volume creep up almost everywhere. The least gains, which together make 1% of all, are not growth.
        ordered = np.sort(gain)
        sums = ordered.cumsum(dtype=float)
        events = (gain > 0) & (gain >= ordered[np.searchsorted(sums, 0.01 * sums[-1])])
        outcome = events * (gain / sites.area_m2 if by_volume else gain)
        examples = Examples.drawn(
            engine, view, sites, np.flatnonzero(sites.open(by_volume)), outcome, seed
        )
        return cls(years, by_volume, view, sites, gain, events, totals.sum() - sums[-1], examples)

    def hindcast(self, engine: Engine, forecast: Forecast) -> tuple[float, dict[str, Any]]:
        """Replay this change with a forecast that has not seen it. Give the best blend, and the even blend's skill.

        The skill is that of the even blend because it was fixed before the outcome was seen.
        """
        parts = forecast.parts(engine, self.view, self.sites)
        made = dict(
            zip(
                BLENDS,
                engine.local.map(lambda blend: self._replayed(parts, blend), BLENDS),
                strict=True,
            )
        )
        judged = self.sites.open(self.by_volume)
        return max(BLENDS, key=lambda blend: self._merit(made[blend])), {
            "kind": "hindcast",
            "from": self.years[0],
            "to": self.years[1],
            "figure_of_merit": self._merit(made[EVEN]),
            "baseline": "growth in proportion" if self.by_volume else "the nearest cells",
            "baseline_figure_of_merit": self._merit(
                self._in_proportion() if self.by_volume else made[0.0]
            ),
            **roc(blended(parts, EVEN)[judged], self.events[judged]),
            "height": self._height_errors(made[EVEN]) if self.by_volume else None,
        }

    @property
    def _need(self) -> np.ndarray:
        return np.bincount(
            self.sites.region, self.gain if self.by_volume else self.gain * self.sites.area_km2
        )

    def _replayed(self, parts: np.ndarray, blend: float) -> np.ndarray:
        sites, need = self.sites, self._need
        run = Realisation.start(0, sites, len(need))
        offer = Offer(blended(parts, blend), parts[-1] * sites.area_m2, run.added_m3.copy())
        spend_need(sites, run, offer, need, self.by_volume)
        return run.added_m3 if self.by_volume else run.urban & ~sites.urban

    def _in_proportion(self) -> np.ndarray:
        region, volume_m3 = self.sites.region, self.sites.volume_m3 * self.sites.allowed
        return volume_m3 * (self._need / np.maximum(np.bincount(region, volume_m3), 1))[region]

    def _merit(self, made: np.ndarray) -> float:
        return (Overlap.of(self.gain, made) + Overlap(either=self.elsewhere)).figure_of_merit or 0.0

    def _height_errors(self, made_m3: np.ndarray) -> dict[str, float | None] | None:
        sites = self.sites
        real_m3, ours_m3 = sites.volume_m3 + self.gain, sites.volume_m3 + made_m3
        urban = np.maximum(real_m3, ours_m3) >= sites.urban_from_m3
        return Errors.of(
            (real_m3 / sites.area_m2)[urban], (ours_m3 / sites.area_m2)[urban]
        ).measures("m")
