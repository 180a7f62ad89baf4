"""Fetch what a recipe names, and rewrite it as if its user had downloaded the files.

Counts come first, since they say where the layers are needed. Nothing after this knows whether a
file was fetched.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dwellgrid.catalogue.blank import blank_raster
from dwellgrid.catalogue.registry import CATALOGUE
from dwellgrid.catalogue.source import Order, Plan
from dwellgrid.errors import InputError
from dwellgrid.grid import Grid
from dwellgrid.notes import Note
from dwellgrid.recipe.complaints import KeyPath
from dwellgrid.recipe.load import CACHE, Loaded
from dwellgrid.recipe.mentions import Mention, Tables, find_urls, with_files, with_value
from dwellgrid.sources.cache import Kept
from dwellgrid.sources.download import doubts_about
from dwellgrid.sources.pieces import fetch_pieces
from dwellgrid.sources.schemes import localised
from dwellgrid.study.needs import Needs
from dwellgrid.study.study import Study, lay_out, with_layers
from dwellgrid.summary.provenance import SourceRecord
from dwellgrid.tiles import Engine

# Where there are no features these layers are zero, of these kinds. Others have no value.
_KINDS_WHEN_EMPTY = {"sum": "amount", "density": "level", "cover": "level"}


@dataclass(frozen=True)
class Planned:
    """One mention of a source, with what is to be fetched for it.

    Attributes
    ----------
    mention : Mention
        The place in the recipe.
    order : Order
        What it asks of the source.
    plan : Plan
        The source's answer.
    """

    mention: Mention
    order: Order[Any]
    plan: Plan


@dataclass
class Supplier:
    """Fetches the sources and URLs of one run, and keeps account of them.

    Attributes
    ----------
    refresh : bool
        Whether to ask each source for its newest version, in place of the one in the cache.
    records : list of SourceRecord
        Each source that has been supplied, with its credit.
    notes : list of Note
        What the sources have found that a user should know.
    files : set of Kept
        The sources' files in the cache.
    """

    refresh: bool = False
    records: list[SourceRecord] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    files: set[Kept] = field(default_factory=set)

    def study_of(self, loaded: Loaded, engine: Engine, *, published: bool) -> Study:
        """Fetch all that a recipe lacks, and lay it out.

        Parameters
        ----------
        loaded : Loaded
            The recipe.
        engine : Engine
            What is to run the work on tiles.
        published : bool
            Whether the rasters under ``[compare]`` are needed.

        Returns
        -------
        Study
            The inputs on their grid, with the credits of the sources.
        """
        loaded = self.with_counts(loaded)
        study = lay_out(without_layers(loaded), engine)
        loaded = self.with_layer_files(loaded, study, published=published)
        study.notes.add(*self.notes)
        return replace(with_layers(study, loaded), credits=tuple(self.records))

    def with_counts(self, loaded: Loaded) -> Loaded:
        """Fetch the zones and the tables, and whatever else is needed to choose the grid.

        Parameters
        ----------
        loaded : Loaded
            The recipe.

        Returns
        -------
        Loaded
            The recipe with their paths.
        """
        tables: Tables = loaded.tables
        for place, url in find_urls(tables, loaded.context["vocabulary"]):
            tables = self.with_url(loaded, tables, place, url)
        mentions = [mention for mention in loaded.mentions if not mention.needs_region]
        tables = self.delivered(tables, [self.planned(mention) for mention in mentions])
        return loaded if tables is loaded.tables else loaded.rewritten(dict(tables))

    def with_layer_files(self, loaded: Loaded, study: Study, *, published: bool) -> Loaded:
        """Fetch the layers' sources, as far as the zones and the years need them.

        Parameters
        ----------
        loaded : Loaded
            The recipe, as `with_counts` gave it.
        study : Study
            Its counts on their grid.
        published : bool
            Whether the rasters under ``[compare]`` are needed.

        Returns
        -------
        Loaded
            The recipe with their paths.
        """
        mentions = [each for each in loaded.mentions if published or not each.is_published]
        if not mentions:
            return loaded
        needs = Needs(loaded.recipe, study)
        tables = self.delivered(loaded.tables, [self.planned(each, needs) for each in mentions])
        return loaded.rewritten(dict(tables))

    def with_url(self, loaded: Loaded, tables: Tables, place: KeyPath, url: str) -> Tables:
        """Fetch one URL.

        Parameters
        ----------
        loaded : Loaded
            The recipe, for its folder of outputs.
        tables : mapping
            Its tables so far.
        place : KeyPath
            Where they have the URL.
        url : str
            The URL.

        Returns
        -------
        mapping
            The tables with its path.
        """
        path = localised(url, loaded.out / CACHE / "urls")
        self.notes += map(Note, doubts_about([path]))
        return with_value(tables, place, path)

    def planned(self, mention: Mention, needs: Needs | None = None) -> Planned:
        """Ask a source what one mention of it takes.

        Parameters
        ----------
        mention : Mention
            The place in the recipe.
        needs : Needs, optional
            The ground and the years, which counts do without.

        Returns
        -------
        Planned
            No data have been fetched yet.
        """
        order = Order(mention.keys, tuple(mention.targets), mention.beside, refresh=self.refresh)
        if needs is not None:
            order = replace(order, place=needs.ground(mention), years=needs.years(mention))
        return Planned(mention, order, CATALOGUE[mention.terms.name].plan(order))

    def delivered(self, tables: Tables, plans: Sequence[Planned]) -> Tables:
        """Fetch what some plans lack, all at once.

        Parameters
        ----------
        tables : mapping
            The recipe's tables.
        plans : sequence of Planned
            Some of their mentions.

        Returns
        -------
        mapping
            The tables with files in place of those mentions.
        """
        pieces = [piece for planned in plans for piece in planned.plan.pieces]
        all_kept = iter(fetch_pieces(pieces, "Fetching"))
        for planned in plans:
            kept = list(itertools.islice(all_kept, len(planned.plan.pieces)))
            supply = planned.plan.supply([file.path for file in kept])
            self.notes += [Note(text, key=planned.mention.key) for text in supply.notes]
            if supply.files.get("features") == []:
                tables = self._without_features(tables, planned)
            else:
                tables = with_files(tables, planned.mention, supply.files, supply.keys)
            if "cells" not in planned.mention.targets:
                self._record(planned, kept)
        return tables

    def _without_features(self, tables: Tables, planned: Planned) -> Tables:
        mention = planned.mention
        family = mention.targets["features"]
        lack = f"{mention.terms.name} has no features on or near the zones"
        if family not in _KINDS_WHEN_EMPTY:
            raise InputError(f"{lack}, so {mention.key} has no values. Take that layer out.")
        self.notes.append(Note(f"{lack}, so {mention.key} is zero.", key=mention.key))
        layer = zero_layer(mention, _KINDS_WHEN_EMPTY[family], planned.order.ground.grid)
        return with_value(tables, mention.place, layer)

    def _record(self, planned: Planned, kept: list[Kept]) -> None:
        name = planned.mention.terms.name
        credit = planned.plan.credit or CATALOGUE[name].credit
        last_day = max((file.fetched.isoformat() for file in kept), default=None)
        record = SourceRecord(
            name=name,
            version=planned.plan.version,
            fetched=last_day,
            licence=credit.licence,
            credit=credit.words,
        )
        if record not in self.records:
            self.records.append(record)
        self.files.update(kept)


def without_layers(loaded: Loaded) -> Loaded:
    """Set a recipe's layers aside, so that its counts can be laid out before they are fetched.

    Parameters
    ----------
    loaded : Loaded
        The recipe.

    Returns
    -------
    Loaded
        The same, with no layers.
    """
    return replace(loaded, recipe=loaded.recipe.model_copy(update={"layers": {}}))


def zero_layer(mention: Mention, kind: str, grid: Grid) -> dict[str, Any]:
    """Define a layer that is zero everywhere, to take the place of a source's.

    Parameters
    ----------
    mention : Mention
        The layer that it replaces.
    kind : str
        Its kind.
    grid : Grid
        The map's cells.

    Returns
    -------
    dict
        Its keys, as a recipe has them.
    """
    covariate = mention.beside.get("covariate", True)
    return {"raster": blank_raster(grid), "kind": kind, "fill": 0, "covariate": covariate}
