"""Write a series' maps, and say of each year what it rests on. `map` and `grow` share this."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from dwellgrid.errors import listed
from dwellgrid.grid import Tile
from dwellgrid.jobs.run import Run
from dwellgrid.layers.field import Field, blend
from dwellgrid.layers.raster import mosaic, open_bands
from dwellgrid.models.covariates import layers_read
from dwellgrid.models.fitting import FittedModel, inhabitable
from dwellgrid.population.allocate import Allocation
from dwellgrid.population.audit import audit
from dwellgrid.population.groups import groups
from dwellgrid.population.homes import homes_of, homes_of_groups
from dwellgrid.population.novelty import share_unseen
from dwellgrid.population.series import Series
from dwellgrid.when import When
from dwellgrid.write.geotiff import tiles_of
from dwellgrid.zonal.homes import PeopleMap
from dwellgrid.zonal.opening import open_files, people_map
from dwellgrid.zonal.quantity import PEOPLE_PER_CELL
from dwellgrid.zonal.stored import homes_tags, write_homes
from dwellgrid.zones.placed import nearest_census

_FEW_YEARS = 5


def write_years(
    run: Run, series: Series, dates: Sequence[When], density: bool = False
) -> dict[str, Any]:
    """Write `population_YEAR.tif` and its companions; give the summary's `years` and `models`."""
    calendar, layers = series.calendar, layers_read(series.stack, series.section)
    run.require_rasters(layers, dates)
    years: list[dict[str, Any]] = []
    unseen: dict[tuple[str, ...], float] = {}
    for when in dates:
        with run.timed("fitting"):
            fit = series.fit(nearest_census(calendar.censuses, when.year))
        with run.timed("weighing"):
            allocation = series.allocation(when)
        with run.timed("writing"):
            verdict = _write_year(run, series, when, allocation, density)
            covariates = fit.covariates(series.stack, when)
            if (key := (fit.key, covariates.key, allocation.zoning.key)) not in unseen:
                seen = when == fit.census.when and allocation.zoning is fit.census.zoning
                unseen[key] = (
                    0.0
                    if seen
                    else share_unseen(run.engine, fit.sample, covariates, allocation.zoning)
                )
        notes = _basis(run, series, when, allocation) | _held(run, series, when, layers)
        file = {
            "year": when.year,
            "scenario": when.scenario,
            "file": f"population_{when.label}.tif",
        }
        years.append(
            file
            | {"people": verdict["counted"], "audit": verdict, "share_unseen": unseen[key], **notes}
        )
    with run.timed("writing"):
        _write_changes(run, dates)
    return {
        "years": years,
        "models": [_described(run, series.fits[year]) for year in sorted(series.fits)],
    }


def written(run: Run, name: str) -> Field:
    """One of the run's one-band rasters, as it lies on disk."""
    return mosaic(open_bands([str(run.folder / name)]), "amount")


def written_map(run: Run, when: When) -> PeopleMap:
    """One of the run's maps of people, with its homes, as `totals` would read them."""
    return people_map(open_files([str(run.folder / f"population_{when.label}.tif")]).bands)


def _write_year(
    run: Run, series: Series, when: When, allocation: Allocation, density: bool
) -> dict[str, float]:
    name = f"population_{when.label}.tif"
    grid = run.grid
    tags = when.tags | write_homes(
        run.folder / name, homes_of(series, when, allocation), ["population"]
    )
    run.write_tiles(
        name,
        allocation.tiles(run.engine, f"Mapping {when}"),
        ["population"],
        False,
        True,
        units=PEOPLE_PER_CELL,
        **tags,
    )
    verdict = audit(run.engine, run.folder / name, allocation)
    tiles, people = allocation.zoning.tiles(run.engine), written(run, name)
    if density:
        dense = run.engine.map(
            lambda tile: (tile, (people.read(tile) / grid.area_km2(tile)).astype("f4")), tiles
        )
        run.write_tiles(
            f"density_{when.label}.tif",
            dense,
            ["density"],
            False,
            False,
            units="people per km2",
            **when.tags,
        )
    if fields := groups(series, when, allocation):
        bands = tiles_of(run.engine, list(fields.values()), tiles, f"Groups of {when}")
        name = f"groups_{when.label}.tif"
        homes = homes_of_groups(series, when, allocation, list(fields))
        tags = when.tags | write_homes(run.folder / name, homes, list(fields))
        run.write_tiles(name, bands, list(fields), False, False, units=PEOPLE_PER_CELL, **tags)
    if (fit := series.fits.get(when.year)) and fit.model.coefficient_names():
        _write_coefficients(run, series, fit, when)
    return verdict


def _write_coefficients(run: Run, series: Series, fit: FittedModel, when: When) -> None:
    covariates, model, zoning = fit.covariates(series.stack, when), fit.model, fit.census.zoning
    names = model.coefficient_names()

    def chunk(tile: Tile) -> tuple[Tile, np.ndarray]:
        bands = np.full((len(names), tile.size), np.nan, np.float32)
        if len(flat := inhabitable(covariates, [zoning], tile)):
            bands[:, flat] = model.coefficients(covariates.cells(tile, flat))
        return tile, bands

    tiles = run.engine.map(chunk, zoning.tiles(run.engine), "Coefficients")
    run.write_tiles(
        f"coefficients_{when.label}.tif", tiles, names, units="people per unit of the band's layer"
    )


def _write_changes(run: Run, dates: Sequence[When]) -> None:
    """From each scenario's first year to its last, and between neighbouring years if there are few."""
    pairs: set[tuple[When, When]] = set()
    for scenario in {when.scenario for when in dates}:
        own = sorted(
            (when for when in dates if when.scenario in (None, scenario)),
            key=lambda when: when.year,
        )
        pairs |= {(own[0], own[-1]), *(pairwise(own) if len(own) <= _FEW_YEARS else ())}
    for first, last in pairs:
        if first.year < last.year:
            earlier, later = (f"population_{when.label}.tif" for when in (first, last))
            change = blend([(written(run, later), 1), (written(run, earlier), -1)])
            tags = homes_tags(run.folder / later) | {"minus": earlier}
            run.write(
                f"change_{first.year}_{last.label}.tif",
                {"change": change},
                units=PEOPLE_PER_CELL,
                **tags,
            )


def _basis(run: Run, series: Series, when: When, allocation: Allocation) -> dict[str, Any]:
    census, totals = series.calendar.census(when.year), series.calendar.total(when)
    own = census or totals
    by_area = (own.ids if own else np.array(["the whole area"]))[allocation.by_area].tolist()
    if by_area:
        run.warnings.append(
            when.sentence(
                f"zones with people but no weight were spread by area: {listed(by_area)}."
            )
        )
    entry: dict[str, Any] = {
        "basis": "census" if census else "totals" if totals else "between censuses",
        "spread_by_area": by_area,
    }
    if totals and not census:
        entry |= _made_from(run, series, when)
    if census and totals and not totals.bases:
        entry["totals_gap"] = gap = totals.count.sum() - census.count.sum()
        if abs(gap) >= 0.5:
            run.warnings.append(
                f"The totals of {when} differ from its census by {gap:+,.0f} people. The census is kept."
            )
    return entry


def _made_from(run: Run, series: Series, when: When) -> dict[str, list[int]]:
    """The years that a year's totals are interpolated from, and the censuses that they are anchored to."""
    sources = [source for source, _ in series.calendar.sources(when)]
    run.warnings[:0] = [source.counts.remark for source in sources if source.counts.remark]
    entry = {}
    if len(sources) > 1:
        entry["interpolated_from"] = [source.when.year for source in sources]
    if anchors := {base.year for source in sources for base in source.counts.bases}:
        entry["anchored_to"] = sorted(anchors)
    return entry


def _held(run: Run, series: Series, when: When, layers: list[str]) -> dict[str, Any]:
    """The layers that are used beyond their dates, and the date that each is held at."""
    held = {}
    for name in layers:
        dates = series.stack.dates(name, when.scenario)
        if dates and not dates[0] <= when.year <= dates[-1]:
            held[name] = dates[0] if when.year < dates[0] else dates[-1]
    for year in sorted(set(held.values())):
        names = listed(repr(name) for name in held if held[name] == year)
        run.warnings.append(
            f"{'Before' if when.year < year else 'After'} {year}, these layers are held unchanged: {names}."
        )
    return {"held_layers": held}


def _described(run: Run, fit: FittedModel) -> dict[str, Any]:
    described = fit.model.describe()
    run.warnings += described.get("notes", ())
    covariates = [column.name for column in fit.sample.columns if column.learn]
    return {
        "year": fit.census.when.year,
        "zones": len(fit.sample),
        "covariates": covariates,
        **described,
    }
