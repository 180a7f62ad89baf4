"""Outputs are whole or absent: a run writes to a folder of its own, and its files then replace the old as one set.

Renames are atomic only one file at a time. So each name first becomes a link through `.current` to its old file,
one rename points `.current` at the new files, and only then do the real files take the links' places. At every
moment the names show one whole set, and the next run tidies up after a killed one.
"""

import os
import re
import shutil
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from dwellgrid.errors import OutputError
from dwellgrid.sources.stamp import Stamp
from dwellgrid.write.ledger import WORK, LedgerEntry
from dwellgrid.write.owners import RECORDS, Owners, is_shared

_CURRENT = Path(WORK, "current")
_RUN = re.compile(r"run-[0-9a-f]{32}")


@contextmanager
def staged(
    out: Path, command: str, replaces: bool = True, inputs: Collection[Path] = ()
) -> Iterator[Path]:
    """Give an empty folder, whose files are published in `out` if the block ends well.

    They replace only what the command itself wrote, and nobody has changed. With `replaces`, the files of its last
    set that the new one lacks are moved to `earlier/`. `inputs` are resolved paths that must stay where they are;
    the block may still add to them.
    """
    _require_text(out)
    own = out / WORK / f"run-{uuid.uuid4().hex}"
    with _reported(out):
        own.parent.mkdir(parents=True, exist_ok=True)
        alive = FileLock(own / "alive")
        with _folder_lock(out):
            _tidy(out)
            (own / "new").mkdir(parents=True)
            alive.acquire()
        try:
            yield own / "new"
            with _folder_lock(out):
                _publish(out, own, command, replaces, inputs)
        finally:
            with _folder_lock(out):
                alive.release()
                _tidy(out)


def require_free(out: Path, command: str, names: Iterable[str]) -> None:
    """Refuse now, before the long work, names that `staged` would refuse to publish."""
    with _reported(out):
        if not (out / WORK).is_dir():
            Owners(out).require_free(command, names)
            return
        with _folder_lock(out):
            _settle(out)
            Owners(out).require_free(command, names)


def require_no_input(out: Path, names: Iterable[str], inputs: Collection[Path]) -> None:
    """Refuse to write over any of the resolved paths of a run's inputs, even one that an earlier run wrote."""
    for name in names:
        if Path(os.path.realpath(out / name)) in inputs:
            raise OutputError(
                f"{out / name} is one of the inputs, and would be overwritten. Choose another --out."
            )


def _require_text(out: Path) -> None:
    """GDAL and Arrow take paths only as UTF-8, which a folder from an old archive may not be."""
    try:
        str(out).encode()
    except UnicodeEncodeError:
        raise OutputError(
            f"The path {str(out)!a} is not UTF-8. Rename it, or choose another --out."
        ) from None


@contextmanager
def _reported(out: Path) -> Iterator[None]:
    try:
        yield
    except (FileExistsError, NotADirectoryError) as error:
        raise OutputError(
            f"Cannot write to {out}: a file lies where a folder must be, at or above {error.filename}. "
            "Move it, or choose another folder with --out."
        ) from error
    except OSError as error:
        raise OutputError(
            f"Cannot write to {out}: {error.strerror or error}. Free some space, or choose another folder with --out."
        ) from error


def _folder_lock(out: Path) -> FileLock:
    return FileLock(out / WORK / "lock")


def _publish(out: Path, own: Path, command: str, replaces: bool, inputs: Collection[Path]) -> None:
    _settle(out)
    if os.path.lexists(out / _CURRENT):
        raise OutputError(
            f"{out / _CURRENT} is in the way of the outputs. Move it, or choose another --out."
        )
    new = sorted(path.name for path in (own / "new").iterdir() if path.is_file())
    require_no_input(out, new, inputs)
    owners = Owners(out)
    owners.require_free(command, new)
    last = owners.last_set(command) if replaces else []
    dropped = [
        name
        for name in last
        if not _is_among(out, name, new) and (out / name).resolve() not in inputs
    ]
    retired = [name for name in dropped if owners.writers(name) == {command}]
    fresh = _stamped(own / "new", new, command, owners)
    # The ledger vouches for both the old files and the new while they change places, in case the run is killed.
    ledger = owners.ledger
    try:
        for name in (*new, *retired):
            _set_aside(owners, name, command, name in retired)
        ledger.entries += fresh
    finally:
        ledger.save()
    for name in (*new, *retired):
        for sidecar in owners.sidecars(name):
            (out / sidecar).unlink()
    _swap(out, own, new, retired)
    gone = {*new, *retired}
    others = [entry for entry in ledger.entries if entry.name not in gone]
    ledger.entries = [
        entry for entry in others if entry.command != command or entry.name not in dropped
    ] + fresh
    ledger.save()


def _is_among(out: Path, name: str, new: list[str]) -> bool:
    """Where a file system ignores letter case, two spellings are one file."""
    spellings = [other for other in new if other.casefold() == name.casefold()]
    return any((out / other).exists() and (out / other).samefile(out / name) for other in spellings)


def _stamped(folder: Path, names: list[str], command: str, owners: Owners) -> list[LedgerEntry]:
    """Put the new files safely on disk, and give their entries for the ledger."""
    entries = []
    for name in names:
        with (folder / name).open("r+b") as file:
            os.fsync(file.fileno())
        stamp = Stamp.of(folder / name)
        sharers = owners.writers(name) if is_shared(name) else set()
        entries += [LedgerEntry(name, writer, stamp) for writer in sorted({command, *sharers})]
    return entries


def _set_aside(owners: Owners, name: str, command: str, retired: bool) -> None:
    """Keep in `earlier` whatever goes with a name, other than the command's own file that a new one replaces."""
    writers = owners.writers(name)
    vouched_for = writers if owners.ledger.named(name) else set()
    if writers and command not in writers and name in RECORDS:
        owners.keep_earlier(name, f"{min(writers)}_{name}", vouched_for)
    elif retired or (writers and not vouched_for):
        owners.keep_earlier(name, name, vouched_for)
    for sidecar in owners.sidecars(name):
        owners.keep_earlier(sidecar, f"{sidecar}.stale", vouched_for)
    if not vouched_for:
        owners.ledger.entries += [
            LedgerEntry(name, writer, Stamp.of(owners.out / name)) for writer in writers
        ]


def _swap(out: Path, own: Path, new: list[str], retired: list[str]) -> None:
    if _can_link(own):
        _switch(out, own, new, retired)
        return
    for name in retired:
        (out / name).unlink()
    for name in new:
        (own / "new" / name).replace(out / name)


def _can_link(own: Path) -> bool:
    """Some file systems, such as FAT, have no links. There the files are replaced one by one."""
    try:
        (own / "soft").symlink_to("new")
        (own / "hard").hardlink_to(own / "alive")
    except OSError:
        return False
    return os.name == "posix"


def _switch(out: Path, own: Path, new: list[str], retired: list[str]) -> None:
    (own / "old").mkdir()
    _point(out / _CURRENT, Path(own.name, "old"), own)
    for name in (*new, *retired):
        if (out / name).exists():
            (own / "old" / name).hardlink_to(out / name)
        _point(out / name, _CURRENT / name, own)
    _point(out / _CURRENT, Path(own.name, "new"), own)
    _settle(out)


def _point(link: Path, target: Path, own: Path) -> None:
    (own / "link").symlink_to(target)
    (own / "link").replace(link)


def _settle(out: Path) -> None:
    """Put the real files of the current set in the places of their links."""
    for link in list(out.iterdir()):
        if link.is_symlink() and link.readlink() == _CURRENT / link.name:
            if link.exists():
                (out / _CURRENT / link.name).replace(link)
            else:
                link.unlink()
    current = out / _CURRENT
    if current.is_symlink() and _RUN.fullmatch(current.readlink().parent.name):
        current.unlink()


def _tidy(out: Path) -> None:
    """Finish what a killed run began, and remove the folders of runs that have ended."""
    _settle(out)
    for folder in (out / WORK).iterdir():
        if not _RUN.fullmatch(folder.name) or folder.is_symlink():
            continue
        with suppress(Timeout):
            with FileLock(folder / "alive", timeout=0):
                pass
            shutil.rmtree(folder, ignore_errors=True)
