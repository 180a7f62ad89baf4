"""China's counties of 2000 and 2010, with and without carry.

They are mapped from the census of 2020 and provincial totals.
"""

import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import chdir

import dwellgrid
from benchmarks.measure import CASES, Row

WAYS = {
    "the default": ("auto", True),
    "xgboost with carry = false, the paper's way": ("xgboost", False),
}


def run(quick: bool) -> Iterator[Row]:
    recipe = tomllib.loads((CASES / "china/backcast.toml").read_text()) | {"years": [2000, 2010]}
    recipe["validation"] = [
        {"year": y, "zones": "past_counties.parquet", "count": f"pop{y}"} for y in recipe["years"]
    ]
    for name, (model, carry) in WAYS.items():
        with tempfile.TemporaryDirectory() as out, chdir(CASES / "china"):
            result = dwellgrid.map_population(
                recipe | {"series": {"carry": carry}}, model=model, out=out, report=False
            )
        errors = ", ".join(
            f"{error['year']}: {error['relative_mae']:.3f}" for error in result.summary["errors"]
        )
        yield Row(f"China backcast, {name}", "2,754 counties", note=errors)
