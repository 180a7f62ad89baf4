"""Turn whatever a user gives as an input into local files, and record them."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from dwellgrid.sources.files import expand
from dwellgrid.sources.schemes import localised
from dwellgrid.sources.spill import spill


class Sources:
    """The inputs of one run, as local files.

    A source is a path, a glob, a folder, a zip, a URL, or a frame or an xarray. Readers, the
    cache and a cluster's workers only ever meet local paths, so a URL is fetched and a frame is
    written to a file first. Each URL is fetched once, however often it is asked for.

    Parameters
    ----------
    folder : Path
        Where fetched and written files are kept. It is made when it is first needed.

    Examples
    --------
    >>> sources = Sources(Path("cache"))
    >>> sources.local("lights/*.tif")
    'lights/*.tif'
    >>> sources.inputs
    ['lights/*.tif']
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._local_paths: dict[str, str] = {}

    @property
    def inputs(self) -> list[str]:
        """The local paths and globs that have been given out so far, in order."""
        return list(self._local_paths.values())

    def local(self, source: Any, name: str = "input") -> str:
        """Give a source's local path or glob, fetching or writing it if need be.

        Parameters
        ----------
        source : str, Path, GeoDataFrame, GeoSeries, DataFrame or xarray
            The input, as the user gave it.
        name : str
            What messages call a frame or an xarray, which has no name of its own.

        Returns
        -------
        str
            A path or a glob, which has not been looked for on disk.
        """
        if not isinstance(source, str | Path):
            return self.unfetched(source, name)
        text = str(source)
        if text not in self._local_paths:
            self._local_paths[text] = localised(text, self._folder)
        return self._local_paths[text]

    def unfetched(self, source: Any, name: str = "input") -> str:
        """Do as `local` does, for a job that fetches nothing: a URL is left for readers to refuse.

        Parameters
        ----------
        source : str, Path, GeoDataFrame, GeoSeries, DataFrame or xarray
            The input, as the user gave it.
        name : str
            What messages call a frame or an xarray.

        Returns
        -------
        str
            The text that was given, or the path of the file that was written.
        """
        if not isinstance(source, str | Path):
            source = spill(source, self._folder, name)
        text = str(source)
        if "://" not in text:
            self._local_paths[text] = text
        return text

    def files(self, sources: Iterable[Any], suffixes: Sequence[str] = ()) -> list[str]:
        """List the files of some sources, looking into globs, folders and zips.

        Parameters
        ----------
        sources : iterable
            Anything that `local` takes.
        suffixes : sequence of str
            The endings of the files that are wanted from a glob, a folder or a zip. By default
            all are.

        Returns
        -------
        list of str
            Each file once, in a fixed order. A member of a zip has GDAL's ``/vsizip/`` path.
        """
        return expand([self.local(source) for source in sources], suffixes)
