"""The real censuses on which accuracy is measured, and the measure."""

import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.measure import CASES
from dwellgrid.evaluate.validation import Validation, read_validations
from dwellgrid.jobs.run import start
from dwellgrid.models.section import with_method
from dwellgrid.population.series import Series
from dwellgrid.zonal.homes import PeopleMap

MODELS = ("auto", "area", "proportional", "forest", "xgboost")

Recipe = dict[str, Any]


class Case(NamedTuple):
    """A recipe, the finer zones that it is scored on, and the error of version 0.1.0 there."""

    name: str
    recipe_file: str
    fine_file: str
    released_error: float

    @property
    def folder(self) -> Path:
        """Cases that share a folder are one region."""
        return (CASES / self.recipe_file).parent

    def recipe(self) -> Recipe:
        """The recipe with the fine zones as its validation. Its paths are relative to `folder`."""
        recipe = tomllib.loads((CASES / self.recipe_file).read_text("utf-8"))
        return recipe | {"validation": [recipe["census"][0] | {"zones": self.fine_file}]}


REAL = (
    Case("Tokyo's wards", "tokyo/wards.toml", "areas.gpkg", 0.229),
    Case("Tokyo's towns", "tokyo/towns.toml", "areas.gpkg", 0.133),
    Case("Cambridge", "cambridge/tracts.toml", "blocks.gpkg", 0.526),
    Case("China", "china/prefectures.toml", "counties.gpkg", 0.246),
    Case("Buenos Aires", "buenosaires/map.toml", "fine.gpkg", 0.398),
    Case("Porto Alegre", "portoalegre/map.toml", "fine.gpkg", 0.529),
    Case("Belarus", "belarus/map.toml", "fine.gpkg", 0.242),
    Case("Lot", "lot/map.toml", "fine.gpkg", 0.574),
    Case("São Miguel", "saomiguel/map.toml", "fine.gpkg", 0.520),
    Case("Las Palmas", "laspalmas/map.toml", "fine.gpkg", 0.477),
)


def errors(recipe: Recipe, models: Sequence[str], out: Path) -> list[float]:
    """Score each model's raster alone, as anyone else's would be. No file is written."""
    found = []
    with start("map", recipe, out) as (study, outputs, _):
        (fine,) = read_validations(study)
        for model in models:
            series = Series.of(study, with_method(study.recipe.model, model), outputs.scratch)
            allocation = series.allocation(fine.when)
            validation = Validation.of(study.engine, fine, allocation)
            mapped = validation.people(study.engine, PeopleMap([allocation.people]))
            found.append(validation.answer.relative_mae(mapped))
    return found


def by_model(values: Iterable[float]) -> str:
    """Put each of `MODELS` beside its figure."""
    return ", ".join(f"{model} {value:.3f}" for model, value in zip(MODELS, values, strict=True))
