"""Sources given as URLs, kept as local files."""

import http.client
import shutil
import urllib.parse
import urllib.request
import uuid
from pathlib import Path, PurePosixPath

from pydantic import TypeAdapter, ValidationError

from dwellgrid.errors import InputError
from dwellgrid.sources.stamp import Stamp
from dwellgrid.store import atomic, digest_of
from dwellgrid.when import file_safe

_TIMEOUT_S = 60
_STAMP = TypeAdapter(Stamp)
_STAMP_NAME = ".stamp"  # No download has this name, as `file_safe` takes off leading dots.


def localised(source: str, folder: Path) -> str:
    """Give a path as it is, and download a URL unless the server says that the copy in `folder` is current."""
    if "://" not in source:
        return source
    try:
        parts = urllib.parse.urlsplit(source)
        if parts.scheme not in ("http", "https"):
            raise InputError(
                f"Cannot fetch {source}: only http and https URLs are read. Download it and give its path."
            )
        with urllib.request.urlopen(source, timeout=_TIMEOUT_S) as response:
            size = response.headers["Content-Length"]
            version = (
                response.headers["ETag"] or response.headers["Last-Modified"] or uuid.uuid4().hex
            )
            path = (
                folder
                / digest_of(source, version, size)
                / file_safe(PurePosixPath(parts.path).name[-60:])
            )
            if not _is_whole(path):
                with atomic(path, durable=True) as partial:
                    with partial.open("wb") as file:
                        shutil.copyfileobj(response, file)
                    if size is not None and partial.stat().st_size != int(size):
                        raise http.client.HTTPException("the download was cut short")
                with atomic(path.with_name(_STAMP_NAME)) as partial:
                    partial.write_bytes(_STAMP.dump_json(Stamp.of(path)))
        return str(path)
    except InputError:
        raise
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise InputError(
            f"Cannot fetch {source}: {error}. Check the URL, or download it and give its path."
        ) from error


def _is_whole(path: Path) -> bool:
    """Whether a copy is still as it was fetched, by the stamp beside it."""
    try:
        return _STAMP.validate_json(path.with_name(_STAMP_NAME).read_bytes()).fits(path)
    except (FileNotFoundError, ValidationError):
        return False
