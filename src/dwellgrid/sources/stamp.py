"""Tell whether a file is still as dwellgrid left it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

# Up to this size a checksum takes milliseconds, and it also catches an edit within one tick of the
# clock.
_ALWAYS_READ_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Stamp:
    """What a file was like at one time.

    Attributes
    ----------
    size : int
        Its length in bytes.
    mtime_ns : int
        When it was last changed, which spares reading a large file again.
    sha256 : str
        Its checksum, by which a copy is recognised.
    """

    size: int
    mtime_ns: int
    sha256: str

    @classmethod
    def of(cls, path: Path) -> Self:
        """Stamp a file as it is now.

        Parameters
        ----------
        path : Path
            The file, which is read in full.

        Returns
        -------
        Stamp
            Its size, time and checksum.
        """
        status = path.stat()
        return cls(status.st_size, status.st_mtime_ns, sha256_of(path))

    def fits(self, path: Path) -> bool:
        """Tell whether a file has the content that was stamped.

        Parameters
        ----------
        path : Path
            Where the file, or a copy of it, should be.

        Returns
        -------
        bool
            False too if nothing is there, or a link or a folder.
        """
        if not is_plain_file(path):
            return False
        status = path.stat()
        if status.st_size != self.size:
            return False
        if status.st_mtime_ns == self.mtime_ns and self.size > _ALWAYS_READ_BYTES:
            return True
        return sha256_of(path) == self.sha256


def is_plain_file(path: Path) -> bool:
    """Tell whether a file itself lies at a path.

    Parameters
    ----------
    path : Path
        The place to look, which need not exist.

    Returns
    -------
    bool
        False for a folder, and for a link even if it leads to a file.
    """
    return path.is_file() and not path.is_symlink()


def sha256_of(path: Path) -> str:
    """Take the checksum of a file's content.

    Parameters
    ----------
    path : Path
        A plain file.

    Returns
    -------
    str
        The SHA-256, as 64 hexadecimal digits.
    """
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
