"""Write frames and arrays to files.

Readers, the cache and a cluster's workers then only ever meet paths.
"""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from dwellgrid.errors import InputError, OutputError
from dwellgrid.sources.stamp import sha256_of
from dwellgrid.when import file_safe

# Classes are known by their package and name, so that neither xarray nor pandas is imported.
_RASTER_CLASSES = {("xarray", "DataArray"), ("xarray", "Dataset")}
_FRAME_CLASSES = {("pandas", "DataFrame"), ("geopandas", "GeoSeries")}
_AXES = {"lon": "x", "longitude": "x", "lat": "y", "latitude": "y"}
# Half of a SHA-256 names a file's folder. That still cannot collide, and keeps paths short.
_DIGEST_DIGITS = 32
# A wrong argument may be very long. This much of it lets a user recognise it.
_SHOWN_CHARACTERS = 60
# Pixels may be this fraction (a tenth) out of step, which allows for coordinates that were
# rounded, or stored as float32.
_PARTS_OF_A_PIXEL = 10


def spill(value: Any, folder: Path, name: str) -> Path:
    """Store a frame as Parquet, or an xarray as a GeoTIFF.

    The same content gives the same file, untouched, so that layers made from it are found in the
    cache.

    Parameters
    ----------
    value : GeoDataFrame, GeoSeries, DataFrame or xarray
        What the user gave in place of a path.
    folder : Path
        Where such files are kept, each in a subfolder that is named for its content.
    name : str
        The file's name without its suffix, which is what messages will call it.

    Returns
    -------
    Path
        The file.

    Examples
    --------
    >>> import pandas as pd
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     spill(pd.DataFrame({"people": [5, 7]}), Path(folder), "table").name
    'table.parquet'
    """
    write, suffix = _writer_of(value, name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            draft = Path(scratch, file_safe(name) + suffix)
            write(value, draft)
            return _keep(draft, folder)
    except OSError as error:
        raise OutputError(
            f"Cannot store `{name}` under {folder}: {error}. Choose another `out` folder."
        ) from error


def _writer_of(value: Any, name: str) -> tuple[Callable[[Any, Path], None], str]:
    """The function that writes a value, and the suffix of its file."""
    classes = {(cls.__module__.partition(".")[0], cls.__name__) for cls in type(value).__mro__}
    if classes & _RASTER_CLASSES:
        return _write_raster, ".tif"
    if classes & _FRAME_CLASSES:
        return _write_frame, ".parquet"
    raise InputError(
        f"`{name}` should be a path in quotes (or, in Python, a GeoDataFrame, a DataFrame or an "
        f"xarray), not {repr(value)[:_SHOWN_CHARACTERS]}."
    )


def _keep(draft: Path, folder: Path) -> Path:
    """Move a draft to its place, unless the same content is there already.

    A file that has been damaged, or edited by its user, is neither used nor replaced: the draft
    goes beside it.
    """
    checksum = sha256_of(draft)
    digest = checksum[:_DIGEST_DIGITS]
    path = folder / digest / draft.name
    number = 1
    while _holds_something_else(path, checksum):
        number += 1
        path = folder / f"{digest}-{number}" / draft.name
    path.parent.mkdir(exist_ok=True)
    return path if path.exists() else draft.replace(path)


def _holds_something_else(path: Path, checksum: str) -> bool:
    if not os.path.lexists(path):
        return False
    return not path.is_file() or sha256_of(path) != checksum


def _write_frame(value: Any, path: Path) -> None:
    frame = value.to_frame("geometry") if value.ndim == 1 else value
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    frame = frame.rename(columns=str)
    if not frame.columns.is_unique:
        raise InputError(f"`{path.stem}` has several columns of the same name. Rename all but one.")
    # Parquet takes one type a column, and the readers take numbers from text.
    mixed = [name for name, dtype in frame.dtypes.items() if str(dtype) == "object"]
    frame.astype(dict.fromkeys(mixed, "str")).to_parquet(path, index=False)


def _write_raster(value: Any, path: Path) -> None:
    # Importing rioxarray also gives arrays their `.rio`.
    from rioxarray.exceptions import RioXarrayError

    array = _by_x_and_y(value)
    _require_raster(array, path.stem)
    if array.x[0] > array.x[-1]:
        array = array.isel(x=slice(None, None, -1))
    if hasattr(array, "data_vars"):
        variables = {name: _masked(variable) for name, variable in array.data_vars.items()}
        array = array.assign(variables)
    else:
        array = _masked(array)
    if getattr(array, "dtype", None) == "bool":
        array = array.astype("uint8")
    try:
        array = array.transpose(..., "y", "x")
        array.rio.to_raster(path, tiled=True, windowed=True, BIGTIFF="IF_SAFER")
    except (RioXarrayError, TypeError, ValueError) as error:
        raise InputError(
            f"`{path.stem}` cannot be taken as a raster ({error}). Give numbers by y and x."
        ) from error


def _by_x_and_y(array: Any) -> Any:
    """Name the two axes of the map x and y, and drop any other dimension of length one."""
    map_axes = ("x", "y", *_AXES)
    lone = [dim for dim, size in array.sizes.items() if size == 1 and dim not in map_axes]
    array = array.squeeze(lone)
    return array.rename({dim: _AXES[dim] for dim in array.dims if dim in _AXES})


def _require_raster(array: Any, name: str) -> None:
    if array.rio.crs is None or not {"x", "y"} <= set(array.coords):
        raise InputError(
            f"`{name}` needs coordinates x and y (or lon and lat), and a CRS: "
            'give it one with `.rio.write_crs("EPSG:4326")`.'
        )
    if not all(_evenly_spaced(array[axis].to_numpy()) for axis in "xy"):
        raise InputError(
            f"`{name}` is no raster, as its x or y are unevenly spaced. Interpolate it to a grid."
        )


def _evenly_spaced(centres: np.ndarray) -> bool:
    even, step = np.linspace(float(centres[0]), float(centres[-1]), len(centres), retstep=True)
    if len(centres) <= 2:
        return True
    return bool(np.abs(centres - even).max() <= abs(step) / _PARTS_OF_A_PIXEL)


def _masked(array: Any) -> Any:
    """Make NaN of all that the CF attributes call missing, as a GeoTIFF declares only one code."""
    attrs = dict(array.attrs)
    codes = [*np.ravel(attrs.pop("_FillValue", [])), *np.ravel(attrs.pop("missing_value", []))]
    valid_min = attrs.pop("valid_min", -np.inf)
    valid_max = attrs.pop("valid_max", np.inf)
    stored_limits = attrs.pop("valid_range", (valid_min, valid_max))
    if not codes and np.isinf(stored_limits).all():
        return array
    low, high = _unpacked(stored_limits, array.encoding)
    known = array.where(~array.isin(codes) & (array >= low) & (array <= high))
    known.attrs = attrs
    known.encoding = {key: value for key, value in array.encoding.items() if key == "grid_mapping"}
    return known


def _unpacked(stored_limits: Any, encoding: dict[str, Any]) -> tuple[float, float]:
    """Scale a range of stored numbers as xarray has scaled the values, with room for rounding."""
    scale = encoding.get("scale_factor", 1)
    offset = encoding.get("add_offset", 0)
    low, high = np.sort(np.multiply(stored_limits, scale, dtype=float) + offset).tolist()
    is_packed = (scale, offset) != (1, 0)
    slack = abs(scale) / 2 if is_packed else 0
    return low - slack, high + slack
