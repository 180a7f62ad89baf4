"""Each model's error when the real cases are varied, and on a synthetic rural region."""

import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine
from scipy import ndimage
from scipy.spatial import KDTree

from benchmarks.cases import MODELS, REAL, Case, Recipe, by_model, errors
from benchmarks.measure import CASES, Row

# The cases that are varied, and the other cell sizes that each is mapped at.
_RESOLUTIONS_M = {"Tokyo's wards": (50, 250), "Cambridge": (15, 60), "China": (2500, 5000)}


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
    for resolution in _RESOLUTIONS_M[case.name]:
        yield f"{resolution} m cells", recipe | {"grid": {"resolution": resolution}}
    if case.name == "China":  # Its many variations would take an hour at 1 km.
        recipe |= {"grid": {"resolution": 2500}}
    yield "6 useless layers", with_useless_layers(recipe, folder)
    for zones in (10, 50, 300):
        for seed in seeds:
            yield f"{zones} random zones, seed {seed}", regrouped(recipe, zones, seed)


def run(quick: bool) -> Iterator[Row]:
    seeds = range(1 if quick else 3)
    cases = [case for case in REAL if case.name in _RESOLUTIONS_M] if CASES.is_dir() else []
    table = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def scored(job: str, variation: str, recipe: Recipe) -> Row:
            table.append(errors(recipe, MODELS, folder / "out"))
            return Row(job, variation, note=by_model(table[-1]))

        for case in cases[: 2 if quick else None]:
            with chdir(case.folder):
                for variation, recipe in _variations(case, folder, seeds):
                    yield scored(case.name, variation, recipe)
        for seed in range(2 if quick else 6):
            yield scored("Rural (synthetic)", f"12 zones, seed {seed}", rural(folder, seed))
    size = f"{len(table)} variations"
    ratios = np.array(table)[:, :1] / table
    yield Row("Median", size, note=by_model(np.median(table, axis=0)))
    yield Row("Median ratio of auto to each", size, note=by_model(np.median(ratios, axis=0)))
    yield Row("Worst ratio of auto to each", size, note=by_model(ratios.max(axis=0)))
