"""What every benchmark yields, and how it measures."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

CASES = Path(__file__).parents[2] / "shared" / "cases"
TURNS = 3

# A child's peak memory starts at its parent's, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    """Wall time, and the peak memory where a process of its own shows it."""

    seconds: float
    peak_mb: float | None = None


class Row(NamedTuple):
    """One line of the results: our cost, a peer's on the same job, and other figures as a note."""

    job: str
    size: str
    ours: Cost | None = None
    peer: str = ""
    theirs: Cost | None = None
    note: str = ""


def in_process(job: Callable[[], object], repeats: int = 1) -> Cost:
    """The best time of a call. Warm it first if it compiles."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return Cost(min(times))


def best_in_turns(*jobs: Callable[[], Cost]) -> list[Cost]:
    """The best cost of each job. They take turns, so that a slow spell falls on all alike."""
    turns = [[job() for job in jobs] for _ in range(TURNS)]
    return [min(costs) for costs in zip(*turns, strict=True)]


def in_python(*arguments: object) -> Cost:
    """The cost of a fresh interpreter with these arguments, imports included."""
    command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    seconds, peak = subprocess.check_output(
        command, cwd=Path(__file__).parents[1], text=True
    ).split()
    return Cost(float(seconds), int(peak) / (2**20 if sys.platform == "darwin" else 2**10))


def command(*arguments: object) -> Cost:
    """The cost of one `dwellgrid` command."""
    return in_python("-m", "dwellgrid", *arguments)
