"""The cache: one atomically renamed file for each finished tile or prepared value, found by a key.

A power cut can still leave a file empty, cut short or garbled. So each ends in a seal, the checksum
of what comes before it, and one whose seal is broken is computed again.
"""

import hashlib
import io
import math
import os
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import IO
from weakref import WeakValueDictionary

import numpy as np
import pyarrow as pa
from isal import isal_zlib

from dwellgrid.compiling import kernel
from dwellgrid.grid import Tile

SEAL_BYTES = 8  # A whole number of the 8-byte words that some files are mapped as.
_SEAL_START = 1  # Starting from 0, a file of zeros would pass for sealed.
_BLOCK_BYTES = 2**20  # A file is checked a block at a time, so that its size costs no memory.
_KEY_DIGITS = 32  # Of hexadecimal: 128 bits, too many for two keys to meet by chance.
_CELL_BYTES = 4  # A float32.
_REMEMBERED_SEALS = 1024  # Each takes only a path's worth of memory, and saves reading a file.
_REMEMBERED_TILES = 64  # Halos read each tile nine times, and mostly in quick succession.

_PREPARED = "prepared.npz"
_CODEC = pa.Codec("lz4_raw")  # Zstandard's files are a sixth smaller, and take twice as long.
_LOCKS: WeakValueDictionary[Path, threading.Lock] = WeakValueDictionary()
_LOCKS_LOCK = threading.Lock()


def key_of(*parts: object) -> str:
    """Hash a definition together with the code's version.

    Parameters
    ----------
    *parts : object
        All that a value rests on, as `digest_of` takes it.

    Returns
    -------
    str
        The value's key in a `Store`. It changes whenever dwellgrid's source does.
    """
    return digest_of(_code_version(), *parts)


def digest_of(*parts: object) -> str:
    """Hash values, alike in every run and every version of dwellgrid.

    Parameters
    ----------
    *parts : object
        Arrays, and values whose `repr` says all about them.

    Returns
    -------
    str
        32 hexadecimal digits.

    Examples
    --------
    >>> digest_of("ab", "c") == digest_of("a", "bc")
    False
    """
    digest = hashlib.sha256()
    for part in parts:
        content = part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode()
        digest.update(hashlib.sha256(content).digest())
    return digest.hexdigest()[:_KEY_DIGITS]


@cache
def _code_version() -> bytes:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


@contextmanager
def atomic(path: Path, durable: bool = False) -> Iterator[Path]:
    """Write a file so that it is whole or absent.

    Parameters
    ----------
    path : Path
        Where the file belongs. Its folder is made if need be.
    durable : bool
        Whether to wait until the file is on disk before it takes its name.

    Yields
    ------
    Path
        A path to write to, which becomes `path` only if the block ends well.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")
    try:
        yield partial
        if durable:
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def sealed(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that ends in a seal.

    Parameters
    ----------
    path : Path
        Where the file belongs. Its folder is made if need be.

    Yields
    ------
    binary file
        A file to write to, which gets its seal and becomes `path` only if the block ends well.
    """
    with atomic(path) as partial, partial.open("w+b") as file:
        yield file
        size = file.seek(0, os.SEEK_END)
        file.write(_seal_of(file, size))


def is_sealed(path: Path) -> bool:
    """Check a file's seal. The file is read only once while it stays unchanged.

    Parameters
    ----------
    path : Path
        A file that `sealed` may have written.

    Returns
    -------
    bool
        Whether the file is there, and whole.
    """
    version = _version_of(path)
    return version is not None and _is_sealed(path, version)


def _version_of(path: Path) -> tuple[int, ...] | None:
    """Give a value that changes whenever a file does, or None if there is no file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ino


@lru_cache(_REMEMBERED_SEALS)
def _is_sealed(path: Path, _version: tuple[int, ...]) -> bool:
    with path.open("rb") as file:
        return _has_seal(file)


def _has_seal(file: IO[bytes]) -> bool:
    size = file.seek(0, os.SEEK_END) - SEAL_BYTES
    return size >= 0 and _seal_of(file, size) == file.read()


def _seal_of(file: IO[bytes], size: int) -> bytes:
    """Take the checksum of a file's first bytes, and leave the file just after them."""
    file.seek(0)
    checksum = _SEAL_START
    for start in range(0, size, _BLOCK_BYTES):
        block = file.read(min(_BLOCK_BYTES, size - start))
        checksum = isal_zlib.crc32(block, checksum)
    return checksum.to_bytes(SEAL_BYTES, "little")


def _unsealed(path: Path) -> memoryview | None:
    """Give a small file's content, or None if it is missing or damaged."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return None
    return memoryview(data)[:-SEAL_BYTES] if _has_seal(io.BytesIO(data)) else None


@dataclass(frozen=True)
class Store:
    """A folder of cached values, which threads, processes and a cluster's workers may share.

    Attributes
    ----------
    root : Path
        The folder, which holds one folder for each key.
    tile_size : int
        The side, in cells, of the tiles that layers are kept in.
    """

    root: Path
    tile_size: int

    def folder(self, key: str) -> Path:
        """Say where the files of one value are kept.

        Parameters
        ----------
        key : str
            The value's key, from `key_of`.

        Returns
        -------
        Path
            A folder that may not exist yet.
        """
        return self.root / key

    def tile(self, key: str, tile: Tile, compute: Callable[[Tile], np.ndarray]) -> np.ndarray:
        """Give a tile's values, computing and keeping them if need be.

        Parameters
        ----------
        key : str
            The layer's key, from `key_of`.
        tile : Tile
            The cells that are wanted.
        compute : callable
            Gives the values of a tile that is not kept yet.

        Returns
        -------
        numpy.ndarray
            float32 of the tile's shape. It is read-only, as other callers may be given it too.
        """
        path = self.folder(key) / "_".join(map(str, tile))
        if (kept := _kept_tile(path, tile.shape)) is not None:
            return kept
        with _lock_of(path):
            # Another thread may have computed it while this one waited.
            if (kept := _kept_tile(path, tile.shape)) is not None:
                return kept
            values = np.require(compute(tile), np.float32, ["C", "W"])
            planes = np.empty((_CELL_BYTES, *tile.shape), np.uint8)
            _to_planes(values.view(np.int32), planes)
            with sealed(path) as file:
                file.write(_CODEC.compress(planes))
            return _read_only(values)

    def has_arrays(self, key: str) -> bool:
        """Say whether `arrays` has nothing to compute.

        Parameters
        ----------
        key : str
            The key of what a layer prepares, from `key_of`.

        Returns
        -------
        bool
            Whether the arrays are kept, and whole.
        """
        return is_sealed(self.folder(key) / _PREPARED)

    def arrays(
        self, key: str, compute: Callable[[], dict[str, np.ndarray]]
    ) -> dict[str, np.ndarray]:
        """Give what a layer has prepared, computing and keeping it if need be.

        Parameters
        ----------
        key : str
            The key of what is prepared, from `key_of`.
        compute : callable
            Gives the arrays if they are not kept yet. None may hold Python objects.

        Returns
        -------
        dict of str to numpy.ndarray
            The arrays, under the names that `compute` gave them.
        """
        path = self.folder(key) / _PREPARED
        if (data := _unsealed(path)) is not None:
            return dict(np.load(io.BytesIO(data)))
        arrays = compute()
        with sealed(path) as file:
            np.savez(file, allow_pickle=False, **arrays)
        return arrays


def _lock_of(path: Path) -> threading.Lock:
    """Threads that want one tile for their halos wait for the first to compute it."""
    with _LOCKS_LOCK:
        return _LOCKS.setdefault(path, threading.Lock())


def _kept_tile(path: Path, shape: tuple[int, int]) -> np.ndarray | None:
    """Give a tile's values, or None if its file is missing or damaged."""
    version = _version_of(path)
    return None if version is None else _load_tile(path, shape, version)


@lru_cache(_REMEMBERED_TILES)
def _load_tile(path: Path, shape: tuple[int, int], _version: tuple[int, ...]) -> np.ndarray | None:
    compressed = _unsealed(path)
    if compressed is None:
        return None
    data = _CODEC.decompress(compressed, _CELL_BYTES * math.prod(shape))
    planes = np.frombuffer(data, np.uint8).reshape(_CELL_BYTES, *shape)
    values = np.empty(shape, np.float32)
    _from_planes(planes, values.view(np.int32))
    return _read_only(values)


def _read_only(values: np.ndarray) -> np.ndarray:
    view = values.view()
    view.flags.writeable = False
    return view


@kernel
def _to_planes(bits: np.ndarray, planes: np.ndarray) -> None:
    """Split each cell's step from the cell above into four planes of bytes, the lowest first.

    In a smooth layer the high planes are 0, and so they compress well.
    """
    for i in range(len(bits)):
        for j in range(bits.shape[1]):
            above = bits[i - 1, j] if i else np.int32(0)
            step = np.int32(bits[i, j] - above)
            # The sign moves to the lowest bit, so small steps of either sign become small numbers.
            folded = np.uint32((step << 1) ^ (step >> 31))
            planes[0, i, j] = folded
            planes[1, i, j] = folded >> 8
            planes[2, i, j] = folded >> 16
            planes[3, i, j] = folded >> 24


@kernel
def _from_planes(planes: np.ndarray, bits: np.ndarray) -> None:
    """Undo `_to_planes`."""
    for i in range(len(bits)):
        for j in range(bits.shape[1]):
            low = np.int64(planes[0, i, j]) | np.int64(planes[1, i, j]) << 8
            high = np.int64(planes[2, i, j]) << 16 | np.int64(planes[3, i, j]) << 24
            folded = np.uint32(low | high)
            bits[i, j] = np.int32(folded >> 1) ^ -np.int32(folded & 1)
        # As two loops, these compile to vector instructions.
        if i:
            for j in range(bits.shape[1]):
                bits[i, j] += bits[np.uint64(i - 1), j]
