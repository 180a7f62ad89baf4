"""Real cities, grown to a year that the model has not seen, beside the simple rules.

The rules are computed here, and not by the package. Each has the width that suits the answer best.
"""

import shutil
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import rasterio
from scipy import ndimage

import dwellgrid
from benchmarks.measure import CASES

# The widths of the blurs that are tried, in cells.
WIDTHS = (0.5, 1, 2, 4, 8)
TOWER_M3 = 50_000
KEPT_RUNS = 3


class Case(NamedTuple):
    name: str
    recipe: str
    layer: str
    end: int
    later_census: str | None = None

    @property
    def folder(self) -> Path:
        return (CASES / self.recipe).parent


CITIES = (
    Case("Changsha", "changsha/hindcast.toml", "volume", 2020),
    Case("Valledupar", "valledupar/hindcast.toml", "urban", 2015),
    Case("São Paulo, 2010 to 2020", "saopaulo/hindcast.toml", "volume", 2020, "districts_2022"),
    Case("São Paulo, 2000 to 2010", "saopaulo/earlier.toml", "volume", 2010, "districts_2010"),
    Case("Cambridge", "cambridge_growth/hindcast.toml", "volume", 2000, "blocks_2000"),
    Case("Oslo", "oslo/hindcast.toml", "urban", 2022, "squares_2022"),
)
HEADS = {
    "Where growth goes: figure of merit": [
        "default",
        "two dates",
        "one date",
        "in proportion",
        "last growth",
        "nearness",
    ],
    "Future people: relative MAE": ["default", "one census", "shares held constant"],
    f"Towers: cells that gain {TOWER_M3:,} m3 or more": ["real", "single runs", "likeliest map"],
}


def tables() -> Iterator[str]:
    """Give the lines of the three tables."""
    rows = {case.name: measured(case) for case in CITIES}
    for number, (title, heads) in enumerate(HEADS.items()):
        yield f"\n### {title}\n\n| case | {' | '.join(heads)} |\n{'|---' * (len(heads) + 1)}|"
        for name, by_table in rows.items():
            if by_table[number]:
                yield f"| {name} | {' | '.join(by_table[number])} |"


def measured(case: Case) -> tuple[list[str], list[str], list[str]]:
    """Grow one city in several ways, and give its row of each table."""
    recipe = tomllib.loads((CASES / case.recipe).read_text())
    *_, last_but_one, start = recipe["layers"][case.layer]["years"]
    base = read(case.folder / f"{case.layer}_{start}.tif")
    real = read(case.folder / f"observed/{case.layer}_{case.end}.tif") - base
    last_gain = base - read(case.folder / f"{case.layer}_{last_but_one}.tif")
    grown_name = f"{case.layer}_{case.end}_observed"

    with tempfile.TemporaryDirectory() as scratch, chdir(case.folder):

        def grown(name: str, changed: dict) -> Path:
            return dwellgrid.grow(changed, out=Path(scratch, name), report=False).folder

        keeping = recipe["growth"] | {"keep_runs": KEPT_RUNS * (case.layer == "volume")}
        outs = [grown("all", recipe | {"growth": keeping})]
        outs += [grown(f"dates{count}", with_dates(recipe, case.layer, count)) for count in (2, 1)]
        gains = [read(out / f"{grown_name}.tif") - base for out in outs]
        merits = [merit(real, gain) for gain in gains]
        merits += rule_merits(case, recipe, base, last_gain, real)

        errors = []
        if case.later_census:
            one_census = recipe | {"census": recipe["census"][-1:]}
            nothing = pd.DataFrame({"scenario": ["observed"], "year": case.end})
            nothing["volume_m3" if case.layer == "volume" else "area_km2"] = 0
            unbuilt = one_census | {"growth": recipe["growth"] | {"demand": nothing}}
            for out in (outs[0], grown("one", one_census), grown("unbuilt", unbuilt)):
                # Away from its folder, a map's cells are divided among zones by area alone.
                people = shutil.copy(out / f"population_{case.end}_observed.tif", scratch)
                zones = f"observed/{case.later_census}.gpkg"
                errors.append(dwellgrid.score_map(people, zones, "population").relative_mae)

        counts = []
        if case.layer == "volume":
            paths = sorted(outs[0].glob(f"runs/{grown_name}_*.tif"))
            in_runs = ", ".join(towers(read(path) - base) for path in paths)
            counts = [towers(real), in_runs, towers(gains[0])]
    return [figure(each) for each in merits], [figure(each) for each in errors], counts


def with_dates(recipe: dict, layer: str, count: int) -> dict:
    """Keep only the last dates of the layer that grows, and map no people."""
    spec = recipe["layers"][layer]
    layers = recipe["layers"] | {layer: spec | {"years": spec["years"][-count:]}}
    return {"grid": recipe["grid"], "layers": layers, "growth": recipe["growth"] | {"runs": 1}}


def rule_merits(
    case: Case, recipe: dict, base: np.ndarray, last_gain: np.ndarray, real: np.ndarray
) -> list[float | None]:
    """Score growth in proportion, the last growth blurred, and nearness to urban land."""
    need = np.nansum(real)
    known = np.isfinite(base)
    base = np.nan_to_num(base)

    def placed(pattern: np.ndarray) -> np.ndarray:
        if case.layer == "volume":
            return pattern * known * need / pattern[known].sum()
        order = np.argsort(-np.where(known & (base == 0), pattern, -1), axis=None, kind="stable")
        gain = np.zeros(base.shape)
        gain.flat[order[: round(need)]] = 1
        return gain

    def best_blurred(values: np.ndarray) -> float:
        blurs = [ndimage.gaussian_filter(values.astype(float), width) for width in WIDTHS]
        return max(merit(real, placed(blur)) for blur in blurs)

    by_last_growth = best_blurred(np.fmax(last_gain, 0))
    if case.layer == "urban":
        return [None, by_last_growth, best_blurred(base)]
    urban_from_m3 = float(recipe["layers"]["urban"]["formula"].split(">=")[1])
    return [merit(real, placed(base)), by_last_growth, best_blurred(base >= urban_from_m3)]


def read(path: Path) -> np.ndarray:
    with rasterio.open(path) as file:
        return file.read(1, masked=True).astype(float).filled(np.nan)


def merit(real: np.ndarray, simulated: np.ndarray) -> float:
    gains = np.fmax([real, simulated], 0)
    return gains.min(axis=0).sum() / gains.max(axis=0).sum()


def towers(gain_m3: np.ndarray) -> str:
    return f"{np.count_nonzero(gain_m3 >= TOWER_M3):,}"


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"
