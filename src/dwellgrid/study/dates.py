"""Which of a study's dates `map` is to map."""

from dwellgrid.errors import RecipeError, listed
from dwellgrid.study.study import Study
from dwellgrid.when import When


def dates_to_map(study: Study) -> list[When]:
    """Give the recipe's dates, without the futures that `grow` is to map.

    A scenario's years after the start of ``[growth]`` are left out, with a note. `map` would give
    their people no new building.

    Parameters
    ----------
    study : Study
        The recipe and its counts.

    Returns
    -------
    list of When
        At least one date.
    """
    dates = study.calendar.dates(study.recipe.years)
    growth = study.recipe.growth
    if growth is None:
        return dates
    grown = [when for when in dates if when.scenario is not None and when.year > growth.start]
    kept = [when for when in dates if when not in grown]
    if not kept:
        raise RecipeError(
            f"`years` asks only for futures that follow [growth]: {listed(grown)}. Run "
            "`dwellgrid grow` for them, or add a census year to `years`."
        )
    if grown:
        study.notes.add(
            f"These futures follow [growth], and are left to `dwellgrid grow`: {listed(grown)}."
        )
    if any(when.year > growth.start for when in kept):
        study.notes.add(
            f"These maps use no growth after {growth.start}. For that, run `dwellgrid grow`."
        )
    return kept
