"""The relative MAE of each model on finer zones than it saw: real cases, and variations."""

import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine
from scipy import ndimage
from scipy.spatial import KDTree

from benchmarks.measure import CASES, Row
from dwellgrid.evaluate.validation import Validation, read_validations
from dwellgrid.jobs.run import start
from dwellgrid.models.section import with_method
from dwellgrid.population.series import Series
from dwellgrid.zonal.homes import PeopleMap

MODELS = ("auto", "proportional", "forest", "xgboost", "area")

Recipe = dict[str, Any]


class Case(NamedTuple):
    name: str
    recipe_file: str
    fine_file: str
    resolutions_m: tuple[int, ...] = ()

    @property
    def folder(self) -> Path:
        return (CASES / self.recipe_file).parent

    def recipe(self) -> Recipe:
        """Its paths are relative to `folder`."""
        recipe = tomllib.loads((CASES / self.recipe_file).read_text())
        return recipe | {"validation": [recipe["census"][0] | {"zones": self.fine_file}]}


REAL = (
    Case("Tokyo wards", "tokyo/wards.toml", "areas.gpkg", (50, 250)),
    Case("Tokyo towns", "tokyo/towns.toml", "areas.gpkg"),
    Case("Cambridge", "cambridge/tracts.toml", "blocks.gpkg", (15, 60)),
    Case("China", "china/prefectures.toml", "counties.gpkg", (2500, 5000)),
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


def regrouped(recipe: Recipe, zones: int, seed: int) -> Recipe:
    """Make a new census by joining each fine zone to the nearest of some chosen at random."""
    fine = gpd.read_file(recipe["validation"][0]["zones"])
    fine = fine.set_geometry(fine.make_valid(method="structure"))[
        ["population", "geometry"]
    ].dropna()
    middles = shapely.get_coordinates(
        shapely.centroid(fine.to_crs("EPSG:6933").geometry.to_numpy())
    )
    code = KDTree(np.random.default_rng(seed).choice(middles, zones, replace=False)).query(middles)[
        1
    ]
    coarse = fine.assign(code=code).dissolve("code", "sum").reset_index()
    return recipe | {"census": [recipe["census"][0] | {"zones": coarse}]}


def with_useless_layers(recipe: Recipe, folder: Path) -> Recipe:
    """Add two amounts and four levels of noise, from white to smooth."""
    zones = gpd.read_file(recipe["census"][0]["zones"]).to_crs("EPSG:6933")
    left, bottom, right, top = zones.total_bounds
    size = 1.2 * max(right - left, top - bottom) / 400
    place = Affine(size, 0, left - 30 * size, 0, -size, top + 30 * size)
    random, layers = np.random.default_rng(0), dict(recipe["layers"])
    for k, (kind, blur) in enumerate(
        [("amount", 0), ("amount", 6), *(("level", blur) for blur in (0, 3, 10, 30))]
    ):
        noise = ndimage.gaussian_filter(random.normal(size=(400, 400)), blur)
        values = np.exp(noise / noise.std()) if kind == "amount" else noise
        layers[f"noise_{k}"] = {
            "raster": _raster(folder / f"noise_{k}.tif", values, place),
            "kind": kind,
        }
    model = dict(recipe.get("model", {}))
    if "covariates" in model:
        model["covariates"] = [
            *model["covariates"],
            *(name for name in layers if name not in recipe["layers"]),
        ]
    return recipe | {"layers": layers, "model": model}


def rural(folder: Path, seed: int) -> Recipe:
    """A synthetic region of 12 zones.

    People live in 2% of its cells, in the lowlands, and another 1% have only barns.
    """
    random, shape, place = (
        np.random.default_rng(seed),
        (240, 320),
        Affine(100, 0, 0, 0, -100, 24_000),
    )
    hills, patches = (ndimage.gaussian_filter(random.normal(size=shape), blur) for blur in (20, 2))
    hills, appeal = hills / hills.std(), patches / patches.std() - 0.3 * hills / hills.std()
    homes_m2 = (appeal > np.quantile(appeal, 0.98)) * random.lognormal(5, 0.8, shape)
    barns_m2 = (random.random(shape) < 0.01) * random.lognormal(4, 0.5, shape)
    people = 0.03 * homes_m2 * random.lognormal(-0.15 * hills, 0.4)

    def squares(side: int) -> Recipe:
        rows, cols = np.indices((shape[0] // side, shape[1] // side)).reshape(2, -1) * side
        boxes = shapely.box(*place @ (cols, rows + side), *place @ (cols + side, rows))
        counts = people.reshape(shape[0] // side, side, -1, side).sum(axis=(1, 3)).ravel()
        zones = gpd.GeoDataFrame(
            {"code": range(len(counts)), "population": counts}, geometry=boxes, crs="EPSG:6933"
        )
        return {"year": 2020, "zones": zones, "id": "code", "count": "population"}

    layers = {
        "built": {
            "raster": _raster(folder / "built.tif", homes_m2 + barns_m2, place),
            "kind": "amount",
        },
        "built_5": {"focal": "built", "window": 5},
        "elevation": {
            "raster": _raster(folder / "elevation.tif", 500 + 150 * hills, place),
            "kind": "level",
        },
        "slope": {"slope": "elevation"},
    }
    grid = {"like": layers["built"]["raster"]}
    return {"grid": grid, "census": [squares(80)], "validation": [squares(5)], "layers": layers}


def _raster(path: Path, values: np.ndarray, place: Affine) -> str:
    with rasterio.open(
        path, "w", "GTiff", *values.shape[::-1], 1, "EPSG:6933", place, "float32"
    ) as file:
        file.write(values.astype(np.float32), 1)
    return str(path)


def _variations(case: Case, folder: Path, seeds: range) -> Iterator[tuple[str, Recipe]]:
    recipe = case.recipe()
    for resolution in case.resolutions_m:
        yield f"{resolution} m cells", recipe | {"grid": {"resolution": resolution}}
    if case.name == "China":  # Its many variations would take an hour at 1 km.
        recipe |= {"grid": {"resolution": 2500}}
    yield "6 useless layers", with_useless_layers(recipe, folder)
    for zones in (10, 50, 300):
        for seed in seeds:
            yield f"{zones} random zones, seed {seed}", regrouped(recipe, zones, seed)


def run(quick: bool) -> Iterator[Row]:
    varied, seeds = [], range(1 if quick else 3)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def scored(job: str, variation: str, recipe: Recipe) -> Row:
            found = errors(recipe, MODELS, folder / "out")
            if variation != "as given":
                varied.append(found)
            return Row(job, variation, note=_listed(found))

        for case in REAL[: 3 if quick else None] if CASES.is_dir() else ():
            with chdir(case.folder):
                yield scored(case.name, "as given", case.recipe())
                for variation, recipe in (
                    _variations(case, folder, seeds) if case.resolutions_m else ()
                ):
                    yield scored(case.name, variation, recipe)
        for seed in range(2 if quick else 6):
            yield scored("Rural (synthetic)", f"12 zones, seed {seed}", rural(folder, seed))
    table, size = np.array(varied), f"{len(varied)} variations"
    yield Row("Median", size, note=_listed(np.median(table, axis=0)))
    yield Row(
        "Median ratio of auto to each", size, note=_listed(np.median(table[:, :1] / table, axis=0))
    )
    yield Row("Worst ratio of auto to each", size, note=_listed((table[:, :1] / table).max(axis=0)))


def _listed(values: Any) -> str:
    return ", ".join(f"{model} {value:.3f}" for model, value in zip(MODELS, values, strict=True))
