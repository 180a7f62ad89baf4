"""From what a recipe names (a path, a glob, a folder, a zip, or a list of them) to files, and their identity."""

import contextlib
import fnmatch
import glob
import gzip
import hashlib
import html
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import IO, cast

from dwellgrid.errors import InputError, listed, suggestion

RASTER_SUFFIXES = (
    ".tif",
    ".tiff",
    ".tif.gz",
    ".vrt",
    ".img",
    ".asc",
    ".bil",
    ".nc",
    ".jp2",
    ".hgt",
)
SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TEXT_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
PARQUET_SUFFIXES = (".parquet", ".geoparquet", ".pq")
GIS_SUFFIXES = (".gpkg", ".shp", ".geojson", ".geojsonl", ".fgb", ".gdb", ".gml", ".kml", ".tab")

_IN_ZIP = re.compile(
    r"(?:/vsizip/)?(?P<archive>.+?\.zip)/(?P<member>.+)", re.IGNORECASE | re.DOTALL
)
_SIDECARS = (".dbf", ".shx", ".prj", ".cpg", ".tfw", ".tifw", ".wld", ".hdr", ".dat", ".map")
_APPENDED_SIDECARS = (".aux.xml", ".msk", ".ovr", "-wal")


def expand(paths: str | Sequence[str], suffixes: Sequence[str] = ()) -> list[str]:
    """List the files, each once and in a fixed order. A member of a zip has GDAL's /vsizip/ path.

    `suffixes` picks the data in a folder, a zip or a glob from the documentation and sidecars that come with it.
    """
    patterns = [paths] if isinstance(paths, str) else paths
    return list(
        dict.fromkeys(file for pattern in patterns for file in _expand(pattern, tuple(suffixes)))
    )


def has_suffix(path: str, suffixes: Sequence[str]) -> bool:
    return path.lower().endswith(tuple(suffixes))


def is_zipped(path: str) -> bool:
    return path.startswith("/vsizip/")


def short_name(paths: str | Sequence[str]) -> str:
    """Name a source in a message."""
    return listed((Path(path).name for path in ([paths] if isinstance(paths, str) else paths)), 3)


@contextlib.contextmanager
def open_bytes(path: str) -> Iterator[IO[bytes]]:
    """Open one file from `expand`, be it in a zip or gzipped. A broken one raises an error that names it."""
    try:
        with contextlib.ExitStack() as stack:
            if is_zipped(path) and (inside := _IN_ZIP.fullmatch(path)):
                archive = stack.enter_context(zipfile.ZipFile(inside["archive"]))
                file = stack.enter_context(archive.open(inside["member"]))
            else:
                file = stack.enter_context(Path(path).open("rb"))
            yield (
                cast(IO[bytes], gzip.GzipFile(fileobj=file)) if has_suffix(path, [".gz"]) else file
            )
    except (OSError, EOFError, NotImplementedError, zlib.error, zipfile.BadZipFile) as error:
        raise unreadable(path, error) from error


def unreadable(path: str, cause: Exception) -> InputError:
    return InputError(
        f"Cannot read {path}: {str(cause).rstrip('.')}. If it is damaged or cut short, fetch it again."
    )


def fingerprint(paths: str | Sequence[str]) -> str:
    """Make a key that changes whenever one of the files or its sidecars does, without reading them.

    The change time and inode catch a file that was replaced by one with the same size and modification time.
    """
    files = expand(paths)
    stats = [
        (str(part), part.stat())
        for part in sorted({part for file in files for part in _parts(file)})
    ]
    stamps = [
        (name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino)
        for name, stat in stats
    ]
    return hashlib.sha256(repr((files, stamps)).encode()).hexdigest()


def checksum(path: str) -> str:
    """Give the SHA-256 of a file as it lies on disk: of the zip for a member, and of all the files of a folder."""
    digest = hashlib.sha256()
    stored = _stored(path)
    for part in _files_under(stored) if stored.is_dir() else [stored]:
        try:
            with part.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        except OSError as error:
            raise unreadable(path, error) from error
    return digest.hexdigest()


def _expand(pattern: str, suffixes: tuple[str, ...]) -> list[str]:
    inside = _IN_ZIP.fullmatch(pattern)
    if inside and not Path(inside["archive"]).is_dir():
        return [
            name
            for path in _matches(inside["archive"], ())
            for name in _members(path, inside["member"], suffixes)
        ]
    return [file for path in _matches(pattern, suffixes) for file in _contents(path, suffixes)]


def _matches(pattern: str, suffixes: tuple[str, ...]) -> list[str]:
    if "://" in pattern:
        raise InputError(
            f"{pattern} is a URL, and only rasters are fetched. Download it, and give its path."
        )
    try:
        path = Path(pattern)
        if path.exists():
            return [pattern]
        # The folders that exist are taken literally: "census [2020]" is a name, and no pattern.
        root = next((parent for parent in path.parents if parent.is_dir()), Path())
        found = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207 (skips dot files)
    except (OSError, ValueError) as error:
        raise unreadable(pattern, error) from error
    if not found:
        near = (
            suggestion(path.name, sorted(file.name for file in root.iterdir()))
            if root == path.parent
            else ""
        )
        raise InputError(
            f"No file matches {pattern}. {near or f'There is no such folder under {root}.'}"
        )
    names = [str(root / name) for name in sorted(found)]
    return [name for name in names if suffixes and has_suffix(name, (*suffixes, ".zip"))] or names


def _contents(path: str, suffixes: tuple[str, ...]) -> list[str]:
    if Path(path).is_dir() and not has_suffix(path, [".gdb"]):
        files = _data_among(
            [str(file) for file in _files_under(Path(path))], suffixes and (*suffixes, ".zip"), path
        )
        return [member for file in files for member in _contents(file, suffixes)]
    return _members(path, "*", suffixes) if has_suffix(path, [".zip"]) else [path]


def _members(archive: str, pattern: str, suffixes: tuple[str, ...]) -> list[str]:
    with open_bytes(archive) as file:
        names = sorted(name for name in zipfile.ZipFile(file).namelist() if not name.endswith("/"))
    # A geodatabase is a folder that is read as one file.
    names = list(dict.fromkeys(re.sub(r"(?<=\.gdb)/.*", "", name) for name in names))
    chosen = (
        [pattern]
        if pattern in names
        else _data_among(fnmatch.filter(names, pattern), suffixes, archive)
    )
    return [f"/vsizip/{archive}/{name}" for name in chosen]


def _data_among(names: list[str], suffixes: tuple[str, ...], holder: str) -> list[str]:
    visible = [name for name in names if not PurePosixPath(name).name.startswith((".", "~$"))]
    if data := [name for name in visible if not suffixes or has_suffix(name, suffixes)]:
        return data
    raise InputError(
        f"{holder} holds no such file ({listed(suffixes) or 'of any kind'}). "
        f"It has: {short_name(visible) or 'nothing that matches'}. Name the file itself."
    )


def _files_under(folder: Path) -> list[Path]:
    """List a folder's files, but for those in hidden folders, such as a cache."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(
        path
        for path in files
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def _stored(path: str) -> Path:
    inside = _IN_ZIP.fullmatch(path)
    return Path(inside["archive"] if inside and is_zipped(path) else path)


def _parts(file: str, depth: int = 0) -> list[Path]:
    """List everything on disk that GDAL may read for this file."""
    path = _stored(file)
    if path.is_dir():
        return _files_under(path)
    beside = [
        path.with_suffix(case(suffix)) for suffix in _SIDECARS for case in (str.lower, str.upper)
    ]
    beside += [path.with_name(path.name + suffix) for suffix in _APPENDED_SIDECARS]
    # SQLite leaves an empty log beside a GeoPackage that is merely open.
    parts = [path, *(sidecar for sidecar in beside if sidecar.is_file() and sidecar.stat().st_size)]
    if path.suffix.lower() == ".vrt" and depth < 4:
        names = re.findall(
            r"<(?:SourceFilename|SourceDataset|SrcDataSource)[^>]*>([^<]+)", path.read_text("utf-8")
        )
        sources = {path.parent / _stored(html.unescape(name)) for name in names}
        parts += [
            part for source in sources if source.exists() for part in _parts(str(source), depth + 1)
        ]
    return parts
