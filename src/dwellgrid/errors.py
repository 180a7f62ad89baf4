"""The errors that dwellgrid raises on purpose. Each message names the file, the key or row, and the remedy."""

import difflib
from collections.abc import Iterable

from dwellgrid.notes import Code, Problem


class DwellgridError(Exception):
    """The root of every error that the command line shows without a traceback.

    Parameters
    ----------
    text : str
        The message, which names the file, the key or row, and the remedy.
    code : Code
        What kind of problem it is, for code that can work around that kind.

    Attributes
    ----------
    problem : Problem
        The message and the code, as one value.

    Examples
    --------
    >>> import dwellgrid
    >>> try:
    ...     dwellgrid.map_population("absent.toml")
    ... except dwellgrid.DwellgridError as error:
    ...     print(error)
    Cannot read the recipe absent.toml: No such file or directory. `dwellgrid init` writes one.
    """

    def __init__(self, text: str, code: Code = Code.OTHER) -> None:
        super().__init__(text)
        self.problem = Problem(text, code)


class RecipeError(DwellgridError, ValueError):
    """A recipe, an expression or an argument asks for something that cannot be done."""


class InputError(DwellgridError, ValueError):
    """A file or an array cannot be read, or does not hold what was asked of it."""


class LimitError(DwellgridError, ValueError):
    """The job is past a stated limit."""


class OutputError(DwellgridError):
    """Outputs could not be written. Earlier ones are as they were."""


class AuditError(DwellgridError):
    """A map does not hold the people that it was given."""


def listed(items: Iterable[object], most: int = 10) -> str:
    """Join items for a message.

    >>> listed("abcd", most=2)
    'a, b and 2 more'
    """
    texts = [str(item) for item in items]
    return ", ".join(texts[:most]) + (
        f" and {len(texts) - most:,} more" if len(texts) > most else ""
    )


def suggestion(word: str, known: Iterable[str]) -> str:
    """Point from a mistyped name to the nearest known one, or else to all of them.

    >>> suggestion("resolutoin", ["crs", "resolution"])
    "Did you mean 'resolution'?"
    """
    names = list(known)
    if near := difflib.get_close_matches(word, names, n=1):
        return f"Did you mean {near[0]!r}?"
    return f"Choose from: {listed(names, 30)}." if names else "There are none to choose from."
