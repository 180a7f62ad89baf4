"""Write a year's 90% interval for each cell, and what `totals` needs to give one for any sum."""

from typing import Any

import numpy as np

from dwellgrid.evaluate.held_out import HeldOut
from dwellgrid.evaluate.intervals import DRIFT_A_YEAR, FEWEST_TO_CALIBRATE, LEVEL, Law, Parts
from dwellgrid.evaluate.sum_intervals import law_tag, write_zones
from dwellgrid.grid import Tile
from dwellgrid.jobs.run import Run
from dwellgrid.jobs.years import PEOPLE_PER_CELL
from dwellgrid.population.carry import remembered
from dwellgrid.population.series import Series
from dwellgrid.when import When
from dwellgrid.zonal.homes import PeopleMap
from dwellgrid.zonal.survey import people_by_zone
from dwellgrid.zones.placed import nearest_census


def write_intervals(
    run: Run, series: Series, when: When, source: PeopleMap, held: HeldOut
) -> dict[str, Any]:
    """Calibrate on the nearest census's held-out zones, and give the year's entry in the summary's `intervals`."""
    entry = {"year": when.year, "scenario": when.scenario, "level": LEVEL}
    calendar, allocation = series.calendar, series.allocation(when)
    if np.count_nonzero(held.counted) < FEWEST_TO_CALIBRATE:
        statement = f"No interval is given for {when}: it takes {FEWEST_TO_CALIBRATE} held-out zones with people to calibrate one."
        run.warnings.append(statement)
        return entry | {"file": None, "statement": statement}

    learned, roles = (
        nearest_census(calendar.censuses, when.year).when.year,
        {"kept": (allocation.zoning, allocation.count)},
    )
    homes = {"kept": allocation.homes}
    years, carried = abs(when.year - learned), 0.0
    if years and series.carry and calendar.kept:
        census = nearest_census(calendar.kept, when.year)
        years, carried = abs(when.year - census.when.year), remembered(when.year - census.when.year)
        roles["census"] = (
            census.zoning,
            np.nan_to_num(people_by_zone(run.engine, source, census.zoning)),
        )
        homes["census"] = series.allocation(census.when).homes
    counted = bool(calendar.census(when.year) or calendar.total(when))
    law = Law.calibrated(held.counted, held.split(), held.group).aged(years, carried, counted)

    def chunk(tile: Tile) -> tuple[Tile, np.ndarray]:
        mapped = source.bands[0].read(tile).ravel()
        known = np.nan_to_num(mapped).astype(np.float64)
        parts = {
            role: Parts.of_cells(homes[role], tile, known, count[zoning.labels])
            for role, (zoning, count) in roles.items()
        }
        bounds = np.array(law.bounds(known, parts["kept"], parts.get("census")), np.float32)
        return tile, np.where(np.isnan(mapped), np.float32(np.nan), bounds)

    name, tiles = f"interval_{when.label}.tif", allocation.zoning.tiles(run.engine)
    bands = run.engine.map(chunk, tiles, f"Intervals of {when}")
    run.write_tiles(
        name,
        bands,
        ["low", "high"],
        False,
        False,
        units=PEOPLE_PER_CELL,
        **when.tags,
        **law_tag(law),
    )
    write_zones((run.folder / name).with_suffix(".parquet"), roles)
    return entry | {"file": name, "statement": _statement(when, learned, len(held.zones), law)}


def _statement(when: When, learned: int, zones: int, law: Law) -> str:
    drift = f"They are widened by an assumed random drift of {DRIFT_A_YEAR:.0%} a year away from a census. "
    return (
        f"The {LEVEL:.0%} intervals of {when} are calibrated on {zones:,} held-out zones of {learned}, and carried "
        f"down to cells by a law that those zones cannot test. {drift if law.years else ''}They take the counts and "
        "the mask as right. Cells' bounds cannot be added up: `dwellgrid totals` gives those of sums."
    )
