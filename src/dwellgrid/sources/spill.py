"""Write frames and arrays to files, so that readers, the cache and a cluster's workers only ever meet paths."""

import hashlib
import itertools
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from dwellgrid.errors import InputError, OutputError
from dwellgrid.when import file_safe

_AXES = {"lon": "x", "longitude": "x", "lat": "y", "latitude": "y"}


def spill(value: Any, folder: Path, name: str) -> Path:
    """Store a GeoDataFrame, GeoSeries, DataFrame or xarray under `folder`, in a file that messages will call `name`.

    The same content gives the same file, untouched, so that layers made from it are found in the cache.
    """
    kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(value).__mro__}
    if kinds & {("xarray", "DataArray"), ("xarray", "Dataset")}:
        write, suffix = _write_raster, ".tif"
    elif kinds & {("pandas", "DataFrame"), ("geopandas", "GeoSeries")}:
        write, suffix = _write_frame, ".parquet"
    else:
        raise InputError(
            f"`{name}` should be a path in quotes (or, in Python, a GeoDataFrame, a DataFrame or an xarray), "
            f"not {repr(value)[:60]}."
        )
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


def _keep(draft: Path, folder: Path) -> Path:
    """A file that has been damaged, or edited by its user, is neither used nor replaced: the draft goes beside it."""
    digest = _digest(draft)
    names = itertools.chain([digest], (f"{digest}-{number}" for number in itertools.count(2)))
    paths = (folder / name / draft.name for name in names)
    path = next(
        path
        for path in paths
        if not os.path.lexists(path) or (path.is_file() and _digest(path) == digest)
    )
    path.parent.mkdir(exist_ok=True)
    return path if path.exists() else draft.replace(path)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _write_frame(value: Any, path: Path) -> None:
    frame = value.to_frame("geometry") if value.ndim == 1 else value
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(named) if named else frame).rename(columns=str)
    if not frame.columns.is_unique:
        raise InputError(f"`{path.stem}` has several columns of the same name. Rename all but one.")
    # Parquet takes one type a column, and the readers take numbers from text.
    mixed = [name for name, dtype in frame.dtypes.items() if str(dtype) == "object"]
    frame.astype(dict.fromkeys(mixed, "str")).to_parquet(path, index=False)


def _write_raster(value: Any, path: Path) -> None:
    from rioxarray.exceptions import RioXarrayError

    array = value.squeeze(
        [dim for dim, size in value.sizes.items() if size == 1 and dim not in ("x", "y", *_AXES)]
    )
    array = array.rename({dim: _AXES[dim] for dim in array.dims if dim in _AXES})
    if array.rio.crs is None or not {"x", "y"} <= set(array.coords):
        raise InputError(
            f"`{path.stem}` needs coordinates x and y (or lon and lat), and a CRS: "
            'give it one with `.rio.write_crs("EPSG:4326")`.'
        )
    if not all(_evenly_spaced(array[axis].to_numpy()) for axis in "xy"):
        raise InputError(
            f"`{path.stem}` is no raster, as its x or y are unevenly spaced. Interpolate it to a grid."
        )
    if array.x[0] > array.x[-1]:
        array = array.isel(x=slice(None, None, -1))
    if hasattr(array, "data_vars"):
        array = array.assign(
            {name: _masked(variable) for name, variable in array.data_vars.items()}
        )
    else:
        array = _masked(array)
    if getattr(array, "dtype", None) == "bool":
        array = array.astype("uint8")
    try:
        array.transpose(..., "y", "x").rio.to_raster(
            path, tiled=True, windowed=True, BIGTIFF="IF_SAFER"
        )
    except (RioXarrayError, TypeError, ValueError) as error:
        raise InputError(
            f"`{path.stem}` cannot be taken as a raster ({error}). Give numbers by y and x."
        ) from error


def _masked(array: Any) -> Any:
    """Make NaN of all that the CF attributes call missing, as a GeoTIFF declares only one code."""
    attrs = dict(array.attrs)
    codes = [
        code for key in ("_FillValue", "missing_value") for code in np.ravel(attrs.pop(key, []))
    ]
    limits = attrs.pop(
        "valid_range", (attrs.pop("valid_min", -np.inf), attrs.pop("valid_max", np.inf))
    )
    if not codes and np.isinf(limits).all():
        return array
    # The range is of stored numbers, which xarray may have unpacked.
    scale, offset = array.encoding.get("scale_factor", 1), array.encoding.get("add_offset", 0)
    low, high = np.sort(np.multiply(limits, scale, dtype=float) + offset).tolist()
    slack = abs(scale) / 2 if (scale, offset) != (1, 0) else 0
    known = array.where(~array.isin(codes) & (array >= low - slack) & (array <= high + slack))
    known.attrs = attrs
    known.encoding = {key: value for key, value in array.encoding.items() if key == "grid_mapping"}
    return known


def _evenly_spaced(centres: np.ndarray) -> bool:
    """A tenth of a pixel allows for coordinates that were rounded, or stored as float32."""
    even, step = np.linspace(float(centres[0]), float(centres[-1]), len(centres), retstep=True)
    return len(centres) < 3 or bool(np.abs(centres - even).max() <= abs(step) / 10)
