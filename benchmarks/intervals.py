"""How often the 90% interval of a fine zone's sum holds its count.

The maps never see those zones.
"""

import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np

import dwellgrid
from benchmarks import measure
from benchmarks.measure import Row


class Case(NamedTuple):
    recipe: str
    fine_zones: str
    columns: dict[int, str]


class Coverage(NamedTuple):
    year: int
    zones: int
    covered: float
    below: float
    width: float  # The intervals' summed width over the people.


CASES = (
    Case("tokyo/wards.toml", "areas.gpkg", {2015: "population"}),
    Case("tokyo/towns.toml", "areas.gpkg", {2015: "population"}),
    Case("cambridge/tracts.toml", "blocks.gpkg", {2000: "population"}),
    Case("china/prefectures.toml", "counties.gpkg", {2020: "population"}),
    Case("china/backcast.toml", "past_counties.parquet", {2010: "pop2010", 2000: "pop2000"}),
)


def coverage(case: Case, out: Path, model: str | None = None) -> list[Coverage]:
    path = measure.CASES / case.recipe
    recipe = tomllib.loads(path.read_text("utf-8"))
    recipe["model"] = recipe.get("model", {}) | {"intervals": True}
    with chdir(path.parent):
        dwellgrid.map_population(recipe, model=model, out=out, report=False)
        fine = (gpd.read_parquet if case.fine_zones.endswith(".parquet") else gpd.read_file)(
            case.fine_zones
        )
    found = []
    for year, column in case.columns.items():
        table = dwellgrid.totals(out / f"population_{year}.tif", fine[["geometry"]]).table[
            : len(fine)
        ]
        known = fine[column].notna().to_numpy()
        count, low, high = (
            values.to_numpy(float)[known] for values in (fine[column], table.low, table.high)
        )
        covered, width = np.mean((low <= count) & (count <= high)), (high - low).sum() / count.sum()
        found.append(Coverage(year, len(count), covered, np.mean(count < low), width))
    return found


def run(quick: bool) -> Iterator[Row]:
    for case in CASES[:1] if quick else CASES:
        with tempfile.TemporaryDirectory() as out:
            for each in coverage(case, Path(out)):
                note = (
                    f"covers {each.covered:.1%}; {each.below:.1%} lie below; "
                    f"width {each.width:.2f} of the people"
                )
                yield Row(
                    f"90% intervals, {case.recipe}, {each.year}",
                    f"{each.zones:,} fine zones",
                    note=note,
                )
