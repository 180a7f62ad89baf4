"""GWR and MGWR beside `mgwr`, on the same synthetic data and on one core."""

import json
import sys
from collections.abc import Iterator

from benchmarks.measure import Cost, Row, in_process, in_python
from benchmarks.regression_peer import POINTS, RECORD, TERMS, synthetic
from dwellgrid.regression.gwr import GWR
from dwellgrid.regression.mgwr import MGWR

TOWNSHIPS = 40_000


def run(quick: bool) -> Iterator[Row]:
    peer = json.loads(RECORD.read_text())
    name, size = f"mgwr {peer['mgwr']}, recorded", f"{POINTS:,} points, {TERMS} terms"
    theirs = {stage: peer[stage]["cpu_s"] for stage in ("gwr", "mgwr_search", "mgwr_inference")}
    MGWR(workers=1).fit(*synthetic(100, 2)[:3]).summary()  # Compiles.
    data, single, multiscale = synthetic(POINTS, TERMS)[:3], GWR(workers=1), MGWR(workers=1)

    cost = in_process(lambda: single.fit(*data).standard_errors_, repeats=3)
    note = f"AICc {single.aicc_:.2f} against {peer['gwr']['aicc']:.2f}"
    yield Row("GWR: search, fit and inference", size, cost, name, Cost(theirs["gwr"]), note)
    fit = in_process(lambda: multiscale.fit(*data))
    yield Row("MGWR: search and fit", size, fit, name, Cost(theirs["mgwr_search"]))
    if quick:
        return
    cost = Cost(fit.seconds + in_process(lambda: multiscale.standard_errors_).seconds)
    note = f"AICc {multiscale.aicc_:.2f} against {peer['mgwr_inference']['aicc']:.2f}"
    yield Row(
        "MGWR: with inference",
        size,
        cost,
        name,
        Cost(theirs["mgwr_search"] + theirs["mgwr_inference"]),
        note,
    )
    cost, size = (
        in_python("-m", "benchmarks.regression", TOWNSHIPS),
        f"{TOWNSHIPS:,} points, {TERMS} terms",
    )
    yield Row(
        "MGWR: search and fit",
        size,
        cost,
        f"{name}, at {POINTS:,} points",
        Cost(theirs["mgwr_search"]),
    )


if __name__ == "__main__":
    MGWR(workers=1).fit(*synthetic(int(sys.argv[1]), TERMS)[:3])
