"""Write a comparison: its reference map, each other map's difference from it, and the ranking."""

import pandas as pd

from dwellgrid.evaluate.comparison import Comparison, Contestant, ranking_rows
from dwellgrid.layers.field import blend
from dwellgrid.summary.comparison import ComparisonRecord
from dwellgrid.summary.years import YearRecord
from dwellgrid.when import When, file_safe
from dwellgrid.write.outputs import Outputs, raster_name
from dwellgrid.write.table import csv_text
from dwellgrid.zonal.quantity import PEOPLE_PER_CELL
from dwellgrid.zonal.stored import write_homes

_RANKING_FILE = "compare.csv"


def comparison_names(when: When) -> list[str]:
    """Name the files that are known before any model is fitted.

    Parameters
    ----------
    when : When
        The date that is compared.

    Returns
    -------
    list of str
        The files' names.
    """
    return [_RANKING_FILE, raster_name("compared", when)]


def write_comparison(
    outputs: Outputs, comparison: Comparison
) -> tuple[ComparisonRecord, YearRecord]:
    """Write a comparison's rasters and its table.

    Parameters
    ----------
    outputs : Outputs
        Where to write.
    comparison : Comparison
        The maps, with their people in the counted zones.

    Returns
    -------
    ranking : ComparisonRecord
        The summary's `comparison`.
    year : YearRecord
        The reference map's entry in its `years`.
    """
    when = comparison.contest.when
    reference, *others = comparison.contestants
    reference_name = raster_name("compared", when)
    homes = _stored_homes(outputs, reference_name, reference, "population")
    tags = {"units": PEOPLE_PER_CELL} | when.tags | homes
    people = outputs.write_field(reference_name, "population", reference.people, tags)

    differences = _difference_names(others)
    for contestant in others:
        _write_difference(outputs, differences[contestant.name], contestant, reference_name)

    ranking = comparison.record(differences)
    text = csv_text(pd.DataFrame(ranking_rows(ranking)))
    (outputs.folder / _RANKING_FILE).write_text(text, "utf-8", newline="")
    year = YearRecord(year=when.year, scenario=when.scenario, file=reference_name, people=people)
    return ranking, year


def _difference_names(contestants: list[Contestant]) -> dict[str, str]:
    """Give each map a file. Names that differ only in signs or in case must not share one."""
    files = {}
    taken = set()
    for contestant in contestants:
        stem = file_safe(contestant.name).strip("_") or "map"
        while stem.casefold() in taken:
            stem += "_"
        taken.add(stem.casefold())
        files[contestant.name] = f"difference_{stem}.tif"
    return files


def _write_difference(
    outputs: Outputs, name: str, contestant: Contestant, reference_name: str
) -> None:
    difference = blend([(contestant.people, 1), (outputs.read_field(reference_name), -1)])
    homes = _stored_homes(outputs, name, contestant, "difference")
    tags = {"units": PEOPLE_PER_CELL} | homes | {"minus": reference_name}
    outputs.write_field(name, "difference", difference, tags)


def _stored_homes(outputs: Outputs, name: str, contestant: Contestant, band: str) -> dict[str, str]:
    """Store a map's homes, if it has any, and give the tags that lead to them."""
    homes = contestant.source.homes
    if homes is None:
        return {}
    return write_homes(outputs.folder / name, homes, [band])
