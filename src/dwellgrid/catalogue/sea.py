"""Tell a tile that is missing because it is sea from one of land that a server or mirror lacks."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import shapely

from dwellgrid.catalogue.presence import forget_answer
from dwellgrid.catalogue.source import Order
from dwellgrid.errors import listed
from dwellgrid.grid import Bounds
from dwellgrid.sources.files import short_name
from dwellgrid.sources.reply import AbsentError
from dwellgrid.sources.request import url_in_words

# Some zones take in the sea around their islands, but hardly over this much of one tile. It is
# about 10,000 km2.
_MOST_ZONED_SQUARE_DEGREES = 0.9
# A message names this many tiles, since each URL takes a few lines.
_MOST_LISTED_TILES = 2


def judged_as_sea(
    tiles: Mapping[str, Bounds],
    found: Collection[str],
    order: Order[Any],
    fill: int,
    holds_land: Callable[[np.ndarray], bool] | None = None,
) -> tuple[str, ...]:
    """Refuse the missing tiles that cannot be sea, unless the user has said what they hold.

    Parameters
    ----------
    tiles : mapping of str to Bounds
        The URL and the degrees of each tile that the ground needs.
    found : collection of str
        The URLs that exist.
    order : Order
        It gives the zones with people, and any `fill` of the user's.
    fill : int
        The source's value for the sea.
    holds_land : callable, optional
        Says from other evidence whether some polygons in degrees are known to reach land.

    Returns
    -------
    tuple of str
        A note if zones with people reach into a tile that is taken for sea.
    """
    squares = {url: shapely.box(*box) for url, box in tiles.items() if url not in found}
    if not squares or "fill" in order.beside:
        return ()
    zones = order.ground.inhabited_in_degrees()
    drowned = zones[shapely.covers(shapely.union_all(list(squares.values())), zones)]
    under_zones = []
    on_land = []
    for url, square in squares.items():
        parts = shapely.intersection(zones, square)
        areas = shapely.area(parts)
        if areas.any():
            under_zones.append(url)
            is_peopled = shapely.intersects(drowned, square).any()
            is_wide = areas.sum() > _MOST_ZONED_SQUARE_DEGREES
            if is_peopled or is_wide or (holds_land and holds_land(parts[areas > 0])):
                on_land.append(url)

    if on_land or not found:
        # Nobody maps open sea, so a source that has no tile at all is at fault too.
        lacking = on_land or list(squares)
        for url in squares:
            forget_answer(url)
        raise AbsentError(
            f"Cannot fetch {listed(map(url_in_words, lacking), _MOST_LISTED_TILES)}: there is no "
            "such file, though zones with people lie there. If you use a mirror, add it. If it is "
            f"sea, set `fill = {fill}`."
        )
    if not under_zones:
        return ()
    return (
        f"{order.keys.source} has no {short_name(under_zones)}, so the zones there are taken for "
        "sea. If that is land, add it to your mirror and run `dwellgrid fetch --refresh`.",
    )
