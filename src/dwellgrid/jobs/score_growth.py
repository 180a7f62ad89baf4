"""Score a simulated city against the observed one."""

import operator
import tempfile
from dataclasses import dataclass
from pathlib import Path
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
from dwellgrid.sources.sources import Sources
from dwellgrid.tiles import Engine

_LEVELS = (
    10_000  # Likelihoods are counted in this many steps, so that memory does not follow the grid.
)


@dataclass(frozen=True)
class GrowthScore:
    """Measures by name. One that cannot be taken, such as kappa with no urban land, is None."""

    measures: dict[str, float | None]

    def __str__(self) -> str:
        texts = {
            name: "not measured" if value is None else f"{value:.4f}"
            for name, value in self.measures.items()
        }
        return "\n".join(f"{name:<28}{text}" for name, text in texts.items())


class _Tally(NamedTuple):
    growth: Overlap = Overlap()
    new_land: Overlap = Overlap()
    land: Confusion = Confusion()
    heights: Errors = Errors()
    start: Values = Values()
    observed: Values = Values()
    simulated: Values = Values()
    by_likelihood: Any = 0  # Open cells that stayed open, and that turned urban.

    def plus(self, other: "_Tally") -> "_Tally":
        return _Tally._make(map(operator.add, self, other))


def score_growth(
    start: Any,
    observed: Any,
    simulated: Any,
    *,
    likelihood: Any = None,
    urban_from_m3: float | None = None,
    workers: int | None = None,
) -> GrowthScore:
    """Compare simulated with observed growth. The three rasters are all 0/1 urban land, or all volume in cubic metres.

    Class codes, heights and people are refused.

    It gives the figure of merit, overall accuracy, kappa, and quantity and allocation disagreement. For volumes it adds
    the figure of merit of new urban land, and R2, RMSE and MAE of height in the cells that either map has as urban.

    Args:
        start: The city in the base year: a raster's path, or an xarray. The others must lie on its cells.
        observed: The real city of a later year.
        simulated: The grown city of that year.
        likelihood: A raster from 0 to 1, whose AUC is taken over the land that was open at the start.
        urban_from_m3: The volume from which a cell is urban. By default any above zero.
        workers: The number of threads; by default one a core.
    """
    given = {"start": start, "observed": observed, "simulated": simulated, "likelihood": likelihood}
    with tempfile.TemporaryDirectory() as folder, Engine.start(workers) as engine:
        sources = Sources(Path(folder))
        paths = [
            sources.unfetched(value, name)
            for name, value in given.items()
            if value is not None or name != "likelihood"
        ]
        fields = _on_one_grid(paths)
        grid, least_m3 = fields[0].grid, urban_from_m3 or 0.0
        tally = engine.fold(
            lambda tile: _tally(grid, tile, fields, least_m3),
            engine.tiles(grid),
            _Tally.plus,
            _Tally(),
            "Scoring",
        )
        held = [tally.start, tally.observed, tally.simulated]
        for path, values in zip(paths, held, strict=False):
            _require_land_or_volume(path, values, grid)
    if not tally.observed.greatest:
        raise InputError(
            f"{paths[1]} has no urban land: it is zero or nodata in every cell. If it marks urban land with a code "
            "such as 255, recode it to 0 and 1 with `dwellgrid layers`."
        )
    volumes = np.array([not values.binary for values in held])
    if volumes[1] != volumes[2] or volumes[0] > volumes[1] or (least_m3 and not volumes.any()):
        kinds = "; ".join(
            f"{path} is {'volume' if kind else '0/1'}"
            for path, kind in zip(paths, volumes, strict=False)
        )
        raise InputError(
            f"{kinds}. Give three maps of one kind, and a threshold of urban volume only with volumes."
        )
    measures = {"figure_of_merit": tally.growth.figure_of_merit, **tally.land.measures()}
    if volumes.any():
        measures["figure_of_merit_of_land"] = tally.new_land.figure_of_merit
        measures |= {
            f"height_{name}": value for name, value in (tally.heights.measures("m") or {}).items()
        }
    if likelihood is not None:
        stayed, turned = tally.by_likelihood.reshape(-1, 2).T
        measures["auc"] = roc(np.arange(len(turned)), turned, stayed)["auc"]
    return GrowthScore(measures)


def _on_one_grid(paths: list[str]) -> list[Field]:
    """Resampling would blur change into cells that had none, so other cells are refused."""
    bands = [open_bands([path]) for path in paths]
    fields = [mosaic(each, "level") for each in bands]
    for path, field in zip(paths, fields, strict=True):
        offset = field.grid.offset_in(fields[0].grid)
        if (
            offset is None
            or not (Tile(*offset, *field.grid.whole.shape) & fields[0].grid.whole).size
        ):
            raise InputError(
                f"{path} is not on the cells of {paths[0]}. Align it first, with `dwellgrid layers`."
            )
    return [aligned(field, fields[0].grid) for field in fields]


def _require_land_or_volume(path: str, values: Values, grid: Grid) -> None:
    units = tags_of(open_bands([path])[0].path).get("units", "")
    held = stated_instead_of_volume(units)
    if held is None and not values.binary and not states_volume(units):
        held = values.instead_of_volume(grid.resolution_m**2)
    if held:
        raise InputError(
            f"{path} holds {held}. Give urban land as 0 and 1, or volume in cubic metres a cell, from which height is "
            'scored too. `dwellgrid layers` recodes classes by a formula such as "land == 2". If it is volume, give '
            'the file the tag units="m3".'
        )


def _tally(grid: Grid, tile: Tile, fields: list[Field], least_m3: float) -> _Tally:
    stored = np.stack([field.read(tile) for field in fields])
    known = ~np.isnan(stored[:2]).all(axis=0)
    before, real, made, *likelihood = maps = np.nan_to_num(stored).astype(float)
    was, is_real, is_made = (maps[:3] > 0) & (maps[:3] >= least_m3)
    area_m2, either = grid.area_km2(tile) * 1e6, known & (is_real | is_made)
    by_likelihood: Any = 0
    if likelihood:
        if likelihood[0].min() < 0 or likelihood[0].max() > 1:
            raise InputError(
                "The likelihood must lie between 0 and 1. Give a `likelihood_*.tif` of `dwellgrid grow`."
            )
        level = 2 * np.rint(likelihood[0] * _LEVELS).astype(int) + is_real
        by_likelihood = np.bincount(level[known & ~was], minlength=2 * _LEVELS + 2)
    return _Tally(
        Overlap.of(real - before, made - before),
        Overlap.of(is_real & ~was, is_made & ~was),
        Confusion.of(is_real[known], is_made[known]),
        Errors.of((real / area_m2)[either], (made / area_m2)[either]),
        Values.of(stored[0]),
        Values.of(stored[1]),
        Values.of(stored[2]),
        by_likelihood,
    )
