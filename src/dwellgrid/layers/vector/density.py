"""Quartic kernel density of points, or of the metres of lines, per km2."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import shapely

from dwellgrid.errors import LimitError, listed
from dwellgrid.grid import unit_m
from dwellgrid.layers.context import BuildContext
from dwellgrid.layers.family import Family
from dwellgrid.layers.field import Field
from dwellgrid.layers.pca import PcaSpec
from dwellgrid.layers.vector.bandwidth import FEWEST_TO_CHOOSE, candidates_m, correlations
from dwellgrid.layers.vector.index import Index
from dwellgrid.layers.vector.kernel import Kernel
from dwellgrid.layers.vector.reading import (
    Reading,
    Tally,
    nearest_date,
    note_odd_features,
    siblings,
)
from dwellgrid.read.features import Features
from dwellgrid.recipe.layers import PathsByYear, Vector
from dwellgrid.recipe.values import Formula, Metres
from dwellgrid.store import key_of
from dwellgrid.when import When

MAX_RADIUS = 5000  # In cells.
_APART_M = 5_000_000  # Parts this far apart lie on the two sides of a world map, with their centroid in neither.


class DensitySpec(Vector):
    """Quartic kernel density of points, or of the length of lines, per km2."""

    family = "density"
    density: PathsByYear
    """Points or lines."""
    value: Formula | None = None
    """What each feature counts for."""
    bandwidth: Metres | Literal["auto"] = "auto"
    """The kernel's radius in metres; `"auto"` picks it by correlation with the census."""


@dataclass(frozen=True)
class _Mass(Tally):
    """A line counts for its value times its length, and a polygon as a point at its centroid."""

    def weigh(self, features: Features) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        values, masks = super().weigh(features)
        if not features.points and (lines := shapely.get_dimensions(features.geometry) == 1).any():
            values[lines] *= features.take(lines).length_m
        return values, masks

    def placed(self, features: Features) -> Features:
        if features.points:
            return features
        shapes = features.geometry.copy()
        polygons = shapely.get_dimensions(shapes) == 2
        west, _, east, _ = features.boxes
        for at in np.flatnonzero(polygons & (east - west > _APART_M / unit_m(features.crs))):
            shapes[at] = max(shapely.get_parts(shapes[at]), key=shapely.area)
        shapes[polygons] = shapely.centroid(shapes[polygons])
        return replace(features, places=shapes)


def density(spec: DensitySpec, context: BuildContext, when: When) -> Field:
    bandwidth_m = (
        _chosen_m(context.graph.name_of(spec), context)
        if spec.bandwidth == "auto"
        else spec.bandwidth
    )
    index, reading = _indexed(spec, context, when)
    kernel = Kernel.of(bandwidth_m, context.grid, reading.extent)
    key = key_of(index.key, bandwidth_m)
    return Field(
        key, context.grid, "level", lambda tile: kernel.density(index, tile), context.store
    )


def _indexed(spec: DensitySpec, context: BuildContext, when: When) -> tuple[Index, Reading]:
    """Index the features as far around the grid as any density of this source may reach."""
    family = siblings(spec, context)
    given = [other.bandwidth for other in family if other.bandwidth != "auto"]
    if (widest_m := max(given, default=0)) > MAX_RADIUS * context.grid.resolution_m:
        raise LimitError(
            f"A `bandwidth` of {widest_m:,.0f} m spans over {MAX_RADIUS:,} cells, which is the limit. "
            "Make it smaller, or the grid's `resolution` larger."
        )
    reading = Reading.of(spec, context, when, max([*given, *_candidates_m(context)]))
    index, numbers = reading.tallied(
        _Mass(spec.where, spec.value), [_Mass(each.where, each.value) for each in family]
    )
    note_odd_features(spec, context, reading, numbers)
    return index, reading


def _candidates_m(context: BuildContext) -> list[float]:
    return candidates_m(context.home.grid.resolution_m)


def _chosen_m(name: str, context: BuildContext) -> float:
    """One bandwidth for all years, and for all the densities that share a `pca`."""
    context, group, options_m = context.home, _sharing(name, context), _candidates_m(context)
    found = _correlations(group, context, options_m)
    if found is None or np.isnan(found).all():
        bandwidth_m = options_m[len(options_m) // 2]
        why = f"a default: to choose one takes {FEWEST_TO_CHOOSE} census zones that differ. Set `bandwidth` to change it"
    else:
        bandwidth_m = options_m[np.nanargmax(found)]
        tried = f"{options_m[0]:,g} to {options_m[-1]:,g} m"
        why = f"which correlates best with the census (r = {np.nanmax(found):.2f}) of {tried}"
    context.notes.add(f"The bandwidth of {listed(map(repr, group))} is {bandwidth_m:,g} m, {why}.")
    return bandwidth_m


def _correlations(
    group: dict[str, DensitySpec], context: BuildContext, options_m: list[float]
) -> np.ndarray | None:
    if (census := context.census) is None or len(census.count) < FEWEST_TO_CHOOSE:
        return None
    indexes, readings = zip(
        *(_indexed(s, context, nearest_date(s, census.when)) for s in group.values()), strict=True
    )
    # A mask that itself waits for a bandwidth cannot help to choose one.
    mask = (
        context.holds(context.mask, census.when)
        if context.mask and not _undecided(context.mask.names, context)
        else None
    )
    kernels = [
        Kernel.of(bandwidth_m, context.grid, readings[0].extent) for bandwidth_m in options_m
    ]
    key = key_of(
        [index.key for index in indexes], census.zoning.key, census.count, mask and mask.key
    )
    return context.cache.arrays(
        key, lambda: {"r": correlations(indexes, kernels, census, mask, context.engine)}
    )["r"]


def _undecided(names: tuple[str, ...], context: BuildContext) -> dict[str, DensitySpec]:
    """The densities with `bandwidth = "auto"` among the layers and all that they are made from."""
    specs = {name: context.graph.spec(name) for name in context.graph.lineage(names)}
    return {
        name: spec
        for name, spec in specs.items()
        if isinstance(spec, DensitySpec) and spec.bandwidth == "auto"
    }


def _sharing(name: str, context: BuildContext) -> dict[str, DensitySpec]:
    composites = [
        _undecided(spec.pca, context)
        for spec in context.graph.specs.values()
        if isinstance(spec, PcaSpec)
    ]
    group = _undecided((name,), context)
    for members in composites * len(composites):  # Two composites may be linked through a third.
        if members.keys() & group.keys():
            group |= members
    return dict(sorted(group.items()))


DENSITY_FAMILY = Family(DensitySpec, density, units="per km2")
