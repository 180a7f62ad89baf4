"""Score any population raster against zones with counts."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from dwellgrid.evaluate.published import raster_by_zone, read_true_counts, validation_of_raster
from dwellgrid.evaluate.scores import typical_people
from dwellgrid.tiles import Engine
from dwellgrid.zonal.opening import one_map_of_people, open_raster

_NAME_WIDTH = 16
_FIGURE_WIDTH = 14
_WHOLE_FROM = 1000  # Decimals add nothing to a figure of this size.
_GROUP_MEASURES = ("zones", "relative_mae", "r2")


@dataclass(frozen=True)
class MapScore:
    """How well a raster agrees with counted zones. Printed, it gives the command's table.

    Attributes
    ----------
    counts : dict
        The measures on people a zone, by name. One that is undefined is None.
    density : dict
        The same on people per km2.
    groups : list of dict
        With `by`: the `name`, `people`, `counts` and `density` of each group, the largest first.
    table : pandas.DataFrame
        Each zone's `id`, `counted` and `mapped` people, and `area_km2`.
    warnings : list of str
        What there is to look into.

    Examples
    --------
    >>> import dwellgrid
    >>> score = dwellgrid.score_map("out/population_2020.tif", "blocks.gpkg", "population")
    >>> score.counts["zones"], list(score.table)
    (600, ['id', 'counted', 'mapped', 'area_km2'])
    """

    counts: dict[str, float | None]
    density: dict[str, float | None]
    groups: list[dict[str, Any]]
    table: pd.DataFrame
    warnings: list[str]

    @property
    def relative_mae(self) -> float | None:
        """The sum of the zones' absolute errors, over the people counted."""
        return self.counts["relative_mae"]

    def __str__(self) -> str:
        lines = []
        if self.relative_mae is not None:
            zone_people = typical_people(self.table["counted"].to_numpy())
            lines.append(
                f"The error is {self.relative_mae:.1%} of the people counted (relative_mae), in "
                f"zones of typically {zone_people:,.0f} people."
            )
        lines.append(_line("", ["counts", "density"]))
        for name, value in self.counts.items():
            lines.append(_line(name, [_figure(value), _figure(self.density[name])]))
        if self.groups:
            lines += ["", _line("group", list(_GROUP_MEASURES))]
        for group in self.groups:
            figures = [_figure(group["counts"][name]) for name in _GROUP_MEASURES]
            lines.append(_line(group["name"], figures))
        lines += [f"Note: {warning}" for warning in self.warnings]
        return "\n".join(lines)


def _line(name: str, cells: list[str]) -> str:
    return name.ljust(_NAME_WIDTH) + "".join(cell.rjust(_FIGURE_WIDTH) for cell in cells)


def _figure(value: float | None) -> str:
    if value is None:
        return "-"
    if isinstance(value, int) or abs(value) >= _WHOLE_FROM:
        return f"{value:,.0f}"
    return f"{value:.4f}"


def score_map(
    raster: Any,
    zones: Any,
    count: str | None = None,
    *,
    band: int | str | None = None,
    workers: int | None = None,
    **keys: Any,
) -> MapScore:
    """Sum a raster over zones just as `totals` does, and compare the sums with the zones' counts.

    Parameters
    ----------
    raster : str, pathlib.Path or xarray.DataArray
        People a cell, ours or anyone's: a file, glob, zip or URL, or an array.
    zones : str, pathlib.Path or geopandas.GeoDataFrame
        The polygons. Those with no count, or wholly on nodata, are skipped.
    count : str
        The column of people.
    band : int or str, optional
        The raster's band, if it has several.
    workers : int, optional
        The number of threads; by default one a core.
    **keys : any
        Any other key of a ``[[validation]]`` block, such as `id`, `by`, `table`, `unit` or `year`.

    Returns
    -------
    MapScore
        Every measure, and each zone's counted and mapped people.

    Examples
    --------
    In the folder that `demo` writes, the blocks are finer than the census that the map was given:

    >>> import dwellgrid
    >>> score = dwellgrid.score_map("out/population_2020.tif", "blocks.gpkg", "population")
    >>> 0 < score.relative_mae < 0.25
    True
    """
    with tempfile.TemporaryDirectory() as folder, Engine.start(workers) as engine:
        scratch = Path(folder)
        counts = read_true_counts({"zones": zones, "count": count, **keys}, scratch)
        opened = open_raster(raster, scratch, band)
        mapped = raster_by_zone(engine, one_map_of_people(opened), counts, opened.path)
        validation = validation_of_raster(engine, opened.grid, counts, mapped)
        nodata_notes = opened.nodata_notes(validation.zoning.grid)

    answer = validation.answer
    mapped = mapped[validation.scored]
    agreement = answer.agreement(mapped)
    breakdown = answer.breakdown(mapped, column=None)
    columns = {
        "id": answer.ids,
        "counted": answer.counted,
        "mapped": mapped,
        "area_km2": answer.area_km2,
    }
    return MapScore(
        counts=agreement.counts.as_dict(),
        density=agreement.density.as_dict(),
        groups=[group.as_dict() for group in breakdown.groups] if breakdown else [],
        table=pd.DataFrame(columns),
        warnings=[
            *counts.notes,
            *nodata_notes,
            *opened.homes_notes,
            *opened.estimates_notes,
            *validation.caveats,
        ],
    )
