"""Refuse the rasters of `[growth]` that miss its land, from their extents alone."""

from collections.abc import Iterable, Iterator

import numpy as np
import shapely

from dwellgrid.errors import InputError, listed
from dwellgrid.grid import Grid
from dwellgrid.growth.sites.land import Land
from dwellgrid.layers.class_cover import ClassCoverSpec
from dwellgrid.layers.mosaic import bands_of
from dwellgrid.layers.raster import RasterSpec
from dwellgrid.layers.stack import Stack
from dwellgrid.layers.warp import warps_between
from dwellgrid.preflight.gaps import MOST_MISSED, raster_gaps
from dwellgrid.recipe.growth import EstimatedDemand
from dwellgrid.sources.files import short_name
from dwellgrid.when import When, bracket

_PROBES = 40_000  # Forty of them lie in a gap of the largest size that is allowed.
_REMEDY = 'Add the missing tiles, or say what absence means with `fill` (a number, or "unknown").'


def require_past(land: Land) -> None:
    """Check each raster at the dates that growth is learned from, and by the people of the census if there is one."""
    stack = land.stack
    section = land.section
    start = When(section.start)
    if stack.census is not None:
        for finding in raster_gaps(stack, land.layers, [(start, stack.census)]):
            if isinstance(finding, InputError):
                raise finding
            stack.notes.add(finding)
    built = [name for name in (section.urban, section.volume) if name]
    history = section.demand.history if isinstance(section.demand, EstimatedDemand) else None
    if history in stack.graph.specs:
        built.append(str(history))
    past = [When(year) for year in stack.graph.dates(built) if year < start.year]
    wanted = [(name, start) for name in stack.graph.lineage([*land.layers, *built])]
    wanted += [
        (name, when) for name in stack.graph.lineage([*built, *section.drivers]) for when in past
    ]
    _require(land, wanted, by_people=stack.census is not None and land.zoning is None)


def require_future(land: Land, dates: Iterable[When]) -> None:
    """Check the drivers' rasters in the years and scenarios to be grown. What grows is not read from files then."""
    stack = land.stack
    section = land.section
    grown = stack.graph.lineage(name for name in (section.urban, section.volume) if name)
    names = [name for name in stack.graph.lineage(section.drivers) if name not in grown]
    wanted = [(name, when) for when in dates for name in names]
    wanted += [(name, When(section.start)) for name in grown]
    _require(land, wanted, by_people=stack.census is not None and land.zoning is None)


def _require(land: Land, wanted: list[tuple[str, When]], by_people: bool) -> None:
    """A census may stretch the grid past all the rasters. With `by_people`, such land is left to be judged by them."""
    rows, cols, region = _probes(land)
    missed = {
        label: ~_reached(files, land.stack.grid, rows, cols)
        for label, files in dict(_rasters(land.stack, wanted)).items()
    }
    if not missed or not len(rows):
        return
    ignored = np.all(list(missed.values()), axis=0) & by_people
    for label, gap in missed.items():
        gap = gap & ~ignored
        if not gap.any():
            continue
        regions = listed(land.regions[number] for number in np.unique(region[gap]))
        where = f"the [growth] `regions`, in {regions}" if land.zoning else "the grid"
        text = f"{label} does not reach about {gap.mean():.2%} of {where}."
        # A small region may lie wholly in a gap that is nothing beside the others.
        of_region = np.bincount(region, gap) / np.bincount(region).clip(1)
        if gap.mean() > MOST_MISSED or of_region.max() > 0.5:
            raise InputError(f"{text} {_REMEDY}")
        land.stack.notes.add(text)


def _rasters(stack: Stack, wanted: list[tuple[str, When]]) -> Iterator[tuple[str, list[Grid]]]:
    """Name each date of the rasters that have no `fill`, and give the cells of its files."""
    done = set()
    for name, when in wanted:
        spec = stack.graph.spec(name)
        if not isinstance(spec, RasterSpec | ClassCoverSpec) or spec.fill is not None:
            continue
        for year, _ in bracket(when.year, spec.dates(when.scenario) or [0]):
            date = when._replace(year=year)
            paths = spec.local_paths(stack.sources, date)
            if (name, paths) not in done:
                done.add((name, paths))
                dated = f" of {date}" if year else ""
                yield (
                    f"The layer {name!r}{dated} ({short_name(paths)})",
                    [band.grid for band in bands_of(spec, stack, date)],
                )


def _probes(land: Land) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points spread evenly over the regions' land on the grid: their fractional rows and columns, and their regions."""
    grid = land.stack.grid
    whole = shapely.box(0, 0, grid.width, grid.height)
    shapes = (
        np.array([whole])
        if land.zoning is None
        else shapely.intersection(land.zoning.shapes, whole)
    )
    present = np.flatnonzero(shapely.area(shapes) > 0)
    if not len(present):
        return np.zeros(0), np.zeros(0), present
    left, top, right, bottom = shapely.total_bounds(shapes[present])
    step = np.sqrt((right - left) * (bottom - top) / _PROBES)
    cols, rows = np.meshgrid(
        np.arange(left + step / 2, right, step), np.arange(top + step / 2, bottom, step)
    )
    points = shapely.points(cols.ravel(), rows.ravel())
    region, probe = shapely.STRtree(points).query(shapes, "contains")
    unprobed = np.setdiff1d(present, region)
    points = np.concatenate([points[probe], shapely.point_on_surface(shapes[unprobed])])
    cols, rows = shapely.get_coordinates(points).T
    return rows, cols, np.concatenate([region, unprobed])


def _reached(files: list[Grid], grid: Grid, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """A file that was clipped to the same outline may stop up to a cell or a pixel short, which is no missing tile."""
    reached = np.zeros(len(rows), bool)
    for file in files:
        rim = max(1.0, grid.resolution_m / file.resolution_m)
        for warp in warps_between(file, grid):
            down, across = warp.pixels(rows, cols)
            reached |= (
                (down >= -rim)
                & (down <= file.height + rim)
                & (across >= -rim)
                & (across <= file.width + rim)
            )
    return reached
