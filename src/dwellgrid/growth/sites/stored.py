"""Layers as their files have them.

An amount's nodata, and the ground beyond its files, are usually read as zero. Growth must tell
such land from empty land, or it would build where nothing is known.
"""

from collections.abc import Iterable

import rasterio

from dwellgrid.layers.class_cover import ClassCoverSpec
from dwellgrid.layers.formula import FormulaSpec
from dwellgrid.layers.mosaic import bands_of
from dwellgrid.layers.raster import RasterSpec
from dwellgrid.layers.stack import Stack
from dwellgrid.when import When, bracket


def stack_as_stored(stack: Stack, names: Iterable[str], year: int) -> Stack:
    """Make the amounts behind some layers unknown where they have no data.

    A raster that gives a `fill`, or whose nodata value is zero, is left as it is.

    Parameters
    ----------
    stack : Stack
        The recipe's layers.
    names : iterable of str
        The layers whose rasters are looked at.
    year : int
        The year whose files say what the nodata value is.

    Returns
    -------
    Stack
        A stack with those rasters redefined, or `stack` itself if there are none.
    """
    redefined = {}
    for name in stack.graph.lineage(names):
        spec = stack.graph.spec(name)
        if not isinstance(spec, RasterSpec) or spec.kind != "amount":
            continue
        if spec.fill is None and not _stores_zero_as_nodata(stack, spec, year):
            redefined[name] = spec.model_copy(update={"fill": "unknown"})
    if not redefined:
        return stack
    return stack.redefined(redefined)


def with_hidden_gaps(stack: Stack, names: Iterable[str]) -> list[str]:
    """Find the layers behind some others whose nodata would not show in those others.

    A `distance` or a `focal` has a value even on a cell of which nothing is known. A formula deals
    with that itself.

    Parameters
    ----------
    stack : Stack
        The recipe's layers.
    names : iterable of str
        The layers to look behind.

    Returns
    -------
    list of str
        Each layer that comes from a raster, and is read by one that is no formula.
    """
    parents: list[str] = []
    for name in stack.graph.lineage(names):
        spec = stack.graph.spec(name)
        if not isinstance(spec, FormulaSpec):
            parents.extend(spec.parents)
    return [parent for parent in dict.fromkeys(parents) if _comes_from_raster(stack, parent)]


def _comes_from_raster(stack: Stack, name: str) -> bool:
    specs = map(stack.graph.spec, stack.graph.lineage([name]))
    return any(isinstance(spec, RasterSpec | ClassCoverSpec) for spec in specs)


def _stores_zero_as_nodata(stack: Stack, spec: RasterSpec, year: int) -> bool:
    """Many programs declare zero as nodata so that it draws as clear. It is still an amount."""
    date, _ = bracket(year, spec.dates() or [0])[0]
    band = bands_of(spec, stack, When(date))[0]
    with rasterio.open(band.path) as file:
        return file.nodatavals[band.number - 1] == 0
