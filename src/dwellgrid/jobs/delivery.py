"""What the jobs that give a table share: their workspace, rasters, files and notes."""

import os
import tempfile
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd
import rasterio

from dwellgrid.errors import InputError, OutputError, RecipeError, listed, suggestion
from dwellgrid.sources.files import expand
from dwellgrid.tiles import Engine
from dwellgrid.write.table import require_free_table
from dwellgrid.zonal.opening import OpenRaster, open_raster
from dwellgrid.zonal.run import Run

# A cut cell looks at its neighbours, so GDAL must keep three rows of blocks.
_GDAL_CACHE_BYTES = 256 * 2**20


class NoteWarning(UserWarning):
    """Something to look into, of which a function that gives a frame tells its caller."""


@contextmanager
def workspace(workers: int | None) -> Iterator[tuple[Engine, Path]]:
    """Start what a job needs to sum rasters.

    Parameters
    ----------
    workers : int or None
        The number of threads; by default one a core.

    Yields
    ------
    engine : Engine
        Runs the work on tiles.
    scratch : pathlib.Path
        A folder for downloads, and for the files of frames and arrays. It is removed afterwards.
    """
    with (
        tempfile.TemporaryDirectory() as scratch,
        rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES),
        Engine.start(workers) as engine,
    ):
        yield engine, Path(scratch)


def run_of(raster: Any) -> Run | None:
    """Find the run that a user has given in place of a raster.

    Parameters
    ----------
    raster : object
        A path, an array or a result.

    Returns
    -------
    Run or None
        None for a single raster, or a folder of its tiles.
    """
    if isinstance(raster, str | Path):
        return Run.in_folder(Path(raster))
    # The command never has a result, and starts sooner without the report that this imports.
    from dwellgrid.jobs.results import Result

    if isinstance(raster, Result):
        return Run.of_outputs(raster.folder, raster.summary["outputs"], raster.path)
    return None


def open_one_map(raster: Any, scratch: Path, band: int | str | None) -> OpenRaster:
    """Open a raster, or the map of a run that has only one.

    Parameters
    ----------
    raster : object
        A path, an array, or a run's folder or result.
    scratch : pathlib.Path
        A folder for a download, or for an array's file.
    band : int, str or None
        The number or description of the one band to open. By default all are opened.

    Returns
    -------
    OpenRaster
        Its bands.
    """
    run = run_of(raster)
    if run is None:
        return open_raster(raster, scratch, band)
    paths = list(run.populations.values())
    if len(paths) > 1:
        raise InputError(f"The run has {len(paths)} maps. Name one of them: {listed(paths)}.")
    return open_raster(paths[0], scratch, band)


def require_choice(option: str, value: str | None, choices: Collection[str]) -> None:
    """Refuse a value that an option does not take.

    Parameters
    ----------
    option : str
        The option's name.
    value : str or None
        What the user gave, if anything.
    choices : collection of str
        What it takes.
    """
    if value is not None and value not in choices:
        raise RecipeError(f"`{option}` cannot be {value!r}. {suggestion(str(value), choices)}")


def require_free_outputs(
    command: str, outputs: Iterable[str | Path | None], inputs: Iterable[Any]
) -> None:
    """Refuse, before the long work, files that may not be written.

    Parameters
    ----------
    command : str
        The command that would write them.
    outputs : iterable of str, pathlib.Path or None
        The files, with None for one that is not asked for.
    inputs : iterable
        What the user gave to be read, of which some may be paths, globs or zips.
    """
    taken: set[str] = set()
    for given in inputs:
        # An input that cannot be found is left to its reader, which knows more of it.
        with suppress(InputError):
            if isinstance(given, str | Path):
                taken.update(map(os.path.realpath, [given, *expand(str(given))]))
    for path in filter(None, outputs):
        if os.path.realpath(path) in taken:
            raise OutputError(
                f"{path} is one of the inputs or another output, and would be overwritten. "
                "Choose another name."
            )
        taken.add(os.path.realpath(path))
        require_free_table(Path(path), command)


def reported(frame: pd.DataFrame, notes: list[str], findings: Mapping[str, Any]) -> pd.DataFrame:
    """Give a frame its findings, and warn the user's own code of each note.

    Parameters
    ----------
    frame : pandas.DataFrame
        A job's result.
    notes : list of str
        What to look into.
    findings : mapping
        Plain values, by their names in the frame's ``attrs``.

    Returns
    -------
    pandas.DataFrame
        The same frame, with the notes as ``attrs["warnings"]``.
    """
    frame.attrs = {**frame.attrs, **findings, "warnings": notes}
    for note in notes:
        warnings.warn(note, NoteWarning, stacklevel=3)
    return frame
