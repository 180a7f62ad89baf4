"""Run the benchmarks, and print each result as a row of a Markdown table.

Keep the machine idle meanwhile.

python -m benchmarks [--quick] [NAME...]
"""

import argparse
import importlib

from benchmarks.measure import Cost, Row

NAMES = (
    "country",
    "sizes",
    "vectors",
    "real_vectors",
    "nation",
    "totals",
    "transfer",
    "features",
    "regression",
    "growth",
    "accuracy",
    "variations",
    "backcast",
    "intervals",
    "travel",
    "uncounted",
)
HEADER = "| job | size | dwellgrid | peer | its cost | ratio | note |"


def shown(cost: Cost | None) -> str:
    if cost is None:
        return ""
    seconds = f"{cost.seconds:,.0f}" if cost.seconds >= 100 else f"{cost.seconds:.3g}"
    return f"{seconds} s" + (f", {cost.peak_mb:,.0f} MB" if cost.peak_mb else "")


def line(row: Row) -> str:
    ratio = row.theirs.seconds / row.ours.seconds if row.ours and row.theirs else None
    times = "" if ratio is None else f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.2g}x"
    cells = [row.job, row.size, shown(row.ours), row.peer, shown(row.theirs), times, row.note]
    return f"| {' | '.join(cells)} |"


parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--quick", action="store_true", help="skip the largest sizes")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(NAMES)}")
arguments = parser.parse_args()
for name in arguments.names or NAMES:
    print(f"\n## {name}\n\n{HEADER}\n{'|---' * 7}|", flush=True)
    for row in importlib.import_module(f"benchmarks.{name}").run(arguments.quick):
        print(line(row), flush=True)
