"""What a public source is: given an order, it plans which pieces to fetch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from dwellgrid.catalogue.ground import Ground
from dwellgrid.errors import InputError
from dwellgrid.recipe.named import Purpose, SourceKeys, SourceTerms
from dwellgrid.sources.pieces import Piece

Keys = TypeVar("Keys", bound=SourceKeys)


class UnpublishedError(InputError):
    """A source has nothing for a country or a level, so that another may be tried."""


class Credit(NamedTuple):
    """The terms on which data may be used.

    Attributes
    ----------
    licence : str
        The licence's name.
    words : str
        How its makers ask to be credited.
    """

    licence: str
    words: str


@dataclass(frozen=True)
class Order(Generic[Keys]):
    """What one place in a recipe asks of a source.

    Attributes
    ----------
    keys : SourceKeys
        The source's own keys.
    purposes : tuple of Purpose
        What it is to stand for.
    beside : mapping
        The other keys that the user wrote in that table, such as `year` or `fill`.
    place : Ground or None
        The ground that a layer must cover. Counts are fetched before that is known.
    years : tuple of int
        The years that are mapped or learned from. With none, the latest data are wanted.
    refresh : bool
        Whether to ask what the newest version is, even if one is in the cache.
    """

    keys: Keys
    purposes: tuple[Purpose, ...]
    beside: Mapping[str, Any] = field(default_factory=dict)
    place: Ground | None = None
    years: tuple[int, ...] = ()
    refresh: bool = False

    @property
    def ground(self) -> Ground:
        """The ground that a layer must cover."""
        assert self.place is not None
        return self.place


@dataclass(frozen=True)
class Supply:
    """What a source has to show for its pieces.

    Attributes
    ----------
    files : mapping of Purpose to object
        For each purpose, a path, a list of paths, or a table of year to those. Features that do
        not exist on the ground are an empty list.
    keys : mapping
        The keys that say how to read these very files, such as their column of ids.
    notes : tuple of str
        What a user should know of them.
    """

    files: Mapping[Purpose, Any]
    keys: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Plan:
    """What must be fetched for an order, and what it will then give.

    Attributes
    ----------
    version : str
        The version of the data, as a recipe would pin it.
    pieces : sequence of Piece
        All that is needed, whether or not the cache has it.
    supply : callable
        Is given the path of each piece, in their order.
    credit : Credit, optional
        The terms of these data, where those differ from one country or version to the next.
    """

    version: str
    pieces: Sequence[Piece]
    supply: Callable[[list[Path]], Supply]
    credit: Credit | None = None


@dataclass(frozen=True)
class Source:
    """All that dwellgrid knows of one public source.

    Attributes
    ----------
    terms : SourceTerms
        Its name, its keys, and what it can stand for.
    about : str
        What it holds, with the unit, the resolution and the dates.
    credit : Credit
        Its licence, and how to credit it.
    plan : callable
        ``plan(order)`` gives a `Plan`. It may fetch small indexes, which it keeps in the cache,
        but no data.
    """

    terms: SourceTerms
    about: str
    credit: Credit
    plan: Callable[[Order[Any]], Plan]
