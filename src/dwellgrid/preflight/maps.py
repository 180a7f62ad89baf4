"""Check that a recipe's counts and layers fit each other, as its maps and its growth need."""

from collections.abc import Sequence

from dwellgrid.growth.sites.regions import land_of
from dwellgrid.layers.stack import Stack
from dwellgrid.layers.vector.buildings import BuildingsPart, building_gaps
from dwellgrid.models.covariates import layers_read
from dwellgrid.notes import Note, Problem
from dwellgrid.preflight.counts import blocks_by_key
from dwellgrid.preflight.findings import CheckFindings
from dwellgrid.preflight.gaps import raster_gaps
from dwellgrid.preflight.growth import require_past
from dwellgrid.recipe.growth import GrowthSection
from dwellgrid.recipe.layers import Sourced
from dwellgrid.recipe.schema import Recipe
from dwellgrid.study.calendar import Calendar
from dwellgrid.when import When
from dwellgrid.zones.placed import Placed


def check_maps(recipe: Recipe, stack: Stack, calendar: Calendar, findings: CheckFindings) -> None:
    """Check that each year can be mapped, and that the layers cover the people and the land.

    Parameters
    ----------
    recipe : Recipe
        The sound part of the recipe.
    stack : Stack
        Its sound layers.
    calendar : Calendar
        The counts that could be read.
    findings : CheckFindings
        What the earlier checks have found. It takes what these find.

    Raises
    ------
    DwellgridError
        If a fault leaves nothing more to check, as when the land of `[growth]` is not covered.
    """
    territories = _territories(recipe, calendar, findings)
    _check_rasters(recipe, stack, territories, findings)
    _check_buildings(stack, findings)
    findings.add_new(stack.notes)
    names = ", ".join(stack.graph.specs) or "none, so people are spread by area"
    findings.facts.append(f"Layers: {names}.")

    if recipe.growth is not None and not findings.problems:
        _check_growth(recipe.growth, stack, calendar, findings)
    for totals in calendar.totals:
        if totals.counts.remark:
            findings.notes.add(Note(totals.counts.remark, when=totals.when))


def _territories(
    recipe: Recipe, calendar: Calendar, findings: CheckFindings
) -> list[tuple[When, Placed]]:
    """List the zones that the layers must reach: the censuses', and those of the recipe's years."""
    of_censuses = calendar.territories()
    has_counts = calendar.censuses or calendar.totals
    # Which years can be mapped is only known once all the counts have been read.
    blocks = blocks_by_key(recipe, "census") | blocks_by_key(recipe, "totals")
    if has_counts and not recipe.growth and not findings.has_problem_at(blocks):
        with findings.caught("years"):
            return calendar.territories(calendar.dates(recipe.years))
    return of_censuses


def _check_rasters(
    recipe: Recipe,
    stack: Stack,
    territories: Sequence[tuple[When, Placed]],
    findings: CheckFindings,
) -> None:
    """Look for gaps in the model's rasters, one at a time so that an error hides no other's."""
    used = layers_read(stack, recipe.model)
    sound_and_used = [name for name in stack.graph.specs if name in used]
    for name in stack.graph.lineage(sound_and_used):
        if isinstance(stack.graph.spec(name), Sourced):
            with findings.caught(f"layers.{name}"):
                findings.add_new(raster_gaps(stack, [name], territories, write_cache=False))


def _check_buildings(stack: Stack, findings: CheckFindings) -> None:
    """Note the zones that have people but no buildings."""
    for name, spec in stack.graph.specs.items():
        # Each file of buildings gives one part that is a count, so it is looked at once.
        if isinstance(spec, BuildingsPart) and spec.part == "count":
            key = f"layers.{name}"
            with findings.caught(key):
                findings.add_new(Note(text, key=key) for text in building_gaps(spec, stack))


def _check_growth(
    section: GrowthSection, stack: Stack, calendar: Calendar, findings: CheckFindings
) -> None:
    """Check the rasters that growth is learned from, and the totals of the years to be grown."""
    require_past(land_of(stack, section), write_cache=False)
    findings.add_new(stack.notes)
    for totals in calendar.totals:
        if totals.when.year > section.start:
            findings.add_new(Problem(fault, when=totals.when) for fault in totals.counts.faults)
