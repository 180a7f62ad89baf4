"""Tell whether a file is still as dwellgrid left it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

# Up to this size a checksum takes milliseconds, and it also catches an edit within one tick of the clock.
_ALWAYS_READ_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Stamp:
    """A file's size, time and checksum. The time spares reading a large file, and the checksum recognises a copy."""

    size: int
    mtime_ns: int
    sha256: str

    @classmethod
    def of(cls, path: Path) -> Self:
        status = path.stat()
        return cls(status.st_size, status.st_mtime_ns, sha256_of(path))

    def fits(self, path: Path) -> bool:
        """Whether a plain file lies at the path, with the content that was stamped."""
        if not is_plain_file(path):
            return False
        status = path.stat()
        if status.st_size != self.size:
            return False
        if status.st_mtime_ns == self.mtime_ns and self.size > _ALWAYS_READ_BYTES:
            return True
        return sha256_of(path) == self.sha256


def is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
