"""What the report's map can show: views, each with a frame for every year and scenario."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dwellgrid.grid import Grid
from dwellgrid.report.colours import SHARE_SCALE, ColourScale, amount_scale, change_scale
from dwellgrid.report.numbers import as_whole
from dwellgrid.report.pictures import per_km2, read_overview
from dwellgrid.report.wording import dates
from dwellgrid.summary.comparison import ComparisonRecord
from dwellgrid.summary.whole import Summary
from dwellgrid.when import When

ReadPixels = Callable[[int], np.ndarray]
"""Gives a raster's pixels, given the number of cells along a pixel's side."""

# A gain of less than this share of what stood before is only the rounding of the pixels' means.
_LEAST_GAIN = 1e-5

_M2_PER_KM2 = 1e6


@dataclass(frozen=True)
class MapFrame:
    """One picture of a view.

    Attributes
    ----------
    step : str
        Its place on the slider, such as a year.
    option : str or None
        Its place on the switch, such as a scenario. None shows it at every place.
    read : callable
        Gives its pixels, in the view's unit.
    when : When or None
        The date whose zones are drawn over it, if any are.
    note : str
        A few words for its caption.
    """

    step: str
    option: str | None
    read: ReadPixels
    when: When | None = None
    note: str = ""


class Underlay(NamedTuple):
    """What a view shows in grey where it has nothing else.

    Attributes
    ----------
    name : str
        What the grey means.
    read : callable
        Gives its pixels.
    """

    name: str
    read: ReadPixels


@dataclass(frozen=True)
class MapView:
    """One tab of the map.

    Attributes
    ----------
    name : str
        The tab's label.
    unit : str
        The legend's label.
    choose_scale : callable
        Gives the colours of all the frames, given a sample of their values.
    frames : sequence of MapFrame
        The pictures. A view with none is not shown.
    empty : str
        What a zero means, such as "nobody".
    under : Underlay or None
        What shows in grey where there is nothing else.
    """

    name: str
    unit: str
    choose_scale: Callable[[np.ndarray], ColourScale]
    frames: Sequence[MapFrame]
    empty: str = ""
    under: Underlay | None = None


def population_views(folder: Path, summary: Summary, grid: Grid) -> Iterator[MapView]:
    """Give the views of a run's people.

    Parameters
    ----------
    folder : Path
        Where the run's rasters are.
    summary : Summary
        The run's findings.
    grid : Grid
        The rasters' cells.

    Yields
    ------
    MapView
        The population, its change, and a comparison's differences. Some may have no frames.
    """
    people = list(_population_frames(folder, summary, grid))
    yield MapView("Population", "People per km²", amount_scale, people, empty="nobody")
    changes = list(_change_frames(folder, summary, grid))
    yield MapView("Change", "Change in people per km²", change_scale, changes)
    if summary.comparison:
        differences = list(_difference_frames(folder, summary.comparison, grid))
        yield MapView("Differences", "Difference in people per km²", change_scale, differences)


def _population_frames(folder: Path, summary: Summary, grid: Grid) -> Iterator[MapFrame]:
    for each in sorted(summary.years, key=lambda each: each.year):
        read = partial(_density, grid, folder / each.file)
        note = _with_scenario(f"{as_whole(each.people)} people", each.when)
        yield MapFrame(str(each.year), each.scenario, read, each.when, note)


def _change_frames(folder: Path, summary: Summary, grid: Grid) -> Iterator[MapFrame]:
    mapped = dates(summary, "population")
    outputs = set(summary.outputs)
    # The longest span comes last, so that the view opens on it.
    first_years = sorted({when.year for when in mapped}, reverse=True)
    for last in mapped:
        for first_year in first_years:
            name = f"change_{first_year}_{last.label}.tif"
            if name in outputs:
                read = partial(_density, grid, folder / name)
                note = _with_scenario("change", last)
                yield MapFrame(f"{first_year}–{last.year}", last.scenario, read, last, note)


def _difference_frames(
    folder: Path, comparison: ComparisonRecord, grid: Grid
) -> Iterator[MapFrame]:
    for row in comparison.rows:
        if row.difference:
            read = partial(_density, grid, folder / row.difference)
            note = f"{row.name} minus {comparison.reference}"
            yield MapFrame(str(comparison.year), row.name, read, When(comparison.year), note)


def growth_views(
    folder: Path, summary: Summary, grid: Grid, start_folder: Path
) -> Iterator[MapView]:
    """Give the views of a run's grown cities.

    Parameters
    ----------
    folder : Path
        Where the run's rasters are.
    summary : Summary
        The findings of a run of `grow`.
    grid : Grid
        The rasters' cells.
    start_folder : Path
        Holds the start year's ``urban.tif``, and its ``volume.tif`` if there is volume.

    Yields
    ------
    MapView
        New building and all building if there is volume, and the likelihood of turning urban.
    """
    assert summary.growth is not None
    start = summary.growth.start
    read_urban = partial(read_overview, start_folder / "urban.tif")
    read_height_m = partial(_height_m, grid, start_folder / "volume.tif")
    under = Underlay(f"urban in {start}", read_urban)

    added = []
    standing = [MapFrame(str(start), None, read_height_m, note="observed")]
    for when in dates(summary, "volume"):
        read = partial(_height_m, grid, folder / f"volume_{when.label}.tif")
        standing.append(_simulated_frame(when, read))
        added.append(_simulated_frame(when, partial(_gain, read, read_height_m)))
    if added:
        unit = f"Added since {start}, m³ per m² of land"
        yield MapView("New building", unit, amount_scale, added, empty="none", under=under)
        unit = "Volume, m³ per m² of land"
        yield MapView("All building", unit, amount_scale, standing, empty="none")

    turned = []
    for when in dates(summary, "likelihood"):
        read = partial(read_overview, folder / f"likelihood_{when.label}.tif")
        turned.append(_simulated_frame(when, partial(_gain, read, read_urban)))
    unit = "Chance of turning urban"
    yield MapView("Likelihood", unit, lambda _: SHARE_SCALE, turned, empty="none", under=under)


def _simulated_frame(when: When, read: ReadPixels) -> MapFrame:
    return MapFrame(str(when.year), when.scenario, read, when, _with_scenario("simulated", when))


def _with_scenario(note: str, when: When) -> str:
    return note if when.scenario is None else f"{note}, scenario “{when.scenario}”"


def _density(grid: Grid, path: Path, factor: int) -> np.ndarray:
    return per_km2(read_overview(path, factor), grid)


def _height_m(grid: Grid, path: Path, factor: int) -> np.ndarray:
    """Read a raster of volume as m³ per m² of land."""
    return _density(grid, path, factor) / _M2_PER_KM2


def _gain(read_later: ReadPixels, read_earlier: ReadPixels, factor: int) -> np.ndarray:
    """Read what was added between two dates. A loss counts as no gain."""
    later = read_later(factor)
    earlier = np.nan_to_num(read_earlier(factor))
    gain = later - earlier
    return np.where(gain < _LEAST_GAIN * earlier, 0 * later, gain)
