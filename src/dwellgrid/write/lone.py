"""Publish one file, whole or not at all, in a folder that is the user's own.

A run's folder has a ledger under `.runs`. A lone table is often written among the user's documents,
so nothing is left beside it. Its *receipt*, a ledger of that one file, is kept in the user's state
folder instead.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dwellgrid.sources.stamp import Stamp
from dwellgrid.store import atomic, digest_of
from dwellgrid.write.ledger import Ledger, LedgerEntry
from dwellgrid.write.owners import Owners
from dwellgrid.write.publish import as_output_errors, require_utf8


def require_replaceable(path: Path, command: str) -> None:
    """Refuse now, before the long work, a path that `lone_file` would refuse.

    Parameters
    ----------
    path : Path
        Where the file is to be written.
    command : str
        The command that would write it, such as ``"totals"``.
    """
    require_utf8(path)
    with as_output_errors(path.parent):
        _owners(path).require_free(command, [path.name])


@contextmanager
def lone_file(path: Path, command: str) -> Iterator[Path]:
    """Give a path to write to, which becomes `path` if the block ends well.

    It replaces only what the command itself wrote, and nobody has changed. A file that only looks
    like the command's, and has no receipt, is kept in `earlier`.

    Parameters
    ----------
    path : Path
        Where the file belongs. Its folder is made if need be.
    command : str
        The command that writes it.

    Yields
    ------
    Path
        The draft, which has the same suffix.

    Raises
    ------
    OutputError
        If the file cannot be written, or its name is taken by one that is not the command's own.
    """
    require_utf8(path)
    with as_output_errors(path.parent), atomic(path, durable=True) as draft:
        yield draft
        owners = _owners(path)
        owners.require_free(command, [path.name])
        vouched_for = owners.ledger.named(path.name)
        if path.exists() and not vouched_for:
            owners.keep_earlier(path.name, path.name, replaceable_by=())

        # The receipt vouches for the old file too, in case the run is killed before the rename.
        old = [entry for entry in vouched_for if entry.stamp.fits(path)]
        new = LedgerEntry(path.name, command, Stamp.of(draft))
        # A user with no home to write in still gets the table.
        with suppress(OSError, RuntimeError):
            Ledger(_receipt_folder(path), [*old, new]).save()


def _owners(path: Path) -> Owners:
    """Join a file's receipt to any ledger of its folder."""
    owners = Owners(path.parent)
    with suppress(OSError, RuntimeError):
        owners.ledger.entries += Ledger.of(_receipt_folder(path)).entries
    return owners


def _receipt_folder(path: Path) -> Path:
    """Say where a file's receipt is kept. `Path.home` raises RuntimeError if there is no home."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(state, "dwellgrid", "receipts", digest_of(os.path.realpath(path)))
