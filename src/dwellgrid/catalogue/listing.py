"""Keep what a service says of a data set, so that the same version serves until it is refreshed."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dwellgrid.catalogue.source import Order
from dwellgrid.errors import InputError
from dwellgrid.sources.cache import Entry, Kept
from dwellgrid.sources.contents import not_the_data

Listing = dict[str, Any]
"""What a service has said, as plain JSON values. Its ``"version"`` is what a recipe can pin."""

UNDATED = "undated"
"""The version of data whose service, or its mirror, gives no day of change."""

_NAME = "listing.json"


def kept_listing(order: Order[Any], url: str, describe: Callable[[], Listing]) -> Listing:
    """Give a listing from the cache, or else ask for it.

    Each version that has been seen stays in the cache. So a pinned recipe goes on working after
    another has been refreshed, even though the service now has only the new one.

    Parameters
    ----------
    order : Order
        It may pin a version, or ask for the newest.
    url : str
        The service's URL, which tells this listing from others.
    describe : callable
        Asks the service. A lookup that fails in it means that the answer has another form.

    Returns
    -------
    Listing
        The listing, of the pinned version if there is one.
    """
    pinned = order.keys.version
    if pinned and (kept := Entry.of(url, _NAME, pinned).kept()):
        return _read(kept)

    def write(path: Path) -> None:
        try:
            path.write_text(json.dumps(describe()), "utf-8")
        except (LookupError, TypeError, AttributeError) as error:
            raise not_the_data(url, f"an answer of an unknown form ({error!r})") from error

    newest = Entry.of(url, _NAME).made(_NAME, write, anew=order.refresh or bool(pinned))
    listing = _read(newest)
    of_version = Entry.of(url, _NAME, listing["version"])
    of_version.made(_NAME, lambda path: path.write_bytes(newest.path.read_bytes()))
    if pinned and listing["version"] != pinned:
        raise InputError(
            f"{order.keys.source} now has the version {listing['version']!r}, and neither it nor "
            f"the cache has the pinned {pinned!r}. Change `version`, or copy the cache that has it."
        )
    return listing


def _read(kept: Kept) -> Listing:
    return json.loads(kept.path.read_bytes())
