"""Charts as plain coordinates, which a template writes as SVG, sparing the report Matplotlib's start-up time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from dwellgrid.report.numbers import short

Numbers = Sequence[float | None] | np.ndarray


class ChartSeries(NamedTuple):
    """Points to draw. A `band` runs along its lower edge and back along its upper one."""

    mark: Literal["dots", "line", "guide", "band"]
    x: Numbers
    y: Numbers
    colour: int = 0
    name: str = ""

    @classmethod
    def band(
        cls, x: Sequence[Any], low: Sequence[Any], high: Sequence[Any], colour: int = 0
    ) -> Self:
        return cls("band", [*x, *x[::-1]], [*low, *high[::-1]], colour)


@dataclass(frozen=True)
class ChartAxis:
    label: str
    ticks: np.ndarray  # The first and the last are its ends.
    log: bool = False
    text: Callable[[float], str] = short

    @classmethod
    def over(
        cls,
        label: str,
        values: Numbers,
        text: Callable[[float], str] = short,
        least_step: float = 0,
    ) -> Self:
        """An even axis with about five round ticks."""
        known = _finite(values)
        low, high = (known.min(), known.max()) if known.size else (0.0, 1.0)
        span = high - low if high - low > 1e-6 * abs(high) else abs(high) or 1.0
        steps = 10 ** np.floor(np.log10(span / 5)) * np.array([1, 2, 5, 10])
        step = max(steps[np.searchsorted(steps, span / 5 * 0.999)], least_step)
        first = np.floor(low / step + 1e-9)
        return cls(
            label,
            step * np.arange(first, max(np.ceil(high / step - 1e-9), first + 1) + 1),
            text=text,
        )

    @classmethod
    def decades(cls, label: str, values: Numbers) -> Self:
        """A logarithmic axis. The few smallest values, and any zeros, sit on its end."""
        known = _finite(values)
        known = known[known > 0] if (known > 0).any() else np.ones(1)
        high = np.ceil(np.log10(known.max()) + 1e-9)
        low = max(np.floor(np.log10(np.quantile(known, 0.01))), high - 6)
        return cls(label, 10 ** np.arange(low, high + 1), log=True)

    def place(self, values: Numbers, start: float, end: float) -> np.ndarray:
        clipped, ends = (
            np.array(values, float).clip(self.ticks[0], self.ticks[-1]),
            self.ticks[[0, -1]],
        )
        along, (low, high) = (np.log(clipped), np.log(ends)) if self.log else (clipped, ends)
        return (start + (end - start) * (along - low) / (high - low)).round(1)

    def marks(self, start: float, end: float) -> list[tuple[float, str]]:
        return list(
            zip(
                self.place(self.ticks, start, end).tolist(), map(self.text, self.ticks), strict=True
            )
        )


@dataclass(frozen=True)
class Chart:
    title: str
    x: ChartAxis
    y: ChartAxis
    series: Sequence[ChartSeries]
    caption: str = ""

    width, height = 360, 270
    left, right, top, bottom = 52, 346, 10, 226  # The edges of the plot within them.

    def points(self, series: ChartSeries) -> list[list[float]]:
        x, y = (
            self.x.place(series.x, self.left, self.right),
            self.y.place(series.y, self.bottom, self.top),
        )
        places = np.column_stack([x, y])
        return places[np.isfinite(places).all(axis=1)].tolist()


def _finite(values: Numbers) -> np.ndarray:
    numbers = np.array(values, float)
    return numbers[np.isfinite(numbers)]
