"""The real cases: each model's error on finer zones than it saw, and what the map says of it."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import chdir
from pathlib import Path

from scipy.stats import gmean

from benchmarks import intervals
from benchmarks.cases import MODELS, REAL, by_model, errors
from benchmarks.left_out import left_out_errors
from benchmarks.measure import Row


def run(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        out = Path(name)
        table = []
        for case in REAL:
            with chdir(case.folder):
                table.append(errors(case.recipe(), MODELS, out))
            yield Row(case.name, "each model", note=by_model(table[-1]))
        yield Row("Geometric mean", "each model", note=by_model(gmean(table)))

        best_other = [min(others) for _, *others in table]
        yield from _compared("the defaults", [auto for auto, *_ in table], best_other)
        if not quick:
            yield from _compared("its region left out", left_out_errors(REAL, out), best_other)
    yield from intervals.run(quick)


def _compared(how: str, auto: Sequence[float], best_other: Sequence[float]) -> Iterator[Row]:
    """Set the default model beside version 0.1.0, and beside each case's best other model."""
    names = [case.name for case in REAL]
    rows = list(zip(auto, [case.released_error for case in REAL], best_other, strict=True))
    for name, row in zip([*names, "Geometric mean"], [*rows, gmean(rows)], strict=True):
        error, released, best = row
        changes = f"{error / released - 1:+.1%} on 0.1.0, {error / best - 1:+.1%} on the best other"
        yield Row(name, f"auto, {how}", note=f"{error:.3f}: {changes}")
