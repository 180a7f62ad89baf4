"""Bring a whole file from a server, going on from where an earlier try was cut off."""

import gzip
import shutil
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from dwellgrid.sources.contents import file_name, not_the_data
from dwellgrid.sources.files import has_suffix
from dwellgrid.sources.reply import DownloadError, PassingError, Reply
from dwellgrid.sources.request import ask, persistently

Advance = Callable[[int], None]
"""Is told the number of bytes whenever some arrive. It may raise an error to stop them."""

_GZIP_MAGIC = b"\x1f\x8b"


@dataclass(frozen=True)
class Arrival:
    """A file that has arrived in full, and has not been judged yet.

    Attributes
    ----------
    path : pathlib.Path
        Where it lies.
    name : str
        A plain name for it.
    edition : str or None
        The server's mark of its content.
    """

    path: Path
    name: str
    edition: str | None


def transfer(url: str, work: Path, advance: Advance, *, unchanging: bool) -> Arrival:
    """Download a file into a folder, which may hold its start from an earlier run.

    Parameters
    ----------
    url : str
        An http or https URL.
    work : pathlib.Path
        A folder that nothing else is writing to.
    advance : callable
        Is told of the bytes as they arrive.
    unchanging : bool
        Whether the URL is known to give the same file always. If not, a download is resumed only
        where the server marks the content.

    Returns
    -------
    Arrival
        The file, with any encoding of the transfer taken off.
    """
    body = _Body(url, work, advance, unchanging)
    reply = None
    while reply is None:
        reply = persistently(url, partial(body.extend, body.size))
    name = file_name(url, reply)
    return Arrival(_decoded(url, body.path, name, reply), name, reply.edition)


class _Body:
    """The bytes that have arrived, and beside them a mark of the file that they are from."""

    def __init__(self, url: str, work: Path, advance: Advance, unchanging: bool) -> None:
        self.url = url
        self.path = work / "body"
        self.mark_path = work / "mark"
        self.advance = advance
        self.unchanging = unchanging

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def extend(self, best_bytes: int) -> Reply | None:
        """Ask for the rest, and give the reply if that ends the file.

        A try that is cut off after a gain gives None and counts as no failure, so that a large
        file gets through a bad line.
        """
        try:
            return self._receive()
        except PassingError:
            if self.mark_path.exists() and self.size > best_bytes:
                return None
            raise

    def _receive(self) -> Reply:
        # The last byte is asked for again, so that the range is valid even if it ends the file.
        start = max(self.size - 1, 0) if self.mark_path.exists() else 0
        span = (start, None) if start else None
        try:
            with ask(self.url, span) as reply:
                self._write(reply, start)
        except DownloadError as error:
            if not start:
                raise
            # The file may have become shorter than the range, so the next try starts afresh.
            self.mark_path.unlink()
            raise PassingError("the server refused to resume") from error
        if reply.file_bytes not in (None, self.size):
            raise PassingError("the reply was cut short")
        return reply

    def _write(self, reply: Reply, start: int) -> None:
        mark = reply.edition or (self.unchanging and reply.file_bytes and str(reply.file_bytes))
        if start and reply.is_partial:
            is_same_file = self.mark_path.read_bytes() == str(mark).encode()
            if reply.first_byte != start or not is_same_file:
                self.mark_path.unlink()
                raise PassingError("the file changed while it was fetched")
        else:
            start = 0
            self.mark_path.unlink(missing_ok=True)
            self.path.write_bytes(b"")
            if mark:
                self.mark_path.write_bytes(mark.encode())
        with self.path.open("r+b") as file:
            file.seek(start)
            for chunk in reply.chunks:
                file.write(chunk)
                self.advance(len(chunk))


def _decoded(url: str, path: Path, name: str, reply: Reply) -> Path:
    """Take off a `Content-Encoding`, which a store of objects sends whatever was asked for."""
    encoding = reply.headers.get("content-encoding", "identity").lower()
    if encoding == "identity":
        return path
    if encoding not in ("gzip", "x-gzip"):
        raise not_the_data(url, f"bytes in the encoding {encoding!r}")
    plain = path.with_name("decoded")
    try:
        with gzip.open(path) as packed, plain.open("wb") as file:
            is_packed_twice = packed.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC)
            # Some servers call a .gz file's own packing an encoding.
            if has_suffix(name, [".gz"]) and not is_packed_twice:
                return path
            shutil.copyfileobj(packed, file)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise not_the_data(url, "a damaged gzip stream") from error
    return plain
