"""ESA WorldCover: land cover at 10 m, in tiles of 3 degrees. It has no tiles of open sea."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import shapely

from dwellgrid.catalogue.blank import blank_raster
from dwellgrid.catalogue.source import Credit, Order, Plan, Source, Supply
from dwellgrid.catalogue.windows import tile_piece
from dwellgrid.errors import listed
from dwellgrid.grid import Bounds
from dwellgrid.recipe.named import SourceKeys, SourceTerms
from dwellgrid.sources.cache import Entry, Kept
from dwellgrid.sources.files import short_name
from dwellgrid.sources.pieces import Piece
from dwellgrid.sources.reply import AbsentError, DownloadError
from dwellgrid.sources.request import url_in_words
from dwellgrid.sources.transfer import Advance

_ROOT = "https://esa-worldcover.s3.eu-central-1.amazonaws.com"
_YEARS = {"v100": 2020, "v200": 2021}
_SIDE_DEGREES = 3
_WATER = 80
# An empty file of this name is kept for a tile that the server does not have.
_ABSENT = "absent"
# Some zones take in the sea around their islands, but hardly over this share of a whole tile,
# which is about 10,000 km2.
_MOST_ZONED_SEA = 0.1


class WorldCoverKeys(SourceKeys):
    """The keys of `esa/worldcover`."""

    version: Literal["v100", "v200"] = "v200"
    """`"v200"` is of 2021 and `"v100"` of 2020. Their methods differ, so they show no change."""


def _credit(year: int) -> Credit:
    return Credit(
        "CC BY 4.0",
        f"© ESA WorldCover project {year} / Contains modified Copernicus Sentinel data ({year}) "
        "processed by ESA WorldCover consortium",
    )


def _plan(order: Order[WorldCoverKeys]) -> Plan:
    version = order.keys.version
    year = _YEARS[version]
    tiles: list[Bounds] = []
    pieces = []
    for west, south in order.ground.squares(_SIDE_DEGREES):
        corner = f"{'SN'[south >= 0]}{abs(south):02}{'WE'[west >= 0]}{abs(west):03}"
        url = f"{_ROOT}/{version}/{year}/map/ESA_WorldCover_10m_{year}_{version}_{corner}_Map.tif"
        tiles.append((west, south, west + _SIDE_DEGREES, south + _SIDE_DEGREES))
        piece = tile_piece(url, tiles[-1], order.ground)
        pieces.append(_or_absent(piece, refresh=order.refresh))

    def supply(paths: list[Path]) -> Supply:
        found = [str(path) for path in paths if path.name != _ABSENT]
        absent = {
            tile: piece
            for tile, piece, path in zip(tiles, pieces, paths, strict=True)
            if path.name == _ABSENT
        }
        notes = _judged_as_sea(absent, order) if absent and "fill" not in order.beside else ()
        return Supply({"raster": found or [blank_raster(order.ground.grid)]}, notes=notes)

    return Plan(version, pieces, supply, _credit(year))


def _or_absent(piece: Piece, *, refresh: bool) -> Piece:
    """Let a piece be missing, and keep a note of that, so that a second run need not ask."""
    # The tile's own entry must never hold that note, as others take it for the tile.
    note_entry = Entry.of(piece.url, _ABSENT)

    def fetch(advance: Advance) -> Kept:
        try:
            return piece.fetch(advance)
        except AbsentError:
            return note_entry.made(_ABSENT, Path.touch)

    def measure() -> int | None:
        try:
            return piece.measure()
        except AbsentError:
            return 0

    if refresh:
        note_entry.forget()
    if note_entry.kept():
        return replace(piece, entry=note_entry)
    return replace(piece, fetch=fetch, measure=measure)


def _judged_as_sea(absent: dict[Bounds, Piece], order: Order[WorldCoverKeys]) -> tuple[str, ...]:
    """Refuse missing tiles that cannot be sea. A mirror that lacks one gives the same answer."""
    zones = order.ground.inhabited_in_degrees()
    squares = {tile: shapely.box(*tile) for tile in absent}
    drowned = zones[shapely.covers(shapely.union_all(list(squares.values())), zones)]
    under_zones = []
    on_land = []
    for tile, square in squares.items():
        share = shapely.area(shapely.intersection(zones, square)).sum() / square.area
        if share > _MOST_ZONED_SEA or shapely.intersects(drowned, square).any():
            on_land.append(absent[tile].url)
        elif share > 0:
            under_zones.append(absent[tile].url)
    for url in on_land:
        Entry.of(url, _ABSENT).forget()
    if on_land:
        raise DownloadError(
            f"Cannot fetch {listed(map(url_in_words, on_land))}: there is no such file, though "
            "zones with people lie there. If you use a mirror, add it. If it is sea, set "
            f"`fill = {_WATER}`."
        )
    if not under_zones:
        return ()
    return (f"WorldCover has no {short_name(under_zones)}, so the zones there are taken for sea.",)


WORLDCOVER_SOURCE = Source(
    SourceTerms(
        "esa/worldcover",
        WorldCoverKeys,
        ("raster",),
        defaults={"kind": "class", "nodata": 0, "fill": _WATER},
    ),
    "Land cover in 11 classes; 10 m; 2021 or 2020",
    _credit(_YEARS["v200"]),
    _plan,
)
