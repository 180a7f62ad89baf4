"""Charts as plain coordinates, which a template writes as SVG.

This spares the report Matplotlib's start-up time.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np

from dwellgrid.report.numbers import as_short

ChartValues = Sequence[float | None] | np.ndarray
"""Numbers along one axis. Those that are None or not finite are left undrawn."""

# A small chart has room for about this many steps, and for this many powers of ten.
_STEPS = 5
_MOST_DECADES = 6

# A step between ticks is one of these times a power of ten.
_ROUND_STEPS = (1, 2, 5, 10)

# Values that differ by less than this share of their size are drawn as one value.
_LEAST_RELATIVE_SPAN = 1e-6

# Rounding must not push a round span to the next larger step, or a round end past its tick.
_SPAN_SLACK = 0.999
_TICK_SLACK = 1e-9

# A logarithmic axis starts below this quantile, so that a few tiny values do not stretch it.
_LOWEST_QUANTILE = 0.01


class ChartSeries(NamedTuple):
    """Points to draw.

    Attributes
    ----------
    mark : {"dots", "line", "guide", "band"}
        How they are drawn. A guide is a dashed line. A band is a shaded outline, which runs along
        its lower edge and back along its upper one.
    x, y : sequence of float
        The points, in the axes' units.
    colour : int
        The number of one of the page's colours.
    name : str
        What the key calls them. Those with no name are not in the key.
    """

    mark: Literal["dots", "line", "guide", "band"]
    x: ChartValues
    y: ChartValues
    colour: int = 0
    name: str = ""

    @classmethod
    def band(cls, x: ChartValues, low: ChartValues, high: ChartValues, colour: int = 0) -> Self:
        """Shade the space between two lines.

        Parameters
        ----------
        x : sequence of float
            The places along the horizontal axis.
        low, high : sequence of float
            The lower and the upper edge at each of them.
        colour : int
            The number of one of the page's colours.

        Returns
        -------
        ChartSeries
            The band's outline.

        Examples
        --------
        >>> band = ChartSeries.band([1, 2], low=[10, 20], high=[11, 22])
        >>> band.x, band.y
        ([1, 2, 2, 1], [10, 20, 22, 11])
        """
        return cls("band", [*x, *x[::-1]], [*low, *high[::-1]], colour)


@dataclass(frozen=True)
class ChartAxis:
    """One axis of a chart.

    Attributes
    ----------
    label : str
        What it measures.
    ticks : numpy.ndarray
        The values that are marked, rising. The first and the last are its ends.
    log : bool
        Whether it is logarithmic.
    text : callable
        Writes a tick's value.
    """

    label: str
    ticks: np.ndarray
    log: bool = False
    text: Callable[[float], str] = as_short

    @classmethod
    def over(
        cls,
        label: str,
        values: ChartValues,
        text: Callable[[float], str] = as_short,
        least_step: float = 0,
    ) -> Self:
        """Make an even axis with about five round ticks.

        Parameters
        ----------
        label : str
            What it measures.
        values : sequence of float
            All that it must hold.
        text : callable
            Writes a tick's value.
        least_step : float
            The smallest distance between ticks, such as 1 for years.

        Returns
        -------
        ChartAxis
            An axis with at least two ticks.

        Examples
        --------
        >>> ChartAxis.over("People", [3, 87]).ticks.tolist()
        [0.0, 20.0, 40.0, 60.0, 80.0, 100.0]
        """
        known = finite_values(values)
        low = known.min() if known.size else 0.0
        high = known.max() if known.size else 1.0
        step = max(_round_step(low, high), least_step)
        first = np.floor(low / step + _TICK_SLACK)
        last = max(np.ceil(high / step - _TICK_SLACK), first + 1)
        return cls(label, step * np.arange(first, last + 1), text=text)

    @classmethod
    def decades(cls, label: str, values: ChartValues) -> Self:
        """Make a logarithmic axis. The few smallest values, and any zeros, sit on its end.

        Parameters
        ----------
        label : str
            What it measures.
        values : sequence of float
            All that it must hold.

        Returns
        -------
        ChartAxis
            An axis with a tick at each power of ten.

        Examples
        --------
        >>> ChartAxis.decades("People", [0, 3, 4, 870]).ticks.tolist()
        [1.0, 10.0, 100.0, 1000.0]
        """
        known = finite_values(values)
        positive = known[known > 0]
        if not positive.size:
            positive = np.ones(1)
        highest_power = np.ceil(np.log10(positive.max()) + _TICK_SLACK)
        lowest_power = np.floor(np.log10(np.quantile(positive, _LOWEST_QUANTILE)))
        lowest_power = max(lowest_power, highest_power - _MOST_DECADES)
        return cls(label, 10 ** np.arange(lowest_power, highest_power + 1), log=True)

    def place(self, values: ChartValues, start: float, end: float) -> np.ndarray:
        """Find where values lie in the picture. Those beyond an end are put on it.

        Parameters
        ----------
        values : sequence of float
            In the axis's unit.
        start, end : float
            The picture's coordinates of the first and of the last tick.

        Returns
        -------
        numpy.ndarray
            Each value's coordinate, to one decimal. It is NaN for an unknown value.
        """
        ends = self.ticks[[0, -1]]
        along = np.array(values, float).clip(*ends)
        if self.log:
            along = np.log(along)
            ends = np.log(ends)
        low, high = ends
        return (start + (end - start) * (along - low) / (high - low)).round(1)

    def marks(self, start: float, end: float) -> list[tuple[float, str]]:
        """Place and label the ticks.

        Parameters
        ----------
        start, end : float
            The picture's coordinates of the first and of the last tick.

        Returns
        -------
        list of (float, str)
            Each tick's coordinate and text.
        """
        places = self.place(self.ticks, start, end).tolist()
        return list(zip(places, map(self.text, self.ticks), strict=True))


@dataclass(frozen=True)
class Chart:
    """One chart of the report.

    Attributes
    ----------
    title : str
        The heading above it.
    x, y : ChartAxis
        The horizontal and the vertical axis.
    series : sequence of ChartSeries
        What is drawn, from the back to the front.
    caption : str
        The sentences below it.
    width, height : int
        The size of every chart's picture, in SVG's units.
    left, right, top, bottom : int
        The edges of the plot within it, which leave room for the axes' labels.
    """

    title: str
    x: ChartAxis
    y: ChartAxis
    series: Sequence[ChartSeries]
    caption: str = ""

    width: ClassVar[int] = 360
    height: ClassVar[int] = 270
    left: ClassVar[int] = 52
    right: ClassVar[int] = 346
    top: ClassVar[int] = 10
    bottom: ClassVar[int] = 226

    def points(self, series: ChartSeries) -> list[list[float]]:
        """Place a series in the picture.

        Parameters
        ----------
        series : ChartSeries
            Points in the axes' units.

        Returns
        -------
        list of list of float
            The picture's x and y of each point that is known.
        """
        x = self.x.place(series.x, self.left, self.right)
        y = self.y.place(series.y, self.bottom, self.top)
        places = np.column_stack([x, y])
        return places[np.isfinite(places).all(axis=1)].tolist()


def finite_values(values: ChartValues) -> np.ndarray:
    """Keep the values that can be drawn.

    Parameters
    ----------
    values : sequence of float
        Numbers, of which some may be None, NaN or infinite.

    Returns
    -------
    numpy.ndarray
        The others, in their order.
    """
    numbers = np.array(values, float)
    return numbers[np.isfinite(numbers)]


def _round_step(low: float, high: float) -> float:
    """Give the smallest round step that crosses a range in `_STEPS` steps."""
    span = high - low
    if span <= _LEAST_RELATIVE_SPAN * abs(high):
        span = abs(high) or 1.0
    exact = span / _STEPS
    steps = 10 ** np.floor(np.log10(exact)) * np.array(_ROUND_STEPS)
    return steps[np.searchsorted(steps, exact * _SPAN_SLACK)]
