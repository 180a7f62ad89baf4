"""Download all that a recipe needs, so that later runs need no network."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dwellgrid.jobs.vocabulary import VOCABULARY
from dwellgrid.recipe.load import RecipeLike, load_recipe
from dwellgrid.sources.cache import cache_folder
from dwellgrid.sources.download import doubts_about
from dwellgrid.sources.pieces import size_in_words
from dwellgrid.study.study import lay_out
from dwellgrid.study.supplier import Supplier, without_layers
from dwellgrid.study.urls import fetch_layer_urls
from dwellgrid.tiles import Engine


@dataclass(frozen=True)
class FetchResult:
    """What `fetch` has in the cache for a recipe. Printing it gives the command's text.

    Attributes
    ----------
    folder : pathlib.Path
        The cache.
    sources : list of dict
        Each public source's `name`, `version`, `fetched`, `licence` and `credit`, as
        ``summary.json`` will give them.
    size_bytes : int
        The size of their files.
    warnings : list of str
        What there is to look into.

    Examples
    --------
    >>> import dwellgrid
    >>> dwellgrid.fetch("recipe.toml").size_bytes
    0
    """

    folder: Path
    sources: list[dict[str, Any]]
    size_bytes: int
    warnings: list[str]

    def __str__(self) -> str:
        lines = [f"{each['name']} {each['version']}: {each['licence']}" for each in self.sources]
        lines += [f"Note: {warning}" for warning in self.warnings]
        if self.sources:
            lines.append(f"These take {size_in_words(self.size_bytes)} in {self.folder}.")
        return "\n".join([*lines, "The recipe now runs with no network."])


def fetch(
    recipe: RecipeLike, *, out: str | Path | None = None, refresh: bool = False
) -> FetchResult:
    """Download the public sources and the URLs that a recipe names.

    Every other command does this by itself for what it needs. This one fetches for all of them at
    once, and computes nothing. What the cache already has is not fetched again.

    Parameters
    ----------
    recipe : str, pathlib.Path or dict
        A TOML file, or a dict of the same shape.
    out : str or pathlib.Path, optional
        The folder that later runs will write to; by default ``out`` beside the recipe. Only files
        at the recipe's own URLs are linked into it.
    refresh : bool, default False
        Whether to move each source that is not pinned to its newest version.

    Returns
    -------
    FetchResult
        The sources, with their versions and licences.

    Examples
    --------
    The recipe that `demo` writes has only local files:

    >>> import dwellgrid
    >>> print(dwellgrid.fetch("recipe.toml"))
    The recipe now runs with no network.
    """
    supplier = Supplier(refresh)
    loaded = supplier.with_counts(load_recipe(recipe, out, VOCABULARY))
    with Engine.start() as engine:
        study = lay_out(without_layers(loaded), engine)
        loaded = supplier.with_layer_files(loaded, study, published=True)
        fetch_layer_urls(loaded.recipe, study)
    return FetchResult(
        folder=cache_folder(),
        sources=[record.as_dict() for record in supplier.records],
        size_bytes=sum(file.stamp.size for file in supplier.files),
        warnings=[note.text for note in supplier.notes] + doubts_about(study.stack.sources.inputs),
    )
