"""Layers as their files have them, before an amount's nodata and the ground beyond its files are read as zero."""

from collections.abc import Iterable

import rasterio

from dwellgrid.layers.raster import bands_of
from dwellgrid.layers.stack import Stack
from dwellgrid.recipe.layers import RasterSpec
from dwellgrid.when import When, bracket


def as_stored(stack: Stack, names: Iterable[str], year: int) -> Stack:
    """A stack in which the amounts behind some layers are unknown where they have no data, unless `fill` is given."""
    unknown = {}
    for name in stack.lineage(names):
        spec = stack.spec(name)
        unfilled = isinstance(spec, RasterSpec) and spec.kind == "amount" and spec.fill is None
        if unfilled and not _stores_zero_as_nodata(stack, name, year):
            unknown[name] = spec.model_copy(update={"fill": "unknown"})
    if not unknown:
        return stack
    other = stack.rebound({})
    other.specs = stack.specs | unknown
    return other


def _stores_zero_as_nodata(stack: Stack, name: str, year: int) -> bool:
    """Many programs declare zero as nodata so that it draws as clear. Those cells still hold an amount of zero."""
    spec = stack.spec(name)
    assert isinstance(spec, RasterSpec)
    date, _ = bracket(year, spec.dates() or [0])[0]
    band = bands_of(spec, stack, When(date))[0]
    with rasterio.open(band.path) as file:
        return file.nodatavals[band.number - 1] == 0
