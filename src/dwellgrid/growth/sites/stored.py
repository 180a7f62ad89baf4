"""Layers as their files have them, before an amount's nodata and the ground beyond its files are read as zero."""

from collections.abc import Iterable

import rasterio

from dwellgrid.layers.class_cover import ClassCoverSpec
from dwellgrid.layers.formula import FormulaSpec
from dwellgrid.layers.mosaic import bands_of
from dwellgrid.layers.raster import RasterSpec
from dwellgrid.layers.stack import Stack
from dwellgrid.when import When, bracket


def stack_as_stored(stack: Stack, names: Iterable[str], year: int) -> Stack:
    """A stack in which the amounts behind some layers are unknown where they have no data, unless `fill` is given."""
    unknown = {}
    for name in stack.graph.lineage(names):
        spec = stack.graph.spec(name)
        unfilled = isinstance(spec, RasterSpec) and spec.kind == "amount" and spec.fill is None
        if unfilled and not _stores_zero_as_nodata(stack, name, year):
            unknown[name] = spec.model_copy(update={"fill": "unknown"})
    if not unknown:
        return stack
    return stack.redefined(unknown)


def with_hidden_gaps(stack: Stack, names: Iterable[str]) -> list[str]:
    """The layers behind some others that come from rasters, and whose nodata would not show in those others.

    A `distance` or a `focal` has a value even on a cell of which nothing is known. A formula deals with that itself.
    """
    specs = [stack.graph.spec(name) for name in stack.graph.lineage(names)]
    parents = [
        parent for spec in specs if not isinstance(spec, FormulaSpec) for parent in spec.parents
    ]
    return [
        parent
        for parent in dict.fromkeys(parents)
        if any(
            isinstance(stack.graph.spec(name), RasterSpec | ClassCoverSpec)
            for name in stack.graph.lineage([parent])
        )
    ]


def _stores_zero_as_nodata(stack: Stack, name: str, year: int) -> bool:
    """Many programs declare zero as nodata so that it draws as clear. Those cells still hold an amount of zero."""
    spec = stack.graph.spec(name)
    assert isinstance(spec, RasterSpec)
    date, _ = bracket(year, spec.dates() or [0])[0]
    band = bands_of(spec, stack, When(date))[0]
    with rasterio.open(band.path) as file:
        return file.nodatavals[band.number - 1] == 0
