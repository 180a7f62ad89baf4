"""How well a map knows its own error: its estimate for small areas, and its 90% intervals.

Both are checked on fine zones that the map never saw.
"""

import json
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np

import dwellgrid
from benchmarks.cases import REAL, Case
from benchmarks.measure import Row


class Doubt(NamedTuple):
    """What a map said of its error, beside what its fine zones show."""

    year: int
    zones: int
    people: float  # The fine zones' median count, weighted by people.
    error: float  # The true relative MAE on them.
    estimate: float  # `by_size` at that size; NaN in a year with no census.
    advice: str  # Its verdict beside area, and the layers that it calls incomplete.
    covered: float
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
        clauses.append(
            f"intervals cover {self.covered:.1%}, {self.below:.1%} lie below, "
            f"width {self.width:.2f} of the people"
        )
        return "; ".join([*clauses, self.advice])


# It is scored on a column of counts for each earlier year.
_BACKCAST = Case("China from 2020", "china/backcast.toml", "past_counties.parquet", np.nan)


def _doubt(out: Path, fine_zones: Path, column: str, year: int) -> Doubt:
    """Check one year of a finished map's folder against fine zones."""
    summary = json.loads((out / "summary.json").read_text("utf-8"))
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
    advice = f"against area: {first.get('against_area', 'not measured')}"
    for layer in summary["models"][-1]["incomplete"]:
        advice += f"; {layer['layer']} seems incomplete in {len(layer['zones'])} zones"

    low = table.low.fillna(0).to_numpy()
    high = table.high.fillna(0).to_numpy()
    covered = np.mean((low <= count) & (count <= high))
    width = (high - low).sum() / count.sum()
    below = np.mean(count < low)
    return Doubt(year, len(count), people, error, estimate, advice, covered, below, width)


def _read_at(by_size: list[dict[str, float]], people: float) -> float:
    """Interpolate between the listed sizes, on logarithmic scales."""
    sizes, errors = np.log([[size["people"], size["relative_mae"]] for size in by_size]).T
    return float(np.exp(np.interp(np.log(people), sizes, errors)))


def coverage(case: Case, out: Path, columns: dict[int, str] | None = None) -> list[Doubt]:
    """Map a case with intervals, and check the years of `columns`, or else that of its census."""
    recipe = case.recipe()
    # A measured error would take the estimate's place.
    (validation,) = recipe.pop("validation")
    recipe["model"] = recipe.get("model", {}) | {"intervals": True}
    with chdir(case.folder):
        dwellgrid.map_population(recipe, out=out, report=False)
    columns = columns or {validation["year"]: validation["count"]}
    fine_zones = case.folder / case.fine_file
    return [_doubt(out, fine_zones, column, year) for year, column in columns.items()]


def _checked(case: Case, columns: dict[int, str] | None = None) -> list[Doubt]:
    with tempfile.TemporaryDirectory() as out:
        return coverage(case, Path(out), columns)


def _row(case: Case, doubt: Doubt) -> Row:
    return Row(f"{case.name}, {doubt.year}", f"{doubt.zones:,} fine zones", note=doubt.in_words)


def run(quick: bool) -> Iterator[Row]:
    covered = []
    for case in REAL:
        (doubt,) = _checked(case)
        covered.append(doubt.covered)
        yield _row(case, doubt)
    yield Row("Mean", f"{len(REAL)} cases", note=f"intervals cover {np.mean(covered):.1%}")
    if not quick:
        for doubt in _checked(_BACKCAST, {2010: "pop2010", 2000: "pop2000"}):
            yield _row(_BACKCAST, doubt)
