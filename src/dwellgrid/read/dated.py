"""Rasters of several dates as one cube, by scenario and year."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import xarray as xr

from dwellgrid.read.cube import open_cube
from dwellgrid.when import When


def open_dated(
    files: Mapping[When, str], locate: Callable[[str], Path], units: str
) -> xr.DataArray:
    """Stack the rasters of several dates, without reading their cells.

    Parameters
    ----------
    files : mapping
        The name of each date's file. They must all have the same cells.
    locate : callable
        Gives a name's path, whenever cells are read from it.
    units : str
        What the cells hold.

    Returns
    -------
    xarray.DataArray
        By ``year``, ``y`` and ``x``, after ``scenario`` if any date has one. Each scenario holds
        the years that have none, and is NaN in a year that it lacks.
    """
    years = sorted({when.year for when in files})
    scenarios = list(dict.fromkeys(when.scenario for when in files if when.scenario))

    def names_by_year(scenario: str | None) -> list[str]:
        return [files.get(When(year, scenario)) or files.get(When(year), "") for year in years]

    if not scenarios:
        return open_cube(np.array(names_by_year(None)), locate, {"year": years}, units=units)
    names = np.array([names_by_year(scenario) for scenario in scenarios])
    return open_cube(names, locate, {"scenario": scenarios, "year": years}, units=units)
