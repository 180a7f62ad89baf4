"""The whole story on a synthetic region: its past, its present and two futures."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from dwellgrid.errors import OutputError, listed
from dwellgrid.jobs.grow import grow
from dwellgrid.jobs.map import map_population
from dwellgrid.jobs.results import GrowResult, MapResult
from dwellgrid.sources.files import checksum
from dwellgrid.sources.stamp import is_plain_file
from dwellgrid.synthetic.files import write_region

_LEDGER = (
    ".demo"  # The checksums of the files that a demo has written here, and so may write again.
)


@dataclass(frozen=True)
class DemoResult:
    """The demo's folder and its two runs."""

    folder: Path
    """It holds the inputs and ``recipe.toml``."""
    past: MapResult
    """The census years."""
    future: GrowResult
    """The two scenarios."""

    def __str__(self) -> str:
        return (
            f"A synthetic region, with its recipe, is in {self.folder}\n\n"
            f"Past and present (dwellgrid map)\n{self.past}\n\nTwo futures (dwellgrid grow)\n{self.future}"
        )


def demo(folder: str | Path = "dwellgrid-demo", *, workers: int | None = None) -> DemoResult:
    """Generate a small synthetic region with known truth, write its inputs and recipe, and run it.

    Args:
        folder: Where to write. A file that is not the demo's own, or that has been edited, is never replaced.
        workers: The number of threads; by default one a core.
    """
    folder = Path(folder).absolute()
    write_inputs(folder)
    past = map_population(folder / "recipe.toml", workers=workers)
    return DemoResult(
        folder, past, grow(folder / "recipe.toml", out=folder / "out" / "future", workers=workers)
    )


def write_inputs(folder: Path) -> None:
    """Write the demo's inputs and recipe, without running it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=folder) as scratch:
            write_region(Path(scratch))
            drafts = sorted(Path(scratch).iterdir())
            _require_room(folder, [draft.name for draft in drafts])
            with (folder / _LEDGER).open("a") as ledger:
                ledger.writelines(f"\n{checksum(str(draft))}" for draft in drafts)
            for draft in drafts:
                draft.replace(folder / draft.name)
    except OSError as error:
        raise OutputError(
            f"Cannot write the demo to {folder}: {error.strerror}. Name another folder."
        ) from error


def _checksums(ledger: Path) -> list[str] | None:
    """Read the demo's ledger, or give None if something else has its name."""
    if not os.path.lexists(ledger):
        return []
    if not is_plain_file(ledger):
        return None
    text = ledger.read_text("ascii", errors="replace")
    return text.split() if re.fullmatch(r"[0-9a-f\s]*", text) else None


def _require_room(folder: Path, names: list[str]) -> None:
    ours = _checksums(folder / _LEDGER)
    needed = names if ours else [*names, "out"]
    present = [folder / name for name in needed if os.path.lexists(folder / name)]
    theirs = [
        path.name
        for path in present
        if not is_plain_file(path) or checksum(str(path)) not in (ours or ())
    ]
    if ours is None:
        theirs.insert(0, _LEDGER)
    if theirs:
        raise OutputError(
            f"The demo would overwrite your {listed(theirs)} in {folder}. Name another folder: `dwellgrid demo DIR`."
        )
