"""Read parts of a large file on a server, such as a raster's blocks or a table's row groups."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Self

from dwellgrid.sources.cache import Entry
from dwellgrid.sources.contents import HEAD_BYTES_TO_JUDGE, file_name, require_no_page
from dwellgrid.sources.download import keep_download, unwatched
from dwellgrid.sources.mirror import file_chunks
from dwellgrid.sources.reply import PassingError
from dwellgrid.sources.request import ask, persistently
from dwellgrid.sources.transfer import Advance

# To read a gap of this size takes about as long as to make another request.
_BRIDGED_BYTES = 2**15

ByteRange = tuple[int, int]
"""The first byte of a part of a file, and the one after its last."""


def size_on_server(url: str) -> int | None:
    """Ask how large a file is, by reading its first few bytes. Not every server answers HEAD.

    Parameters
    ----------
    url : str
        An http or https URL.

    Returns
    -------
    int or None
        Its size in bytes, or None if the server does not say.
    """

    def attempt() -> int | None:
        with ask(url, (0, HEAD_BYTES_TO_JUDGE)) as reply:
            head = next(reply.chunks, b"")
            if "content-encoding" not in reply.headers:
                require_no_page(url, file_name(url, reply), head)
            return reply.file_bytes

    return persistently(url, attempt)


def merged_ranges(ranges: Iterable[ByteRange]) -> list[ByteRange]:
    """Join the ranges that overlap or lie close together.

    Parameters
    ----------
    ranges : iterable of ByteRange
        Parts of one file, in any order.

    Returns
    -------
    list of ByteRange
        Fewer ranges that hold the same bytes, in order.

    Examples
    --------
    >>> merged_ranges([(900_000, 900_100), (20, 30), (0, 10)])
    [(0, 30), (900000, 900100)]
    """
    merged: list[ByteRange] = []
    for start, stop in sorted(ranges):
        if merged and start <= merged[-1][1] + _BRIDGED_BYTES:
            earlier_start, earlier_stop = merged.pop()
            merged.append((earlier_start, max(earlier_stop, stop)))
        else:
            merged.append((start, stop))
    return merged


@dataclass(frozen=True)
class RemoteFile:
    """A file on a server, whose content never changes.

    Attributes
    ----------
    url : str
        An http or https URL.
    size : int
        Its length in bytes.
    """

    url: str
    size: int

    @classmethod
    def at(cls, url: str) -> Self:
        """Find a file's size.

        Parameters
        ----------
        url : str
            An http or https URL.

        Returns
        -------
        RemoteFile
            The file. If the server states no size, all of it is now in the cache.
        """
        whole = Entry.of(url).kept()
        size = whole.stamp.size if whole else size_on_server(url)
        if size is None:
            size = keep_download(url, Entry.of(url)).stamp.size
        return cls(url, size)

    def copy_to(
        self, path: Path, ranges: Iterable[ByteRange], advance: Advance = unwatched
    ) -> None:
        """Write some parts into a local file, each at its own place.

        The rest of that file is a hole, which takes no room on most disks. A library can then
        read those parts as if all were there, and never meets the network.

        Parameters
        ----------
        path : pathlib.Path
            The local file. Parts that it already has are left as they are.
        ranges : iterable of ByteRange
            The parts. What lies beyond the file's ends is left out.
        advance : callable
            Is told of the bytes as they arrive.
        """
        path.touch()
        with path.open("r+b") as file:
            file.truncate(self.size)
            for start, stop in merged_ranges(ranges):
                file.seek(max(start, 0))
                self._copy_range(file, min(stop, self.size), advance)

    def _copy_range(self, file: IO[bytes], stop: int, advance: Advance) -> None:
        """Write from the local file's position on. Each try goes on from where the last ended."""
        entry = Entry.of(self.url)
        whole = entry.kept()
        while whole is None and file.tell() < stop:
            sends_ranges = persistently(self.url, partial(self._receive, file, stop, advance))
            if not sends_ranges:
                # The whole file is kept, so that it is not sent again for each part.
                whole = keep_download(self.url, entry, advance)
        if whole is not None:
            file.writelines(file_chunks(whole.path, file.tell(), stop))

    def _receive(self, file: IO[bytes], stop: int, advance: Advance) -> bool:
        """Make one request, and say whether the server sends ranges. Any gain is a success."""
        start = file.tell()
        with ask(self.url, (start, stop)) as reply:
            if not reply.is_partial or "content-encoding" in reply.headers:
                return False
            if reply.first_byte != start or reply.file_bytes != self.size:
                raise PassingError("the server sent another part than was asked for")
            try:
                for chunk in reply.chunks:
                    file.write(chunk)
                    advance(len(chunk))
            except PassingError:
                if file.tell() == start:
                    raise
        if file.tell() == start:
            raise PassingError("the reply was empty")
        return True
