"""What the jobs that give a frame share: their choices, their files and their notes."""

import os
import warnings
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from dwellgrid.errors import OutputError, RecipeError, suggestion
from dwellgrid.write.table import require_free_table


class NoteWarning(UserWarning):
    """Something to look into, of which a function that gives a frame tells its caller."""


def require_choice(option: str, value: str | None, choices: Collection[str]) -> None:
    """Refuse a value that an option does not take.

    Parameters
    ----------
    option : str
        The option's name.
    value : str or None
        What the user gave, if anything.
    choices : collection of str
        What it takes.
    """
    if value is not None and value not in choices:
        raise RecipeError(f"`{option}` cannot be {value!r}. {suggestion(str(value), choices)}")


def require_free_outputs(
    command: str, outputs: Iterable[str | Path | None], inputs: Iterable[Any]
) -> None:
    """Refuse, before the long work, files that may not be written.

    Parameters
    ----------
    command : str
        The command that would write them.
    outputs : iterable of str, pathlib.Path or None
        The files, with None for one that is not asked for.
    inputs : iterable
        What the user gave to be read, of which some may be paths.
    """
    taken = {os.path.realpath(given) for given in inputs if isinstance(given, str | Path)}
    for path in filter(None, outputs):
        if os.path.realpath(path) in taken:
            raise OutputError(
                f"{path} is also an input or another output, and would be overwritten. "
                "Choose another name."
            )
        taken.add(os.path.realpath(path))
        require_free_table(Path(path), command)


def reported(frame: pd.DataFrame, notes: list[str], findings: Mapping[str, Any]) -> pd.DataFrame:
    """Give a frame its findings, and warn the user's own code of each note.

    Parameters
    ----------
    frame : pandas.DataFrame
        A job's result.
    notes : list of str
        What to look into.
    findings : mapping
        Plain values, by their names in the frame's ``attrs``.

    Returns
    -------
    pandas.DataFrame
        The same frame, with the notes as ``attrs["warnings"]``.
    """
    frame.attrs = {**frame.attrs, **findings, "warnings": notes}
    for note in notes:
        warnings.warn(note, NoteWarning, stacklevel=3)
    return frame
