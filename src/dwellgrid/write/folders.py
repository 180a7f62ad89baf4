"""Where outputs lie: in the output folder itself, or in its one folder of single runs."""

from pathlib import Path

RUNS = "runs"
"""The folder, within an output folder, that holds single runs of growth."""


def names_in(folder: Path) -> list[str]:
    """List all that lies where an output can, be it a file or not.

    Parameters
    ----------
    folder : pathlib.Path
        An output folder, or the one in which its files are staged.

    Returns
    -------
    list of str
        The paths, relative to the folder and in order.
    """
    paths = list(folder.iterdir())
    runs = folder / RUNS
    if runs.is_dir() and not runs.is_symlink():
        paths += runs.iterdir()
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def files_in(folder: Path) -> list[str]:
    """List the files that lie where an output can.

    Parameters
    ----------
    folder : pathlib.Path
        An output folder, or the one in which its files are staged.

    Returns
    -------
    list of str
        Their paths, relative to the folder and in order.
    """
    return [name for name in names_in(folder) if (folder / name).is_file()]
