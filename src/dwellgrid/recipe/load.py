"""Load a recipe from TOML or from a dict."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dwellgrid.errors import RecipeError
from dwellgrid.recipe.complaints import complaints, toml_complaint
from dwellgrid.recipe.schema import Recipe
from dwellgrid.recipe.text import decode_text

RecipeLike = str | Path | Mapping[str, Any]
CACHE = ".cache"
MAX_BYTES = 2**20


@dataclass(frozen=True)
class Loaded:
    """A valid recipe, with its name for messages, its text, and the folder for its outputs."""

    recipe: Recipe
    name: str
    text: str
    out: Path
    faulty_layers: frozenset[str] = frozenset()
    """Those that `salvage_recipe` has left out."""


def load_recipe(source: RecipeLike, out: str | Path | None = None) -> Loaded:
    """Read a TOML file, or take a dict of the same shape, in which frames and arrays may stand for paths.

    A RecipeError has a line for each fault.
    """
    loaded, faults = salvage_recipe(source, out)
    if loaded is None or faults:
        raise RecipeError("\n".join(faults))
    return loaded


def salvage_recipe(
    source: RecipeLike, out: str | Path | None = None
) -> tuple[Loaded | None, list[str]]:
    """Give a recipe's faults, and what is left of it without the faulty blocks, layers and tables."""
    if not isinstance(source, Mapping) and not _is_path(source):
        raise RecipeError(
            f"The recipe should be the path of a TOML file, or a dict, not {repr(source)[:60]}."
        )
    if out is not None and not _is_path(out):
        raise RecipeError(f"`out` should be the path of a folder, not {repr(out)[:60]}.")
    if isinstance(source, Mapping):
        name, base, text, data = "the recipe", Path.cwd(), None, dict(source)
    else:
        name, base, text = str(source), Path(source).absolute().parent, _read(Path(source))
        data = _parse(text, name)
    folder = Path(out).absolute() if out is not None else base / "out"
    layers = data.get("layers")
    context: dict[str, Any] = {
        "base": base,
        "layers": set(layers if isinstance(layers, Mapping) else ()),
        "spill": folder / CACHE / "given",
    }
    faults: list[str] = []
    for _ in range(2):
        try:
            recipe = Recipe.model_validate(data, context=context)
        except ValidationError as error:
            faults = faults or [f"{name}: {line}" for line in complaints(error)]
            data = _without(data, {fault["loc"][:2] for fault in error.errors()})
        else:
            text = text or _as_text(recipe)
            return Loaded(
                recipe, name, text, folder, frozenset(context["layers"] - recipe.layers.keys())
            ), faults
    return None, faults


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and "\0" not in str(value)


def _as_text(recipe: Recipe) -> str:
    """Write a recipe that came as a dict. An undated source is held under the year None, which is not shown."""
    written = json.loads(
        recipe.model_dump_json(exclude_defaults=True),
        object_hook=lambda table: table.get("None", table) if len(table) == 1 else table,
    )
    return json.dumps(written, indent=2, ensure_ascii=False)


def _without(data: dict[str, Any], faulty: set[tuple[str | int, ...]]) -> dict[str, Any]:
    kept: dict[str, Any] = {"grid": {"resolution": 1000}}  # Any grid will do to look at the files.
    for key, value in data.items():
        if key == "layers" and isinstance(value, Mapping):
            kept[key] = {name: layer for name, layer in value.items() if (key, name) not in faulty}
        elif key in ("census", "totals", "validation") and isinstance(value, list):
            kept[key] = [block for at, block in enumerate(value) if (key, at) not in faulty]
        elif not any(place[:1] == (key,) for place in faulty):
            kept[key] = value
    return kept


def _read(path: Path) -> str:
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
    return re.sub(r"\r+\n?", "\n", decode_text(data, None, str(path)))


def _parse(text: str, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise RecipeError(f"{name}: {toml_complaint(error, text)}") from None
    except (RecursionError, ValueError):
        raise RecipeError(
            f"{name}: a value is too long or too deeply nested to be read. Simplify it."
        ) from None
