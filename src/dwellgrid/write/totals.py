"""Choose the file that `totals` writes its table to."""

import os
from pathlib import Path

from dwellgrid.errors import OutputError, RecipeError
from dwellgrid.sources.files import expand
from dwellgrid.write.table import OUTPUT_SUFFIXES, require_free_table


def totals_path(out: Path, inputs: list[str]) -> Path:
    """Choose the table's file, and refuse before the long work one that may not be written.

    Parameters
    ----------
    out : pathlib.Path
        What the user gave as ``--out``: a file, or a folder for ``totals.csv``.
    inputs : list of str
        The files, globs and zips that are being read.

    Returns
    -------
    pathlib.Path
        A file that is absent, or is an unedited table of ours.
    """
    if out.suffix.lower() not in OUTPUT_SUFFIXES:
        # A suffix with figures in it, as in "run.2020", is taken for part of a folder's name.
        if out.suffix[1:].isalpha() and not out.is_dir():
            suffixes = ", ".join(OUTPUT_SUFFIXES)
            raise RecipeError(
                f"--out is {out}. Give a folder, or a file that ends in one of {suffixes}."
            )
        out = out / "totals.csv"
    input_files = [os.path.realpath(file) for file in expand(inputs)]
    if os.path.realpath(out) in input_files:
        raise OutputError(
            f"{out} is one of the inputs, and would be overwritten. Choose another --out."
        )
    require_free_table(out)
    return out
