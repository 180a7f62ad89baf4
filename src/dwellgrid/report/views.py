"""What the report's map can show: views, each with a frame for every year and scenario."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from dwellgrid.grid import Grid
from dwellgrid.report import colours
from dwellgrid.report.numbers import whole
from dwellgrid.report.pictures import overview, per_km2
from dwellgrid.report.wording import Summary, dates
from dwellgrid.when import When

Read = Callable[[int], np.ndarray]
"""A raster's values, given the factor to shrink it by."""


@dataclass(frozen=True)
class Frame:
    step: str  # Its place on the slider.
    option: str | None  # Its place on the switch; None for all.
    read: Read
    when: When | None = None  # Whose zones are drawn over it.
    note: str = ""


@dataclass(frozen=True)
class View:
    name: str
    unit: str
    scale: Callable[[np.ndarray], colours.Scale]
    frames: Sequence[Frame]
    empty: str = ""  # What a zero means.
    under: tuple[str, Read] | None = None  # What shows in grey where there is nothing else.


def population_views(folder: Path, summary: Summary, grid: Grid) -> Iterator[View]:
    def density(name: str) -> Read:
        return lambda factor: per_km2(overview(folder / name, factor), grid)

    frames = []
    for entry in sorted(summary.get("years", ()), key=lambda entry: entry["year"]):
        when = When(entry["year"], entry["scenario"])
        note = _noted(f"{whole(entry['people'])} people", when)
        frames.append(Frame(str(when.year), when.scenario, density(entry["file"]), when, note))
    yield View("Population", "People per km²", colours.amounts, frames, "nobody")

    mapped, outputs = dates(summary, "population"), set(summary["outputs"])
    changes = [
        Frame(f"{first}–{last.year}", last.scenario, density(name), last, _noted("change", last))
        for last in mapped
        for first in sorted(
            {when.year for when in mapped}, reverse=True
        )  # The longest span comes last, and opens.
        if (name := f"change_{first}_{last.label}.tif") in outputs
    ]
    yield View("Change", "Change in people per km²", colours.changes, changes)

    if comparison := summary.get("comparison"):
        year, reference = comparison["year"], comparison["reference"]
        differences = [
            Frame(
                str(year),
                row["name"],
                density(row["difference"]),
                When(year),
                f"{row['name']} minus {reference}",
            )
            for row in comparison["rows"]
            if row["difference"]
        ]
        yield View("Differences", "Difference in people per km²", colours.changes, differences)


def _noted(note: str, when: When) -> str:
    return note if when.scenario is None else f"{note}, scenario “{when.scenario}”"


def growth_views(folder: Path, summary: Summary, grid: Grid, base: Path) -> Iterator[View]:
    """`base` holds the start year's `urban.tif`, and `volume.tif` if there is volume."""
    start = summary["growth"]["start"]
    under = f"urban in {start}", partial(overview, base / "urban.tif")

    def frames(name: str, read: Callable[[Path, int], np.ndarray]) -> list[Frame]:
        paths = {when: folder / f"{name}_{when.label}.tif" for when in dates(summary, name)}
        return [
            Frame(
                str(when.year), when.scenario, partial(read, path), when, _noted("simulated", when)
            )
            for when, path in paths.items()
        ]

    def height_m(path: Path, factor: int) -> np.ndarray:
        return per_km2(overview(path, factor), grid) / 1e6

    def gain(now: np.ndarray, then: np.ndarray) -> np.ndarray:
        then = np.nan_to_num(then)
        return np.where(
            now - then < 1e-5 * then, 0 * now, now - then
        )  # Less is the means' rounding.

    def added_m(path: Path, factor: int) -> np.ndarray:
        return gain(height_m(path, factor), height_m(base / "volume.tif", factor))

    def turned(path: Path, factor: int) -> np.ndarray:
        return gain(overview(path, factor), overview(base / "urban.tif", factor))

    if added := frames("volume", added_m):
        yield View(
            "New building",
            f"Added since {start}, m³ per m² of land",
            colours.amounts,
            added,
            "none",
            under,
        )
        first = Frame(str(start), None, partial(height_m, base / "volume.tif"), note="observed")
        yield View(
            "All building",
            "Volume, m³ per m² of land",
            colours.amounts,
            [first, *frames("volume", height_m)],
            "none",
        )
    yield View(
        "Likelihood",
        "Chance of turning urban",
        lambda _: colours.SHARES,
        frames("likelihood", turned),
        "none",
        under,
    )
