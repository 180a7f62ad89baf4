"""Find the files that a user has given `init`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dwellgrid.read.tables import TABLE_SUFFIXES, is_documentation
from dwellgrid.read.vectors import VECTOR_SUFFIXES, VectorSource
from dwellgrid.recipe.values import as_list, known_crs
from dwellgrid.sources.files import RASTER_SUFFIXES, expand
from dwellgrid.sources.sources import Sources


def zones_source(zones: Any, folder: Path, layer: str | None, crs: str | None) -> VectorSource:
    """Say where the census zones are to be read from.

    Parameters
    ----------
    zones : str, pathlib.Path or geopandas.GeoDataFrame
        The zones. A frame is saved under ``inputs``, for the recipe to name.
    folder : pathlib.Path
        The recipe's folder.
    layer : str or None
        The layer of zones, in a file that has several.
    crs : str or None
        Their CRS, if the file states none.

    Returns
    -------
    VectorSource
        The zones, at an absolute path.
    """
    path = _on_disk(zones, folder, "zones")
    return VectorSource((path,), layer=layer, crs=crs and known_crs(crs))


def other_files(files: Any, folder: Path, zones: VectorSource) -> list[str]:
    """List the files that may hold counts or layers.

    Parameters
    ----------
    files : object
        One or several paths, folders, zips, globs, frames or arrays. A frame or an array is saved
        under ``inputs``, for the recipe to name.
    folder : pathlib.Path
        The recipe's folder.
    zones : VectorSource
        The zones, whose own files are left out.

    Returns
    -------
    list of str
        The rasters, vector files and tables among them.
    """
    if isinstance(files, Iterator):
        files = list(files)
    paths = [_on_disk(file, folder, "data") for file in as_list(files)]
    found = expand(paths, (*RASTER_SUFFIXES, *VECTOR_SUFFIXES, *TABLE_SUFFIXES))
    zone_files = {os.path.realpath(file) for file in expand(zones.paths)}
    others = [file for file in found if os.path.realpath(file) not in zone_files]
    return [file for file in others if file in paths or not is_documentation(file)]


def _on_disk(given: Any, folder: Path, default_name: str) -> str:
    """Make a path absolute, or save a frame or an array under its own name if it has one."""
    if isinstance(given, str | Path):
        return str(Path(given).absolute())
    name = getattr(given, "name", None)
    if not isinstance(name, str):
        name = default_name
    return Sources(folder / "inputs").local(given, name)
