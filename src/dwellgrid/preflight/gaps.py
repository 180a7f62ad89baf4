"""Find the zones that a raster misses: those that its files do not reach, and those in a hole of nodata."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import shapely

from dwellgrid.errors import InputError, listed
from dwellgrid.grid import Grid
from dwellgrid.layers.class_cover import ClassCoverSpec
from dwellgrid.layers.mosaic import bands_of, mosaic
from dwellgrid.layers.raster import RasterSpec, never_negative
from dwellgrid.layers.stack import Stack
from dwellgrid.layers.warp import warps_between
from dwellgrid.preflight.holes import Holes, Probes, people_in_holes
from dwellgrid.read.rasters import Band
from dwellgrid.sources.files import short_name
from dwellgrid.store import key_of
from dwellgrid.study.study import Study
from dwellgrid.when import When, bracket
from dwellgrid.zones.placed import Placed

MOST_MISSED = 0.001  # Of the people.
_PROBES = 40_000


def require_rasters(study: Study, names: Iterable[str], dates: Sequence[When] = ()) -> None:
    """Refuse rasters that miss many of the people to be mapped, and note those that miss a few.

    Parameters
    ----------
    study : Study
        The layers and the counts. It takes the notes.
    names : iterable of str
        The layers that will be read. The rasters that they are made from are checked.
    dates : sequence of When
        The dates to be mapped, beside those of the censuses.
    """
    for finding in raster_gaps(study.stack, names, study.calendar.territories(dates)):
        if isinstance(finding, InputError):
            raise finding
        study.notes.add(finding)


def raster_gaps(
    stack: Stack, names: Iterable[str], maps: Sequence[tuple[When, Placed]]
) -> Iterator[str | InputError]:
    """For each raster with no `fill` that misses zones of the maps, give an error, or a note if few live there."""
    probes: dict[str, Probes] = {}
    done = set()
    beyond_told = set()
    for name in stack.graph.lineage(names):
        spec = stack.graph.spec(name)
        if not isinstance(spec, RasterSpec | ClassCoverSpec) or spec.fill is not None:
            continue
        for when, counts in maps:
            for year, _ in bracket(when.year, spec.dates(when.scenario) or [0]):
                paths, zones = (
                    spec.local_paths(stack.sources, when._replace(year=year)),
                    counts.zoning,
                )
                if (paths, spec.band, spec.nodata, zones.key) in done:
                    continue
                done.add((paths, spec.band, spec.nodata, zones.key))
                points = probes[zones.key] = probes.get(zones.key) or _probes(counts)
                bands = bands_of(spec, stack, when._replace(year=year))
                layer = f"The layer {name!r} ({short_name(paths)})"
                reached = _reached(
                    [band.grid for band in bands], stack.grid, points.rows, points.cols
                )
                beyond = counts.count * points.share(~reached, len(zones))
                too_many = beyond.sum() > MOST_MISSED * counts.count.sum()
                if beyond.any() and (paths, zones.key) not in beyond_told:
                    beyond_told.add((paths, zones.key))
                    yield _verdict(f"{layer} does not reach", counts, beyond, too_many)
                if not too_many:
                    yield from _holes(layer, spec, bands, stack, counts, points.take(reached))


def _holes(
    layer: str,
    spec: RasterSpec | ClassCoverSpec,
    bands: list[Band],
    stack: Stack,
    counts: Placed,
    probes: Probes,
) -> Iterator[str | InputError]:
    if isinstance(spec, ClassCoverSpec):
        pixels = mosaic([replace(band, classes=spec.classes) for band in bands], "class")
    else:
        pixels = mosaic(bands, spec.kind)
    if pixels.kind == "amount":
        pixels = never_negative(pixels)
    zero_is_nodata = pixels.kind != "class" and 0 in (*bands[0].encoding.codes, bands[0].nodata)

    def find_holes() -> dict[str, np.ndarray]:
        return people_in_holes(pixels, zero_is_nodata, counts, probes, stack.engine)._asdict()

    key = key_of(pixels.key, counts.zoning.key, counts.count, "holes and strips")
    holes = Holes(**stack.cache.arrays(key, find_holes))
    if holes.people.any():
        too_many = holes.unexplained.sum() > MOST_MISSED * counts.count.sum()
        yield _verdict(f"{layer} has a hole of nodata over", counts, holes.people, too_many)


def _verdict(fault: str, counts: Placed, people: np.ndarray, too_many: bool) -> str | InputError:
    worst = np.argsort(-people, kind="stable")[: np.count_nonzero(people)]
    text = f"{fault} about {people.sum():,.0f} people{counts.when.after(' of ')}, in {listed(counts.ids[worst])}."
    if not too_many:
        return f"{text} They are kept in the map."
    return InputError(
        f'{text} Add the missing tiles, or say what absence means with `fill` (a number, or "unknown").'
    )


def _probes(counts: Placed) -> Probes:
    shapes = counts.zoning.shapes
    side = int(np.clip(np.sqrt(_PROBES / len(shapes)), 2, 200))
    down, across = ((steps.ravel() + 0.5) / side for steps in np.indices((side, side)))
    left, top, right, bottom = shapely.bounds(shapes).T[:, :, None]
    cols, rows = left + across * (right - left), top + down * (bottom - top)
    shapely.prepare(shapes)
    polygon, probe = np.nonzero(shapely.contains_xy(shapes[:, None], cols, rows))
    unprobed = np.setdiff1d(np.flatnonzero(~shapely.is_empty(shapes)), polygon)
    x, y = shapely.get_coordinates(shapely.point_on_surface(shapes[unprobed])).T
    zone = counts.zoning.labels[np.concatenate([polygon, unprobed])]
    return Probes(
        zone, np.concatenate([rows[polygon, probe], y]), np.concatenate([cols[polygon, probe], x])
    )


def _reached(files: list[Grid], grid: Grid, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    reached = np.zeros(len(rows), bool)
    for file in files:
        left = np.flatnonzero(~reached)
        for warp in warps_between(file, grid):
            down, across = warp.pixels(rows[left], cols[left])
            reached[left] |= (
                (down >= 0) & (down <= file.height) & (across >= 0) & (across <= file.width)
            )
    return reached
