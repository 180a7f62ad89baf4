"""Rank models, sets of layers and published rasters on one validation."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dwellgrid.errors import InputError, LimitError, RecipeError, listed
from dwellgrid.evaluate.contest import (
    Contest,
    Contestant,
    HeldOutContest,
    ValidationContest,
    rescaled,
)
from dwellgrid.evaluate.ranking import flat_rows
from dwellgrid.evaluate.scores import by_area
from dwellgrid.jobs.assess import by_column, saturation_of, usable
from dwellgrid.jobs.map import with_method
from dwellgrid.jobs.results import CompareResult
from dwellgrid.jobs.run import Run, start
from dwellgrid.jobs.years import PEOPLE_PER_CELL, written
from dwellgrid.layers.field import blend
from dwellgrid.layers.raster import aligned
from dwellgrid.models.covariates import layers_read
from dwellgrid.population.homes import map_of
from dwellgrid.population.series import Series
from dwellgrid.recipe.layers import RasterSpec
from dwellgrid.recipe.load import RecipeLike
from dwellgrid.recipe.schema import ModelSection, Recipe
from dwellgrid.tiles import TILE_SIZE
from dwellgrid.when import When, file_safe
from dwellgrid.write.table import write_table
from dwellgrid.zonal.homes import PeopleMap
from dwellgrid.zonal.opening import one_map_of_people, open_files
from dwellgrid.zonal.stored import write_homes
from dwellgrid.zones.placed import Placed, nearest_census

USUAL_MODELS = ("proportional", "forest", "xgboost")
_MOST_POINTS = 1000


@dataclass(frozen=True)
class _Candidate:
    name: str
    section: ModelSection
    set: str | None


def compare(
    recipe: RecipeLike,
    *,
    out: str | Path | None = None,
    report: bool = True,
    workers: int | None = None,
    tile_size: int = TILE_SIZE,
) -> CompareResult:
    """Score what ``[compare]`` lists on the recipe's first validation, or else on its last census's held-out zones.

    Args:
        recipe: A TOML file, or a dict of the same shape in which frames and arrays may stand for paths.
        out: The folder for the outputs; by default ``out`` beside the recipe.
        report: Also write ``report.html``.
        workers: The number of threads; by default one a core.
        tile_size: The side of the tiles that are held in memory, in cells.
    """
    with start("compare", recipe, out, workers, None, tile_size) as run:
        candidates, validations = list(_candidates(run.recipe)), run.validations()
        first = replace(run.series(), section=candidates[0].section)
        dates = run.calendar.dates([zones.when.year for zones in validations[:1]] or None)
        when = dates[0] if validations else dates[-1]
        run.require_free(
            [f"compared_{when.label}.tif", "compare.csv", *(["report.html"] if report else [])]
        )
        run.warnings += [
            f"Only the first validation is used, not that of {each.when}."
            for each in validations[1:]
        ]
        run.require_rasters(
            [name for each in candidates for name in layers_read(run.stack, each.section)], [when]
        )
        published = {
            name: _published(run, paths, when) for name, paths in run.recipe.compare.rasters.items()
        }
        with run.timed("scoring"):
            seconds, contest = time.perf_counter(), _contest(run, first, when, validations[:1])
            entries, skipped = _models(run, contest, first, candidates, seconds)
            entries += _baseline_and_rasters(run, contest, first, published)
            contest, entries = _on_common_ground(run, contest, entries)
        with run.timed("writing"):
            findings = _write(run, contest, first, entries)
        findings["comparison"]["skipped"] = skipped
        summary = run.finish(findings, report)
    return CompareResult(run.loaded.out, summary)


def _candidates(recipe: Recipe) -> Iterator[_Candidate]:
    """Each method with each set of layers. The first, which is the recipe's own if that is listed, is the reference."""
    own, sets = recipe.model, recipe.compare.sets
    methods = recipe.compare.models or [own.method, *(() if sets else USUAL_MODELS)]
    learners = sorted(
        dict.fromkeys(each for each in methods if each != "area"),
        key=lambda each: each != own.method,
    )
    for method in learners or ["area"]:
        section = with_method(own, method)
        for name, layers in sets.items():
            # A prior from outside the set would bring back the very layer that the set leaves out.
            update = {"covariates": layers, "prior": own.prior if own.prior in layers else None}
            yield _Candidate(f"{method} ({name})", section.model_copy(update=update), name)
        if not sets:
            yield _Candidate(method, section, None)


def _contest(run: Run, first: Series, when: When, validations: list[Placed]) -> Contest:
    for zones in usable(run, validations, [when]):
        contest = ValidationContest.of(first, when, zones)
        if not (contest.trial.seen and run.calendar.census(when.year)):
            return contest
        run.warnings.append(
            f"The validation of {when} is not used, as it is no finer than the census."
        )
    return HeldOutContest.of(first, when)


def _published(run: Run, paths: tuple[str, ...], when: When) -> PeopleMap:
    """Ask the stack for the files, so that URLs are fetched and the summary lists them among the inputs."""
    files = run.stack.paths(RasterSpec.model_construct(raster={None: paths}, kind="amount"), when)
    opened = open_files(files)
    run.warnings += opened.nodata_notes(run.grid)
    return one_map_of_people(opened)


def _on_common_ground(
    run: Run, contest: Contest, entries: list[Contestant]
) -> tuple[Contest, list[Contestant]]:
    """Leave out, for every entry alike, the zones for which a published raster has no data."""
    known = ~np.isnan(np.sum([entry.mapped for entry in entries], axis=0))
    if known.all():
        return contest, entries
    answer = contest.answer
    lacking = listed(entry.name for entry in entries if np.isnan(entry.mapped).any())
    if not answer.counted[known].any():
        raise InputError(
            f"No zone with people has data in all of {lacking}. Compare fewer `rasters` at once."
        )
    run.warnings.append(
        f"No map is scored on zones with {answer.counted[~known].sum():,.0f} people, where there is no data in "
        f"{lacking}: {listed(answer.ids[~known])}."
    )
    return contest.only(known), [replace(entry, mapped=entry.mapped[known]) for entry in entries]


def _models(
    run: Run, contest: Contest, first: Series, candidates: list[_Candidate], started: float
) -> tuple[list[Contestant], list[dict[str, str]]]:
    entries, skipped = [], []
    for candidate in candidates:
        series = first if candidate is candidates[0] else replace(first, section=candidate.section)
        try:
            people, mapped = map_of(series, contest.when), contest.of_model(series)
        except LimitError as error:
            skipped.append({"name": candidate.name, "reason": str(error)})
            run.warnings.append(f"{candidate.name} is left out. {error}")
            continue
        run.warnings += [
            f"{candidate.name}: {n}"
            for fit in series.fits.values()
            for n in fit.model.describe().get("notes", ())
        ]
        seconds, started = round(time.perf_counter() - started, 2), time.perf_counter()
        entries.append(
            Contestant(
                candidate.name,
                "model",
                people,
                mapped,
                candidate.section.method,
                candidate.set,
                seconds,
            )
        )
    return entries, skipped


def _baseline_and_rasters(
    run: Run, contest: Contest, first: Series, published: dict[str, PeopleMap]
) -> Iterator[Contestant]:
    allocation, baseline = first.allocation(contest.when), contest.answer.baseline
    assert baseline is not None
    if first.section.method != "area":
        yield Contestant("area", "model", by_area(allocation).map, baseline, "area")
    for name, pixels in published.items():
        on_grid = aligned(pixels.bands[0], run.grid).stored(run.scratch)
        fair = rescaled(run.engine, on_grid, allocation)
        as_it_is, as_rescaled = contest.of_raster(name, pixels, fair)
        yield Contestant(name, "raster", PeopleMap([on_grid]), as_it_is)
        yield Contestant(f"{name} (rescaled)", "rescaled raster", fair, as_rescaled)


def _write(run: Run, contest: Contest, first: Series, entries: list[Contestant]) -> dict[str, Any]:
    when, answer, reference = contest.when, contest.answer, entries[0]
    if len({entry.name for entry in entries}) < len(entries):
        raise RecipeError(
            "[compare] `rasters` has the name of a model, or of another raster's rescaled map. Rename it."
        )
    name, fit = (
        f"compared_{when.label}.tif",
        first.fit(nearest_census(run.calendar.censuses, when.year)),
    )
    tags = when.tags | _homes_tags(run, name, reference, "population")
    (people,) = run.write(name, {"population": reference.people}, units=PEOPLE_PER_CELL, **tags)
    files: list[str] = []
    rows: list[dict[str, Any]] = []
    for entry in entries:
        row = {key: getattr(entry, key) for key in ("name", "kind", "model", "set", "seconds")}
        row |= answer.scores(entry.mapped, by_column(run)) | answer.as_shares(
            entry.mapped, contest.parent
        )
        row["difference"] = (
            None if entry is reference else _write_difference(run, entry, name, files)
        )
        row["points"] = answer.points(entry.mapped, _MOST_POINTS)
        rows.append(row | {"saturation": saturation_of(run, first, fit, when, entry.people)})
    rows = [
        {"rank": rank, **row}
        for rank, row in enumerate(sorted(rows, key=lambda row: row["relative_mae"]), 1)
    ]
    comparison = {
        "year": when.year,
        **contest.describe(rows),
        "reference": reference.name,
        "rows": rows,
    }
    write_table(pd.DataFrame(flat_rows(comparison)), run.folder / "compare.csv")
    year = {"year": when.year, "scenario": when.scenario, "file": name, "people": people}
    return {"comparison": comparison, "years": [year]}


def _write_difference(run: Run, entry: Contestant, reference: str, files: list[str]) -> str:
    """Names that differ only in signs or in letter case must not share a file."""
    stem = file_safe(entry.name).strip("_") or "map"
    while stem.casefold() in files:
        stem += "_"
    files.append(stem.casefold())
    name = f"difference_{stem}.tif"
    difference = blend([(entry.people, 1), (written(run, reference), -1)])
    tags = _homes_tags(run, name, entry, "difference") | {"minus": reference}
    run.write(name, {"difference": difference}, units=PEOPLE_PER_CELL, **tags)
    return name


def _homes_tags(run: Run, name: str, entry: Contestant, band: str) -> dict[str, str]:
    homes = entry.source.homes
    return {} if homes is None else write_homes(run.folder / name, homes, [band])
