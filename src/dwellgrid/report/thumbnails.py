"""Small pictures of the layers and of local coefficients."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import rasterio

from dwellgrid.layers.stack import Stack
from dwellgrid.report import colours
from dwellgrid.report.pictures import block_means, by_rank, halving, overview, pixels_of
from dwellgrid.report.wording import Summary, dates
from dwellgrid.when import When

MOST = 24
_PIXELS = 70_000


def layer_thumbnails(folder: Path, summary: Summary, stack: Stack) -> Iterator[dict[str, Any]]:
    """The layers that the last model learned from, or that drove growth, where the map has cells."""
    if growth := summary.get("growth"):
        names, when = (
            [*filter(None, growth["layers"].values()), *growth["drivers"]],
            When(growth["start"]),
        )
    elif summary.get("models"):
        names, when = summary["models"][-1]["covariates"], When(summary["models"][-1]["year"])
    else:
        return
    grid, factor = stack.grid, halving(stack.grid, _PIXELS)
    mapped = np.ones((max(grid.height // factor, 1), max(grid.width // factor, 1)), bool)
    if not growth:
        mapped = np.isfinite(overview(folder / summary["years"][-1]["file"], factor))
    tiles = [
        tile
        for tile in stack.engine.tiles(grid)
        if mapped[np.ix_(*map(np.unique, pixels_of(tile, grid, mapped.shape)))].any()
    ]
    for name in list(dict.fromkeys(names))[:MOST]:
        layer, _, code = (name, "", "") if name in stack.specs else name.rpartition("=")
        field = stack.share(layer, float(code), when) if code else stack.field(layer, when)
        values = np.where(mapped, block_means(stack.engine, field, tiles, mapped.shape), np.nan)
        yield _thumbnail(f"{name}, {when}" if stack.dates(layer) else name, values, colours.ranks)


def coefficient_thumbnails(
    folder: Path, summary: Summary, stack: Stack
) -> Iterator[dict[str, Any]]:
    for when in dates(summary, "coefficients")[-1:]:
        path = folder / f"coefficients_{when.label}.tif"
        with rasterio.open(path) as file:
            names = file.descriptions[:MOST]
        for band, name in enumerate(names, 1):
            yield _thumbnail(
                name, overview(path, halving(stack.grid, _PIXELS), band), colours.signs
            )


def _thumbnail(
    name: str, values: np.ndarray, scale: Callable[[np.ndarray], colours.Scale]
) -> dict[str, Any]:
    return {
        "name": name,
        "picture": by_rank(values),
        "scale": asdict(scale(values[np.isfinite(values)])),
    }
