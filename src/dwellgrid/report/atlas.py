"""The data behind the report's map, within a budget of bytes whatever the grid and the years.

The dicts that are made here are written into the page as JSON, for templates/map.js to read.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from dwellgrid.layers.stack import Stack
from dwellgrid.report.colours import MISS_SCALE, ColourScale
from dwellgrid.report.numbers import as_count, as_length
from dwellgrid.report.outlines import PageOutlines, page_outlines, shortened_id
from dwellgrid.report.pictures import Picture, cell_aspect, picture_by_ratio, shrink_factor
from dwellgrid.report.views import MapFrame, MapView, growth_views, population_views
from dwellgrid.study.calendar import Calendar
from dwellgrid.summary.errors import ErrorRecord, PointsRecord
from dwellgrid.summary.growth import GrowthRecord
from dwellgrid.summary.whole import Summary
from dwellgrid.when import When
from dwellgrid.write.geotiff import tiles_of, write_geotiff
from dwellgrid.zones.placed import Placed, nearest_census

# The budgets of all the pictures and of all the outlines keep a country's report under 15 MB.
MOST_ATLAS_BYTES = 6_000_000
MOST_ATLAS_VERTICES = 240_000

# Empty land packs into very few bytes, so the pixels that are read and unpacked need limits too.
_MOST_PIXELS_A_FRAME = 8e6
_MOST_PIXELS = 32e6

# A view's colours are chosen from at most this many pixels of each frame.
_SAMPLED_PIXELS = 20_000


@dataclass(frozen=True)
class _DrawnView:
    """A view with its pictures encoded: one for each frame, and one for any underlay."""

    view: MapView
    scale: ColourScale
    pictures: Sequence[Picture]
    under: Picture | None

    @property
    def size_bytes(self) -> int:
        pictures = [*self.pictures, self.under]
        return sum(len(picture["data"]) for picture in pictures if picture)


class _OutlinedZones:
    """The sets of zones that frames refer to by key, so that the page holds each only once."""

    def __init__(self) -> None:
        self._by_key: dict[str, Placed] = {}

    def add(self, zones: Placed) -> str:
        self._by_key.setdefault(zones.zoning.key, zones)
        return zones.zoning.key

    def outlines(self) -> dict[str, PageOutlines]:
        return {
            key: page_outlines(zones, MOST_ATLAS_VERTICES // len(self._by_key))
            for key, zones in self._by_key.items()
        }


def build_atlas(
    folder: Path, summary: Summary, stack: Stack, calendar: Calendar, validations: Sequence[Placed]
) -> dict[str, Any]:
    """Gather all that the report's map can show.

    Parameters
    ----------
    folder : Path
        Where the run's rasters are. Scratch files are written under it, and removed.
    summary : Summary
        The run's findings.
    stack : Stack
        The run's layers, with their grid and engine.
    calendar : Calendar
        The censuses and totals, whose zones are outlined.
    validations : sequence of Placed
        The zones that errors may have been measured on.

    Returns
    -------
    dict
        The grid's size, the views with their frames, and the zones' outlines, as plain JSON.
    """
    grid = stack.grid
    with TemporaryDirectory(dir=folder) as scratch:
        views = list(population_views(folder, summary, grid))
        if summary.growth:
            _write_start(Path(scratch), summary.growth, stack)
            views += growth_views(folder, summary, grid, Path(scratch))
        factor, drawn = _draw_within_budget([view for view in views if view.frames], stack)

    outlined = _OutlinedZones()
    tabs = [_raster_tab(each, calendar, outlined) for each in drawn]
    if frames := _error_frames(summary, calendar, validations, outlined):
        unit = "Mapped ÷ counted people"
        tabs.append({"name": "Errors", "unit": unit, "scale": asdict(MISS_SCALE), "frames": frames})
    pixel_m = grid.resolution_m * factor
    return {
        "height": grid.height,
        "width": grid.width,
        "aspect": cell_aspect(grid),
        "cell_m": grid.resolution_m,
        "pixel_m": pixel_m,
        "averaged": f", averaged over {as_length(pixel_m)}" if factor > 1 else "",
        "views": tabs,
        "outlines": outlined.outlines(),
    }


def _write_start(folder: Path, growth: GrowthRecord, stack: Stack) -> None:
    """Write the start year as the futures were, so that their overviews can be subtracted."""
    for role, name in (("urban", growth.layers.urban), ("volume", growth.layers.volume)):
        if name:
            field = stack.field(name, When(growth.start))
            tiles = tiles_of(stack.engine, [field], label="Report")
            write_geotiff(folder / f"{role}.tif", stack.grid, tiles, [role], {}, stack.engine)


def _draw_within_budget(views: list[MapView], stack: Stack) -> tuple[int, list[_DrawnView]]:
    """Draw ever coarser until the views fit. Give the cells along a pixel's side, and the views."""
    frames = max(sum(len(view.frames) for view in views), 1)
    factor = shrink_factor(stack.grid, min(_MOST_PIXELS_A_FRAME, _MOST_PIXELS / frames))
    while True:
        drawn = [_draw(view, factor, stack) for view in views]
        fits = sum(each.size_bytes for each in drawn) <= MOST_ATLAS_BYTES
        if fits or factor >= stack.grid.whole.size:
            return factor, drawn
        factor *= 2


def _draw(view: MapView, factor: int, stack: Stack) -> _DrawnView:
    def draw_frame(frame: MapFrame) -> tuple[Picture, np.ndarray]:
        values = frame.read(factor)
        nonzero = values[np.abs(values) > 0]
        stride = len(nonzero) // _SAMPLED_PIXELS + 1
        # A copy lets the rest of the values be freed.
        return picture_by_ratio(values), nonzero[::stride].copy()

    pictures, samples = zip(*stack.engine.local.map(draw_frame, view.frames, "Report"), strict=True)
    scale = view.choose_scale(np.concatenate(samples))
    under = picture_by_ratio(view.under.read(factor)) if view.under else None
    return _DrawnView(view, scale, pictures, under)


def _raster_tab(drawn: _DrawnView, calendar: Calendar, outlined: _OutlinedZones) -> dict[str, Any]:
    view = drawn.view
    frames = []
    for frame, picture in zip(view.frames, drawn.pictures, strict=True):
        zones = _counted_in(frame.when, calendar)
        frames.append(
            {
                "step": frame.step,
                "option": frame.option,
                "note": frame.note,
                "picture": picture,
                "zones": None if zones is None else outlined.add(zones),
            }
        )
    return {
        "name": view.name,
        "unit": view.unit,
        "empty": view.empty,
        "scale": asdict(drawn.scale),
        "under": {"name": view.under.name, "picture": drawn.under} if view.under else None,
        "frames": frames,
    }


def _counted_in(when: When | None, calendar: Calendar) -> Placed | None:
    """Find the zones whose counts a map keeps, or else those that it was learned from."""
    if when is None or not calendar.censuses:
        return None
    kept = calendar.census(when.year) or calendar.total(when)
    if kept and kept.counts.geometry is not None:
        return kept
    return nearest_census(calendar.censuses, when.year)


def _error_frames(
    summary: Summary, calendar: Calendar, validations: Sequence[Placed], outlined: _OutlinedZones
) -> list[dict[str, Any]]:
    frames = []
    for error in summary.measured_errors:
        if error.points is None:
            continue
        candidates = validations if error.kind == "validation" else calendar.censuses
        if zones := _scored_in(error, error.points, candidates):
            frames.append(_error_frame(error, error.points, outlined.add(zones)))
    return frames


def _scored_in(
    error: ErrorRecord, points: PointsRecord, candidates: Sequence[Placed]
) -> Placed | None:
    """Find an error's zones: of those that have all its ids, the nearest in year and in number."""

    def distance(zones: Placed) -> tuple[int, int]:
        return abs(zones.when.year - error.year), abs(len(zones.ids) - error.zones)

    ids = set(points.id)
    fitting = [zones for zones in candidates if ids and ids <= set(map(str, zones.ids))]
    return min(fitting, key=distance, default=None)


def _error_frame(error: ErrorRecord, points: PointsRecord, zones_key: str) -> dict[str, Any]:
    zones = as_count(error.zones, f"{error.kind} zone")
    shown = len(points.id)
    ids = map(shortened_id, points.id)
    return {
        "step": str(error.year),
        "option": zones,
        "note": zones if shown == error.zones else f"{shown:,} of {zones}",
        "misses": list(zip(ids, points.counted, points.mapped, strict=True)),
        "zones": zones_key,
    }
