"""What a run was made from: its recipe, its grid, its input files and its libraries."""

import platform
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

import numpy as np

from dwellgrid.crs import parse_crs
from dwellgrid.grid import Grid
from dwellgrid.sources.files import checksum, expand, fingerprint
from dwellgrid.store import Store, digest_of
from dwellgrid.study.study import Study
from dwellgrid.summary.provenance import GridRecord, InputRecord, RecipeRecord

# The libraries whose versions can change a map.
_LIBRARIES = (
    "dwellgrid",
    "numpy",
    "numba",
    "rasterio",
    "pyproj",
    "shapely",
    "geopandas",
    "scikit-learn",
)
_MILLIMETRES = 3  # The decimals of a cell's size in metres.


def input_files(study: Study) -> list[str]:
    """List the files that a study has read, or will.

    Parameters
    ----------
    study : Study
        Its layers' files count only once they have been asked for.

    Returns
    -------
    list of str
        The local path of each file, with globs, folders and zips expanded.
    """
    recipe = study.recipe
    paths = [recipe.grid.like, *(recipe.region.zones if recipe.region else ())]
    for block in (*recipe.census, *recipe.totals, *recipe.validation):
        paths += block.zones or ()
        paths.append(block.table)
    if recipe.growth:
        paths += recipe.growth.inputs
    paths += study.stack.sources.inputs
    return expand([path for path in paths if path])


def input_records(study: Study) -> list[InputRecord]:
    """Give each input file with its checksum.

    Parameters
    ----------
    study : Study
        Its cache keeps the checksums, so that an unchanged file is read only once.

    Returns
    -------
    list of InputRecord
        In the order of `input_files`.
    """
    cache = study.stack.cache

    def record(file: str) -> InputRecord:
        return InputRecord(path=file, sha256=_cached_checksum(file, cache))

    return list(study.engine.local.map(record, input_files(study)))


@contextmanager
def checksums_meanwhile(study: Study) -> Iterator[None]:
    """Have a spare thread start on the inputs' checksums, during a block that uses only one.

    What it leaves undone or fails at is done by `input_records`, which reports any fault.

    Parameters
    ----------
    study : Study
        Its cache keeps the checksums.

    Yields
    ------
    None
        The block runs beside the spare thread.
    """
    with ThreadPoolExecutor(1) as spare:
        if study.engine.workers > 1:
            for file in input_files(study):
                spare.submit(_cached_checksum, file, study.stack.cache)
        try:
            yield
        finally:
            spare.shutdown(cancel_futures=True)


def recipe_record(study: Study) -> RecipeRecord:
    """Describe a study's recipe for the summary.

    Parameters
    ----------
    study : Study
        The study that was run.

    Returns
    -------
    RecipeRecord
        The recipe's file name, hash and text.
    """
    name = Path(study.loaded.name).name
    return RecipeRecord(name=name, hash=study.recipe_hash, text=study.loaded.text)


def grid_record(grid: Grid) -> GridRecord:
    """Describe a grid for the summary.

    Parameters
    ----------
    grid : Grid
        The cells of the maps.

    Returns
    -------
    GridRecord
        Its CRS, cell size, shape and bounds.

    Examples
    --------
    >>> grid_record(Grid("EPSG:32633", 500_000, 5_000_000, 100, 100, 2, 3)).crs
    'EPSG:32633'
    """
    return GridRecord(
        crs=_code_or_wkt(grid.crs),
        resolution_m=round(grid.resolution_m, _MILLIMETRES),
        height=grid.height,
        width=grid.width,
        bounds=list(grid.bounds()),
    )


def library_versions() -> dict[str, str]:
    """Give the versions of Python and of the libraries that can change a map."""
    versions = {name: metadata.version(name) for name in _LIBRARIES}
    return {"python": platform.python_version(), **versions}


def _code_or_wkt(crs: str) -> str:
    """Give a CRS's own code, if it has one. Searching PROJ's database outlasts many maps."""
    code = parse_crs(crs).to_json_dict().get("id")
    return f"{code['authority']}:{code['code']}" if code else crs


def _cached_checksum(file: str, cache: Store) -> str:
    key = digest_of(fingerprint(file))
    stored = cache.arrays(key, lambda: {"sha256": np.array(checksum(file))})
    return str(stored["sha256"])
