"""The ledger of an output folder: which command wrote which file, and what the file then held."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter, ValidationError

from dwellgrid.sources.stamp import Stamp
from dwellgrid.store import atomic

# An output folder has one folder for the ledger and the runs' drafts, and one for old outputs.
WORK = ".runs"
EARLIER = "earlier"

_LEDGER = Path(WORK, "ledger")


@dataclass(frozen=True)
class LedgerEntry:
    """One file that a command wrote.

    Attributes
    ----------
    name : str
        The file's path, relative to the output folder.
    command : str
        The command that wrote it, such as ``"map"``.
    stamp : Stamp
        Its size, time and checksum as it was written.
    """

    name: str
    command: str
    stamp: Stamp


_ENTRIES = TypeAdapter(list[LedgerEntry])


@dataclass
class Ledger:
    """The entries of one output folder.

    Attributes
    ----------
    out : Path
        The output folder.
    entries : list of LedgerEntry
        A name has several if commands share the file, and while an old file gives way to a new one.
    """

    out: Path
    entries: list[LedgerEntry]

    @classmethod
    def of(cls, out: Path) -> Self:
        """Read a folder's ledger.

        Parameters
        ----------
        out : Path
            The output folder, which need not exist.

        Returns
        -------
        Ledger
            Its entries. A ledger that is missing or damaged has none, and vouches for nothing.
        """
        try:
            entries = _ENTRIES.validate_json((out / _LEDGER).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            entries = []
        return cls(out, entries)

    def named(self, name: str) -> list[LedgerEntry]:
        """Find the entries of a name. Many file systems ignore letter case, so this does too.

        Parameters
        ----------
        name : str
            A file's path, relative to the output folder.

        Returns
        -------
        list of LedgerEntry
            Its entries, whether or not the file is still as they say.
        """
        folded = name.casefold()
        return [entry for entry in self.entries if entry.name.casefold() == folded]

    def writers(self, name: str) -> set[str]:
        """Find the commands that wrote a file as it now is.

        Parameters
        ----------
        name : str
            The file's path, relative to the output folder.

        Returns
        -------
        set of str
            The commands; none if the file has since been edited or replaced.
        """
        # A GIS that has a GeoPackage open keeps its edits in a log beside it.
        log = self.out / f"{name}-wal"
        if name.lower().endswith(".gpkg") and log.is_file() and log.stat().st_size:
            return set()
        return {entry.command for entry in self.named(name) if entry.stamp.fits(self.out / name)}

    def forget(self, names: Collection[str], command: str | None = None) -> None:
        """Remove the entries of some files.

        Parameters
        ----------
        names : collection of str
            The files' paths, spelt exactly as they were entered.
        command : str, optional
            The command whose entries are removed; by default every command's.
        """
        self.entries = [
            entry
            for entry in self.entries
            if entry.name not in names or command not in (None, entry.command)
        ]

    def save(self) -> None:
        """Write the ledger whole, and safely on disk."""
        with atomic(self.out / _LEDGER, durable=True) as partial:
            partial.write_bytes(_ENTRIES.dump_json(self.entries))
