"""Keep the file at a URL in the cache: fetch it, judge it, and store it."""

import contextlib
import json
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from dwellgrid.sources.cache import Entry, Kept
from dwellgrid.sources.contents import is_page, not_the_data, require_data
from dwellgrid.sources.files import short_name
from dwellgrid.sources.mirror import INDEX_NAME, mirrored
from dwellgrid.sources.progress import progress_bar
from dwellgrid.sources.reply import AbsentError, DownloadError, PassingError
from dwellgrid.sources.request import ask, url_in_words
from dwellgrid.sources.transfer import Advance, Arrival, transfer
from dwellgrid.store import atomic

Verify = Callable[[Path], object]
"""Looks into a file that has arrived, and raises a `ValueError` that says what it is if it is not
the data."""

_LOG = logging.getLogger("dwellgrid")
# A file of this name lies beside a run's copy of a download that its server did not confirm.
_DOUBT_NAME = ".unconfirmed"


def unwatched(_: object) -> None:
    """Stand in where nobody follows the progress, or looks into the file.

    Parameters
    ----------
    _ : object
        The number of bytes, or the path.
    """


def keep_download(
    url: str, entry: Entry, advance: Advance = unwatched, verify: Verify = unwatched
) -> Kept:
    """Give a file that never changes from the cache, with no request, or else download it.

    Parameters
    ----------
    url : str
        An http or https URL.
    entry : Entry
        The file's place in the cache.
    advance : callable
        Is told of the bytes as they arrive.
    verify : callable
        Looks into the file before it is kept.

    Returns
    -------
    Kept
        The file.
    """
    if kept := entry.kept():
        return kept
    with entry.locked():
        # Another run may have fetched it while this one waited for the lock.
        if kept := entry.kept():
            return kept
        arrival = transfer(url, entry.work, advance, unchanging=True)
        return _keep_if_data(url, entry, arrival, verify)


def download_json(url: str) -> Any:
    """Ask a service a question, whose answer is not kept.

    Parameters
    ----------
    url : str
        An http or https URL that answers in JSON.

    Returns
    -------
    object
        The parsed answer.
    """
    with tempfile.TemporaryDirectory() as work:
        arrival = transfer(url, Path(work), unwatched, unchanging=False)
        if url.endswith("/") and mirrored(url) != url and is_page(arrival.path):
            # A plain server of a mirror's folder answers with a list of its files.
            with contextlib.suppress(AbsentError):
                return download_json(url + INDEX_NAME)
        require_data(url, arrival.name, arrival.path)
        try:
            return json.loads(arrival.path.read_bytes())
        except ValueError as error:
            raise not_the_data(url, "text that is not JSON") from error


def download(url: str, folder: Path) -> Path:
    """Give the current file at a URL that a user has written, or offline the cached one.

    Such a file may change, so the server is asked each time. It is fetched again unless its ETag,
    or else its time of change, is that of the cached copy.

    Parameters
    ----------
    url : str
        An http or https URL.
    folder : Path
        The run's own folder for downloads. The file is linked into it, since a cluster's workers
        share the outputs' folder but may not share the cache.

    Returns
    -------
    Path
        The file in that folder.
    """
    entry = Entry.of(url)
    kept = entry.kept()
    doubt_path = folder / entry.folder.name / _DOUBT_NAME
    try:
        may_have_changed = kept is None or _may_have_changed(url, kept)
        doubt_path.unlink(missing_ok=True)
    except (PassingError, DownloadError):
        assert kept is not None
        may_have_changed = False
        doubt = f"{url_in_words(url)} cannot be had, so its copy of {kept.fetched} is used."
        _LOG.warning(doubt)
        with atomic(doubt_path) as partial:
            partial.write_text(doubt, "utf-8")
    if kept is None or may_have_changed:
        with entry.locked(), progress_bar(short_name(url), None) as advance:
            arrival = transfer(url, entry.work, advance, unchanging=False)
            kept = _keep_if_data(url, entry, arrival, unwatched)
    own_path = folder / entry.folder.name / kept.path.name
    if not kept.stamp.fits(own_path):
        with atomic(own_path) as partial:
            _link_or_copy(kept.path, partial)
    return own_path


def doubts_about(paths: Iterable[str]) -> list[str]:
    """Say which of a run's files are earlier copies, used because their servers failed.

    Parameters
    ----------
    paths : iterable of str
        Local files, of which some may have come from `download`.

    Returns
    -------
    list of str
        A sentence for each such copy.
    """
    doubt_paths = (Path(path).parent / _DOUBT_NAME for path in paths)
    return [path.read_text("utf-8") for path in doubt_paths if os.path.isfile(path)]  # noqa: PTH113 (`Path`'s own may raise.)


def _keep_if_data(url: str, entry: Entry, arrival: Arrival, verify: Verify) -> Kept:
    """Keep what has arrived, or throw it away. Readers go by the suffix, so it is named first."""
    path = arrival.path.replace(entry.work / f"arrived_{arrival.name}")
    try:
        require_data(url, arrival.name, path)
        verify(path)
    except ValueError as error:
        shutil.rmtree(entry.work)
        if isinstance(error, DownloadError):
            raise
        raise not_the_data(url, str(error)) from error
    return entry.keep(path, arrival.name, arrival.edition)


def _may_have_changed(url: str, kept: Kept) -> bool:
    """Ask once, without waiting for a server to recover, since there is a copy to go on with."""
    with ask(url) as reply:
        return reply.edition is None or reply.edition != kept.edition


def _link_or_copy(source: Path, target: Path) -> None:
    """A hard link takes no room, but cannot lead to another disk."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
