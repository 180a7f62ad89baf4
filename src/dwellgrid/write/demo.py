"""Write the demo's inputs, and replace no file that a demo did not write."""

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from dwellgrid.errors import OutputError, listed
from dwellgrid.sources.files import checksum
from dwellgrid.sources.stamp import is_plain_file
from dwellgrid.synthetic.files import write_region

# This file has the checksums of those that a demo has written here, and so may write again.
_LEDGER = ".demo"


def write_inputs(folder: Path) -> None:
    """Write the demo's inputs and recipe, without running it.

    Parameters
    ----------
    folder : pathlib.Path
        Where to write. It is made if it is missing.

    Raises
    ------
    OutputError
        If a file that is the user's, or that they have edited, would be replaced.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=folder) as scratch:
            write_region(Path(scratch))
            drafts = sorted(Path(scratch).iterdir())
            _require_room(folder, [draft.name for draft in drafts])
            # The ledger comes first, so that a demo that is killed now can be run again.
            with (folder / _LEDGER).open("a") as ledger:
                ledger.writelines(f"\n{checksum(str(draft))}" for draft in drafts)
            for draft in drafts:
                draft.replace(folder / draft.name)
    except OSError as error:
        raise OutputError(
            f"Cannot write the demo to {folder}: {error.strerror}. Name another folder."
        ) from error


def _require_room(folder: Path, names: list[str]) -> None:
    """Refuse a folder in which any of `names` is the user's own."""
    checksums = _read_ledger(folder / _LEDGER)
    in_the_way = []
    if checksums is None:
        in_the_way.append(_LEDGER)
        checksums = []
    if not checksums:
        # No demo has been here, so any outputs are the user's too.
        names = [*names, "out"]
    for name in names:
        path = folder / name
        if not os.path.lexists(path):
            continue
        if not is_plain_file(path) or checksum(str(path)) not in checksums:
            in_the_way.append(name)
    if in_the_way:
        raise OutputError(
            f"The demo would overwrite your {listed(in_the_way)} in {folder}. "
            "Name another folder: `dwellgrid demo DIR`."
        )


def _read_ledger(ledger: Path) -> list[str] | None:
    """Read the checksums in the demo's ledger, or give None if something else has its name."""
    if not os.path.lexists(ledger):
        return []
    if not is_plain_file(ledger):
        return None
    text = ledger.read_text("ascii", errors="replace")
    return text.split() if re.fullmatch(r"[0-9a-f\s]*", text) else None
