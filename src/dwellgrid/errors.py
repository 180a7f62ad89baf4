"""The errors that dwellgrid raises on purpose.

Each message names the file, the key or row, and the remedy.
"""

import difflib
from collections.abc import Iterable

from dwellgrid.notes import Code, Problem

# A message offers up to this many choices. More would bury the remedy.
MOST_CHOICES = 30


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

    Parameters
    ----------
    items : iterable
        What to name, each as `str` shows it.
    most : int
        How many to name. The rest are only counted.

    Returns
    -------
    str
        The items, with commas between them.

    Examples
    --------
    >>> listed("abcd", most=2)
    'a, b and 2 more'
    """
    texts = [str(item) for item in items]
    named = ", ".join(texts[:most])
    if len(texts) <= most:
        return named
    return f"{named} and {len(texts) - most:,} more"


def suggestion(word: str, known: Iterable[str]) -> str:
    """Point from a mistyped name to the nearest known one, or else to all of them.

    Parameters
    ----------
    word : str
        What the user wrote.
    known : iterable of str
        The names that would have been accepted.

    Returns
    -------
    str
        A sentence to end a message with.

    Examples
    --------
    >>> suggestion("resolutoin", ["crs", "resolution"])
    "Did you mean 'resolution'?"
    """
    names = list(known)
    if not names:
        return "There are none to choose from."
    if nearest := difflib.get_close_matches(word, names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {listed(names, MOST_CHOICES)}."
