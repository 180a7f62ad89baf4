"""Fetch a recipe's counts, and say what its layers would download without doing so."""

from collections.abc import Sequence
from typing import NamedTuple

from dwellgrid.grid import Grid
from dwellgrid.preflight.counts import WORLD_GRID
from dwellgrid.preflight.findings import CheckFindings
from dwellgrid.recipe.complaints import KeyPath, dotted_place
from dwellgrid.recipe.load import Loaded
from dwellgrid.recipe.mentions import Mention, Tables, find_urls, with_value
from dwellgrid.sources.cache import Entry, cache_folder
from dwellgrid.sources.pieces import Piece, at_once, size_in_words
from dwellgrid.study.needs import Needs
from dwellgrid.study.study import Study
from dwellgrid.study.supplier import Planned, Supplier, zero_layer
from dwellgrid.zones.faults import several

_BUILDING_KINDS = {"count": "amount", "footprint": "amount", "volume": "amount", "height": "level"}


class Pending(NamedTuple):
    """What one mention of a source has yet to download.

    Attributes
    ----------
    planned : Planned
        The mention and its plan.
    sizes : dict of Entry to int or None
        The bytes of each piece that the cache lacks, or None where the server does not say.
    """

    planned: Planned
    sizes: dict[Entry, int | None]


def salvage_counts(loaded: Loaded, supplier: Supplier, findings: CheckFindings) -> Loaded:
    """Fetch the zones and tables that can be fetched. Nothing can be planned without them.

    Parameters
    ----------
    loaded : Loaded
        The sound part of the recipe.
    supplier : Supplier
        What fetches them.
    findings : CheckFindings
        Takes the problem of each that fails.

    Returns
    -------
    Loaded
        The recipe with their paths, and without the parts that failed.
    """
    tables: Tables = loaded.tables
    faulty: list[KeyPath] = []
    for place, url in find_urls(tables, loaded.context["vocabulary"]):
        faulty.append(place)
        with findings.caught(dotted_place(place[:2])):
            tables = supplier.with_url(loaded, tables, place, url)
            faulty.pop()
    for mention in loaded.mentions:
        if not mention.needs_region:
            faulty.append(mention.place)
            with findings.caught(mention.key):
                tables = supplier.delivered(tables, [supplier.planned(mention)])
                faulty.pop()
    if tables is loaded.tables and not faulty:
        return loaded
    return loaded.rewritten(dict(tables), faulty)


def salvage_layer_files(
    loaded: Loaded, study: Study, supplier: Supplier, findings: CheckFindings
) -> tuple[Loaded, list[Pending]]:
    """Give the layers their files where the cache has them, and measure the rest.

    Parameters
    ----------
    loaded : Loaded
        The recipe, as `salvage_counts` gave it.
    study : Study
        Its counts on their grid, as far as they could be read.
    supplier : Supplier
        What plans the downloads.
    findings : CheckFindings
        Takes the problem of each source that cannot be had.

    Returns
    -------
    loaded : Loaded
        The recipe. A layer of zeros stands in for each that is not in the cache, so that the
        layers which are made from it can still be checked.
    pending : list of Pending
        What a run would download.
    """
    if not loaded.mentions:
        return loaded, []
    needs = Needs(loaded.recipe, study)
    tables: Tables = loaded.tables
    pending = []
    unfetched = list(loaded.mentions)
    for mention in loaded.mentions if study.grid is not WORLD_GRID else ():
        with findings.caught(mention.key):
            planned = supplier.planned(mention, needs)
            if sizes := missing_sizes(planned.plan.pieces):
                pending.append(Pending(planned, sizes))
            else:
                tables = supplier.delivered(tables, [planned])
                unfetched.remove(mention)
    findings.add_new(supplier.notes)

    layers = [mention for mention in unfetched if not mention.is_published]
    for mention in layers:
        tables = _with_zeros(tables, mention, study.grid)
    return loaded.rewritten(dict(tables)), pending


def missing_sizes(pieces: Sequence[Piece]) -> dict[Entry, int | None]:
    """Ask the size of each piece that the cache lacks.

    Parameters
    ----------
    pieces : sequence of Piece
        Those of a plan.

    Returns
    -------
    dict of Entry to int or None
        The bytes of each, or None where the server does not say.
    """
    missing = [piece for piece in pieces if not piece.entry.kept()]
    sizes = at_once(lambda piece: piece.measure(), missing)
    return {piece.entry: size for piece, size in zip(missing, sizes, strict=True)}


def download_lines(pending: list[Pending]) -> list[str]:
    """Say what a run would download.

    Parameters
    ----------
    pending : list of Pending
        What the cache lacks.

    Returns
    -------
    list of str
        The whole, and then a line for each place in the recipe. None if nothing is lacking.
    """
    if not pending:
        return []
    # Two layers may need the same piece.
    all_sizes = {entry: size for each in pending for entry, size in each.sizes.items()}
    lines = [
        f"To download into {cache_folder()}: {amount_in_words(all_sizes)}. These are checked "
        "only once `dwellgrid fetch` or a run has fetched them:"
    ]
    for planned, sizes in pending:
        source = f"{planned.mention.terms.name} {planned.plan.version}"
        lines.append(f"  {planned.mention.key}: {source}, {amount_in_words(sizes)}")
    return lines


def amount_in_words(sizes: dict[Entry, int | None]) -> str:
    """Add up some pieces.

    Parameters
    ----------
    sizes : dict of Entry to int or None
        The bytes of each, or None where that is unknown.

    Returns
    -------
    str
        Such as "120 MB in 4 pieces".
    """
    size = size_in_words(sum(size or 0 for size in sizes.values()))
    lead = "over " if None in sizes.values() else ""
    return f"{lead}{size} in {several(len(sizes), 'piece')}"


def _with_zeros(tables: Tables, mention: Mention, grid: Grid) -> Tables:
    """Replace a layer by zeros, or buildings by the four layers that they usually give.

    The name of the buildings then counts as faulty, which lets the layers of their uses be named.
    """
    name = mention.place[1]
    (family,) = mention.targets.values()
    if family != "buildings":
        kind = {"raster": mention.terms.defaults.get("kind"), "sum": "amount"}.get(family, "level")
        return with_value(tables, mention.place, zero_layer(mention, str(kind), grid))
    layers = {key: layer for key, layer in tables["layers"].items() if key != name}
    for part, part_kind in _BUILDING_KINDS.items():
        layers[f"{name}_{part}"] = zero_layer(mention, part_kind, grid)
    return with_value(tables, ("layers",), layers)
