"""Recognise outputs that no ledger vouches for: those of the first release, and those whose ledger is lost.

Marks show that dwellgrid wrote a file, but not that nobody has edited it. So such a file is kept when it is replaced.
"""

import json
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyogrio
import rasterio
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from dwellgrid.sources.stamp import is_plain_file
from dwellgrid.write.ledger import EARLIER, WORK

_SUMMARISING = ("map", "compare", "grow")
_HEAD_BYTES = 1024  # Every mark of a text file lies this near to its start.
_REPORT_MARK = b"script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"


def listed_outputs(out: Path) -> dict[str, set[str]]:
    """Give the commands that list each name, in their lists under `.runs` or else in their summaries."""
    commands: dict[str, set[str]] = {}
    for command in _SUMMARISING:
        for name in _outputs_of(out, command):
            commands.setdefault(str(name), set()).add(command)
    return commands


def likely_writers(path: Path, listing: set[str]) -> set[str]:
    """The commands that a file seems to come from, given those that list its name."""
    if not is_plain_file(path):
        return set()
    suffix = path.suffix.lower()
    if suffix == ".tif":
        return _raster_writers(path, listing)
    if suffix == ".json":
        return listing & {str(_summary(path).get("command"))}
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if suffix == ".html" and _REPORT_MARK in head:
        return listing
    if suffix == ".parquet" and head.startswith(b"PAR1"):
        return listing
    if suffix == ".csv" and head.startswith(b'"rank","name","kind",'):
        return listing
    if suffix == ".csv" and head.startswith(
        (b'"zone","people"', b'"zone","class",', b'"zone","band",')
    ):
        return {"totals"}
    if suffix == ".gpkg" and _is_totals_package(path):
        return {"totals"}
    return set()


def _outputs_of(out: Path, command: str) -> list[Any]:
    names = _json(out / WORK / f"{command}.json")
    if isinstance(names, list):
        return names
    for path in (out / "summary.json", out / EARLIER / f"{command}_summary.json"):
        summary = _summary(path)
        if summary.get("command") == command and isinstance(summary.get("outputs"), list):
            return list(summary["outputs"])
    return []


def _json(path: Path) -> Any:
    with suppress(OSError, ValueError, RecursionError):
        return json.loads(path.read_bytes())
    return None


def _summary(path: Path) -> dict[str, Any]:
    summary = _json(path)
    return (
        summary
        if isinstance(summary, dict) and {"format", "recipe", "versions"} <= summary.keys()
        else {}
    )


def _raster_writers(path: Path, listing: set[str]) -> set[str]:
    """An edit in place, or a copy with the same tags, loses the cloud-optimised layout. Only a layer has a `kind`."""
    try:
        with (
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            rasterio.open(path) as file,
        ):
            tags = file.tags()
            layout = file.tags(ns="IMAGE_STRUCTURE").get("LAYOUT")
    except RasterioError:
        return set()
    if "recipe_hash" not in tags or layout != "COG":
        return set()
    return {"layers"} if "kind" in tags else listing


def _is_totals_package(path: Path) -> bool:
    try:
        if [name for name, _ in pyogrio.list_layers(path)] != [path.stem]:
            return False
        columns = list(pyogrio.read_info(path)["fields"])
    except (DataLayerError, DataSourceError):
        return False
    return columns in (
        ["zone", "people"],
        ["zone", "class", "people"],
        ["zone", "band", "people"],
    ) or (columns[:1] == ["zone"] and columns[-3:] == ["people", "low", "high"])
