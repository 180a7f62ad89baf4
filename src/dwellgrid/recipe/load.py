"""Load a recipe from TOML or from a dict."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import ValidationError

from dwellgrid.errors import RecipeError
from dwellgrid.recipe.complaints import SHOWN_VALUE_CHARACTERS, KeyPath, complaints, toml_complaint
from dwellgrid.recipe.mentions import Mention, find_mentions, with_stand_ins
from dwellgrid.recipe.schema import Recipe
from dwellgrid.recipe.text import decode_text
from dwellgrid.recipe.vocabulary import Vocabulary

RecipeLike = str | Path | Mapping[str, Any]

# The name of the cache's folder, within that of the outputs.
CACHE = ".cache"
# A recipe is a page or two. A file past a megabyte is some other file, named by mistake.
MAX_BYTES = 2**20
# This stands in for a faulty `[grid]`, since any grid will do to look at the files.
_ANY_GRID = {"resolution": 1000}


@dataclass(frozen=True)
class Loaded:
    """A valid recipe, and where it came from.

    Attributes
    ----------
    recipe : Recipe
        The checked tables, with every path made absolute.
    name : str
        What messages call it: its path, or "the recipe" for a dict.
    text : str
        The file's text, or JSON for a dict. The recipe's hash is taken of this.
    out : Path
        The folder for its outputs.
    faulty_layers : frozenset of str
        The layers that `salvage_recipe` has left out.
    tables : dict
        The sound tables, as they were written.
    mentions : tuple of Mention
        The public sources that they name. Until those are fetched, `recipe` has a made-up path for
        each.
    context : dict
        What the tables were checked with.
    """

    recipe: Recipe
    name: str
    text: str
    out: Path
    faulty_layers: frozenset[str] = frozenset()
    tables: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    mentions: tuple[Mention, ...] = ()
    context: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    def rewritten(self, tables: dict[str, Any], faulty: Iterable[KeyPath] = ()) -> Self:
        """Check the tables again, now that files stand in place of some sources.

        Parameters
        ----------
        tables : dict
            The new tables.
        faulty : iterable of KeyPath
            Places whose layers, blocks or tables are to be left out.

        Returns
        -------
        Loaded
            The new recipe. Its text, and so its hash, is still the user's.
        """
        checked = _checked(_without(tables, {place[:2] for place in faulty}), self.context)
        if checked.recipe is None:
            raise RecipeError("\n".join(f"{self.name}: {fault}" for fault in checked.faults))
        lost_layers = self.recipe.layers.keys() - checked.recipe.layers.keys()
        return replace(
            self,
            recipe=checked.recipe,
            faulty_layers=self.faulty_layers | lost_layers,
            tables=checked.tables,
            mentions=tuple(checked.mentions),
        )


class _Checked(NamedTuple):
    """What checking some tables has found. With any fault there is no `recipe`."""

    recipe: Recipe | None
    tables: dict[str, Any]
    mentions: list[Mention]
    faults: list[str]
    faulty_places: set[KeyPath]


class _Unchecked(NamedTuple):
    """A recipe's tables as they were given. Paths start from `base`, and a dict has no `text`."""

    tables: dict[str, Any]
    name: str
    base: Path
    text: str | None


def load_recipe(source: RecipeLike, out: str | Path | None, vocabulary: Vocabulary) -> Loaded:
    """Read and check a recipe.

    Parameters
    ----------
    source : str, Path or mapping
        A TOML file, or a dict of the same shape in which frames and arrays may stand for paths.
    out : str, Path or None
        The folder for the outputs. None means ``out`` beside the recipe.
    vocabulary : Vocabulary
        The kinds of layer and the methods that the recipe may name.

    Returns
    -------
    Loaded
        The recipe, with its name, its text and its folder for outputs.

    Raises
    ------
    RecipeError
        With a line for each fault.

    Examples
    --------
    >>> vocabulary = Vocabulary(families=(), methods=("auto", "area"))
    >>> tables = {"grid": {"resolution": 100}, "model": {"method": "area"}}
    >>> load_recipe(tables, None, vocabulary).recipe.model.method
    'area'
    """
    loaded, faults = salvage_recipe(source, out, vocabulary)
    if loaded is None or faults:
        raise RecipeError("\n".join(faults))
    return loaded


def salvage_recipe(
    source: RecipeLike, out: str | Path | None, vocabulary: Vocabulary
) -> tuple[Loaded | None, list[str]]:
    """Find a recipe's faults, and keep the rest of it, so that its files can be checked too.

    Parameters
    ----------
    source : str, Path or mapping
        A TOML file, or a dict of the same shape.
    out : str, Path or None
        The folder for the outputs. None means ``out`` beside the recipe.
    vocabulary : Vocabulary
        The kinds of layer and the methods that the recipe may name.

    Returns
    -------
    loaded : Loaded or None
        The recipe without its faulty blocks, layers and tables, if that much is valid.
    faults : list of str
        A line for each fault.
    """
    _require_paths(source, out)
    given = _unchecked(source)
    folder = given.base / "out" if out is None else Path(out).absolute()
    layers = given.tables.get("layers")
    layer_names = set(layers) if isinstance(layers, Mapping) else set()
    context = {
        "base": given.base,
        "layers": layer_names,
        "spill": folder / CACHE / "given",
        "vocabulary": vocabulary,
    }
    sound, faults = _sound_part(given.tables, context)
    recipe = sound.recipe
    faults = [f"{given.name}: {fault}" for fault in faults]
    if recipe is None:
        return None, faults
    text = given.text or _as_text(recipe)
    faulty_layers = frozenset(layer_names - recipe.layers.keys())
    mentions = tuple(sound.mentions)
    loaded = Loaded(
        recipe, given.name, text, folder, faulty_layers, sound.tables, mentions, context
    )
    return loaded, faults


def _require_paths(source: object, out: object) -> None:
    if not isinstance(source, Mapping) and not _is_path(source):
        shown = repr(source)[:SHOWN_VALUE_CHARACTERS]
        raise RecipeError(f"The recipe should be the path of a TOML file, or a dict, not {shown}.")
    if out is not None and not _is_path(out):
        shown = repr(out)[:SHOWN_VALUE_CHARACTERS]
        raise RecipeError(f"`out` should be the path of a folder, not {shown}.")


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and "\0" not in str(value)


def _unchecked(source: RecipeLike) -> _Unchecked:
    if isinstance(source, Mapping):
        return _Unchecked(dict(source), "the recipe", Path.cwd(), text=None)
    name = str(source)
    path = Path(source)
    text = _read(path)
    return _Unchecked(_parse(text, name), name, path.absolute().parent, text)


def _read(path: Path) -> str:
    """Give a file's text, with the line ends of any system made into line feeds."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise RecipeError(
            f"Cannot read the recipe {path}: {error.strerror}. `dwellgrid init` writes one."
        ) from None
    if len(data) > MAX_BYTES:
        raise RecipeError(
            f"{path} is past the limit of {MAX_BYTES:,} bytes for a recipe. Name a TOML file."
        )
    text = decode_text(data, None, str(path))
    return re.sub(r"\r+\n?", "\n", text)


def _parse(text: str, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise RecipeError(f"{name}: {toml_complaint(error, text)}") from None
    except (RecursionError, ValueError):
        raise RecipeError(
            f"{name}: a value is too long or too deeply nested to be read. Simplify it."
        ) from None


def _sound_part(tables: dict[str, Any], context: dict[str, Any]) -> tuple[_Checked, list[str]]:
    """Check the tables. If they have faults, check them once more without the faulty parts."""
    checked = _checked(tables, context)
    if not checked.faults:
        return checked, []
    return _checked(_without(tables, checked.faulty_places), context), checked.faults


def _checked(tables: dict[str, Any], context: dict[str, Any]) -> _Checked:
    """Check the tables, with a made-up path for each public source."""
    mentions, source_faults = find_mentions(tables, context["vocabulary"])
    faults = [text for _, text in source_faults]
    misnamed = {place[:2] for place, _ in source_faults}
    faulty_places = set(misnamed)
    recipe = None
    try:
        recipe = Recipe.model_validate(with_stand_ins(tables, mentions), context=context)
    except ValidationError as error:
        for fault, text in zip(error.errors(), complaints(error), strict=True):
            # A table whose source is at fault lacks its files too, which is no news.
            if misnamed.isdisjoint([fault["loc"][:1], fault["loc"][:2]]):
                faults.append(text)
                faulty_places.add(fault["loc"][:2])
    return _Checked(None if faults else recipe, tables, mentions, faults, faulty_places)


def _without(tables: dict[str, Any], faulty_places: set[KeyPath]) -> dict[str, Any]:
    """Leave out each faulty layer and block, and the whole of any other table with a fault."""
    kept: dict[str, Any] = {"grid": _ANY_GRID}
    for key, value in tables.items():
        places = [place for place in faulty_places if place[:1] == (key,)]
        if key == "layers" and isinstance(value, Mapping):
            kept[key] = {name: layer for name, layer in value.items() if (key, name) not in places}
        elif key in ("census", "totals", "validation") and isinstance(value, list):
            kept[key] = [block for at, block in enumerate(value) if (key, at) not in places]
        elif not places:
            kept[key] = value
    return kept


def _as_text(recipe: Recipe) -> str:
    """Write a recipe that came as a dict."""
    dumped = recipe.model_dump_json(exclude_defaults=True)
    tables = json.loads(dumped, object_hook=_without_year_none)
    return json.dumps(tables, indent=2, ensure_ascii=False)


def _without_year_none(table: dict[str, Any]) -> Any:
    """An undated source is held under the year None, which is not shown."""
    return table["None"] if table.keys() == {"None"} else table
