"""Find which of a draft's public layers can be had for its zones, and how large they are."""

from dataclasses import dataclass, field, replace

from dwellgrid.catalogue.ghsl import LAST_OBSERVED_EPOCH, GhslKeys
from dwellgrid.preflight.counts import WORLD_GRID, salvage_study
from dwellgrid.preflight.downloads import amount_in_words, missing_sizes, salvage_counts
from dwellgrid.preflight.findings import CheckFindings
from dwellgrid.recipe.load import Loaded
from dwellgrid.recipe.mentions import Mention
from dwellgrid.sources.reply import AbsentError, DownloadError
from dwellgrid.study.needs import Needs
from dwellgrid.study.supplier import Supplier
from dwellgrid.tiles import Engine

# This many tiles of elevation are about 1 GB, which is too long a wait for a first map. The largest
# country needs under half as many tiles of GHSL.
_MOST_PIECES = 200


@dataclass(frozen=True)
class Availability:
    """What the servers say of some sources.

    Attributes
    ----------
    sizes : dict of str to str
        By a source's name, how much there is to download, in words.
    lacking : dict of str to str
        By a source's name, a sentence that says why it does not suit a first map here.
    epochs : dict of str to int
        By a source's name, the epoch to take because a mirror lacks those of the map's years.
    """

    sizes: dict[str, str] = field(default_factory=dict)
    lacking: dict[str, str] = field(default_factory=dict)
    epochs: dict[str, int] = field(default_factory=dict)


def availability_of(loaded: Loaded) -> Availability:
    """Ask after each public layer of a recipe, without downloading it.

    Parameters
    ----------
    loaded : Loaded
        The sound part of the recipe.

    Returns
    -------
    Availability
        It says nothing if the counts cannot be read or the network is down. `check` tells of both.
    """
    found = Availability()
    unreported = CheckFindings()
    loaded = salvage_counts(loaded, Supplier(), unreported)
    with Engine.start() as engine:
        study = salvage_study(loaded, engine, unreported)
    if study.grid is WORLD_GRID:
        return found
    needs = Needs(loaded.recipe, study)
    for mention in loaded.mentions:
        try:
            _look_for(mention, needs, found)
        except AbsentError as error:
            found.lacking[mention.terms.name] = f"It is left out. {error}"
        except DownloadError:
            break
    return found


def _look_for(mention: Mention, needs: Needs, found: Availability) -> None:
    """Measure a source. A mirror that has only one epoch of GHSL mostly has the last observed."""
    try:
        _measure(mention, needs, found)
    except AbsentError as error:
        if not isinstance(mention.keys, GhslKeys):
            raise
        keys = mention.keys.model_copy(update={"years": (LAST_OBSERVED_EPOCH,)})
        try:
            _measure(replace(mention, keys=keys), needs, found)
        except AbsentError:
            raise error from None
        found.epochs[mention.terms.name] = LAST_OBSERVED_EPOCH


def _measure(mention: Mention, needs: Needs, found: Availability) -> None:
    name = mention.terms.name
    pieces = Supplier().planned(mention, needs).plan.pieces
    if len(pieces) > _MOST_PIECES:
        found.lacking[name] = f"It is left out, as its {len(pieces):,} tiles take long."
    elif sizes := missing_sizes(pieces):
        found.sizes[name] = amount_in_words(sizes)
