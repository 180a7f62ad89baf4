"""Find which of a draft's public layers can be had for its zones, and how large they are."""

from typing import NamedTuple

from dwellgrid.preflight.counts import WORLD_GRID, salvage_study
from dwellgrid.preflight.downloads import amount_in_words, missing_sizes, salvage_counts
from dwellgrid.preflight.findings import CheckFindings
from dwellgrid.recipe.load import Loaded
from dwellgrid.sources.reply import AbsentError, DownloadError
from dwellgrid.study.needs import Needs
from dwellgrid.study.supplier import Supplier
from dwellgrid.tiles import Engine

# This many tiles of elevation are about 1 GB, which is too long a wait for a first map. The largest
# country needs under half as many tiles of GHSL.
_MOST_PIECES = 200


class Availability(NamedTuple):
    """What the servers say of some sources.

    Attributes
    ----------
    sizes : dict of str to str
        By a source's name, how much there is to download, in words.
    lacking : dict of str to str
        By a source's name, a sentence that says why it does not suit a first map here.
    """

    sizes: dict[str, str]
    lacking: dict[str, str]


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
    found = Availability({}, {})
    supplier = Supplier()
    unreported = CheckFindings()
    loaded = salvage_counts(loaded, supplier, unreported)
    with Engine.start() as engine:
        study = salvage_study(loaded, engine, unreported)
    if study.grid is WORLD_GRID:
        return found
    needs = Needs(loaded.recipe, study)
    for mention in loaded.mentions:
        name = mention.terms.name
        try:
            pieces = supplier.planned(mention, needs).plan.pieces
            if len(pieces) > _MOST_PIECES:
                found.lacking[name] = f"It is left out, as its {len(pieces):,} tiles take long."
            elif sizes := missing_sizes(pieces):
                found.sizes[name] = amount_in_words(sizes)
        except AbsentError as error:
            found.lacking[name] = f"It is left out. {error}"
        except DownloadError:
            break
    return found
