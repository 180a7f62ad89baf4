"""geoBoundaries: the divisions of every country, with names but no counts."""

import re
from pathlib import Path

from dwellgrid.catalogue.listing import Listing, kept_listing
from dwellgrid.catalogue.source import Credit, Order, Plan, Source, Supply, UnpublishedError
from dwellgrid.errors import InputError
from dwellgrid.read.vectors import VectorSource, attribute_names
from dwellgrid.recipe.named import DivisionKeys, SourceTerms
from dwellgrid.sources.download import download_json
from dwellgrid.sources.pieces import Piece
from dwellgrid.sources.reply import AbsentError

# Its other collections may not be used commercially.
_ROOT = "https://www.geoboundaries.org/api/current/gbOpen"
_MAKERS = "geoBoundaries (Runfola et al. 2020)"


def _plan(order: Order[DivisionKeys]) -> Plan:
    url = f"{_ROOT}/{order.keys.country}/ADM{order.keys.level}/"
    try:
        listing = kept_listing(order, url, lambda: _describe(url))
    except AbsentError as error:
        raise UnpublishedError(
            f"geoBoundaries has no level {order.keys.level} of {order.keys.country}. Check "
            f"`country`, or try a lower `level`. {error}"
        ) from error

    def supply(paths: list[Path]) -> Supply:
        return Supply({"zones": str(paths[0])})

    piece = Piece.whole(listing["url"], _require_boundaries, listing["version"])
    credit = Credit(listing["licence"], f"{listing['makers']}; {_MAKERS}")
    return Plan(listing["version"], [piece], supply, credit)


def _describe(url: str) -> Listing:
    """The version is the commit that the file's URL names, or else the day that it was built."""
    answer = download_json(url)
    commit = re.search("/raw/([0-9a-f]+)/", answer["gjDownloadURL"])
    return {
        "version": commit[1] if commit else answer["buildDate"],
        "url": answer["gjDownloadURL"],
        "licence": answer["boundaryLicense"],
        "makers": answer["boundarySource"],
    }


def _require_boundaries(path: Path) -> None:
    """GitHub may send the few lines that point to a large file, in place of the file."""
    try:
        attribute_names(VectorSource((str(path),)))
    except InputError as error:
        raise ValueError("text that is no file of boundaries") from error


GEOBOUNDARIES_SOURCE = Source(
    SourceTerms("geoboundaries", DivisionKeys, ("zones",), defaults={"id": "shapeName"}),
    "Zones for your own table, with `shapeName`, `shapeISO` and `shapeID`",
    Credit("By file, and often ODbL", _MAKERS),
    _plan,
)
