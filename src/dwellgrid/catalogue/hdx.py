"""The Humanitarian Data Exchange: a country's boundaries (COD-AB) and their counts (COD-PS).

Each is a *data set* of several files, or *resources*. `hdx_files` looks into those.
"""

import re
from pathlib import Path
from typing import Any

from dwellgrid.catalogue import hdx_files
from dwellgrid.catalogue.listing import UNDATED, Listing, kept_listing
from dwellgrid.catalogue.source import Credit, Order, Plan, Source, Supply, UnpublishedError
from dwellgrid.recipe.named import DivisionKeys, Purpose, SourceTerms
from dwellgrid.sources.contents import not_the_data
from dwellgrid.sources.download import download_json
from dwellgrid.sources.pieces import Piece
from dwellgrid.sources.reply import AbsentError

_ROOT = "https://data.humdata.org/api/3/action/package_show"
_MAKERS = "OCHA, HDX"
_PREFIXES: dict[Purpose, str] = {"zones": "cod-ab", "table": "cod-ps"}
# The formats of boundaries, the best first.
_ZONE_FORMATS = ("geojson", "shp", "zipped shapefile", "geopackage", "geodatabase")
_GAZETTEER = re.compile("(?i)admgz|gazett?eer|tabulardata")


class NoDataSetError(UnpublishedError):
    """HDX has no boundaries of a country, or no counts, at any level."""


def _plan(order: Order[DivisionKeys]) -> Plan:
    keys = order.keys
    purposes = [purpose for purpose in _PREFIXES if purpose in order.purposes]
    names = [f"{_PREFIXES[purpose]}-{keys.country.lower()}" for purpose in purposes]
    listing = kept_listing(order, f"{_ROOT}?id={names}", lambda: _describe(names))
    data_sets = dict(zip(purposes, listing["data sets"], strict=True))
    resources: dict[Purpose, Any] = {}
    if "table" in data_sets:
        resources["table"] = _counts_resource(data_sets["table"], keys, order.beside.get("year"))
    if "zones" in data_sets:
        resources["zones"] = _zones_resource(data_sets["zones"], keys)
    pieces = [
        Piece.whole(resource["url"], hdx_files.require_readable, resource["modified"])
        for resource in resources.values()
    ]

    def supply(paths: list[Path]) -> Supply:
        path_of = dict(zip(resources, paths, strict=True))
        found: dict[str, Any] = {}
        if "table" in path_of:
            names = [resources["table"]["name"]]
            period = data_sets["table"]["period"]
            found |= hdx_files.counts_keys(
                path_of["table"], keys.level, names, period, order.beside
            )
        if "zones" in path_of:
            found |= hdx_files.zones_keys(path_of["zones"], keys.level, order.beside)
        files = {purpose: found.pop(purpose) for purpose in purposes}
        return Supply(files, found)

    licences = dict.fromkeys(data_set["licence"] for data_set in data_sets.values())
    makers = dict.fromkeys([*(data_set["makers"] for data_set in data_sets.values()), _MAKERS])
    return Plan(listing["version"], pieces, supply, Credit("; ".join(licences), "; ".join(makers)))


def _describe(names: list[str]) -> Listing:
    """The version is the last day on which any of the files changed."""
    data_sets = [_data_set(name) for name in names]
    times = [each["modified"] for data_set in data_sets for each in data_set["resources"]]
    version, _, _ = max(times, default="").partition("T")
    return {"version": version or UNDATED, "data sets": data_sets}


def _data_set(name: str) -> dict[str, Any]:
    url = f"{_ROOT}?id={name}"
    try:
        answer = download_json(url)
    except AbsentError as error:
        raise NoDataSetError(f"HDX has no data set {name}: {error}") from error
    if not answer["success"]:
        raise not_the_data(url, f"the error {answer.get('error')}")
    result = answer["result"]
    resources = [
        {
            "name": resource["name"],
            "format": resource["format"].lower(),
            "url": resource["url"],
            "modified": resource.get("last_modified") or result.get("metadata_modified", ""),
        }
        for resource in result["resources"]
    ]
    return {
        "licence": result["license_title"],
        "makers": result["dataset_source"].strip(),
        "period": result.get("dataset_date") or "",
        "resources": resources,
    }


def _counts_resource(data_set: dict[str, Any], keys: DivisionKeys, year: object) -> dict[str, Any]:
    """Take the level's CSV file, or if no level has one, the workbook that is no gazetteer."""
    tables = [each for each in data_set["resources"] if not _GAZETTEER.search(each["name"])]
    texts = [each for each in tables if each["format"] == "csv"]
    candidates = [each for each in texts if hdx_files.levels_in(each["name"]) == {keys.level}]
    if not candidates:
        workbooks = [each for each in tables if each["format"] in ("xlsx", "xls")]
        # Beside CSV files, only a workbook of the standard name is of the same kind.
        if any(hdx_files.levels_in(each["name"]) for each in texts):
            workbooks = [each for each in workbooks if "admpop" in each["name"].lower()]
        candidates = [each for each in workbooks if _may_have_level(each, keys.level)]
    if not candidates:
        raise hdx_files.NoCountsError(
            f"HDX has no counts of {keys.country} at level {keys.level}. Try a lower `level`."
        )

    def merit(resource: dict[str, Any]) -> tuple[bool, bool, int, str]:
        own_year = hdx_files.first_year_in([resource["name"]])
        is_standard = "admpop" in resource["name"].lower()
        return (
            year is not None and own_year == year,
            is_standard,
            own_year or 0,
            resource["modified"],
        )

    return max(candidates, key=merit)


def _zones_resource(data_set: dict[str, Any], keys: DivisionKeys) -> dict[str, Any]:
    candidates = [
        each
        for each in data_set["resources"]
        if each["format"] in _ZONE_FORMATS
        and _may_have_level(each, keys.level)
        and not hdx_files.NOT_ZONES.search(each["name"])
    ]
    if not candidates:
        raise UnpublishedError(
            f"HDX has no boundaries of {keys.country} at level {keys.level}. Try a lower `level`."
        )
    newest_first = sorted(candidates, key=lambda each: each["modified"], reverse=True)
    return min(newest_first, key=lambda each: _ZONE_FORMATS.index(each["format"]))


def _may_have_level(resource: dict[str, Any], level: int) -> bool:
    levels = hdx_files.levels_in(resource["name"])
    return not levels or level in levels


HDX_SOURCE = Source(
    SourceTerms("hdx", DivisionKeys, ("zones", "table"), defaults={"id": "pcode"}),
    "A country's zones and their counts, with age and sex where they exist",
    Credit("By data set, and usually CC BY-IGO", _MAKERS),
    _plan,
)
