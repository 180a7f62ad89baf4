"""Matplotlib figures, in the report's colours."""

from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import FuncNorm, LinearSegmentedColormap
from matplotlib.ticker import PercentFormatter

from dwellgrid.grid import Grid
from dwellgrid.read.rasters import grid_of
from dwellgrid.report import colours
from dwellgrid.report.numbers import percent
from dwellgrid.report.pictures import aspect, halving, overview, per_km2
from dwellgrid.report.wording import Summary

_PIXELS = 1.5e6
_LEAST = (
    1e-9  # The ramp starts just above zero, so that zero takes the colour of what lies under it.
)


def draw_density(path: Path, title: str, ax: Axes | None) -> Axes:
    """Draw a raster of people a cell, in its own coordinates, so that other layers can be drawn over it."""
    grid = grid_of(str(path))
    values = per_km2(overview(path, halving(grid, _PIXELS)), grid)
    return _draw(values, grid, colours.amounts(values), "People per km²", title, ax)


def draw_share(path: Path, title: str, ax: Axes | None) -> Axes:
    grid = grid_of(str(path))
    return _draw(
        overview(path, halving(grid, _PIXELS)), grid, colours.SHARES, "Share of runs", title, ax
    )


def _draw(
    values: np.ndarray, grid: Grid, scale: colours.Scale, unit: str, title: str, ax: Axes | None
) -> Axes:
    ax = ax or plt.subplots(figsize=(8, 6.5), layout="constrained")[1]
    ramp = LinearSegmentedColormap.from_list("dwellgrid", scale.colours).with_extremes(
        under=colours.EMPTY
    )
    left, bottom, right, top = grid.bounds()
    shape: dict[str, Any] = {
        "extent": (left, right, bottom, top),
        "aspect": grid.dx / grid.dy / aspect(grid),
    }
    image = ax.imshow(values, ramp, _norm(scale.stops), interpolation_stage="rgba", **shape)
    ax.set_axis_off()
    ax.set_title(title, loc="left", parse_math=False)
    legend = ax.figure.colorbar(image, ax=ax, shrink=0.55, label=unit)
    legend.set_ticks([_LEAST, *scale.stops[1:]], labels=scale.labels)
    legend.ax.set_frame_on(False)
    return ax


def _norm(stops: list[float]) -> FuncNorm:
    """Give each stop an equal length of the ramp, as the report does."""
    places = np.arange(len(stops))
    spacing = (
        lambda value: np.interp(value, stops, places),
        lambda place: np.interp(place, places, stops),
    )
    return FuncNorm(spacing, _LEAST, stops[-1])


def draw_ranking(rows: list[Summary], ax: Axes | None) -> Axes:
    ax = ax or plt.subplots(figsize=(7, 1 + 0.35 * len(rows)), layout="constrained")[1]
    errors = np.array([row["relative_mae"] for row in rows], float)
    ax.bar_label(
        ax.barh(range(len(rows)), errors, color=colours.COOL[4]),
        list(map(percent, errors)),
        padding=3,
    )
    ax.set_yticks(range(len(rows)), [row["name"] for row in rows], parse_math=False)
    ax.invert_yaxis()
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel("Absolute error, as a share of the population")
    ax.spines[["top", "right"]].set_visible(False)
    return ax
