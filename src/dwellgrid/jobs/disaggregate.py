"""One call, with no recipe: a frame of zones and some rasters in, an array of people out."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from dwellgrid.errors import RecipeError, listed
from dwellgrid.jobs.map import map_population
from dwellgrid.report import wording
from dwellgrid.when import NO_YEAR

if TYPE_CHECKING:
    import xarray as xr
    from geopandas import GeoDataFrame

    Raster = str | Path | xr.DataArray


def disaggregate(
    zones: "GeoDataFrame | str | Path",
    count: str,
    *,
    amounts: "Mapping[str, Raster] | None" = None,
    levels: "Mapping[str, Raster] | None" = None,
    classes: "Mapping[str, Raster] | None" = None,
    resolution: float | None = None,
    like: "Raster | None" = None,
    model: str = "auto",
    mask: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    **keys: Any,
) -> "xr.DataArray":
    """Spread each zone's count over a grid, and give people per cell by ``y`` and ``x``, in memory.

    The array's ``attrs`` state its error, and anything to look into is also raised as a warning. For several years,
    vector layers, a report or a grid larger than memory, use `map_population`.

    Args:
        zones: Polygons with a CRS.
        count: Their column of people.
        amounts: Rasters by name that keep their sum when regridded, such as built volume.
        levels: Those that keep their mean, such as lights or elevation.
        classes: Those that keep their majority, such as land cover.
        resolution: The cells' side in metres.
        like: Instead, a raster whose cells to take; by default the first of the layers.
        model: The method, as in a recipe's ``[model]``.
        mask: Where people can live, as an expression over the layers' names.
        seed: The seed of everything random.
        workers: The number of threads; by default one a core.
        keys: Any other key of a ``[[census]]`` block, such as `id`, `table` or `missing`.
    """
    layers = _layers({"amounts": amounts, "levels": levels, "classes": classes})
    if resolution is None and like is None:
        if not layers:
            raise RecipeError("With no layers, give `resolution` in metres, or `like` a raster.")
        like = next(iter(layers.values()))["raster"]
    recipe = {
        "seed": seed,
        "grid": _given(resolution=resolution, like=like),
        "census": [{"year": NO_YEAR, **_given(zones=zones, count=count, **keys)}],
        "layers": layers,
        "model": _given(method=model, mask=mask),
    }
    with TemporaryDirectory() as out:
        result = map_population(recipe, out=out, report=False, workers=workers)
        people = result.population.isel(year=0, drop=True).load()
    for text in wording.concerns(result.summary):
        warnings.warn(text, stacklevel=2)
    (error,) = result.summary["errors"]
    figures = {
        key: error[key]
        for key in ("relative_mae", "baseline_relative_mae")
        if error.get(key) is not None
    }
    return people.assign_attrs(
        model=result.summary["models"][0]["method"], error=error["statement"], **figures
    )


def _layers(by_argument: dict[str, "Mapping[str, Raster] | None"]) -> dict[str, dict[str, Any]]:
    layers: dict[str, dict[str, Any]] = {}
    for (argument, rasters), kind in zip(
        by_argument.items(), ("amount", "level", "class"), strict=True
    ):
        if rasters is None:
            continue
        if not isinstance(rasters, Mapping):
            raise RecipeError(
                f'`{argument}` takes rasters by name, as in {argument}={{"name": raster}}.'
            )
        if twice := layers.keys() & rasters.keys():
            raise RecipeError(
                f"{listed(map(repr, twice))} is given as two kinds of layer. Keep one, or rename it."
            )
        layers |= {name: {"raster": raster, "kind": kind} for name, raster in rasters.items()}
    return layers


def _given(**keys: Any) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}
