"""The cache of downloads, which serves all of a user's recipes.

Each *entry* is a folder with one file and a record of it. The record is written last, so an entry
is whole or absent. A file that no longer fits its record counts as absent.
"""

import contextlib
import datetime
import os
import shutil
import urllib.parse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import platformdirs
from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from dwellgrid.errors import OutputError
from dwellgrid.sources.stamp import Stamp
from dwellgrid.store import atomic, digest_of
from dwellgrid.when import file_safe

CACHE_VARIABLE = "DWELLGRID_CACHE"

# No kept file's name starts with a dot, so these are free.
_RECORD_NAME = ".record"
_LOCK_NAME = ".lock"
_WORK_NAME = ".work"


@dataclass(frozen=True)
class Kept:
    """A whole file in the cache.

    Attributes
    ----------
    path : pathlib.Path
        Where it lies.
    fetched : datetime.date
        The day on which it arrived, in UTC.
    edition : str or None
        The server's mark of its content, if it gave one.
    stamp : Stamp
        Its size and checksum.
    """

    path: Path
    fetched: datetime.date
    edition: str | None
    stamp: Stamp


@dataclass(frozen=True)
class _Record:
    """It holds a name and no path, so that a cache can be copied to a machine with no network."""

    name: str
    fetched: datetime.date
    edition: str | None
    stamp: Stamp


_RECORD_JSON = TypeAdapter(_Record)


def cache_folder() -> Path:
    """The folder that ``DWELLGRID_CACHE`` names, or else the user's own for caches."""
    given = os.environ.get(CACHE_VARIABLE, "").strip()
    if not given:
        return platformdirs.user_cache_path("dwellgrid", appauthor=False)
    return Path(os.path.expanduser(given)).absolute()  # noqa: PTH111 (`Path`'s own may raise.)


@dataclass(frozen=True)
class Entry:
    """One file's place in the cache.

    Attributes
    ----------
    folder : pathlib.Path
        Its folder, which need not exist.
    """

    folder: Path

    @classmethod
    def of(cls, url: str, *part: object) -> Self:
        """Find the entry of a URL, which is the same through any mirror.

        Parameters
        ----------
        url : str
            The URL.
        *part : object
            What tells this entry from the URL's others, such as a window or a version.

        Returns
        -------
        Entry
            It lies under the host's name, so that one source's files can be deleted together.
        """
        host = urllib.parse.urlsplit(url).hostname or ""
        return cls(cache_folder() / file_safe(host) / digest_of(url, *part))

    @property
    def work(self) -> Path:
        """A folder for unfinished files, which outlasts a run that is killed."""
        return self.folder / _WORK_NAME

    def kept(self) -> Kept | None:
        """Give the file, if it is there and undamaged."""
        try:
            record = _RECORD_JSON.validate_json((self.folder / _RECORD_NAME).read_bytes())
        except (OSError, ValidationError):
            return None
        path = self.folder / Path(record.name).name
        if not record.stamp.fits(path):
            return None
        return Kept(path, record.fetched, record.edition, record.stamp)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other threads and runs from writing the entry, for the length of a block."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / _LOCK_NAME):
                self.work.mkdir(exist_ok=True)
                yield
        except OSError as error:
            raise OutputError(
                f"Cannot keep a download in {self.folder}: {error}. Make room there, or set "
                f"{CACHE_VARIABLE} to another folder."
            ) from error

    def keep(self, finished: Path, name: str, edition: str | None = None) -> Kept:
        """Move a file in, in place of any earlier one. The entry must be locked.

        Parameters
        ----------
        finished : pathlib.Path
            A whole file in the `work` folder, which is then emptied.
        name : str
            A plain name for it.
        edition : str, optional
            The server's mark of its content.

        Returns
        -------
        Kept
            The file. If the earlier one has the same content, that stays as it is, so that the
            layers which were made from it stay valid.
        """
        stamp = Stamp.of(finished)
        earlier = self.kept()
        path = self.folder / name
        if earlier and earlier.path == path and earlier.stamp.sha256 == stamp.sha256:
            stamp = earlier.stamp
        else:
            self.forget()
            with finished.open("r+b") as file:
                os.fsync(file.fileno())
            finished.replace(path)
        today = datetime.datetime.now(datetime.UTC).date()
        with atomic(self.folder / _RECORD_NAME) as partial:
            partial.write_bytes(_RECORD_JSON.dump_json(_Record(name, today, edition, stamp)))
        shutil.rmtree(self.work)
        return Kept(path, today, edition, stamp)

    def made(self, name: str, write: Callable[[Path], object], *, anew: bool = False) -> Kept:
        """Give the file, and make it first if it is not there.

        Parameters
        ----------
        name : str
            A plain name for the file.
        write : callable
            Writes the file at the path that it is given, in a folder that it may use.
        anew : bool
            Whether to make it even if it is there.

        Returns
        -------
        Kept
            The file.
        """
        if not anew and (kept := self.kept()):
            return kept
        with self.locked():
            # Another run may have made it while this one waited for the lock.
            if not anew and (kept := self.kept()):
                return kept
            try:
                write(self.work / name)
                return self.keep(self.work / name, name)
            finally:
                shutil.rmtree(self.work, ignore_errors=True)

    def forget(self) -> None:
        """Delete the file and its record."""
        (self.folder / _RECORD_NAME).unlink(missing_ok=True)
        for path in self.folder.glob("[!.]*"):
            path.unlink()
