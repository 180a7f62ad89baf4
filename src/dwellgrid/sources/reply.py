"""What a server answers, and the ways in which a download fails."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from http import HTTPStatus

from dwellgrid.errors import InputError

# A body is read in chunks of this size, so that progress shows even on a slow line.
CHUNK_BYTES = 2**16

_CONTENT_RANGE = re.compile(r"bytes (?P<first>\d+)-\d+/(?P<size>\d+)")


class DownloadError(InputError):
    """A URL could not be fetched. The message names it."""


class AbsentError(DownloadError):
    """The server answered, and said that it has no such file."""


class PassingError(Exception):
    """A request failed in a way that may pass, so it is worth trying again.

    Parameters
    ----------
    reason : str
        What happened, as a clause.
    wait_s : float
        How long the server has asked to be left alone.
    """

    def __init__(self, reason: str, wait_s: float = 0) -> None:
        super().__init__(reason)
        self.wait_s = wait_s


@dataclass(frozen=True)
class Reply:
    """An answer whose body has not been read yet.

    Attributes
    ----------
    url : str
        The URL that answered.
    status : int
        The HTTP status.
    headers : mapping of str to str
        The headers, with their names in lower case.
    chunks : iterator of bytes
        The body as it was sent. It raises a `PassingError` if it is cut short.
    """

    url: str
    status: int
    headers: Mapping[str, str]
    chunks: Iterator[bytes]

    @property
    def is_partial(self) -> bool:
        """Whether the body is the range that was asked for. Some servers send all regardless."""
        return self.status == HTTPStatus.PARTIAL_CONTENT

    @property
    def first_byte(self) -> int | None:
        """Where in the file the body starts, or None if a partial reply does not say."""
        if not self.is_partial:
            return 0
        stated = _CONTENT_RANGE.fullmatch(self.headers.get("content-range", ""))
        return int(stated["first"]) if stated else None

    @property
    def file_bytes(self) -> int | None:
        """The size of the whole file, if the server states it."""
        if self.is_partial:
            stated = _CONTENT_RANGE.fullmatch(self.headers.get("content-range", ""))
            return int(stated["size"]) if stated else None
        length = self.headers.get("content-length", "")
        return int(length) if length.isdecimal() else None

    @property
    def edition(self) -> str | None:
        """Text that changes whenever the file does, or None if the server gives no such mark."""
        mark = self.headers.get("etag") or self.headers.get("last-modified")
        return mark and f"{mark} {self.file_bytes}"
