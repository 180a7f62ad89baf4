"""Score any population raster against zones with counts."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from dwellgrid.errors import InputError, RecipeError
from dwellgrid.evaluate.metrics import Metrics
from dwellgrid.evaluate.scores import raster_by_zone, validation_of_raster
from dwellgrid.recipe.complaints import complaints
from dwellgrid.recipe.schema import CountsBlock
from dwellgrid.tiles import Engine
from dwellgrid.when import NO_YEAR
from dwellgrid.zonal.opening import one_map_of_people, open_raster
from dwellgrid.zones.counts import Counts, read_counts


@dataclass(frozen=True)
class MapScore:
    """How well a raster agrees with counted zones. A measure that is undefined is None."""

    counts: Metrics
    """The measures on people a zone."""
    density: Metrics
    """The same on people per km2."""
    groups: list[dict[str, Any]]
    """With `by`: the `name`, `people`, `counts` and `density` of each group, the largest first."""
    table: pd.DataFrame
    """Each zone's `id`, `counted` and `mapped` people, and `area_km2`."""
    warnings: list[str]

    @property
    def relative_mae(self) -> float | None:
        """The sum of the zones' absolute errors, over the people counted."""
        return self.counts["relative_mae"]

    def __str__(self) -> str:
        lines = [f"{'':<16}{'counts':>14}{'density':>14}"]
        lines += [
            f"{name:<16}{_figure(value):>14}{_figure(self.density[name]):>14}"
            for name, value in self.counts.items()
        ]
        shown = ("zones", "relative_mae", "r2")
        if self.groups:
            lines += ["", f"{'group':<16}" + "".join(f"{name:>14}" for name in shown)]
        for group in self.groups:
            lines.append(
                f"{group['name']:<16}"
                + "".join(f"{_figure(group['counts'][name]):>14}" for name in shown)
            )
        return "\n".join([*lines, *(f"Note: {warning}" for warning in self.warnings)])


def _figure(value: float | None) -> str:
    return (
        "-"
        if value is None
        else f"{value:,.0f}"
        if isinstance(value, int) or abs(value) >= 1000
        else f"{value:.4f}"
    )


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

    Args:
        raster: People a cell: a path, glob, zip or URL, or an xarray.
        zones: The polygons: a path or a GeoDataFrame. Those with no count, or wholly on nodata, are skipped.
        count: The column of people.
        band: The raster's band, if it has several.
        workers: The number of threads; by default one a core.
        keys: Any other key of a ``[[validation]]`` block, such as `id`, `by`, `table`, `where` or `year`.
    """
    with tempfile.TemporaryDirectory() as name, Engine.start(workers) as engine:
        folder = Path(name)
        counts = _one_year({"zones": zones, "count": count, **keys}, folder)
        opened = open_raster(raster, folder, band)
        mapped = raster_by_zone(engine, one_map_of_people(opened), counts, opened.path)
        validation = validation_of_raster(engine, opened.grid, counts, mapped)
        raster_notes = opened.nodata_notes(validation.zoning.grid) + opened.homes_notes
    answer = validation.answer
    mapped = mapped[validation.scored]
    scores = answer.scores(mapped)
    table = pd.DataFrame(
        {"id": answer.ids, "counted": answer.counted, "mapped": mapped, "area_km2": answer.area_km2}
    )
    warnings = list(counts.notes) + raster_notes + validation.notes
    return MapScore(
        scores["counts"],
        scores["density"],
        scores["by"]["groups"] if scores["by"] else [],
        table,
        warnings,
    )


def _one_year(keys: dict[str, Any], folder: Path) -> Counts:
    given = {"year": NO_YEAR} | {key: value for key, value in keys.items() if value is not None}
    try:
        block = CountsBlock.model_validate(given, context={"base": Path.cwd(), "spill": folder})
    except ValidationError as error:
        raise RecipeError("\n".join(complaints(error))) from None
    counts = read_counts(block, "validation")[0]
    if not (counts.count > 0).any():
        raise InputError(
            f"{counts.source} counts nobody in {block.count!r}. Name the column of people."
        )
    return counts
