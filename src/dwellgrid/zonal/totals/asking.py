"""Check and open what `totals` sets the people against: `--by`, `--near` and `--mean`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from dwellgrid.errors import InputError, RecipeError, listed
from dwellgrid.expression.expression import Expression
from dwellgrid.grid import Grid
from dwellgrid.layers.mosaic import as_tiles, mosaic, open_bands
from dwellgrid.layers.undeclared import undeclared_notes
from dwellgrid.read.rasters import band_names
from dwellgrid.read.vectors import VectorSource
from dwellgrid.recipe.values import known_crs
from dwellgrid.sources.files import RASTER_SUFFIXES, expand, short_name
from dwellgrid.sources.sources import Sources
from dwellgrid.when import When
from dwellgrid.zonal.bands.averaging import Averaging, Splitter
from dwellgrid.zonal.bands.banding import Banding, open_banding_files
from dwellgrid.zonal.bands.landmarks import Landmarks
from dwellgrid.zonal.bands.nearness import Nearness, distance_edges
from dwellgrid.zonal.totals.dated import files_by_date


def near_source(layer: str | None, where: str | None, crs: str | None) -> VectorSource:
    """Check the options that say how to read the features of ``--near``.

    Parameters
    ----------
    layer : str or None
        The layer to read, in a file that has several.
    where : str or None
        An expression that picks some of the features.
    crs : str or None
        Their CRS, if they state none or a wrong one.

    Returns
    -------
    VectorSource
        The options, with no files yet.
    """
    condition = Expression(where) if where else None
    return VectorSource((), condition, layer, crs and known_crs(crs))


@dataclass
class Asking:
    """The inputs that split and weigh the people. Dates that have the same files share them.

    Attributes
    ----------
    scratch : pathlib.Path
        A folder for downloads, and for the files of frames and arrays.
    by, near, mean : object
        Each a path, URL, frame or array, or None.
    band, mean_band : int, str or None
        The band to take of `by`, and of `mean`.
    near_options : VectorSource
        How to read `near`.
    edges : numpy.ndarray or None
        The edges of the bands of `by` or of `near`.
    """

    scratch: Path
    by: Any
    band: int | str | None
    near: Any
    near_options: VectorSource
    edges: np.ndarray | None
    mean: Any
    mean_band: int | str | None
    _files: dict[str, dict[When | None, str]] = field(default_factory=dict)
    _splitters: dict[tuple[str, Grid], Splitter] = field(default_factory=dict)
    _averagings: dict[tuple[str, Splitter | None], Averaging] = field(default_factory=dict)
    _notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.near is None:
            return
        if self.by is not None:
            raise RecipeError("--by and --near each split the people into bands. Give only one.")
        self.edges = distance_edges(self.edges)

    @property
    def notes(self) -> list[str]:
        """What a user should know of the inputs that have been opened, each once."""
        return list(dict.fromkeys(self._notes))

    def find_files(self, dates: Sequence[When | None]) -> list[str]:
        """Find every date's files, so that one that is missing stops the job before its work.

        Parameters
        ----------
        dates : sequence of When or None
            The maps' dates. None stands for a raster that states none.

        Returns
        -------
        list of str
            The local paths and globs.
        """
        sources = Sources(self.scratch)
        for name, source in (("by", self.by), ("near", self.near), ("mean", self.mean)):
            if source is not None:
                self._files[name] = files_by_date(source, name, dates, sources)
        return [path for files in self._files.values() for path in files.values()]

    def weighers(self, when: When | None, grid: Grid) -> tuple[Splitter | None, Averaging | None]:
        """Open what one map is to meet.

        Parameters
        ----------
        when : When or None
            One of the dates that `find_files` was given.
        grid : Grid
            The map's grid.

        Returns
        -------
        splitter : Banding, Nearness or None
            What splits its sums.
        averaging : Averaging or None
            What is averaged over its people.
        """
        splitter = None
        for name, open_splitter in (("by", self._banding), ("near", self._nearness)):
            if name in self._files:
                path = self._files[name][when]
                if (path, grid) not in self._splitters:
                    self._splitters[path, grid] = open_splitter(path, grid)
                splitter = self._splitters[path, grid]
        if "mean" not in self._files:
            return splitter, None
        path = self._files["mean"][when]
        if (path, splitter) not in self._averagings:
            self._averagings[path, splitter] = self._averaging(path, grid, splitter)
        return splitter, self._averagings[path, splitter]

    def _banding(self, path: str, grid: Grid) -> Splitter:
        files = open_banding_files(path, self.band, self.edges)
        self._notes += undeclared_notes(files, grid)
        return Banding.of(files, self.edges)

    def _nearness(self, path: str, grid: Grid) -> Splitter:
        assert self.edges is not None
        source = replace(self.near_options, paths=(path,))
        try:
            landmarks = Landmarks.read(source, grid, self.edges[-1])
        except InputError as error:
            raise InputError(
                f"--near: {error} (For this file, the options are --near-layer, --near-where and "
                "--near-crs. A table's columns must be named lon and lat, or x and y.)",
                error.problem.code,
            ) from error
        self._notes += landmarks.notes
        nearness = Nearness(landmarks, self.edges)
        if nearness.narrowest_m < round(grid.resolution_m):
            self._notes.append(
                f"The narrowest band is {nearness.narrowest_m:,g} m, and the map's cells are "
                f"{grid.resolution_m:,.0f} m. It cannot say where in a cell people live, so they "
                "are taken as evenly spread, and such a band is only a rough guide. "
                "--bins are in metres."
            )
        return nearness

    def _averaging(self, path: str, grid: Grid, splitter: Splitter | None) -> Averaging:
        names = band_names(expand(path, RASTER_SUFFIXES)[0])
        if len(names) > 1 and self.mean_band is None:
            raise InputError(
                f"{short_name(path)} has {len(names)} bands: {listed(names)}. "
                "Pick one with --mean-band."
            )
        files = as_tiles(open_bands([path], self.mean_band), "level")
        self._notes += undeclared_notes(files, grid)
        return Averaging(mosaic(files, "level"), splitter)
