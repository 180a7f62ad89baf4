"""A comparison as a table."""

from typing import Any


def flat_rows(comparison: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of `compare.csv`, best first: the measures on counts, and those on density with a prefix."""
    return [
        {
            key: row[key]
            for key in (
                "rank",
                "name",
                "kind",
                "model",
                "set",
                "relative_mae",
                "share_relative_mae",
            )
        }
        | row["counts"]
        | {f"density_{name}": value for name, value in row["density"].items() if name != "zones"}
        | {"seconds": row["seconds"], "difference": row["difference"]}
        for row in comparison["rows"]
    ]
