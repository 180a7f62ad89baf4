"""Quartic kernel density of points, or of the metres of lines, per km2."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import shapely

from dwellgrid.errors import LimitError, listed
from dwellgrid.grid import unit_m
from dwellgrid.layers.field import Field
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
from dwellgrid.recipe.layers import DensitySpec, PcaSpec
from dwellgrid.store import key_of
from dwellgrid.when import When

if TYPE_CHECKING:
    from dwellgrid.layers.stack import Stack

MAX_RADIUS = 5000  # In cells.
_APART_M = 5_000_000  # Parts this far apart lie on the two sides of a world map, with their centroid in neither.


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


def density(spec: DensitySpec, stack: "Stack", when: When) -> Field:
    bandwidth_m = (
        _chosen_m(stack.name_of(spec), stack) if spec.bandwidth == "auto" else spec.bandwidth
    )
    index, reading = _indexed(spec, stack, when)
    kernel = Kernel.of(bandwidth_m, stack.grid, reading.extent)
    key = key_of(index.key, bandwidth_m)
    return Field(key, stack.grid, "level", lambda tile: kernel.density(index, tile), stack.store)


def _indexed(spec: DensitySpec, stack: "Stack", when: When) -> tuple[Index, Reading]:
    """Index the features as far around the grid as any density of this source may reach."""
    family = siblings(spec, stack)
    given = [other.bandwidth for other in family if other.bandwidth != "auto"]
    if (widest_m := max(given, default=0)) > MAX_RADIUS * stack.grid.resolution_m:
        raise LimitError(
            f"A `bandwidth` of {widest_m:,.0f} m spans over {MAX_RADIUS:,} cells, which is the limit. "
            "Make it smaller, or the grid's `resolution` larger."
        )
    reading = Reading.of(spec, stack, when, max([*given, *_candidates_m(stack)]))
    index, numbers = reading.tallied(
        _Mass(spec.where, spec.value), [_Mass(each.where, each.value) for each in family]
    )
    note_odd_features(spec, stack, reading, numbers)
    return index, reading


def _candidates_m(stack: "Stack") -> list[float]:
    return candidates_m(stack.home.grid.resolution_m)


def _chosen_m(name: str, stack: "Stack") -> float:
    """One bandwidth for all years, and for all the densities that share a `pca`."""
    stack, group, options_m = stack.home, _sharing(name, stack), _candidates_m(stack)
    found = _correlations(group, stack, options_m)
    if found is None or np.isnan(found).all():
        bandwidth_m = options_m[len(options_m) // 2]
        why = f"a default: to choose one takes {FEWEST_TO_CHOOSE} census zones that differ. Set `bandwidth` to change it"
    else:
        bandwidth_m = options_m[np.nanargmax(found)]
        tried = f"{options_m[0]:,g} to {options_m[-1]:,g} m"
        why = f"which correlates best with the census (r = {np.nanmax(found):.2f}) of {tried}"
    stack.note(f"The bandwidth of {listed(map(repr, group))} is {bandwidth_m:,g} m, {why}.")
    return bandwidth_m


def _correlations(
    group: dict[str, DensitySpec], stack: "Stack", options_m: list[float]
) -> np.ndarray | None:
    if (census := stack.census) is None or len(census.count) < FEWEST_TO_CHOOSE:
        return None
    indexes, readings = zip(
        *(_indexed(s, stack, nearest_date(s, census.when)) for s in group.values()), strict=True
    )
    # A mask that itself waits for a bandwidth cannot help to choose one.
    mask = (
        stack.holds(stack.mask, census.when)
        if stack.mask and not _undecided(stack.mask.names, stack)
        else None
    )
    kernels = [Kernel.of(bandwidth_m, stack.grid, readings[0].extent) for bandwidth_m in options_m]
    key = key_of(
        [index.key for index in indexes], census.zoning.key, census.count, mask and mask.key
    )
    return stack.cache.arrays(
        key, lambda: {"r": correlations(indexes, kernels, census, mask, stack.engine)}
    )["r"]


def _undecided(names: tuple[str, ...], stack: "Stack") -> dict[str, DensitySpec]:
    """The densities with `bandwidth = "auto"` among the layers and all that they are made from."""
    specs = {name: stack.spec(name) for name in stack.lineage(names)}
    return {
        name: spec
        for name, spec in specs.items()
        if isinstance(spec, DensitySpec) and spec.bandwidth == "auto"
    }


def _sharing(name: str, stack: "Stack") -> dict[str, DensitySpec]:
    composites = [
        _undecided(spec.pca, stack) for spec in stack.specs.values() if isinstance(spec, PcaSpec)
    ]
    group = _undecided((name,), stack)
    for members in composites * len(composites):  # Two composites may be linked through a third.
        if members.keys() & group.keys():
            group |= members
    return dict(sorted(group.items()))
