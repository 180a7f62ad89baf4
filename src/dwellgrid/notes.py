"""What a run has to tell its user: notes on what to look into, and problems that stop it.

Each is a sentence, with fields for whatever code needs to know of it. Code tests those fields and
never the sentence, so that rewording a message cannot change what dwellgrid does.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from dwellgrid.when import When


class Code(Enum):
    """The kinds of finding that some code treats in a way of their own.

    Attributes
    ----------
    OTHER
        No code needs to tell this finding from others.
    UNSURE_CRS
        A file states no CRS, or one that its coordinates cannot be in.
    SWAPPED_AXES
        Longitudes and latitudes are in each other's place.
    """

    OTHER = auto()
    UNSURE_CRS = auto()
    SWAPPED_AXES = auto()


@dataclass(frozen=True)
class Finding:
    """One thing that a user should know.

    Attributes
    ----------
    text : str
        The sentences to show.
    code : Code
        What kind of finding it is.
    key : str
        The recipe's key that it is about, such as ``census[1]``, if there is one.
    when : When, optional
        The date that it is about, if there is one.
    """

    text: str
    code: Code = Code.OTHER
    key: str = ""
    when: When | None = None


class Note(Finding):
    """Something to look into, which does not stop a run."""


class Problem(Finding):
    """Something that stops a run. Each of dwellgrid's errors carries one."""


class Notes:
    """The notes of a run, in the order in which a user should read them.

    Examples
    --------
    >>> notes = Notes()
    >>> notes.add("A layer is held.", "A layer is held.")
    >>> notes.put_first("The demand is unsure.")
    >>> notes.texts
    ['The demand is unsure.', 'A layer is held.']
    """

    def __init__(self) -> None:
        self._notes: list[Note] = []

    def __iter__(self) -> Iterator[Note]:
        return iter(self._notes)

    def add(self, *notes: Note | str) -> None:
        """Put notes after the others.

        Parameters
        ----------
        *notes : Note or str
            The notes. A plain text is a note with no key and no date.
        """
        self._notes += _as_notes(notes)

    def put_first(self, *notes: Note | str) -> None:
        """Put notes before the others, because they bear on all that follows.

        Parameters
        ----------
        *notes : Note or str
            The notes. A plain text is a note with no key and no date.
        """
        self._notes[:0] = _as_notes(notes)

    @property
    def texts(self) -> list[str]:
        """The notes' sentences, each of them once."""
        return list(dict.fromkeys(note.text for note in self._notes))


def _as_notes(notes: Iterable[Note | str]) -> list[Note]:
    return [Note(note) if isinstance(note, str) else note for note in notes]
