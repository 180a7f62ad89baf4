"""Refuse the rasters of `[growth]` that miss its land, from their extents alone."""

from collections.abc import Iterable, Iterator

import numpy as np
import shapely

from dwellgrid.errors import InputError, listed
from dwellgrid.grid import Grid
from dwellgrid.growth.sites.land import Land
from dwellgrid.layers.mosaic import bands_of
from dwellgrid.layers.stack import Stack
from dwellgrid.preflight.findings import raise_or_note
from dwellgrid.preflight.gaps import raster_gaps
from dwellgrid.preflight.probes import Probes
from dwellgrid.preflight.reach import (
    GAP_REMEDY,
    MOST_MISSED,
    PROBE_COUNT,
    points_reached,
    unfilled_rasters,
)
from dwellgrid.recipe.growth import EstimatedDemand, GrowthSection
from dwellgrid.sources.files import short_name
from dwellgrid.when import When

# A small region may lie wholly in a gap that is nothing beside the others, so each has a limit too.
_MOST_MISSED_OF_A_REGION = 0.5


def require_past(land: Land, *, write_cache: bool = True) -> None:
    """Check each raster at the dates that growth is learned from.

    If there is a census, the rasters must also cover its people at the start.

    Parameters
    ----------
    land : Land
        The regions and their layers. Its stack takes a note on each gap that is small enough.
    write_cache : bool
        Whether to keep the result of each search for holes, for the next run.

    Raises
    ------
    InputError
        If a raster with no `fill` misses too much of the land, or too many of the people.
    """
    stack = land.stack
    graph = stack.graph
    section = land.section
    start = When(section.start)
    if stack.census is not None:
        gaps = raster_gaps(stack, land.layers, [(start, stack.census)], write_cache=write_cache)
        raise_or_note(gaps, stack.notes)

    built = _growing_layers(section)
    history = section.demand.history if isinstance(section.demand, EstimatedDemand) else None
    if history in graph.specs:
        built.append(str(history))
    past = [When(year) for year in graph.dates(built) if year < start.year]

    wanted = [(name, start) for name in graph.lineage([*land.layers, *built])]
    for name in graph.lineage([*built, *section.drivers]):
        wanted += [(name, when) for when in past]
    _require_reach(land, wanted)


def require_future(land: Land, dates: Iterable[When]) -> None:
    """Check the drivers' rasters at the dates to be grown.

    What grows is not read from files then, so it is checked only at the start.

    Parameters
    ----------
    land : Land
        The regions and their layers. Its stack takes a note on each gap that is small enough.
    dates : iterable of When
        The years and scenarios to be grown.

    Raises
    ------
    InputError
        If a raster with no `fill` misses too much of the land.
    """
    graph = land.stack.graph
    section = land.section
    grown = graph.lineage(_growing_layers(section))
    drivers = [name for name in graph.lineage(section.drivers) if name not in grown]
    wanted = [(name, when) for when in dates for name in drivers]
    wanted += [(name, When(section.start)) for name in grown]
    _require_reach(land, wanted)


def _growing_layers(section: GrowthSection) -> list[str]:
    return [name for name in (section.urban, section.volume) if name]


def _require_reach(land: Land, wanted: list[tuple[str, When]]) -> None:
    """Judge the rasters among some layers, each at a date, by the land that they do not reach."""
    stack = land.stack
    probes = _land_probes(land)
    gaps = {}
    for label, files in dict(_labelled_files(stack, wanted)).items():
        gaps[label] = ~points_reached(files, stack.grid, probes.rows, probes.cols, with_rim=True)
    if not gaps or not len(probes.zone):
        return

    if stack.census is not None and land.zoning is None:
        # A census may stretch the grid past all the rasters. Such land is judged by its people.
        beyond_all = np.all(list(gaps.values()), axis=0)
        gaps = {label: gap & ~beyond_all for label, gap in gaps.items()}
    for label, gap in gaps.items():
        if gap.any():
            _judge_gap(land, label, probes, gap)


def _judge_gap(land: Land, label: str, probes: Probes, gap: np.ndarray) -> None:
    """Refuse a large gap, and note a small one. `gap` marks the probes that lie in it."""
    regions = listed(land.regions[number] for number in np.unique(probes.zone[gap]))
    where = f"the [growth] `regions`, in {regions}" if land.zoning else "the grid"
    share = gap.mean()
    text = f"{label} does not reach about {share:.2%} of {where}."
    region_shares = probes.zone_means(gap, len(land.regions))
    if share > MOST_MISSED or region_shares.max() > _MOST_MISSED_OF_A_REGION:
        raise InputError(f"{text} {GAP_REMEDY}")
    land.stack.notes.add(text)


def _labelled_files(
    stack: Stack, wanted: list[tuple[str, When]]
) -> Iterator[tuple[str, list[Grid]]]:
    """Name each date of the rasters that have no `fill`, and give the pixels of its files."""
    seen = set()
    for name, when in wanted:
        for spec, date in unfilled_rasters(stack, name, when):
            paths = spec.local_paths(stack.sources, date)
            if (name, paths) in seen:
                continue
            seen.add((name, paths))
            dated = f" of {date}" if date.year else ""
            label = f"The layer {name!r}{dated} ({short_name(paths)})"
            yield label, [band.grid for band in bands_of(spec, stack, date)]


def _land_probes(land: Land) -> Probes:
    """Spread points evenly over the regions' land on the grid. Their zones are the regions."""
    grid = land.stack.grid
    whole = shapely.box(0, 0, grid.width, grid.height)
    if land.zoning is None:
        shapes = np.array([whole])
    else:
        shapes = shapely.intersection(land.zoning.shapes, whole)
    present = np.flatnonzero(shapely.area(shapes) > 0)
    if not len(present):
        return Probes(present, np.zeros(0), np.zeros(0))

    across, down = _lattice_over(shapes[present])
    points = [_points_within(shape, across, down) for shape in shapes[present]]
    cols, rows = np.hstack(points)
    return Probes(np.repeat(present, [len(own_cols) for own_cols, _ in points]), rows, cols)


def _lattice_over(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the columns and the rows of one square lattice over the bounds of all the shapes."""
    left, top, right, bottom = shapely.total_bounds(shapes)
    step = np.sqrt((right - left) * (bottom - top) / PROBE_COUNT)
    return np.arange(left + step / 2, right, step), np.arange(top + step / 2, bottom, step)


def _points_within(shape: shapely.Geometry, across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Give the lattice's points that lie in a shape, by (column or row, point)."""
    left, top, right, bottom = shape.bounds
    own_across = across[(across > left) & (across < right)]
    own_down = down[(down > top) & (down < bottom)]
    points = np.reshape(np.meshgrid(own_across, own_down), (2, -1))
    shapely.prepare(shape)
    is_inside = shapely.contains_xy(shape, *points)
    if is_inside.any():
        return points[:, is_inside]
    # A small region may slip between the points of the lattice.
    return shapely.get_coordinates(shapely.point_on_surface(shape)).T
