"""Let an xarray of one of our maps carry its homes, and make bands of its years and scenarios."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from dwellgrid.when import When
from dwellgrid.zonal.stored import StoredHomes

ORIGINS_KEY = "homes"
_AXES = ("x", "y", "lon", "lat", "longitude", "latitude")
# A float32 raster holds its total to about this share.
_SAME_TOTAL = 1e-6


class Origin(NamedTuple):
    """Where one date of an array comes from."""

    homes: StoredHomes
    people: float
    minus: Path | None = None  # For a change: the earlier map, which has been taken off.


class Origins(str):
    """An attribute that holds the `Origin` of each date of an array.

    Attributes outlast selections, masks and copies. This one is also plain text, so that the array can be saved.
    """

    by_date: Mapping[When, Origin]

    @classmethod
    def of(cls, by_date: Mapping[When, Origin]) -> Self:
        origins = cls("kept in memory")
        origins.by_date = by_date
        return origins

    def of_band(self, band: Any) -> Origin | None:
        """Find the origin of one band of the array, by its labels or, if they were dropped, by its total."""
        year = band.coords["year"].item() if "year" in band.coords else None
        scenario = band.coords["scenario"].item() if "scenario" in band.coords else None
        fitting = [
            origin
            for when, origin in self.by_date.items()
            if year in (None, when.year) and (scenario is None or when.scenario in (None, scenario))
        ]
        if len(fitting) > 1:
            total = float(np.nansum(band.to_numpy(), dtype=float))
            fitting = [
                origin for origin in fitting if abs(origin.people - total) <= _SAME_TOTAL * total
            ]
        return fitting[0] if len(fitting) == 1 else None


def as_bands(array: Any) -> tuple[Any, list[Origin | None]]:
    """Give an xarray one dimension of bands, named for their labels, and give each band's origin.

    Anything but a DataArray is left as it is, with no origins.
    """
    if not hasattr(array, "coords") or hasattr(array, "data_vars"):
        return array, []
    others = [dim for dim in array.dims if dim not in _AXES]
    places = [
        dict(zip(others, place, strict=True))
        for place in product(*(range(array.sizes[dim]) for dim in others))
    ]
    bands = [array.isel(place) for place in places]
    origins = array.attrs.get(ORIGINS_KEY)
    found = [origins.of_band(band) for band in bands] if isinstance(origins, Origins) else []

    varying = [dim for dim in others if array.sizes[dim] > 1]
    only_numbered = varying == ["band"] and array["band"].dtype.kind in "iu"
    if varying and not only_numbered:
        names = [
            "_".join(_label(array[dim].values[place[dim]]) for dim in varying) for place in places
        ]
        array = array.stack(all_bands=varying, create_index=False).assign_attrs(
            long_name=tuple(names)
        )
    return array, found


def _label(value: Any) -> str:
    return str(np.datetime_as_string(value, "auto") if isinstance(value, np.datetime64) else value)
