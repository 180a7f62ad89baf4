"""The cache: one atomically renamed file for each finished tile or prepared value, found by a key.

A power cut can still leave a file empty, cut short or garbled. So each ends in a seal, the checksum of what comes
before it, and one whose seal is broken is computed again.
"""

import hashlib
import io
import math
import os
import threading
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import IO
from weakref import WeakValueDictionary

import numpy as np
import pyarrow as pa
from numba import njit

from dwellgrid.grid import Tile

SEAL_BYTES = 8  # A whole number of the 8-byte words that some files are mapped as.
_SEAL_START = 1  # Starting from 0, a file of zeros would pass for sealed.
_BLOCK_BYTES = 2**20
_PREPARED = "prepared.npz"
_CODEC = pa.Codec("zstd", 1)
_LOCKS: WeakValueDictionary[Path, threading.Lock] = WeakValueDictionary()
_LOCKS_LOCK = threading.Lock()


def key_of(*parts: object) -> str:
    """Hash a definition together with the code's version."""
    return digest_of(_code_version(), *parts)


def digest_of(*parts: object) -> str:
    """Hash arrays, and values whose `repr` says all about them."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(
            hashlib.sha256(
                part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode()
            ).digest()
        )
    return digest.hexdigest()[:32]


@cache
def _code_version() -> bytes:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


@contextmanager
def atomic(path: Path, durable: bool = False) -> Iterator[Path]:
    """Give a path to write to, which becomes `path` only if the block ends well; if `durable`, once it is on disk."""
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
    """Give a file to write to, which gets its seal and becomes `path` only if the block ends well."""
    with atomic(path) as partial, partial.open("w+b") as file:
        yield file
        size = file.seek(0, os.SEEK_END)
        file.write(_seal_of(file, size))


def is_sealed(path: Path) -> bool:
    """Whether a file is there, and whole. It is read only once while it stays unchanged."""
    version = _version_of(path)
    return version is not None and _is_sealed(path, version)


def _version_of(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ino


@lru_cache(1024)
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
        checksum = zlib.crc32(file.read(min(_BLOCK_BYTES, size - start)), checksum)
    return checksum.to_bytes(SEAL_BYTES, "little")


def _unsealed(path: Path) -> bytes | None:
    """Give a small file's content, or None if it is missing or damaged."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return None
    return data[:-SEAL_BYTES] if _has_seal(io.BytesIO(data)) else None


@dataclass(frozen=True)
class Store:
    """A folder, which threads, processes and a cluster's workers may share."""

    root: Path
    tile_size: int

    def folder(self, key: str) -> Path:
        return self.root / key

    def tile(self, key: str, tile: Tile, compute: Callable[[Tile], np.ndarray]) -> np.ndarray:
        """Give a tile's float32 values, computing and keeping them if need be."""
        path = self.folder(key) / "_".join(map(str, tile))
        if (kept := _kept_tile(path, tile.shape)) is not None:
            return kept
        with _lock_of(path):
            if (kept := _kept_tile(path, tile.shape)) is not None:
                return kept
            values = np.require(compute(tile), np.float32, ["C", "W"])
            with sealed(path) as file:
                file.write(_CODEC.compress(_to_planes(values.view(np.int32))))
            return values

    def has_arrays(self, key: str) -> bool:
        return is_sealed(self.folder(key) / _PREPARED)

    def arrays(
        self, key: str, compute: Callable[[], dict[str, np.ndarray]]
    ) -> dict[str, np.ndarray]:
        """Give what a layer has prepared, computing and keeping it if need be."""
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
    version = _version_of(path)
    values = None if version is None else _load(path, shape, version)
    return None if values is None else values.copy()


@lru_cache(64)  # Halos read each tile nine times, and mostly in quick succession.
def _load(path: Path, shape: tuple[int, int], _version: tuple[int, ...]) -> np.ndarray | None:
    if (data := _unsealed(path)) is None:
        return None
    planes = np.frombuffer(_CODEC.decompress(data, 4 * math.prod(shape)), np.uint8)
    return _from_planes(planes.reshape(4, *shape)).view(np.float32)


@njit(cache=True, nogil=True)
def _to_planes(bits: np.ndarray) -> np.ndarray:
    """Split each cell's step from the cell above into four planes of bytes. In a smooth layer the high ones are 0."""
    planes = np.empty((4, *bits.shape), np.uint8)
    above = np.zeros(bits.shape[1], np.int32)
    for i in range(len(bits)):
        row, a, b, c, d = bits[i], planes[0, i], planes[1, i], planes[2, i], planes[3, i]
        for j in range(len(row)):
            step = np.int32(row[j] - above[j])
            folded = np.uint32(
                (step << 1) ^ (step >> 31)
            )  # Small steps of either sign become small numbers.
            a[j], b[j], c[j], d[j] = folded, folded >> 8, folded >> 16, folded >> 24
        above = row
    return planes


@njit(cache=True, nogil=True)
def _from_planes(planes: np.ndarray) -> np.ndarray:
    bits = np.empty(planes.shape[1:], np.int32)
    above = np.zeros(planes.shape[2], np.int32)
    for i in range(len(bits)):
        row, a, b, c, d = bits[i], planes[0, i], planes[1, i], planes[2, i], planes[3, i]
        for j in range(len(row)):
            folded = (
                np.int64(a[j]) | np.int64(b[j]) << 8 | np.int64(c[j]) << 16 | np.int64(d[j]) << 24
            )
            row[j] = above[j] + ((folded >> 1) ^ -(folded & 1))
        above = row
    return bits
