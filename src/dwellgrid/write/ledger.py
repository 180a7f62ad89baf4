"""The ledger of an output folder: which command wrote which file, and what the file then held."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter, ValidationError

from dwellgrid.sources.stamp import Stamp
from dwellgrid.store import atomic

WORK = ".runs"
EARLIER = "earlier"
_LEDGER = Path(WORK, "ledger")


@dataclass(frozen=True)
class LedgerEntry:
    """One file that a command wrote. Its name is relative to the folder."""

    name: str
    command: str
    stamp: Stamp


_ENTRIES = TypeAdapter(list[LedgerEntry])


@dataclass
class Ledger:
    """A name has several entries if commands share the file, and while an old file gives way to a new one."""

    out: Path
    entries: list[LedgerEntry]

    @classmethod
    def of(cls, out: Path) -> Self:
        """Read a folder's ledger. One that is missing or damaged vouches for nothing."""
        try:
            return cls(out, _ENTRIES.validate_json((out / _LEDGER).read_bytes()))
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            return cls(out, [])

    def named(self, name: str) -> list[LedgerEntry]:
        """Many file systems ignore letter case, so the ledger does too."""
        folded = name.casefold()
        return [entry for entry in self.entries if entry.name.casefold() == folded]

    def writers(self, name: str) -> set[str]:
        """The commands that wrote the file as it now is: none, if it has since been edited or replaced."""
        log = self.out / f"{name}-wal"  # A GIS that has a GeoPackage open keeps its edits here.
        if name.lower().endswith(".gpkg") and log.is_file() and log.stat().st_size:
            return set()
        return {entry.command for entry in self.named(name) if entry.stamp.fits(self.out / name)}

    def save(self) -> None:
        with atomic(self.out / _LEDGER, durable=True) as partial:
            partial.write_bytes(_ENTRIES.dump_json(self.entries))
