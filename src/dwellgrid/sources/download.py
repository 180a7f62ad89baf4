"""Sources given as http or https URLs, kept as local files."""

import http.client
import shutil
import urllib.parse
import urllib.request
import uuid
from pathlib import Path, PurePosixPath
from typing import IO

from pydantic import TypeAdapter, ValidationError

from dwellgrid.sources.stamp import Stamp
from dwellgrid.store import atomic, digest_of
from dwellgrid.when import file_safe

# A server that is silent for a minute is taken to be down. The figure is a matter of patience.
_TIMEOUT_S = 60
# `file_safe` keeps the start of a long name, but readers go by the suffix at its end.
_NAME_CHARACTERS = 60
# No download has this name, as `file_safe` takes off leading dots.
_STAMP_NAME = ".stamp"
_STAMP_JSON = TypeAdapter(Stamp)


def download(url: str, folder: Path) -> Path:
    """Download a file, unless the server says that the copy in the folder is current.

    A file's version is its ETag, or else its time of change. If the server gives neither, the
    file is downloaded every time.

    Parameters
    ----------
    url : str
        An http or https URL.
    folder : Path
        Where downloads are kept, in a subfolder for each version of each URL.

    Returns
    -------
    Path
        The local copy, named as the URL ends.
    """
    name = PurePosixPath(urllib.parse.urlsplit(url).path).name
    with urllib.request.urlopen(url, timeout=_TIMEOUT_S) as response:
        headers = response.headers
        stated_bytes = headers["Content-Length"]
        version = headers["ETag"] or headers["Last-Modified"] or uuid.uuid4().hex
        subfolder = folder / digest_of(url, version, stated_bytes)
        path = subfolder / file_safe(name[-_NAME_CHARACTERS:])
        if not _is_whole(path):
            _save(response, path, stated_bytes)
    return path


def _save(body: IO[bytes], path: Path, stated_bytes: str | None) -> None:
    """Write the body of a response to a file, and then the file's stamp beside it."""
    with atomic(path, durable=True) as partial:
        with partial.open("wb") as file:
            shutil.copyfileobj(body, file)
        if stated_bytes is not None and partial.stat().st_size != int(stated_bytes):
            raise http.client.HTTPException("the download was cut short")
    with atomic(path.with_name(_STAMP_NAME)) as partial:
        partial.write_bytes(_STAMP_JSON.dump_json(Stamp.of(path)))


def _is_whole(path: Path) -> bool:
    """Whether a copy is still as it was fetched, by the stamp beside it."""
    try:
        stamp = _STAMP_JSON.validate_json(path.with_name(_STAMP_NAME).read_bytes())
        return stamp.fits(path)
    except (FileNotFoundError, ValidationError):
        return False
