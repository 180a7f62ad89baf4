"""Find the horizontal axes of a NetCDF file by the CF conventions (chapters 4 and 7)."""

import contextlib
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError

# Rounded coordinates and Gaussian latitudes stray less than this share of a cell from even steps.
UNEVEN_CELLS = 0.1
# The spellings of each unit of length, and its metres.
_LENGTHS_M = {r"m|met(er|re)s?": 1.0, r"km|kilomet(er|re)s?": 1000.0}


class _Signs(NamedTuple):
    """What marks a coordinate variable as one of the two horizontal axes."""

    axis: str
    degree_units: str
    degree_name: str
    plane_names: tuple[str, ...]
    usual_names: tuple[str, ...]


_X = _Signs(
    axis="X",
    degree_units=r"degrees?_?e(ast)?",
    degree_name="longitude",
    plane_names=("projection_x_coordinate", "grid_longitude"),
    usual_names=("lon", "x"),
)
_Y = _Signs(
    axis="Y",
    degree_units=r"degrees?_?n(orth)?",
    degree_name="latitude",
    plane_names=("projection_y_coordinate", "grid_latitude"),
    usual_names=("lat", "y"),
)


@dataclass(frozen=True)
class Axis:
    """A horizontal coordinate variable.

    Attributes
    ----------
    name : str
        The variable's name, with any group.
    first, last : float
        The centres of its first and last cells, in its own unit.
    size : int
        The number of cells.
    even : bool
        Whether the cells are evenly spaced.
    degrees : bool
        Whether it is marked as longitude or latitude.
    unit_m : float or None
        The metres in its unit, if that is a length.
    """

    name: str
    first: float
    last: float
    size: int
    even: bool
    degrees: bool
    unit_m: float | None

    @property
    def step(self) -> float:
        """The size of a cell, in the axis's own unit."""
        return abs(self.last - self.first) / (self.size - 1)

    @property
    def rising(self) -> bool:
        """Whether the coordinates are stored from the least to the greatest."""
        return self.last > self.first


def as_stored(address: str, **options: str) -> rasterio.DatasetReader:
    """Open a variable so that GDAL leaves its values as they are in the file.

    Parameters
    ----------
    address : str
        The variable, as GDAL names it.
    **options : str
        More of GDAL's open options.

    Returns
    -------
    rasterio.DatasetReader
        A dataset that is not turned over, nor shifted in longitude, nor cut to its `valid_range`.
    """
    with (
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        rasterio.Env(GDAL_NETCDF_BOTTOMUP="NO", GDAL_NETCDF_CENTERLONG_180="NO"),
    ):
        return rasterio.open(address, HONOUR_VALID_RANGE="NO", **options)


def numbers_in(text: str) -> list[float]:
    """Read the numbers of an attribute.

    Parameters
    ----------
    text : str
        The attribute, which GDAL writes as `1` or as `{1,2}`.

    Returns
    -------
    list of float
        Its numbers. Words give none.

    Examples
    --------
    >>> numbers_in("{-999,1e+20}"), numbers_in("none")
    ([-999.0, 1e+20], [])
    """
    try:
        return [float(part) for part in text.strip("{}").split(",")]
    except ValueError:
        return []


def as_written(number: float) -> float:
    """Undo the rounding of a decimal number that was stored as float32.

    Parameters
    ----------
    number : float
        A number from a file, of either precision.

    Returns
    -------
    float
        The shortest decimal that float32 stores as this number, or else the number itself.

    Examples
    --------
    >>> as_written(float(np.float32(0.1)))
    0.1
    """
    single = np.float32(number)
    return float(str(single)) if float(single) == number else number


def without_group(name: str) -> str:
    """Shorten a variable's name.

    Parameters
    ----------
    name : str
        A name such as "/grids/lon".

    Returns
    -------
    str
        What follows the last slash.
    """
    return name.rpartition("/")[2]


def variable_attributes(tags: Mapping[str, str], variable: str) -> dict[str, str]:
    """Pick one variable's attributes from a dataset's tags.

    Parameters
    ----------
    tags : mapping of str to str
        GDAL's tags, whose keys are `variable#attribute`.
    variable : str
        The variable's name, with or without its group.

    Returns
    -------
    dict of str to str
        Its attributes, by name.
    """
    attributes = {}
    for key, text in tags.items():
        owner, _, attribute = key.rpartition("#")
        if without_group(owner) == without_group(variable):
            attributes[attribute] = text
    return attributes


def candidate_axes(letter: Literal["X", "Y"], tags: Mapping[str, str], file: str) -> Iterator[Axis]:
    """Find the variables that may be one of the horizontal axes.

    Parameters
    ----------
    letter : {"X", "Y"}
        Which axis is sought.
    tags : mapping of str to str
        GDAL's tags of the variable that is to be placed.
    file : str
        The file that holds it.

    Yields
    ------
    Axis
        First those whose attributes say so, then those of the usual names.
    """
    signs = _X if letter == "X" else _Y
    described = sorted({key.rpartition("#")[0] for key in tags if "#" in key})
    marked = [name for name in described if _is_marked(variable_attributes(tags, name), signs)]
    for name in dict.fromkeys([*marked, signs.degree_name, *signs.usual_names]):
        values, attributes = _coordinates(file, name)
        # A geostationary satellite's axes are angles in radians, which GDAL knows how to place.
        in_radians = "rad" in attributes.get("units", "")
        if len(values) == 1 and values.size > 1 and not in_radians:
            bounds = _coordinates(file, attributes["bounds"])[0] if "bounds" in attributes else None
            yield _axis(name, values[0], bounds, attributes, signs)


def _in_degrees(attributes: Mapping[str, str], signs: _Signs) -> bool:
    by_units = re.fullmatch(signs.degree_units, attributes.get("units", "").strip(), re.IGNORECASE)
    return bool(by_units) or attributes.get("standard_name") == signs.degree_name


def _is_marked(attributes: Mapping[str, str], signs: _Signs) -> bool:
    on_plane = attributes.get("standard_name") in signs.plane_names
    by_letter = attributes.get("axis", "").upper() == signs.axis
    return _in_degrees(attributes, signs) or on_plane or by_letter


def _coordinates(file: str, name: str) -> tuple[np.ndarray, dict[str, str]]:
    """Read a coordinate variable as one row, or bounds as two columns, with its attributes.

    Any other variable has no rows.
    """
    with contextlib.suppress(RasterioIOError), as_stored(f'NETCDF:"{file}":{name}') as dataset:
        if dataset.count == 1 and (dataset.height == 1 or dataset.width == 2):
            values = dataset.read(1)
            scale = dataset.scales[0]
            offset = dataset.offsets[0]
            if (scale, offset) != (1, 0):
                values = values * as_written(scale) + offset
            return values, dataset.tags(1)
    return np.empty((0, 0)), {}


def _unrounded_ends(stored: np.ndarray) -> list[float]:
    """Give the first and last coordinates as they were meant.

    Float32 cannot hold those of cells of 1/120 degree, say.
    """
    ends = stored[[0, -1]].tolist()
    if stored.dtype == np.float32 and ends[0] != ends[1]:
        half_cells_per_unit = 2 * round((len(stored) - 1) / abs(ends[1] - ends[0]))
        snapped = [round(end * half_cells_per_unit) / (half_cells_per_unit or 1) for end in ends]
        if np.array(snapped, np.float32).tolist() == ends:
            return snapped
    return [as_written(end) for end in ends]


def _axis(
    name: str,
    stored: np.ndarray,
    bounds: np.ndarray | None,
    attributes: dict[str, str],
    signs: _Signs,
) -> Axis:
    degrees = _in_degrees(attributes, signs)
    rounding = float(np.spacing(np.abs(stored).max())) if stored.dtype.kind == "f" else 0.0
    centres = stored.astype(np.float64)
    centres[[0, -1]] = _unrounded_ends(stored)
    step = abs(np.median(np.diff(centres)))
    if bounds is not None and bounds.shape == (len(centres), 2):
        # A coordinate may lie anywhere in its cell. The median passes over cells that are cut short
        # at the poles.
        shift = np.median(bounds.mean(axis=1) - centres)
        centres += shift if abs(shift) > UNEVEN_CELLS * step else 0
    if degrees and signs is _X:
        centres = np.unwrap(centres, period=360)
    straying = np.abs(centres - np.linspace(centres[0], centres[-1], len(centres))).max()
    return Axis(
        name=name,
        first=float(centres[0]),
        last=float(centres[-1]),
        size=len(centres),
        even=bool(step > 0 and straying <= UNEVEN_CELLS * step + rounding),
        degrees=degrees,
        unit_m=_metres_in(attributes.get("units", "")),
    )


def _metres_in(units: str) -> float | None:
    for spelling, metres in _LENGTHS_M.items():
        if re.fullmatch(spelling, units.strip().lower()):
            return metres
    return None
