"""The `density` layer: quartic kernel density of points, or of the metres of lines, per km2."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import shapely

from dwellgrid.crs import unit_m
from dwellgrid.errors import LimitError, listed
from dwellgrid.grid import Tile
from dwellgrid.layers.context import BuildContext
from dwellgrid.layers.family import Family
from dwellgrid.layers.field import Field
from dwellgrid.layers.pca import PcaSpec
from dwellgrid.layers.vector.bandwidth import FEWEST_TO_CHOOSE, candidates_m, census_correlations
from dwellgrid.layers.vector.definition import nearest_date, siblings
from dwellgrid.layers.vector.index import Index
from dwellgrid.layers.vector.kernel import Kernel
from dwellgrid.layers.vector.reading import Reading, note_odd_features
from dwellgrid.layers.vector.tally import Tally
from dwellgrid.read.features import Features
from dwellgrid.read.flat import FlatShapes
from dwellgrid.read.vectors import shaped
from dwellgrid.recipe.layers import PathsByYear, Vector
from dwellgrid.recipe.values import Formula, Metres
from dwellgrid.store import key_of
from dwellgrid.when import When

_MOST_RADIUS_CELLS = 5000  # A limit by judgement: every tile reads this far around itself.
# Parts this far apart lie on the two sides of a world map, with their centroid in neither.
_FAR_APART_M = 5_000_000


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

    needs_places = True

    def weigh(self, features: Features) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        values, flags = super().weigh(features)
        if not features.points:
            is_line = features.shapes.dimensions == 1
            if is_line.any():
                values[is_line] *= features.take(is_line).length_m
        return values, flags

    def placed(self, features: Features) -> Features:
        if features.points:
            return features
        features = _with_whole_polygons(features)
        shapes = features.shapes
        is_polygon = shapes.dimensions == 2
        if not is_polygon.any():
            return features
        west, _, east, _ = features.boxes
        is_torn = is_polygon & (east - west > _FAR_APART_M / unit_m(features.crs))
        x, y = shapes.redrawn(is_torn, _largest_parts).measures.centroids[:, is_polygon]
        if is_polygon.all():
            return replace(features, places=(x, y))
        return replace(features, places=shapes.patched(is_polygon, FlatShapes.of_points(x, y)))


def _with_whole_polygons(features: Features) -> Features:
    """Put back the polygons that were cut near the grid, since a part has another centroid."""
    wholes = features.wholes
    if wholes is None or features.stored is None:
        return features
    is_cut = (features.shapes.dimensions == 2) & (wholes.kept != 1)
    polygons = shaped(features.stored.take(is_cut), features.crs).shapes
    places = features.shapes.patched(is_cut, polygons)
    kept = np.where(is_cut, 1, wholes.kept)
    return replace(features, places=places, wholes=wholes._replace(kept=kept))


def _largest_parts(polygons: np.ndarray) -> np.ndarray:
    return np.array([max(shapely.get_parts(polygon), key=shapely.area) for polygon in polygons])


def density_layer(spec: DensitySpec, context: BuildContext, when: When) -> Field:
    """Build a `density` layer, and choose its bandwidth if the recipe leaves that open.

    Parameters
    ----------
    spec : DensitySpec
        The layer's definition.
    context : BuildContext
        The grid to build on, with the census and mask that a bandwidth is chosen by.
    when : When
        One of the layer's own dates.

    Returns
    -------
    Field
        The features' value per km2 in each cell.
    """
    if spec.bandwidth == "auto":
        bandwidth_m = _choose_bandwidth_m(context.graph.name_of(spec), context)
    else:
        bandwidth_m = spec.bandwidth
    index, reading = _indexed(spec, context, when)
    kernel = Kernel.of(bandwidth_m, context.grid, reading.extent)

    def compute(tile: Tile) -> np.ndarray:
        return kernel.density(index, tile)

    return Field(key_of(index.key, bandwidth_m), context.grid, "level", compute, context.store)


def _indexed(spec: DensitySpec, context: BuildContext, when: When) -> tuple[Index, Reading]:
    """Index the features as far around the grid as any density of this source may reach."""
    others = siblings(spec, context)
    given_m = [other.bandwidth for other in others if other.bandwidth != "auto"]
    widest_m = max(given_m, default=0)
    if widest_m > _MOST_RADIUS_CELLS * context.grid.resolution_m:
        raise LimitError(
            f"A `bandwidth` of {widest_m:,.0f} m spans over {_MOST_RADIUS_CELLS:,} cells, "
            "which is the limit. Make it smaller, or the grid's `resolution` larger."
        )
    reach_m = max([*given_m, *candidates_m(context.home.grid.resolution_m)])
    reading = Reading.of(spec, context, when, reach_m)
    other_masses = [_Mass(other.where, other.value) for other in others]
    index, numbers = reading.tallied(_Mass(spec.where, spec.value), other_masses)
    note_odd_features(spec, context, reading, numbers)
    return index, reading


def _choose_bandwidth_m(name: str, context: BuildContext) -> float:
    """Choose one bandwidth for all years, and for all the densities that share a `pca`."""
    home = context.home
    group = _sharing_a_bandwidth(name, context)
    options_m = candidates_m(home.grid.resolution_m)
    correlations = _correlations(group, home, options_m)
    if correlations is None or np.isnan(correlations).all():
        bandwidth_m = options_m[len(options_m) // 2]
        reason = (
            f"a default: to choose one takes {FEWEST_TO_CHOOSE} census zones that differ. "
            "Set `bandwidth` to change it"
        )
    else:
        bandwidth_m = options_m[np.nanargmax(correlations)]
        reason = (
            f"which correlates best with the census (r = {np.nanmax(correlations):.2f}) "
            f"of {options_m[0]:,g} to {options_m[-1]:,g} m"
        )
    home.notes.add(f"The bandwidth of {listed(map(repr, group))} is {bandwidth_m:,g} m, {reason}.")
    home.bandwidths_m[name] = bandwidth_m
    return bandwidth_m


def _correlations(
    group: dict[str, DensitySpec], context: BuildContext, options_m: list[float]
) -> np.ndarray | None:
    """Give each bandwidth's correlation with the census, or None if there are too few zones."""
    census = context.census
    if census is None or len(census.count) < FEWEST_TO_CHOOSE:
        return None
    indexes = []
    extents = []
    for spec in group.values():
        index, reading = _indexed(spec, context, nearest_date(spec, census.when))
        indexes.append(index)
        extents.append(reading.extent)
    mask = _usable_mask(context, census.when)
    kernels = [Kernel.of(bandwidth_m, context.grid, extents[0]) for bandwidth_m in options_m]

    def correlate() -> dict[str, np.ndarray]:
        return {"r": census_correlations(indexes, kernels, census, mask, context.engine)}

    index_keys = [index.key for index in indexes]
    mask_key = None if mask is None else mask.key
    key = key_of(index_keys, census.zoning.key, census.count, mask_key)
    return context.cache.arrays(key, correlate)["r"]


def _usable_mask(context: BuildContext, when: When) -> Field | None:
    """Give the recipe's mask. One that itself waits for a bandwidth cannot help to choose one."""
    if not context.mask or _automatic_densities(context.mask.names, context):
        return None
    return context.holds(context.mask, when)


def _automatic_densities(names: tuple[str, ...], context: BuildContext) -> dict[str, DensitySpec]:
    """Find the densities with `bandwidth = "auto"` among layers and all that they are made from."""
    densities = {}
    for name in context.graph.lineage(names):
        spec = context.graph.spec(name)
        if isinstance(spec, DensitySpec) and spec.bandwidth == "auto":
            densities[name] = spec
    return densities


def _sharing_a_bandwidth(name: str, context: BuildContext) -> dict[str, DensitySpec]:
    """Find a density, and the automatic ones that any `pca` links to it, in order of name."""
    pcas = [spec for spec in context.graph.specs.values() if isinstance(spec, PcaSpec)]
    members_of_pcas = [_automatic_densities(spec.pca, context) for spec in pcas]
    group = _automatic_densities((name,), context)
    for _ in pcas:  # Two may be linked through a third, so one round is not enough.
        for members in members_of_pcas:
            if members.keys() & group.keys():
                group |= members
    return dict(sorted(group.items()))


DENSITY_FAMILY = Family(DensitySpec, density_layer, units="per km2")
