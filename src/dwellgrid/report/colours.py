"""Colour scales. Counts are skewed, so stops rise by ratios; ramps run from light to dark, for colour-blind readers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dwellgrid.report.numbers import short

WARM = ("#fdf4d3", "#fdd79b", "#fba56f", "#ee6e5e", "#c9416f", "#8f2a7b", "#541775", "#1b1044")
COOL = ("#f6fadc", "#c9e8bb", "#7ccbbb", "#3aa9c2", "#2273b0", "#243c90", "#0b1c50")
BLUE_RED = ("#1b4f93", "#4b93c3", "#b3d4e7", "#f6f5f2", "#f8c4a8", "#d8664f", "#8f1428")
EMPTY = "#e9e9e6"
_LADDERS = ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,))


@dataclass(frozen=True)
class Scale:
    """Evenly spaced stops, each with a colour. Values between two stops blend them, and those beyond take the end's."""

    stops: list[float]
    colours: list[str]
    labels: list[str]
    empty: str | None = None  # The colour of exactly zero, so that "nobody" differs from "few".

    @classmethod
    def of(
        cls,
        stops: Sequence[float],
        ramp: Sequence[str],
        empty: str | None = None,
        labels: Sequence[str] = (),
    ) -> "Scale":
        channels = np.array([list(bytes.fromhex(colour[1:])) for colour in ramp]).T
        places = np.linspace(0, len(ramp) - 1, len(stops))
        mixed = (
            np.array([np.interp(places, range(len(ramp)), channel) for channel in channels])
            .round()
            .astype("u1")
        )
        colours = ["#" + colour.tobytes().hex() for colour in mixed.T]
        return cls(
            [float(stop) for stop in stops], colours, list(labels or map(short, stops)), empty
        )


SHARES = Scale.of([0, 0.25, 0.5, 0.75, 1], WARM[:-1], EMPTY, ["0", "25%", "50%", "75%", "100%"])
MISSES = Scale.of(
    [0.25, 0.5, 0.8, 1, 1.25, 2, 4], BLUE_RED, labels=["¼", "½", "0.8", "1", "1.25", "2", "4"]
)


def amounts(values: np.ndarray) -> Scale:
    """For people or volume: the stops span the densities at which nearly all of it is found."""
    return Scale.of([0, *_rungs(values, (0.005, 0.99), most=8)], WARM, EMPTY)


def changes(values: np.ndarray) -> Scale:
    rungs = _rungs(values, (0.2, 0.9), most=3)
    return Scale.of([*-rungs[::-1], 0, *rungs], BLUE_RED)


def ranks(values: np.ndarray) -> Scale:
    """For a layer of any distribution: stops at its quantiles."""
    lowest = values.min() if values.size else 0.0
    above = values[values > lowest]
    stops = (
        np.unique([lowest, *np.quantile(above, [0.25, 0.5, 0.75, 0.92, 0.995])])
        if above.size
        else [lowest] * 2
    )
    return Scale.of(list(stops), COOL)


def signs(values: np.ndarray) -> Scale:
    """For a coefficient: white at zero if it takes both signs."""
    if not values.size or values.min() >= 0:
        return ranks(values)
    return Scale.of(list(np.linspace(-1, 1, 7) * np.abs(values).max()), BLUE_RED)


def _rungs(values: np.ndarray, shares: tuple[float, float], most: int) -> np.ndarray:
    """Round numbers that span the magnitudes between two shares of their sum."""
    sizes = np.sort(np.abs(values[np.isfinite(values) & (values != 0)]).astype(float))
    low, high = (
        sizes[np.searchsorted(sizes.cumsum(), np.multiply(shares, sizes.sum()))]
        if sizes.size
        else (1, 1)
    )
    decades = 10.0 ** np.arange(np.floor(np.log10(low)) - 1, np.ceil(np.log10(high)) + 2)
    for ladder in _LADDERS:
        rungs = np.outer(decades, ladder).ravel()
        rungs = rungs[np.searchsorted(rungs, low, "right") - 1 : np.searchsorted(rungs, high) + 1]
        if len(rungs) <= most + 1:  # Losing the lowest rung is better than a coarser ladder.
            break
    return rungs[-most:]
