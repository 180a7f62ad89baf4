"""Score the raster of a simulated city against that of the observed one, a tile at a time."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dwellgrid.errors import InputError
from dwellgrid.evaluate.growth import Confusion, Errors, Overlap, roc
from dwellgrid.evaluate.volumes import Values, stated_instead_of_volume, states_volume
from dwellgrid.grid import Grid, Tile
from dwellgrid.layers.field import Field
from dwellgrid.layers.mosaic import mosaic, open_bands
from dwellgrid.layers.regrid import aligned
from dwellgrid.read.rasters import tags_of
from dwellgrid.tiles import Engine

# Likelihoods are counted in this many steps, so that memory does not follow the grid.
_LIKELIHOOD_STEPS = 10_000


class _Tally(NamedTuple):
    """All the sums that the measures need, over some tiles.

    Attributes
    ----------
    growth, new_land : Overlap
        Of the gains in the maps' own values, and of the cells that turned urban.
    land : Confusion
        Of all the urban land of the later year.
    heights : Errors
        Of volume over area, in the cells that either later map has as urban.
    start, observed, simulated : Values
        What each map holds.
    by_likelihood : numpy.ndarray or 0
        For each step of likelihood, the open cells that stayed open and those that turned urban.
    """

    growth: Overlap = Overlap()
    new_land: Overlap = Overlap()
    land: Confusion = Confusion()
    heights: Errors = Errors()
    start: Values = Values()
    observed: Values = Values()
    simulated: Values = Values()
    by_likelihood: Any = 0

    def plus(self, other: "_Tally") -> "_Tally":
        """Add another's sums, field by field."""
        return _Tally._make(map(operator.add, self, other))


def measure_growth_maps(
    engine: Engine,
    start: str,
    observed: str,
    simulated: str,
    likelihood: str | None = None,
    urban_from_m3: float = 0.0,
) -> dict[str, float | None]:
    """Compare simulated with observed growth, in one pass over the rasters.

    Parameters
    ----------
    engine : Engine
        Runs the work on the tiles.
    start : str
        The path of the city in the base year. The other rasters must lie on its cells.
    observed, simulated : str
        The paths of the real and of the grown city of a later year.
    likelihood : str, optional
        The path of each cell's chance of turning urban, from 0 to 1.
    urban_from_m3 : float
        The volume from which a cell is urban. A cell with none never is.

    Returns
    -------
    dict of str to float or None
        The measures by name, as `dwellgrid.GrowthScore` describes them.

    Raises
    ------
    InputError
        Unless the three maps lie on the same cells, and hold 0/1 urban land or volume.
    """
    paths = [start, observed, simulated]
    fields = _on_one_grid(paths if likelihood is None else [*paths, likelihood])
    grid = fields[0].grid

    def tally_tile(tile: Tile) -> _Tally:
        return _tally(grid, tile, fields, urban_from_m3)

    tally = engine.fold(tally_tile, engine.tiles(grid), _Tally.plus, _Tally(), "Scoring")

    contents = [tally.start, tally.observed, tally.simulated]
    for path, values in zip(paths, contents, strict=True):
        _require_land_or_volume(path, values, grid)
    if not tally.observed.greatest:
        raise InputError(
            f"{observed} has no urban land: it is zero or nodata in every cell. If it marks urban "
            "land with a code such as 255, recode it to 0 and 1 with `dwellgrid layers`."
        )
    is_volume = [not values.binary for values in contents]
    if not tally.start.greatest:  # A start with nothing built suits either kind of map.
        is_volume[0] = is_volume[1]
    _require_one_kind(paths, is_volume, urban_from_m3)

    measures = {"figure_of_merit": tally.growth.figure_of_merit, **tally.land.measures()}
    if any(is_volume):
        measures["figure_of_merit_of_land"] = tally.new_land.figure_of_merit
        heights = tally.heights.measures("m") or {}
        measures |= {f"height_{name}": value for name, value in heights.items()}
    if likelihood is not None:
        stayed, turned = tally.by_likelihood.reshape(-1, 2).T
        measures["auc"] = roc(np.arange(len(turned)), turned, stayed)["auc"]
    return measures


def _on_one_grid(paths: Sequence[str]) -> list[Field]:
    """Open rasters on the grid of the first.

    Resampling would blur change into cells that had none, so rasters on other cells are refused.
    """
    rasters = [open_bands([path]) for path in paths]
    fields = [mosaic(bands, "level") for bands in rasters]
    grid = fields[0].grid
    for path, field in zip(paths, fields, strict=True):
        if not _shares_cells(field.grid, grid):
            raise InputError(
                f"{path} is not on the cells of {paths[0]}. "
                "Align it first, with `dwellgrid layers`."
            )
    return [aligned(field, grid) for field in fields]


def _shares_cells(other: Grid, grid: Grid) -> bool:
    """Whether two grids have one lattice, and overlap."""
    offset = other.offset_in(grid)
    if offset is None:
        return False
    window = Tile(*offset, *other.whole.shape)
    return bool((window & grid.whole).size)


def _require_land_or_volume(path: str, values: Values, grid: Grid) -> None:
    """Refuse class codes, heights and people, by a file's `units` or else by its values."""
    units = tags_of(open_bands([path])[0].path).get("units", "")
    held = stated_instead_of_volume(units)
    if held is None and not values.binary and not states_volume(units):
        held = values.instead_of_volume(grid.resolution_m**2)
    if held:
        raise InputError(
            f"{path} holds {held}. Give urban land as 0 and 1, or volume in cubic metres a cell, "
            "from which height is scored too. `dwellgrid layers` recodes classes by a formula such "
            'as "land == 2". If it is volume, give the file the tag units="m3".'
        )


def _require_one_kind(paths: list[str], is_volume: list[bool], urban_from_m3: float) -> None:
    """Refuse a mix of 0/1 maps and volumes, and a threshold of volume for 0/1 maps."""
    needless_threshold = urban_from_m3 and not any(is_volume)
    if len(set(is_volume)) > 1 or needless_threshold:
        kinds = ["volume" if each else "0/1" for each in is_volume]
        found = "; ".join(f"{path} is {kind}" for path, kind in zip(paths, kinds, strict=True))
        raise InputError(
            f"{found}. Give three maps of one kind, and a threshold of urban volume only with "
            "volumes."
        )


def _tally(grid: Grid, tile: Tile, fields: list[Field], urban_from_m3: float) -> _Tally:
    """Sum one tile of the start, observed and simulated maps, and of the likelihood if given."""
    stored = np.stack([field.read(tile) for field in fields])
    # A cell counts if either real map has a value for it. Any other nodata is then unbuilt land.
    known = ~np.isnan(stored[:2]).all(axis=0)
    start, observed, simulated, *likelihood = np.nan_to_num(stored).astype(float)

    was_urban = _is_urban(start, urban_from_m3)
    observed_urban = _is_urban(observed, urban_from_m3)
    simulated_urban = _is_urban(simulated, urban_from_m3)
    was_open = ~was_urban

    by_likelihood: Any = 0
    if likelihood:
        by_likelihood = _count_by_likelihood(likelihood[0], observed_urban, known & was_open)

    area_m2 = grid.area_km2(tile) * 1e6
    either_urban = known & (observed_urban | simulated_urban)
    observed_height_m = (observed / area_m2)[either_urban]
    simulated_height_m = (simulated / area_m2)[either_urban]
    return _Tally(
        growth=Overlap.of(observed - start, simulated - start),
        new_land=Overlap.of(observed_urban & was_open, simulated_urban & was_open),
        land=Confusion.of(observed_urban[known], simulated_urban[known]),
        heights=Errors.of(observed_height_m, simulated_height_m),
        start=Values.of(stored[0]),
        observed=Values.of(stored[1]),
        simulated=Values.of(stored[2]),
        by_likelihood=by_likelihood,
    )


def _is_urban(values: np.ndarray, urban_from_m3: float) -> np.ndarray:
    return (values > 0) & (values >= urban_from_m3)


def _count_by_likelihood(
    likelihood: np.ndarray, turned_urban: np.ndarray, judged: np.ndarray
) -> np.ndarray:
    """Count the judged cells in two bins for each step of likelihood: stayed open, and turned."""
    if likelihood.min() < 0 or likelihood.max() > 1:
        raise InputError(
            "The likelihood must lie between 0 and 1. "
            "Give a `likelihood_*.tif` of `dwellgrid grow`."
        )
    step = np.rint(likelihood * _LIKELIHOOD_STEPS).astype(int)
    bins = 2 * step + turned_urban
    return np.bincount(bins[judged], minlength=2 * (_LIKELIHOOD_STEPS + 1))
