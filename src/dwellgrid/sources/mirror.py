"""Read URLs from a mirror: another server, or a folder."""

import os
import re
import urllib.parse
import urllib.request
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path

from dwellgrid.sources.reply import CHUNK_BYTES, DownloadError, Reply

MIRROR_VARIABLE = "DWELLGRID_MIRROR"
INDEX_NAME = "index.json"
"""In a mirror's folder, the file that answers a URL with a final `/`."""

_HTTPS = "https://"


def mirrored(url: str) -> str | Path:
    """Say where a URL is to be read from.

    With ``DWELLGRID_MIRROR`` set, ``https://HOST/PATH`` is read from ``MIRROR/HOST/PATH``.

    Parameters
    ----------
    url : str
        An http or https URL.

    Returns
    -------
    str or pathlib.Path
        The URL to ask, or the file to read in a mirror that is a folder.
    """
    mirror = os.environ.get(MIRROR_VARIABLE, "").strip()
    if not mirror or not url.lower().startswith(_HTTPS):
        return url
    if not re.match("(?i)https?://", mirror):
        return _file_in(_folder_of(mirror), url)
    root = mirror.rstrip("/") + "/"
    # A mirror may redirect to another of its own URLs.
    if url.startswith(root):
        return url
    return root + url[len(_HTTPS) :]


def redirected(url: str, reply: Reply) -> str:
    """Give the URL that a redirect leads to.

    A plain server of a mirror's folder answers ``PATH?QUERY`` with a redirect to ``PATH/?QUERY``,
    where it would list the files. The answer is the one that is named for the query.

    Parameters
    ----------
    url : str
        The URL that was asked for.
    reply : Reply
        The answer, which has a `location`.

    Returns
    -------
    str
        The URL to ask next.
    """
    target = urllib.parse.urljoin(reply.url, reply.headers["location"])
    path, _, query = reply.url.partition("?")
    is_from_mirror = reply.url != url
    if is_from_mirror and query and target == f"{path}/?{query}":
        return f"{path}/{query}"
    return target


def file_reply(url: str, path: Path, span: tuple[int, int | None] | None) -> Reply:
    """Answer from a mirror's folder as a server would.

    Parameters
    ----------
    url : str
        The URL that was asked for.
    path : pathlib.Path
        Its file in the mirror, which need not exist.
    span : tuple or None
        The first byte that is wanted and the one after the last, which may be None for the end.

    Returns
    -------
    Reply
        The file, a part of it, or the status 404.
    """
    if not path.is_file():
        return Reply(url, HTTPStatus.NOT_FOUND, {}, iter(()))
    status = path.stat()
    size = status.st_size
    headers = {"etag": str(status.st_mtime_ns)}
    if span is None or span[0] >= size:
        headers["content-length"] = str(size)
        return Reply(url, HTTPStatus.OK, headers, file_chunks(path, 0, size))
    start = span[0]
    stop = min(span[1] or size, size)
    headers["content-range"] = f"bytes {start}-{stop - 1}/{size}"
    return Reply(url, HTTPStatus.PARTIAL_CONTENT, headers, file_chunks(path, start, stop))


def file_chunks(path: Path, start: int, stop: int) -> Iterator[bytes]:
    """Read a part of a file, a chunk at a time.

    Parameters
    ----------
    path : pathlib.Path
        The file.
    start, stop : int
        The first byte, and the one after the last.

    Yields
    ------
    bytes
        The next chunk.
    """
    with path.open("rb") as file:
        file.seek(start)
        for position in range(start, stop, CHUNK_BYTES):
            yield file.read(min(CHUNK_BYTES, stop - position))


def _folder_of(mirror: str) -> Path:
    """A mistyped folder must not pass for a mirror in which every tile is sea."""
    if mirror.startswith("file://"):
        mirror = urllib.request.url2pathname(urllib.parse.urlsplit(mirror).path)
    folder = Path(os.path.expanduser(mirror))  # noqa: PTH111 (`Path.expanduser` may raise.)
    if not folder.is_dir():
        raise DownloadError(
            f"{MIRROR_VARIABLE} is {mirror}, which is neither a folder nor an http or https URL. "
            "Correct it, or unset it."
        )
    return folder


def _file_in(folder: Path, url: str) -> Path:
    """Find a URL's file. A query is one more part of the path, and a last `/` is `index.json`."""
    parts = urllib.parse.urlsplit(url)
    path = folder.joinpath(parts.hostname or "", *_steps(parts.path, url))
    if parts.query and not path.is_file():
        return path.joinpath(*_steps(parts.query, url))
    if parts.path.endswith("/"):
        return path / INDEX_NAME
    return path


def _steps(text: str, url: str) -> list[str]:
    """Split a part of a URL into names. A server may have written it, so none may lead upward."""
    steps = re.split(r"[/\\]", urllib.parse.unquote(text))
    host = urllib.parse.urlsplit(url).hostname
    if ".." in (host, *steps) or any(Path(step).drive or "\0" in step for step in steps):
        raise DownloadError(f"Cannot fetch {url}: its path leads out of the mirror.")
    return steps
