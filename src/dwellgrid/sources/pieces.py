"""The pieces that a source is fetched in, several at once: files, windows and row groups."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeVar

from dwellgrid.sources.cache import Entry, Kept
from dwellgrid.sources.download import Verify, keep_download, unwatched
from dwellgrid.sources.files import short_name
from dwellgrid.sources.progress import Bars, progress_bars
from dwellgrid.sources.ranges import size_on_server
from dwellgrid.sources.transfer import Advance

# Browsers open as many connections to one host, so servers expect it.
_AT_ONCE = 6
_UNITS = ("bytes", "kB", "MB", "GB", "TB")

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Piece:
    """One file that is to lie in the cache.

    Attributes
    ----------
    url : str
        Where it comes from. Several pieces may be parts of one URL.
    entry : Entry
        Its place in the cache.
    fetch : callable
        ``fetch(advance)`` brings it into the cache, and gives it.
    measure : callable
        Gives the bytes that fetching it would take, or None if the server does not say.
    """

    url: str
    entry: Entry
    fetch: Callable[[Advance], Kept]
    measure: Callable[[], int | None]

    @classmethod
    def whole(cls, url: str, verify: Verify = unwatched, version: str | None = None) -> Self:
        """Describe the whole file at a URL.

        Parameters
        ----------
        url : str
            An http or https URL.
        verify : callable
            Looks into the file before it is kept.
        version : str, optional
            What tells this content from others that the same URL has had.

        Returns
        -------
        Piece
            Nothing has been asked of the server yet.
        """
        entry = Entry.of(url) if version is None else Entry.of(url, version)
        fetch = partial(keep_download, url, entry, verify=verify)
        return cls(url, entry, fetch, partial(size_on_server, url))


def fetch_pieces(pieces: Sequence[Piece], label: str) -> list[Kept]:
    """Fetch the pieces that the cache lacks, with progress bars on a terminal.

    Parameters
    ----------
    pieces : sequence of Piece
        What is needed.
    label : str
        What the bar of them all is called.

    Returns
    -------
    list of Kept
        Each piece's file, in the same order. If any fails, its error is raised instead.
    """
    kept = [piece.entry.kept() for piece in pieces]
    missing = [piece for piece, file in zip(pieces, kept, strict=True) if file is None]
    fetched = iter(_fetch_all(missing, label) if missing else ())
    return [file or next(fetched) for file in kept]


def at_once(
    work: Callable[[_Item], _Result], items: Sequence[_Item], stop: threading.Event | None = None
) -> list[_Result]:
    """Make requests side by side, and give up the rest at the first error.

    Parameters
    ----------
    work : callable
        Deals with one item.
    items : sequence
        What to deal with.
    stop : threading.Event, optional
        Is set when the results are no longer wanted, so that long work can end early.

    Returns
    -------
    list
        The result for each item, in the same order.
    """
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        futures = [pool.submit(work, item) for item in items]
        for future in as_completed(futures):
            future.result()
        return [future.result() for future in futures]
    finally:
        if stop is not None:
            stop.set()
        pool.shutdown(cancel_futures=True)


def size_in_words(size_bytes: float) -> str:
    """Write a size as people say it.

    Parameters
    ----------
    size_bytes : float
        The size.

    Returns
    -------
    str
        A short figure and its decimal unit.

    Examples
    --------
    >>> size_in_words(817_749), size_in_words(2_552_807)
    ('818 kB', '2.55 MB')
    """
    figure = float(f"{size_bytes:.3g}")
    power = 0
    while figure >= 1000 and power < len(_UNITS) - 1:
        figure /= 1000
        power += 1
    return f"{figure:g} {_UNITS[power]}"


def _fetch_all(pieces: Sequence[Piece], label: str) -> list[Kept]:
    stop = threading.Event()
    with progress_bars() as bars:
        # Sizes cost a request each, which is worth making only for someone who watches.
        sizes: list[int | None] = [None] * len(pieces)
        if bars.are_shown:
            sizes = at_once(lambda piece: piece.measure(), pieces)
        total_bytes = sum(size or 0 for size in sizes)

        with bars.bar(label, total_bytes or None) as advance_all:

            def fetch(number: int) -> Kept:
                piece = pieces[number]
                with _watched(piece, sizes[number], bars, advance_all, stop) as advance:
                    return piece.fetch(advance)

            return at_once(fetch, range(len(pieces)), stop)


@contextlib.contextmanager
def _watched(
    piece: Piece, size: int | None, bars: Bars, advance_all: Advance, stop: threading.Event
) -> Iterator[Advance]:
    """Give the function that moves a piece's bar and that of all, or stops the piece."""
    with bars.bar(f"  {short_name(piece.url)}", size) as advance_own:

        def advance(size_bytes: int) -> None:
            if stop.is_set():
                raise CancelledError
            advance_own(size_bytes)
            advance_all(size_bytes)

        yield advance
