"""The Copernicus DEM: elevation at 30 m and 90 m, in tiles of one degree."""

import itertools
from pathlib import Path
from typing import Literal

from dwellgrid.catalogue.blank import blank_raster
from dwellgrid.catalogue.ground import Ground
from dwellgrid.catalogue.source import Credit, Order, Plan, Source, Supply
from dwellgrid.catalogue.windows import tile_piece
from dwellgrid.recipe.named import SourceKeys, SourceTerms
from dwellgrid.sources.cache import Entry
from dwellgrid.sources.download import keep_download
from dwellgrid.sources.pieces import Piece

_CREDIT = Credit(
    "Copernicus DEM licence (free use, with credit)",
    "© DLR e.V. 2010-2014 and © Airbus Defence and Space GmbH 2014-2018 provided under COPERNICUS "
    "by the European Union and ESA; all rights reserved",
)
# A tile's name gives its pixels in tenths of an arc-second.
_NAME_STARTS = {30: "Copernicus_DSM_COG_10_", 90: "Copernicus_DSM_COG_30_"}
# Pixels are centred on whole degrees, so a tile's edges are up to half of one off.
_HALF_PIXEL_M = 50

_Corner = tuple[int, int]


class DemKeys(SourceKeys):
    """The keys of `copernicus/dem`."""

    version: Literal["GLO-30", "GLO-90"] | None = None
    """Pixels of 30 m or of 90 m. By default 30 m only where the cells are under 90 m."""


def _plan(order: Order[DemKeys]) -> Plan:
    ground = order.ground.widened(_HALF_PIXEL_M)
    version = order.keys.version or ("GLO-30" if ground.grid.resolution_m < 90 else "GLO-90")
    corners = ground.squares(1)
    fine = _listed(30, corners) if version == "GLO-30" else []
    coarse = _listed(90, [corner for corner in corners if corner not in fine])
    notes: tuple[str, ...] = ()
    if version == "GLO-30" and coarse:
        notes = (f"GLO-30 lacks {len(coarse)} of the tiles of land here, so GLO-90 is used there.",)
        # The edges of the two do not meet, so GLO-90 must also lie under the tiles around.
        coarse += _listed(90, [corner for corner in fine if _adjoins(corner, coarse)])
    pieces = [_piece(30, corner, ground) for corner in fine]
    pieces += [_piece(90, corner, ground) for corner in coarse]

    def supply(paths: list[Path]) -> Supply:
        files = [str(path) for path in paths] or [blank_raster(ground.grid)]
        return Supply({"raster": files}, notes=notes)

    return Plan(version, pieces, supply)


def _host(pixel_m: int) -> str:
    return f"https://copernicus-dem-{pixel_m}m.s3.amazonaws.com"


def _name(pixel_m: int, corner: _Corner) -> str:
    west, south = corner
    place = f"{'SN'[south >= 0]}{abs(south):02}_00_{'WE'[west >= 0]}{abs(west):03}_00"
    return f"{_NAME_STARTS[pixel_m]}{place}_DEM"


def _listed(pixel_m: int, corners: list[_Corner]) -> list[_Corner]:
    """Keep the tiles that the server lists. A tile that GLO-90 does not list is sea."""
    if not corners:
        return []
    url = f"{_host(pixel_m)}/tileList.txt"
    kept = keep_download(url, Entry.of(url), verify=_tile_names)
    names = _tile_names(kept.path)
    return [corner for corner in corners if _name(pixel_m, corner) in names]


def _tile_names(path: Path) -> set[str]:
    """Read the list. Any other text would make the whole world sea."""
    names = set(path.read_text("ascii", "replace").split())
    if not all(name.startswith("Copernicus_DSM") and name.endswith("_DEM") for name in names):
        raise ValueError("text that is no whole list of tiles")
    return names


def _adjoins(corner: _Corner, others: list[_Corner]) -> bool:
    west, south = corner
    around = itertools.product(range(west - 1, west + 2), range(south - 1, south + 2))
    return not set(others).isdisjoint(around)


def _piece(pixel_m: int, corner: _Corner, ground: Ground) -> Piece:
    name = _name(pixel_m, corner)
    west, south = corner
    url = f"{_host(pixel_m)}/{name}/{name}.tif"
    return tile_piece(url, (west, south, west + 1, south + 1), ground)


DEM_SOURCE = Source(
    SourceTerms("copernicus/dem", DemKeys, ("raster",), defaults={"kind": "level", "fill": 0}),
    "Elevation in m, with roofs and trees; 30 m or 90 m",
    _CREDIT,
    _plan,
)
