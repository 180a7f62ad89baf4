"""Whose files lie in an output folder, and so what a command may replace or move there."""

import fnmatch
import itertools
import os
import shutil
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

from dwellgrid.errors import OutputError, listed
from dwellgrid.sources.stamp import Stamp, is_plain_file
from dwellgrid.store import atomic
from dwellgrid.write.ledger import EARLIER, Ledger, LedgerEntry
from dwellgrid.write.marks import likely_writers, listed_outputs

SIDECARS = (
    ".aux.xml",
    ".ovr",
)  # A GIS leaves statistics and overviews that would show the old map.
RECORDS = (
    "summary.json",
    "report.html",
)  # Each command writes these, and moves another's to `earlier`.
_SHARED = (
    "land_*.parquet"  # It is named for its content, so any command that writes it writes the same.
)


def is_shared(name: str) -> bool:
    return fnmatch.fnmatchcase(name, _SHARED)


class Owners:
    """A folder's files and their writers. A file with no writer is the user's."""

    def __init__(self, out: Path) -> None:
        self.out = out
        self.ledger = Ledger.of(out)
        self._writers: dict[str, set[str]] = {}

    @cached_property
    def _listed(self) -> dict[str, set[str]]:
        """Who lists each name outside the ledger. Once the ledger has a command's files, its lists are out of date."""
        # A command's summary, report and land may have been entered by another's run, so they do not count.
        data = [entry for entry in self.ledger.entries if not entry.name.endswith(RECORDS)]
        recorded = {entry.command for entry in data if not is_shared(entry.name)}
        return {name: commands - recorded for name, commands in listed_outputs(self.out).items()}

    def writers(self, name: str) -> set[str]:
        """The commands that wrote a file: by the ledger, or by its marks if the ledger has never heard of it."""
        if name not in self._writers:
            if self.ledger.named(name) or not os.path.lexists(self.out / name):
                self._writers[name] = self.ledger.writers(name)
            else:
                self._writers[name] = likely_writers(self.out / name, self._listed.get(name, set()))
        return self._writers[name]

    def last_set(self, command: str) -> list[str]:
        """The files that the command wrote, and that are still as it left them."""
        recorded = {entry.name for entry in self.ledger.entries if entry.command == command}
        recorded |= {name for name, commands in self._listed.items() if command in commands}
        present = sorted(path.name for path in self.out.iterdir() if path.name in recorded)
        return [name for name in present if command in self.writers(name)]

    def sidecars(self, name: str) -> list[str]:
        return [name + suffix for suffix in SIDECARS if os.path.lexists(self.out / (name + suffix))]

    def require_free(self, command: str, names: Iterable[str]) -> None:
        """Refuse if writing any of the names would cost the user, or another command, a file."""
        blocked: dict[str, list[str]] = {}
        for name in names:
            if reason := self._obstacle(command, name):
                blocked.setdefault(reason, []).append(name)
        if blocked:
            reasons = "; ".join(f"{listed(files)} ({reason})" for reason, files in blocked.items())
            raise OutputError(
                f"`dwellgrid {command}` would overwrite files in {self.out} that are not its own: {reasons}. "
                "Nothing was changed. Choose another --out, or move them away."
            )

    def _obstacle(self, command: str, name: str) -> str | None:
        path = self.out / name
        writers = self.writers(name)
        sidecars = self.sidecars(name)
        if path.is_symlink():
            return "a link"
        if path.is_dir():
            return "a folder"
        if path.exists() and not writers:
            return (
                "changed since dwellgrid wrote it"
                if self.ledger.named(name)
                else "not known to be dwellgrid's"
            )
        if writers and command not in writers and name not in RECORDS and not is_shared(name):
            return f"written by `dwellgrid {min(writers)}`"
        known = writers or self.ledger.named(name)
        if sidecars and not (
            known and all(is_plain_file(self.out / sidecar) for sidecar in sidecars)
        ):
            return f"it would be read with your {listed(sidecars)}"
        return None

    def keep_earlier(self, name: str, kept_as: str, replaceable_by: Collection[str]) -> None:
        """Keep a file in `earlier` too, in place of nothing but a file that the ledger shows we put there.

        With no command in `replaceable_by`, the file may hold a user's work, and no later run replaces it.
        """
        folder = self.out / EARLIER
        if os.path.lexists(folder) and not folder.is_dir():
            raise OutputError(
                f"{folder} is not a folder, and old outputs go there. Move it, or choose another --out."
            )
        wanted = Path(EARLIER, kept_as)
        numbered = (wanted.with_stem(f"{wanted.stem}.{number}") for number in itertools.count(2))
        choices = (path.as_posix() for path in itertools.chain([wanted], numbered))
        target = next(choice for choice in choices if self._can_take(choice, replaceable_by))
        with atomic(self.out / target) as partial:
            try:
                partial.hardlink_to(self.out / name)
            except OSError:
                shutil.copy2(self.out / name, partial)
        self.ledger.entries = [entry for entry in self.ledger.entries if entry.name != target]
        self.ledger.entries += [
            LedgerEntry(target, command, Stamp.of(self.out / target)) for command in replaceable_by
        ]

    def _can_take(self, name: str, commands: Collection[str]) -> bool:
        if self.sidecars(name):
            return False
        return not os.path.lexists(self.out / name) or not self.ledger.writers(name).isdisjoint(
            commands
        )
