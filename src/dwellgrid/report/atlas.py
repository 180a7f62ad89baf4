"""The data behind the report's map, within a budget of bytes whatever the grid and the number of years."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from dwellgrid.layers.stack import Stack
from dwellgrid.report import colours
from dwellgrid.report.numbers import counted, length
from dwellgrid.report.outlines import outlines, shortened
from dwellgrid.report.pictures import Picture, aspect, by_ratio, halving
from dwellgrid.report.views import Frame, View, growth_views, population_views
from dwellgrid.report.wording import Summary
from dwellgrid.study.calendar import Calendar
from dwellgrid.when import When
from dwellgrid.write.geotiff import tiles_of, write_geotiff
from dwellgrid.zones.placed import Placed, nearest_census

MOST_ATLAS_BYTES = 6_000_000
MOST_VERTICES = 240_000
_PIXELS_A_FRAME, _PIXELS = 8e6, 32e6
_SAMPLE = 20_000


def atlas(
    folder: Path, summary: Summary, stack: Stack, calendar: Calendar, validations: Sequence[Placed]
) -> dict[str, Any]:
    grid, drawn = stack.grid, dict[str, Placed]()

    def zones_of(placed: Placed | None) -> str | None:
        return None if placed is None else drawn.setdefault(placed.zoning.key, placed).zoning.key

    with TemporaryDirectory(dir=folder) as scratch:
        views = list(population_views(folder, summary, grid))
        if "growth" in summary:
            _write_start(Path(scratch), summary["growth"], stack)
            views += growth_views(folder, summary, grid, Path(scratch))
        views = [view for view in views if view.frames]
        factor = halving(
            grid, min(_PIXELS_A_FRAME, _PIXELS / max(sum(len(view.frames) for view in views), 1))
        )
        while (
            _size(pages := [_draw(view, factor, stack) for view in views]) > MOST_ATLAS_BYTES
            and factor < grid.whole.size
        ):
            factor *= 2
    for view, page in zip(views, pages, strict=True):
        for frame, entry in zip(view.frames, page["frames"], strict=True):
            entry["zones"] = zones_of(_counted_in(frame.when, calendar))
    if misses := [
        _misses(error) | {"zones": zones_of(placed)}
        for error in summary.get("errors", ())
        if (
            placed := _scored_in(
                error, validations if error.get("kind") == "validation" else calendar.censuses
            )
        )
    ]:
        pages.append(
            {
                "name": "Errors",
                "unit": "Mapped ÷ counted people",
                "scale": asdict(colours.MISSES),
                "frames": misses,
            }
        )
    return {
        "height": grid.height,
        "width": grid.width,
        "aspect": aspect(grid),
        "cell_m": grid.resolution_m,
        "pixel_m": grid.resolution_m * factor,
        "averaged": f", averaged over {length(grid.resolution_m * factor)}" if factor > 1 else "",
        "views": pages,
        "outlines": {
            key: outlines(placed, MOST_VERTICES // len(drawn)) for key, placed in drawn.items()
        },
    }


def _write_start(folder: Path, growth: dict[str, Any], stack: Stack) -> None:
    """Write the start year as the futures were written, so that their overviews can be subtracted."""
    for role, name in growth["layers"].items():
        if name:
            tiles = tiles_of(
                stack.engine, [stack.field(name, When(growth["start"]))], label="Report"
            )
            write_geotiff(folder / f"{role}.tif", stack.grid, tiles, [role], {}, stack.engine)


def _draw(view: View, factor: int, stack: Stack) -> dict[str, Any]:
    def chunk(frame: Frame) -> tuple[Picture, np.ndarray]:
        values = frame.read(factor)
        some = values[np.abs(values) > 0]
        return by_ratio(values), some[:: len(some) // _SAMPLE + 1].copy()

    pictures, samples = zip(*stack.engine.local.map(chunk, view.frames, "Report"), strict=True)
    return {
        "name": view.name,
        "unit": view.unit,
        "empty": view.empty,
        "scale": asdict(view.scale(np.concatenate(samples))),
        "under": view.under and {"name": view.under[0], "picture": by_ratio(view.under[1](factor))},
        "frames": [
            {"step": frame.step, "option": frame.option, "note": frame.note, "picture": picture}
            for frame, picture in zip(view.frames, pictures, strict=True)
        ],
    }


def _size(pages: list[dict[str, Any]]) -> int:
    return sum(
        len(each["picture"]["data"])
        for page in pages
        for each in (*page["frames"], page["under"])
        if each
    )


def _counted_in(when: When | None, calendar: Calendar) -> Placed | None:
    """The zones whose counts a map keeps, or else those that it was learned from."""
    if when is None or not calendar.censuses:
        return None
    own = calendar.census(when.year) or calendar.total(when)
    return (
        own
        if own and own.counts.geometry is not None
        else nearest_census(calendar.censuses, when.year)
    )


def _scored_in(error: dict[str, Any], candidates: Sequence[Placed]) -> Placed | None:
    """The zones that an error was measured on: of those that have all its ids, the ones of its year and number."""
    ids = set(map(str, (error.get("points") or {}).get("id", ())))
    fitting = [placed for placed in candidates if ids and ids <= set(map(str, placed.ids))]
    return min(
        fitting,
        key=lambda p: (abs(p.when.year - error["year"]), abs(len(p.ids) - error["zones"])),
        default=None,
    )


def _misses(error: dict[str, Any]) -> dict[str, Any]:
    points, zones = error["points"], counted(error["zones"], error["kind"] + " zone")
    return {
        "step": str(error["year"]),
        "option": zones,
        "note": zones
        if len(points["id"]) == error["zones"]
        else f"{len(points['id']):,} of {zones}",
        "misses": list(
            zip(map(shortened, points["id"]), points["counted"], points["mapped"], strict=True)
        ),
    }
