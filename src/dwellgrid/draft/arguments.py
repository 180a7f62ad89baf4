"""Make a recipe of the arguments of one call, for those who have none."""

from collections.abc import Mapping
from typing import Any

from dwellgrid.errors import RecipeError, listed
from dwellgrid.when import NO_YEAR

_KINDS = {"amounts": "amount", "levels": "level", "classes": "class"}


def recipe_of_arguments(
    census: Mapping[str, Any],
    rasters: Mapping[str, Any],
    grid: Mapping[str, Any],
    model: Mapping[str, Any],
    seed: int,
) -> dict[str, Any]:
    """Build the recipe of one undated census. A key whose value is None is left out.

    Parameters
    ----------
    census : mapping
        The keys of its ``[[census]]`` block.
    rasters : mapping
        Under "amounts", "levels" and "classes", the rasters of that kind by name, or None.
    grid : mapping
        The keys of ``[grid]``. With none, the cells are those of the first raster.
    model : mapping
        The keys of ``[model]``.
    seed : int
        The seed of everything random.

    Returns
    -------
    dict
        The recipe.

    Examples
    --------
    >>> recipe = recipe_of_arguments({"zones": "a.gpkg"}, {"levels": {"dem": "b.tif"}}, {}, {}, 0)
    >>> recipe["grid"], recipe["layers"]
    ({'like': 'b.tif'}, {'dem': {'raster': 'b.tif', 'kind': 'level'}})
    """
    layers = _layers(rasters)
    grid = _given(grid)
    if not grid:
        if not layers:
            raise RecipeError("With no layers, give `resolution` in metres, or `like` a raster.")
        first_layer = next(iter(layers.values()))
        grid = {"like": first_layer["raster"]}
    return {
        "seed": seed,
        "grid": grid,
        "census": [{"year": NO_YEAR} | _given(census)],
        "layers": layers,
        "model": _given(model),
    }


def _layers(by_argument: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    layers: dict[str, dict[str, Any]] = {}
    for argument, rasters in by_argument.items():
        if rasters is None:
            continue
        if not isinstance(rasters, Mapping):
            raise RecipeError(
                f'`{argument}` takes rasters by name, as in {argument}={{"name": raster}}.'
            )
        repeated = layers.keys() & rasters.keys()
        if repeated:
            names = listed(map(repr, repeated))
            raise RecipeError(f"{names} is given as two kinds of layer. Keep one, or rename it.")
        for name, raster in rasters.items():
            layers[name] = {"raster": raster, "kind": _KINDS[argument]}
    return layers


def _given(keys: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}
