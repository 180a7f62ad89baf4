"""How well a map knows its own error: its estimate for small areas, and its 90% intervals.

Both are checked on fine zones that the map never saw.
"""

import json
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


class Doubt(NamedTuple):
    """What a map said of its error, beside what its fine zones show."""

    year: int
    zones: int
    people: float  # The fine zones' median count, weighted by people.
    error: float  # The true relative MAE on them.
    estimate: float  # `by_size` at that size; NaN in a year with no census.
    covered: float  # This and the rest are NaN for a map with no intervals.
    below: float
    width: float  # The intervals' summed width over the people.

    @property
    def in_words(self) -> str:
        clauses = []
        if not np.isnan(self.estimate):
            clauses.append(
                f"estimates {self.estimate:.3f} for {self.people:,.0f} people, "
                f"{self.estimate / self.error:.2f} of the true {self.error:.3f}"
            )
        if not np.isnan(self.covered):
            clauses.append(
                f"intervals cover {self.covered:.1%}, {self.below:.1%} lie below, "
                f"width {self.width:.2f} of the people"
            )
        return "; ".join(clauses)


CASES = (
    Case("tokyo/wards.toml", "areas.gpkg", {2015: "population"}),
    Case("tokyo/towns.toml", "areas.gpkg", {2015: "population"}),
    Case("cambridge/tracts.toml", "blocks.gpkg", {2000: "population"}),
    Case("china/prefectures.toml", "counties.gpkg", {2020: "population"}),
    Case("buenosaires/map.toml", "fine.gpkg", {2010: "population"}),
    Case("portoalegre/map.toml", "fine.gpkg", {2010: "population"}),
    Case("belarus/map.toml", "fine.gpkg", {2019: "population"}),
    Case("lot/map.toml", "fine.gpkg", {2021: "population"}),
    Case("saomiguel/map.toml", "fine.gpkg", {2021: "population"}),
    Case("laspalmas/map.toml", "fine.gpkg", {2021: "population"}),
    Case("china/backcast.toml", "past_counties.parquet", {2010: "pop2010", 2000: "pop2000"}),
)


def doubt(
    out: Path, fine_zones: Path, column: str = "population", year: int | None = None
) -> Doubt:
    """Check a finished map's folder against fine zones. By default the year is its last.

    The run needs `intervals = true` for the coverage. It must have no `[[validation]]`, whose
    measured error would take the estimate's place.
    """
    summary = json.loads((out / "summary.json").read_text("utf-8"))
    if year is None:
        year = summary["years"][-1]["year"]
    read = gpd.read_parquet if fine_zones.suffix == ".parquet" else gpd.read_file
    fine = read(fine_zones)
    table = dwellgrid.totals(out / f"population_{year}.tif", fine[["geometry"]]).table
    known = fine[column].notna().to_numpy()
    count = fine[column].to_numpy(float)[known]
    table = table[: len(fine)][known]

    people = np.quantile(count, 0.5, weights=count, method="inverted_cdf")
    error = np.abs(table.people.fillna(0).to_numpy() - count).sum() / count.sum()
    first = next(entry for entry in summary["errors"] if entry["year"] == year)
    estimate = _read_at(first["by_size"], people) if "by_size" in first else np.nan
    if "low" not in table:
        return Doubt(year, len(count), people, error, estimate, np.nan, np.nan, np.nan)

    low = table.low.fillna(0).to_numpy()
    high = table.high.fillna(0).to_numpy()
    covered = np.mean((low <= count) & (count <= high))
    width = (high - low).sum() / count.sum()
    return Doubt(year, len(count), people, error, estimate, covered, np.mean(count < low), width)


def _read_at(by_size: list[dict[str, float]], people: float) -> float:
    """Interpolate between the listed sizes, on logarithmic scales."""
    if any("measured" in size for size in by_size):
        raise ValueError("The run had validation counts, so its `by_size` is not blind.")
    sizes, errors = np.log([[size["people"], size["relative_mae"]] for size in by_size]).T
    return float(np.exp(np.interp(np.log(people), sizes, errors)))


def coverage(case: Case, out: Path, model: str | None = None) -> list[Doubt]:
    """Map a case with intervals, and check each of its years."""
    path = measure.CASES / case.recipe
    recipe = tomllib.loads(path.read_text("utf-8"))
    recipe["model"] = recipe.get("model", {}) | {"intervals": True}
    with chdir(path.parent):
        dwellgrid.map_population(recipe, model=model, out=out, report=False)
    fine_zones = path.parent / case.fine_zones
    return [doubt(out, fine_zones, column, year) for year, column in case.columns.items()]


def run(quick: bool) -> Iterator[Row]:
    for case in CASES[:1] if quick else CASES:
        with tempfile.TemporaryDirectory() as out:
            for each in coverage(case, Path(out)):
                job = f"Stated error, {case.recipe}, {each.year}"
                yield Row(job, f"{each.zones:,} fine zones", note=each.in_words)
