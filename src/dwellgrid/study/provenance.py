"""What a run was made from: its grid, its input files and the versions of its libraries."""

import platform
from importlib import metadata
from typing import Any

import numpy as np

from dwellgrid.grid import parse_crs
from dwellgrid.layers.stack import Stack
from dwellgrid.recipe.schema import Recipe
from dwellgrid.sources.files import checksum, expand, fingerprint
from dwellgrid.store import Store, digest_of

_LIBRARIES = (
    "dwellgrid",
    "numpy",
    "numba",
    "rasterio",
    "pyproj",
    "shapely",
    "geopandas",
    "scikit-learn",
)


def input_files(recipe: Recipe, stack: Stack) -> list[str]:
    blocks = (*recipe.census, *recipe.totals, *recipe.validation)
    named = [
        recipe.grid.like,
        *(path for block in blocks for path in (*(block.zones or ()), block.table)),
    ]
    return expand(
        [*filter(None, named), *(recipe.growth.inputs if recipe.growth else ()), *stack.inputs]
    )


def provenance(recipe: Recipe, stack: Stack) -> dict[str, Any]:
    grid, files = stack.grid, input_files(recipe, stack)
    checksums = list(stack.engine.local.map(lambda file: _checksum(file, stack.cache), files))
    return {
        "grid": {
            "crs": _short_name(grid.crs),
            "resolution_m": round(grid.resolution_m, 3),
            "height": grid.height,
            "width": grid.width,
            "bounds": grid.bounds(),
        },
        "inputs": [
            {"path": file, "sha256": each} for file, each in zip(files, checksums, strict=True)
        ],
        "versions": {
            "python": platform.python_version(),
            **{name: metadata.version(name) for name in _LIBRARIES},
        },
    }


def _short_name(crs: str) -> str:
    """A CRS's own code, or else its WKT. Searching PROJ's database for a match takes longer than many maps."""
    code = parse_crs(crs).to_json_dict().get("id")
    return f"{code['authority']}:{code['code']}" if code else crs


def _checksum(file: str, cache: Store) -> str:
    return str(
        cache.arrays(digest_of(fingerprint(file)), lambda: {"sha256": np.array(checksum(file))})[
            "sha256"
        ]
    )
