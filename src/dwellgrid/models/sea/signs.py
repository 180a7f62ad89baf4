"""Choose the layers that show where people may live though a raster has no data."""

from collections.abc import Sequence

import numpy as np

from dwellgrid.layers.class_cover import ClassCoverSpec, LayerCoverSpec
from dwellgrid.layers.distance import LayerDistanceSpec
from dwellgrid.layers.focal import FocalSpec
from dwellgrid.layers.stack import Stack
from dwellgrid.layers.vector.buildings import BuildingsSpec
from dwellgrid.layers.vector.cover import CoverSpec
from dwellgrid.layers.vector.density import DensitySpec
from dwellgrid.layers.vector.proximity import FileDistanceSpec
from dwellgrid.models.sample import Column, Sample
from dwellgrid.models.sea.rule import Sign
from dwellgrid.models.simple import misplaced_people
from dwellgrid.when import When

# People follow a weight if it misplaces less than this share of those that area does.
_FOLLOWED = 0.8
# Below this share of its mean, such a level is no sign of life: lights glow over water.
_FAINT = 0.25
# Pixels of over this many times the size of those that draw the coast reach out over it.
_COARSER = 1.5


def counts_follow(sample: Sample, weight: np.ndarray) -> bool:
    """Test whether a weight shares the people out among the zones clearly better than area does.

    Parameters
    ----------
    sample : Sample
        The zones' counts and areas.
    weight : numpy.ndarray
        Each zone's weight.

    Returns
    -------
    bool
        Whether it does.
    """
    by_area = misplaced_people(sample.count, sample.area_km2)
    return misplaced_people(sample.count, weight) < _FOLLOWED * by_area


def signs_of_life(
    stack: Stack, sample: Sample, when: When, prior: str | None, rasters: Sequence[str]
) -> tuple[Sign, ...]:
    """List the signs: any amount, the prior, and a level or a class that the counts follow.

    Parameters
    ----------
    stack : Stack
        The layers. An amount counts even if the model reads it only through another layer.
    sample : Sample
        The census's sample, of land and sea together.
    when : When
        The census's date.
    prior : str or None
        The recipe's prior.
    rasters : sequence of str
        The layers whose nodata draws the coast.

    Returns
    -------
    tuple of Sign
        The amounts, and then the others.
    """
    layers = [column.layer for column in sample.columns]
    amounts = [
        name for name in stack.graph.lineage(layers) if stack.field(name, when).kind == "amount"
    ]
    coast_m = _coast_resolution_m(stack, rasters, when)
    signs = []
    for name in amounts:
        sharp = _is_sharp(stack, name, when, coast_m)
        signs.append(Sign(Column(name, name, amount=True), 0.0, sharp))

    sharper = {*layers, *amounts, *rasters}
    for index in sample.non_negative():
        column = sample.columns[index]
        if column.amount or _spills(stack, column.layer, sharper):
            continue
        # A level may glow over the water, whatever the size of its pixels. A class cannot.
        sharp = _is_class(stack, column) and _is_sharp(stack, column.layer, when, coast_m)
        sums = sample.sums[:, index]
        if column.name == prior:
            signs.append(Sign(column, 0.0, sharp))
        elif counts_follow(sample, sums):
            mean = float(sums.sum() / sample.known[:, index].sum())
            signs.append(Sign(column, _FAINT * mean, sharp))
    return tuple(signs)


def _coast_resolution_m(stack: Stack, rasters: Sequence[str], when: When) -> float:
    """The size of the finest pixels that draw the coast, or of the cells if they are larger."""
    pixels_m = []
    for name in rasters:
        pixels_m += [grid.resolution_m for grid in stack.field(name, when).sources]
    return max(stack.grid.resolution_m, min(pixels_m, default=0))


def _is_class(stack: Stack, column: Column) -> bool:
    """Whether a column says where something is, as a class, a cover or buildings do."""
    if column.code is not None:
        return True
    spec = stack.graph.spec(column.layer)
    return isinstance(spec, ClassCoverSpec | LayerCoverSpec | CoverSpec | BuildingsSpec)


def _is_sharp(stack: Stack, layer: str, when: When, coast_m: float) -> bool:
    """Whether a layer is made with no kernel, and from no pixels much coarser than the coast's."""
    for name in stack.graph.lineage([layer]):
        spec = stack.graph.spec(name)
        if isinstance(spec, DensitySpec | FocalSpec | LayerDistanceSpec | FileDistanceSpec):
            return False
        if spec.halo_cells > 0:
            return False
        own_m = getattr(spec, "resolution", None) or 0
        pixels_m = [grid.resolution_m for grid in stack.field(name, when).sources]
        if max([own_m, *pixels_m]) > _COARSER * coast_m:
            return False
    return True


def _spills(stack: Stack, layer: str, sharper: set[str]) -> bool:
    """Whether a layer carries values out to sea.

    A distance does. So does a blur of one of the `sharper` layers, which can speak for itself.
    """
    lineage = stack.graph.lineage([layer])
    specs = [stack.graph.spec(name) for name in lineage]
    if any(isinstance(spec, LayerDistanceSpec | FileDistanceSpec) for spec in specs):
        return True
    is_blurred = any(isinstance(spec, FocalSpec) for spec in specs)
    return is_blurred and not sharper.isdisjoint(lineage[1:])
