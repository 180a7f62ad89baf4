"""Gather what the checks find, so that one problem does not hide the next."""

from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from dwellgrid.errors import DwellgridError, InputError
from dwellgrid.notes import Note, Notes, Problem


class CheckFindings:
    """All that the checks of one recipe have found so far.

    Attributes
    ----------
    problems : list of Problem
        What would stop a run. Each text is a whole line, as the user will read it.
    notes : Notes
        What is worth a look, but would not stop a run.
    facts : list of str
        What the inputs hold, such as the number of people and the size of the grid.
    tables : list of str
        How each block's counts were understood, in a few lines.

    Examples
    --------
    >>> findings = CheckFindings()
    >>> for key in ("layers.roads", "layers.to_road"):
    ...     with findings.caught(key):
    ...         raise InputError("No file matches roads.gpkg.")
    >>> [problem.text for problem in findings.problems]
    ['layers.roads: No file matches roads.gpkg.']
    """

    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.notes = Notes()
        self.facts: list[str] = []
        self.tables: list[str] = []
        # These are the problems' sentences before any key was put in front of them.
        self._told: set[str] = set()

    def add_problem(self, problem: Problem, under: str = "") -> None:
        """Record a problem, even if the same was found elsewhere.

        Parameters
        ----------
        problem : Problem
            What would stop a run.
        under : str
            The recipe's key to list it under, such as ``census[1]``. This becomes the problem's
            key, and leads its text.
        """
        self._told.add(problem.text)
        if under:
            problem = replace(problem, text=f"{under}: {problem.text}", key=under)
        self.problems.append(problem)

    def add_new(self, found: Iterable[Note | Problem], under: str = "") -> None:
        """Record notes and problems, leaving out those that have been told already.

        Several checks may stumble on one faulty file, which the user needs to hear of only once.

        Parameters
        ----------
        found : iterable of Note or Problem
            What a check has found. If it raises an error part of the way, the rest is lost.
        under : str
            The recipe's key to list the problems under, as for `add_problem`.
        """
        for finding in found:
            if isinstance(finding, Note):
                self.notes.add(finding)
            elif finding.text not in self._told:
                self.add_problem(finding, under)

    @contextmanager
    def caught(self, under: str = "") -> Iterator[None]:
        """Record an error of a block of code as a problem, and go on after the block.

        Parameters
        ----------
        under : str
            The recipe's key to list the problem under, as for `add_problem`.

        Yields
        ------
        None
            Once, to run the block.
        """
        try:
            yield
        except DwellgridError as error:
            self.add_new([error.problem], under)
        except OSError as error:
            text = f"Cannot use {error.filename}: {error.strerror}. Check it, and --out."
            self.add_new([Problem(text)], under)

    def has_problem_at(self, keys: Container[str]) -> bool:
        """Say whether some parts of the recipe have a problem.

        Parameters
        ----------
        keys : container of str
            The recipe's keys, such as ``census[1]``.

        Returns
        -------
        bool
            Whether any problem is about one of them.
        """
        return any(problem.key in keys for problem in self.problems)


def raise_or_note(found: Iterable[Note | Problem], notes: Notes) -> None:
    """Stop at the first problem, as every command but `check` does.

    Parameters
    ----------
    found : iterable of Note or Problem
        What a check of the inputs finds. It is read no further than the first problem.
    notes : Notes
        Takes the notes that come before it.

    Raises
    ------
    InputError
        With the first problem, if there is any.
    """
    for finding in found:
        if isinstance(finding, Problem):
            raise InputError(finding.text, finding.code)
        notes.add(finding)
